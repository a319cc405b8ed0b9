"""Peaks across position and scale in a stack of filter responses, placed between samples (Brown and Lowe, 2002)."""

import numpy as np

from app.vision.core.arrays import Float32_2D, Int16_1D, Int16_3D, Int64_1D, Uint8_1D, Uint64_1D
from app.vision.core.kernel import borrowing, kernel

UNITS_PER_LEVEL = 128
"""Responses are in fixed point, with this many units to a grey level."""

_HALF_SCORE = 12 * UNITS_PER_LEVEL
_SAMPLED_SHARE = 0.8  # of a peak's height, that its nearest sample is sure to reach
_MOST_MOVES = 4
_SETTLED = 0.6  # over a half, or a peak midway between two samples would be passed back and forth


@kernel
def find_extrema(responses: Int16_3D, window: tuple[int, int, int, int], least: float, edge_ratio: float) -> Float32_2D:
    """Rows of x, y, layer, 0 and score, for maxima above `least` and minima below its negative.

    Only the `window` (left, top, right, bottom) is searched. `edge_ratio` limits how elongated a peak may be.
    """
    layers, height, width = responses.shape
    left, top = max(window[0], 1), max(window[1], 1)
    right, bottom = min(window[2], width - 1), min(window[3], height - 1)
    span = max(right - left, 0)
    # No two maxima are neighbours, nor any two minima. Pages that stay unwritten cost nothing.
    found = np.empty(((layers - 1) // 2 * (height // 2) * (width // 2) * 2, 5), np.float32)
    flags = np.zeros((span + 7) // 8 * 8, np.uint8)
    eights, flat = flags.view(np.uint64), responses.ravel()
    places, count = np.empty(len(flags) + 1, np.int64), 0
    for y in range(top, bottom):
        for layer in range(1, layers - 1):
            _flag_planar_extrema(responses, layer, y, left, span, np.int16(_SAMPLED_SHARE * least), flags)
            for candidate in range(_list_flagged(flags, eights, places)):
                start = layer, y, left + places[candidate]
                if _beats_other_layers(responses, *start):
                    count += _refine(flat, responses.shape, start, least, edge_ratio, found, count)
    return found[:count].copy()


@borrowing
def _flag_planar_extrema(
    responses: Int16_3D, layer: int, y: int, left: int, span: int, least: np.int16, flags: Uint8_1D
) -> None:
    """Without branches, so that it vectorises. Of equal neighbours, only the first counts."""
    start = np.uint32(left - 1)
    above, row, below = responses[layer, y - 1], responses[layer, y], responses[layer, y + 1]
    for at in range(span):
        west, x, east = np.uint64(start + at), np.uint64(start + at + 1), np.uint64(start + at + 2)
        value = row[x]
        earlier = above[west], above[x], above[east], row[west]
        later = row[east], below[west], below[x], below[east]
        is_peak = (value > max(max(earlier), least)) & (value >= max(later))
        is_pit = (value < min(min(earlier), np.int16(-least))) & (value <= min(later))
        flags[at] = is_peak | is_pit


@borrowing
def _list_flagged(flags: Uint8_1D, eights: Uint64_1D, places: Int64_1D) -> int:
    """Fill `places` and give their number. Few flags are set, so they are passed over eight at a time."""
    count = 0
    for eight in range(len(eights)):
        if eights[eight]:
            for bit in range(8):
                places[np.uint64(count)] = 8 * eight + bit
                count += flags[8 * eight + bit]
    return count


@borrowing
def _beats_other_layers(responses: Int16_3D, layer: int, y: int, x: int) -> bool:
    value = responses[layer, y, x]
    sign = 1 if value > 0 else -1
    beats = True
    for row in range(y - 1, y + 2):
        for column in range(x - 1, x + 2):
            at = np.uint32(row), np.uint32(column)
            beats &= sign * (value - responses[layer - 1][at]) > 0
            beats &= sign * (value - responses[layer + 1][at]) >= 0
    return beats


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
