"""Inspection and measurement."""

from app.services.kind import Kind

KINDS: list[Kind] = []
