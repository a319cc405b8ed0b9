"""Peaks across position and scale in a stack of filter responses, placed between samples (Brown and Lowe, 2002)."""

import numpy as np

from app.vision.core.arrays import Float32_2D, Int16_1D, Int16_3D
from app.vision.core.kernel import borrowing, inlined, kernel
from app.vision.core.vectors import Lanes, aligned_empty, as_bits, filled, load, lowest_bit, where

UNITS_PER_LEVEL = 128
"""Responses are in fixed point, with this many units to a grey level."""
REACH = 4

_HALF_SCORE = 12 * UNITS_PER_LEVEL
_SAMPLED_SHARE = 0.8  # of a peak's height, that its nearest sample is sure to reach
_RUN = 32
_MOST_MOVES = 4
_SETTLED = 0.6  # over a half, or a peak midway between two samples would be passed back and forth


@kernel
def empty_responses(layers: int, height: int, width: int) -> Int16_3D:
    """With room on either side for the loads that overshoot."""
    size = layers * height * width
    return aligned_empty(size + 3 * _RUN, np.int16)[_RUN : _RUN + size].reshape(layers, height, width)


@kernel
def find_extrema(responses: Int16_3D, window: tuple[int, int, int, int], least: float, edge_ratio: float) -> Float32_2D:
    """Rows of x, y, layer, 0 and score, for maxima above `least` and minima below its negative.

    Only the `window` (left, top, right, bottom) is searched, and the answer depends on nothing over `REACH` beyond it.
    `edge_ratio` limits how elongated a peak may be. `responses` must come from `empty_responses`.
    """
    layers, height, width = responses.shape
    left, top = max(window[0], 1), max(window[1], 1)
    right, bottom = min(window[2], width - 1), min(window[3], height - 1)
    # No two maxima are neighbours, nor any two minima. Pages that stay unwritten cost nothing.
    found = np.empty(((layers - 1) // 2 * (height // 2) * (width // 2) * 2, 5), np.float32)
    flat, floor, count = responses.ravel(), np.int16(_SAMPLED_SHARE * least), 0
    for y in range(top, bottom):
        for layer in range(1, layers - 1):
            row = (layer * height + y) * width
            for x in range(left // _RUN * _RUN, right, _RUN):
                wanted = (1 << min(right - x, _RUN)) - (1 << max(left - x, 0))
                lanes = wanted & _extreme_lanes(flat, row + x, width, height * width, floor)
                while lanes:
                    start = layer, y, x + lowest_bit(lanes)
                    count += _refine(flat, responses.shape, start, least, edge_ratio, found, count)
                    lanes &= lanes - 1
    return found[:count].copy()


@borrowing
def _extreme_lanes(flat: Int16_1D, at: int, width: int, plane: int, floor: np.int16) -> int:
    """A bit for each of the values from `at` on that beats its 26 neighbours. Of equal ones, only the first counts."""
    values, nothing = load(flat, at, _RUN), filled(np.int16(0), _RUN)
    is_negative = values < 0
    sizes = max(values, nothing - values)
    lanes = as_bits(sizes > floor)
    if not lanes:
        return 0
    earlier = _bounds(flat, (at - 1, at - width - 1, at - width, at - width + 1, at - plane))
    later = _bounds(flat, (at + 1, at + width - 1, at + width, at + width + 1, at + plane))
    lanes &= as_bits(sizes > where(is_negative, nothing - earlier[0], earlier[1]))
    lanes &= as_bits(sizes >= where(is_negative, nothing - later[0], later[1]))
    if not lanes:
        return 0
    earlier, later = _bounds(flat, _around(at - plane, width)), _bounds(flat, _around(at + plane, width))
    lanes &= as_bits(sizes > where(is_negative, nothing - earlier[0], earlier[1]))
    return int(lanes & as_bits(sizes >= where(is_negative, nothing - later[0], later[1])))


@inlined
def _around(at: int, width: int) -> tuple[int, ...]:
    return at - width - 1, at - width, at - width + 1, at - 1, at + 1, at + width - 1, at + width, at + width + 1


@borrowing
def _bounds(flat: Int16_1D, places: tuple[int, ...]) -> tuple[Lanes, Lanes]:
    least = most = load(flat, places[0], _RUN)
    for place in places:
        least, most = min(least, load(flat, place, _RUN)), max(most, load(flat, place, _RUN))
    return least, most


@borrowing
def _refine(
    flat: Int16_1D,
    shape: tuple[int, int, int],
    start: tuple[int, int, int],
    least: float,
    edge_ratio: float,
    found: Float32_2D,
    row: int,
) -> bool:
    """Fit a quadratic, moving to the sample nearest its top, and write the peak to `found` if it is a good one."""
    layers, height, width = shape
    (layer, y, x), plane = start, height * width
    for _ in range(_MOST_MOVES):
        at = (layer * height + y) * width + x
        slope_x, xx = _derivatives(flat, at, 1)
        slope_y, yy = _derivatives(flat, at, width)
        slope_s, ss = _derivatives(flat, at, plane)
        xy, xs, ys = _twist(flat, at, 1, width), _twist(flat, at, 1, plane), _twist(flat, at, width, plane)
        planar = xx * yy - xy * xy
        if planar * (edge_ratio + 1) ** 2 <= edge_ratio * (xx + yy) ** 2:
            return False
        # Cramer's rule, by the cofactors of the symmetric Hessian
        of_xy, of_xs, of_ys = xs * ys - xy * ss, xy * ys - xs * yy, xy * xs - xx * ys
        scale = -1 / (xs * of_xs + ys * of_ys + ss * planar)
        dx = scale * ((yy * ss - ys * ys) * slope_x + of_xy * slope_y + of_xs * slope_s)
        dy = scale * (of_xy * slope_x + (xx * ss - xs * xs) * slope_y + of_ys * slope_s)
        ds = scale * (of_xs * slope_x + of_ys * slope_y + planar * slope_s)
        if not abs(dx) + abs(dy) + abs(ds) < 8:  # also if it is not a number
            return False
        if max(abs(dx), abs(dy), abs(ds)) < _SETTLED:
            peak = abs(flat[at] + (slope_x * dx + slope_y * dy + slope_s * ds) / 2)
            found[row, 0], found[row, 1], found[row, 2], found[row, 3] = x + dx, y + dy, layer + ds, 0
            found[row, 4] = peak / (peak + _HALF_SCORE)
            return bool(peak >= least)
        x, y, layer = x + round(dx), y + round(dy), layer + round(ds)
        if abs(x - start[2]) >= REACH or abs(y - start[1]) >= REACH:
            return False
        if not (0 < x < width - 1 and 0 < y < height - 1 and 0 < layer < layers - 1):
            return False
    return False


@borrowing
def _derivatives(flat: Int16_1D, at: int, step: int) -> tuple[float, float]:
    before, after = flat[at - step], flat[at + step]
    return (after - before) / 2, float(before + after - 2 * flat[at])


@borrowing
def _twist(flat: Int16_1D, at: int, step: int, other: int) -> float:
    ahead, behind = at + step, at - step
    return float(flat[ahead + other] - flat[ahead - other] - flat[behind + other] + flat[behind - other]) / 4
