"""Looking along a point's normal for an edge that runs the same way.

That is the oriented, truncated distance again, but between pixels and only where it is wanted, so the fine levels need
no edge map.
"""

import math
from typing import NamedTuple

from app.vision.core.arrays import Uint8_2D
from app.vision.core.kernel import kernel
from app.vision.core.lanes import borrowing

REACH_PX = 3
NO_EDGE = 99.0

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
    level: Uint8_2D, x: float, y: float, normal_x: float, normal_y: float, contrast: float, rules: Rules
) -> int:
    sides = 0
    for away in (-_BESIDE_PX, _BESIDE_PX):
        sides += (
            edge_offset(level, x + away * normal_x, y + away * normal_y, normal_x, normal_y, contrast, rules) < NO_EDGE
        )
    return sides


@kernel
def edge_offset(
    level: Uint8_2D, x: float, y: float, normal_x: float, normal_y: float, contrast: float, rules: Rules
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
    lane, first, last = (
        int(across + 0.5),
        max(int(along + 0.5) - REACH_PX - 2, 0),
        min(int(along + 0.5) + REACH_PX + 2, length - 1),
    )
    least = 4 * max(rules.least_contrast, rules.contrast_share * contrast)
    best, best_merit = NO_EDGE, 0.0
    older_sum = old_sum = older_tilt = old_tilt = before = here = here_across = 0.0
    for position in range(first, last + 1):
        at = position * ahead + lane * aside
        low, middle, high = float(level.flat[at - aside]), float(level.flat[at]), float(level.flat[at + aside])
        new_sum, new_tilt = low + 2 * middle + high, high - low
        slope_along, slope_across = new_sum - older_sum, older_tilt + 2 * old_tilt + new_tilt
        after = slope_along * normal_along + slope_across * normal_across
        size = here if rules.keeps_polarity else abs(here)
        is_peak = (position >= first + 4) & (size >= least) & (size >= abs(before)) & (size > abs(after))
        if is_peak & (abs(here_across) <= _MOST_SLANT * size):
            peak = position - 2 + (after - before) / (4 * here - 2 * (before + after))
            offset = (peak - along) * normal_along + (lane - across) * normal_across
            merit = min(size, 6 * contrast) / (1 + offset * offset / 2)
            if merit > best_merit:
                best, best_merit = offset, merit
        before, here, here_across = here, after, slope_across * normal_along - slope_along * normal_across
        older_sum, old_sum, older_tilt, old_tilt = old_sum, new_sum, old_tilt, new_tilt
    return best
