"""Local features and galleries."""

from app.services.kind import Kind

KINDS: list[Kind] = []
