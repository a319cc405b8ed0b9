"""Inspection and measurement."""

from app.services.operation import Operation

OPERATIONS: list[Operation] = []
