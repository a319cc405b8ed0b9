"""Trained detectors."""

from app.services.kind import Kind

KINDS: list[Kind] = []
