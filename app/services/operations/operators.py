"""Filters, primitives and image statistics."""

from app.services.operation import Operation

OPERATIONS: list[Operation] = []
