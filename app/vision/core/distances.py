"""The distance from the background, by Borgefors' chamfer of 5, 7 and 11 (1986), which is right to within 2%.

The steps of a shortest way can be taken in any order. So those along a row come first, straight from the runs, and
each later step looks only at finished rows, which vectorises.
"""

import numpy as np

from app.vision.core.arrays import Uint16_1D, Uint16_2D
from app.vision.core.kernel import borrowing, kernel
from app.vision.core.regions import Runs

STEPS_PER_PX = 5

_MARGIN_PX = 2
_FARTHEST_PX = 13_000
_SIDE, _DIAGONAL, _KNIGHT = np.uint16(STEPS_PER_PX), np.uint16(7), np.uint16(11)


def distances(mask: Runs, framed: bool) -> Uint16_2D:
    """In `STEPS_PER_PX`, as a view that is not contiguous. If `framed`, what lies outside the image is background."""
    outside_px = 0 if framed else _FARTHEST_PX
    steps = np.full((mask.height + 2 * _MARGIN_PX, mask.width + 2 * _MARGIN_PX), outside_px * STEPS_PER_PX, np.uint16)
    inside = steps[_MARGIN_PX:-_MARGIN_PX, _MARGIN_PX:-_MARGIN_PX]
    inside.fill(0)
    _measure(mask, outside_px, steps.ravel())
    return inside


@kernel
def _measure(mask: Runs, outside_px: int, steps: Uint16_1D) -> None:
    starts, labels, width, height, _ = mask
    stride, y = width + 2 * _MARGIN_PX, 0
    for run in range(len(labels)):
        y += starts[run] == (y + 1) * width
        if labels[run]:
            x, length = starts[run] - y * width, starts[run + 1] - starts[run]
            own = steps[(y + _MARGIN_PX) * stride + x + _MARGIN_PX :]
            left, right = 1 + outside_px * (x == 0), length + outside_px * (x + length == width)
            for along in range(length):
                own[along] = STEPS_PER_PX * min(np.int32(left + along), np.int32(right - along), np.int32(_FARTHEST_PX))
    for way in (stride, -stride):
        start = (_MARGIN_PX if way > 0 else height + _MARGIN_PX - 1) * stride
        for _row in range(height):
            _shorten(steps[start + _MARGIN_PX :], steps[start - way :], steps[start - 2 * way :], width)
            start += way


@borrowing
def _shorten(row: Uint16_1D, near: Uint16_1D, far: Uint16_1D, width: int) -> None:
    """By way of the two rows before, which start in the margin."""
    for x in range(width):
        knight = np.uint16(min(min(near[x], near[x + 4]), min(far[x + 1], far[x + 3])) + _KNIGHT)
        diagonal = np.uint16(min(near[x + 1], near[x + 3]) + _DIAGONAL)
        row[x] = min(min(row[x], np.uint16(near[x + 2] + _SIDE)), min(knight, diagonal))
