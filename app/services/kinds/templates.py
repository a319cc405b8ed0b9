"""Template matching."""

from app.services.kind import Kind

KINDS: list[Kind] = []
