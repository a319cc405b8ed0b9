"""Local features and galleries."""

from app.services.operation import Operation

OPERATIONS: list[Operation] = []
