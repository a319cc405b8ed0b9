"""OpenCV's cascades, YuNet and fragments."""

from app.services.operation import Operation

OPERATIONS: list[Operation] = []
