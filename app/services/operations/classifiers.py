"""Classifiers and faces."""

from app.services.operation import Operation

OPERATIONS: list[Operation] = []
