"""Classifiers and faces."""

from app.services.kind import Kind

KINDS: list[Kind] = []
