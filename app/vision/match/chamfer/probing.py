"""Looking along a point's normal for an edge that runs the same way.

That is the oriented, truncated distance again, but between pixels and only where it is wanted, so the fine levels need
no edge map.
"""

import math
from typing import NamedTuple

import numpy as np

from app.vision.core.arrays import Float32_2D, Int32_1D, Uint8_1D, Uint8_2D
from app.vision.core.kernel import borrowing, inlined, kernel
from app.vision.core.vectors import Lanes, converted, filled, load, store, where
from app.vision.match.pose.poses import X, Y

REACH_PX = 3
NO_EDGE = np.float32(99)
NORMAL_X, NORMAL_Y, STEP, OFFSET, _FIELDS = range(2, 7)
"""The rows of some probes, after `X` and `Y`: which way they look, for what contrast, and how far along it is found."""

_LANES, _PIXELS = 16, 2 * REACH_PX + 5
_MOST_SLANT = math.tan(math.radians(28))
_ZERO = np.float32(0)


class Rules(NamedTuple):
    step_px: float
    """The size of the level's pixels."""
    settled_px: float
    least_contrast: float
    contrast_share: float
    """An edge counts if it reaches `least_contrast` and this share of the template's own."""
    keeps_polarity: bool
    clutter: float


@inlined
def new_probes(count: int) -> Float32_2D:
    """With spare ones, to fill the last lanes."""
    return np.zeros((_FIELDS, -(-count // _LANES) * _LANES), np.float32)


@kernel
def probe(level: Uint8_2D, probes: Float32_2D, aside_px: float, rules: Rules) -> None:
    """Set each `OFFSET` to a like edge, or `NO_EDGE`, looking from `aside_px` along the normal.

    An edge crosses every row or every column, so one of them is searched, for peaks of Sobel's gradient. Strong and
    near ones are preferred.
    """
    (height, width), count = level.shape, probes.shape[1]
    cells, strips = np.empty((_PIXELS + 1) * _LANES, np.int32), np.zeros(3 * _PIXELS * _LANES, np.uint8)
    for at in range(0, count, _LANES):
        normal_x, normal_y = load(probes, NORMAL_X * count + at, _LANES), load(probes, NORMAL_Y * count + at, _LANES)
        x = load(probes, X * count + at, _LANES) + normal_x * aside_px
        y = load(probes, Y * count + at, _LANES) + normal_y * aside_px
        on_row = _size(normal_x) > _size(normal_y)
        along, across = where(on_row, x, y), where(on_row, y, x)
        normal = where(on_row, normal_x, normal_y), where(on_row, normal_y, normal_x)
        length, breadth = where(on_row, np.int32(width), height), where(on_row, np.int32(height), width)
        ahead, aside = where(on_row, np.int32(1), width), where(on_row, np.int32(width), 1)
        lane = converted(min(max(across + 0.5, 1), breadth - 2), np.int32)
        first = converted(min(max(along + 0.5, 0), length), np.int32) - (REACH_PX + 2)
        for step in range(_PIXELS):
            store(cells, step * _LANES, min(max(first + step, 0), length - 1) * ahead + lane * aside)
        store(cells, _PIXELS * _LANES, aside)
        if min(height, width) >= 3:
            _fetch(level.ravel(), cells, strips)
        contrast = load(probes, STEP * count + at, _LANES)
        least = max(contrast * rules.contrast_share, rules.least_contrast) * 4
        start = (along * -1 + first) * normal[0] + (across * -1 + lane) * normal[1]
        best, best_merit = filled(NO_EDGE, _LANES), filled(_ZERO, _LANES)
        before, (here, slant) = _slopes(strips, 1, normal)[0], _slopes(strips, 2, normal)
        for step in range(2, _PIXELS - 2):
            after, next_slant = _slopes(strips, step + 1, normal)
            size = here if rules.keeps_polarity else _size(here)
            slack = min(size - max(_size(before), least), size * _MOST_SLANT - _size(slant))
            slack = min(slack, min(first + step - 2, length - 3 - first - step))  # clear of the level's ends
            offset = start + ((after - before) / (here * 4 - (before + after) * 2) + step) * normal[0]
            merit = min(size, contrast * 6) / (offset * offset * 0.5 + 1)
            is_best = where(slack >= 0, where(size > _size(after), merit, _ZERO), _ZERO) > best_merit
            best, best_merit = where(is_best, offset, best), where(is_best, merit, best_merit)
            before, here, slant = here, after, next_slant
        is_inside = min(min(across - 0.5, along), min(across * -1 + breadth - 1.5, along * -1 + length)) >= 0
        store(probes, OFFSET * count + at, where(is_inside, best, NO_EDGE))


@borrowing
def _fetch(pixels: Uint8_1D, cells: Int32_1D, strips: Uint8_1D) -> None:
    """The pixels at the cells, then those on one side of them, then those on the other."""
    for lane in range(_LANES):
        aside = np.uint64(cells[_PIXELS * _LANES + lane])
        for step in range(_PIXELS):
            at = step * _LANES + lane
            cell = np.uint64(cells[at])
            strips[at], strips[_PIXELS * _LANES + at] = pixels[cell], pixels[cell - aside]
            strips[2 * _PIXELS * _LANES + at] = pixels[cell + aside]


@borrowing
def _slopes(strips: Uint8_1D, step: int, normal: tuple[Lanes, Lanes]) -> tuple[Lanes, Lanes]:
    """Sobel's gradient at one step: along the normal, and at right angles to it."""
    low, high = _PIXELS + step, 2 * _PIXELS + step
    falling, rising = _rise(strips, low - 1, high + 1), _rise(strips, high - 1, low + 1)
    along = converted(falling + rising + _rise(strips, step - 1, step + 1) * 2, np.float32)
    across = converted(falling - rising + _rise(strips, low, high) * 2, np.float32)
    return along * normal[0] + across * normal[1], across * normal[0] - along * normal[1]


@borrowing
def _rise(strips: Uint8_1D, start: int, end: int) -> Lanes:
    return converted(load(strips, end * _LANES, _LANES), np.int16) - load(strips, start * _LANES, _LANES)


@borrowing
def _size(lanes: Lanes) -> Lanes:
    return max(lanes, lanes * -1)
