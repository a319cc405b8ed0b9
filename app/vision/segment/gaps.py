"""Closing the gaps in edges: they are linked into chains, and each loose end is joined to an edge ahead of it."""

import numpy as np

from app.vision.core.arrays import Int32_1D, Int32_2D, Uint8_2D
from app.vision.core.edges import link
from app.vision.core.kernel import borrowing, kernel

_STRIDE_PX = 6  # along a chain, to find which way it points
_EDGE, _END = 1, 2


def closed(edges: Uint8_2D, max_gap_px: int) -> Uint8_2D:
    """The longer chains, with a line across each gap. It is not 0 on them."""
    drawn = np.zeros_like(edges)
    _draw(*link(edges, _STRIDE_PX + 1), max_gap_px, drawn)
    return drawn


@kernel
def _draw(points: Int32_2D, starts: Int32_1D, max_gap_px: int, drawn: Uint8_2D) -> None:
    """A tip is where a chain ends, or turns back as it does round the end of a drawn line."""
    for chain in range(len(starts) - 1):
        for point in range(starts[chain], starts[chain + 1]):
            is_end = point == starts[chain] or point == starts[chain + 1] - 1
            drawn[points[point, 1], points[point, 0]] = _END if is_end else _EDGE

    bridges, count = np.empty((len(points), 4), np.int32), 0
    for chain in range(len(starts) - 1):
        first, last = starts[chain], starts[chain + 1] - 1
        for point in range(first, last + 1):
            x, y = points[point, 0], points[point, 1]
            before, after = max(point - _STRIDE_PX, first), min(point + _STRIDE_PX, last)
            dx, dy = 2 * x - points[before, 0] - points[after, 0], 2 * y - points[before, 1] - points[after, 1]
            if not first < point < last or dx * dx + dy * dy > 2 * _STRIDE_PX**2:
                bridges[count, 0], bridges[count, 1] = x, y
                bridges[count, 2], bridges[count, 3] = _ahead(drawn, x, y, dx, dy, max_gap_px + 1)
                count += 1

    for bridge in range(count):
        x, y, right, down = bridges[bridge, 0], bridges[bridge, 1], bridges[bridge, 2], bridges[bridge, 3]
        steps = max(abs(right), abs(down))
        for step in range(1, steps):
            row, column = int(y + 0.5 + down * step / steps), int(x + 0.5 + right * step / steps)
            if 0 <= row < drawn.shape[0] and 0 <= column < drawn.shape[1]:  # a bridge to the frame ends beyond it
                drawn[row, column] = _EDGE


@borrowing
def _ahead(drawn: Uint8_2D, x: int, y: int, dx: int, dy: int, reach_px: int) -> tuple[int, int]:
    """The way from a tip to the nearest edge or frame within 60 degrees of its heading, or other end; or no way."""
    height, width = drawn.shape
    nearest, way = reach_px**2 + 1, (0, 0)
    for ring in range(1, reach_px + 1):
        if ring * ring >= nearest:
            break
        for down in range(-ring, ring + 1):
            for right in range(-ring, ring + 1, 1 if abs(down) == ring else 2 * ring):
                met = drawn[y + down, x + right] if 0 <= x + right < width and 0 <= y + down < height else _EDGE
                if not met:
                    continue
                squared_gap, onward = right * right + down * down, right * dx + down * dy
                is_ahead = onward > 0 and 4 * onward * onward >= squared_gap * (dx * dx + dy * dy)
                if (is_ahead or met == drawn[y, x] == _END) and squared_gap < nearest:
                    nearest, way = squared_gap, (right, down)
    return way
