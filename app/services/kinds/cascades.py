"""OpenCV's cascades, YuNet and fragments."""

from app.services.kind import Kind

KINDS: list[Kind] = []
