"""Looking along a point's normal for an edge that runs the same way.

That is the oriented, truncated distance again, but between pixels and only where it is wanted, so the fine levels need
no edge map.
"""

import math
from typing import NamedTuple

import numpy as np

from app.vision.core.arrays import Float32_1D, Uint8_2D
from app.vision.core.kernel import borrowing
from app.vision.core.vectors import Lanes, as_bits, count_bits, load, store

REACH_PX = 3
NO_EDGE = 99.0
SCRATCH_SIZE = 48

_LANES = 8
_TILTS, _SIZES, _FRACTIONS = 16, 32, 40  # places in the scratch, which starts with sums across the line searched
_MOST_SLANT = math.tan(math.radians(28))
_BESIDE_PX = 2 * REACH_PX + 0.5


class Rules(NamedTuple):
    step_px: float
    """The size of the level's pixels."""
    settled_px: float
    least_contrast: float
    contrast_share: float
    """An edge counts if it reaches `least_contrast` and this share of the template's own."""
    keeps_polarity: bool
    clutter: float


@borrowing
def edges_beside(
    level: Uint8_2D,
    x: float,
    y: float,
    normal_x: float,
    normal_y: float,
    contrast: float,
    rules: Rules,
    scratch: Float32_1D,
) -> int:
    sides = 0
    for away in (-_BESIDE_PX, _BESIDE_PX):
        sides += (
            edge_offset(level, x + away * normal_x, y + away * normal_y, normal_x, normal_y, contrast, rules, scratch)
            < NO_EDGE
        )
    return sides


@borrowing
def edge_offset(
    level: Uint8_2D,
    x: float,
    y: float,
    normal_x: float,
    normal_y: float,
    contrast: float,
    rules: Rules,
    scratch: Float32_1D,
) -> float:
    """How far along the normal a like edge is, or `NO_EDGE`. Strong and near ones are preferred.

    An edge crosses every row or every column, so one of them is searched, for peaks of Sobel's gradient.
    """
    height, width = level.shape
    along, across, length, breadth, ahead, aside, normal_along, normal_across = (
        (x, y, width, height, 1, width, normal_x, normal_y)
        if abs(normal_x) > abs(normal_y)
        else (y, x, height, width, width, 1, normal_y, normal_x)
    )
    if not (0.5 <= across < breadth - 1.5 and 0 <= along < length):
        return NO_EDGE
    lane, first = int(across + 0.5), int(along + 0.5) - REACH_PX - 2
    pixels = level.flat
    for step in range(2 * REACH_PX + 5):
        at = min(max(first + step, 0), length - 1) * ahead + lane * aside
        low, middle, high = pixels[np.uint64(at - aside)], pixels[np.uint64(at)], pixels[np.uint64(at + aside)]
        scratch[step], scratch[_TILTS + step] = np.int32(low + 2 * middle + high), np.int32(high) - np.int32(low)
    before, _ = _slopes(scratch, 0, normal_along, normal_across)
    here, slant = _slopes(scratch, 1, normal_along, normal_across)
    after, _ = _slopes(scratch, 2, normal_along, normal_across)
    size = here if rules.keeps_polarity else _size(here)
    least = 4 * max(rules.least_contrast, rules.contrast_share * contrast)
    peaks = as_bits(size >= max(_size(before), least)) & as_bits(size > _size(after))
    peaks &= as_bits(size * _MOST_SLANT >= _size(slant)) & (1 << 2 * REACH_PX + 1) - 1
    store(scratch, _SIZES, size)
    store(scratch, _FRACTIONS, (after - before) / (here * 4 - (before + after) * 2))
    best, best_merit = NO_EDGE, 0.0
    while peaks:
        step, peaks = count_bits((peaks - 1) & ~peaks), peaks & (peaks - 1)
        offset = (first + 2 + step + scratch[_FRACTIONS + step] - along) * normal_along + (
            lane - across
        ) * normal_across
        merit = min(scratch[_SIZES + step], 6 * contrast) / (1 + offset * offset / 2)
        if merit > best_merit and 2 <= first + 2 + step < length - 2:
            best, best_merit = offset, merit
    return best


@borrowing
def _slopes(scratch: Float32_1D, first: int, normal_along: float, normal_across: float) -> tuple[Lanes, Lanes]:
    """Sobel's gradient at successive pixels: along the normal, and at right angles to it."""
    along = load(scratch, first + 2, _LANES) - load(scratch, first, _LANES)
    tilts = _TILTS + first
    across = load(scratch, tilts, _LANES) + load(scratch, tilts + 1, _LANES) * 2 + load(scratch, tilts + 2, _LANES)
    return along * normal_along + across * normal_across, across * normal_along - along * normal_across


@borrowing
def _size(lanes: Lanes) -> Lanes:
    return max(lanes, lanes * -1)
