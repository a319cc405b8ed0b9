"""What a pair of images shows to be normal. Plain areas show how noisy it is, and edges how well they line up."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from app.vision.core.arrays import Float32_1D, Uint8_2D
from app.vision.core.kernel import borrowing, inlined, kernel
from app.vision.match.golden.samples import quantile, scattered

_NEAR_SHARE = 0.25  # of the contrast nearby, which a shift may add to any difference
_SAMPLES = 20_000
_NOISE_DEVIATIONS, _LEAST_TOLERANCE = 3.0, 2.5
_BANDS, _LEAST_IN_BAND = 4, 200  # of brightness
_JPEG_TAIL, _JPEG_MARGIN, _MOST_JPEG_ERROR = 0.98, 2.0, 9
_EDGE_CONTRAST, _USUAL_EDGES, _EDGE_MARGIN = 24, 0.9, 5.0
_USUAL_PLAY_PX, _MOST_PLAY_PX = 0.2, 3.0


class Surroundings(NamedTuple):
    """A smoothed plane, and the least and the most near each pixel."""

    levels: Uint8_2D
    least: Uint8_2D
    most: Uint8_2D

    @classmethod
    def of(cls, plane: Uint8_2D, reach_px: int) -> "Surroundings":
        return cls(plane, cv2.erode(plane, square(reach_px)), cv2.dilate(plane, square(reach_px)))


class Planes(NamedTuple):
    seen: Surroundings
    expected: Surroundings
    contrast: Uint8_2D
    """Of the reference, round each pixel."""
    learned: Uint8_2D
    """Each pixel's least tolerance, and 255 where it is ignored."""


class Tolerances(NamedTuple):
    by_level: Float32_1D
    usual: float
    play_px: float
    """A few times the shift that explains the differences along nearly all edges."""
    sharpness: float
    """The energy of the image's edges, as a share of the reference's."""


def square(reach_px: int) -> Uint8_2D:
    return np.ones((2 * reach_px + 1,) * 2, np.uint8)


@borrowing
def room_at(planes: Planes, y: int, x: int) -> float:
    """The difference that a shift of a pixel explains: each image must have the other's level nearby."""
    seen, expected = planes.seen, planes.expected
    level, usual = np.float32(seen.levels[y, x]), np.float32(expected.levels[y, x])
    if level > usual:
        room = min(expected.most[y, x] - usual, level - seen.least[y, x])
    else:
        room = min(usual - expected.least[y, x], seen.most[y, x] - level)
    return float(room + _NEAR_SHARE * planes.contrast[y, x])


@kernel
def measure(planes: Planes, tolerance: float, is_colour: bool) -> Tolerances:
    """A `tolerance` of 0 is measured too."""
    (seen, expected, contrast, learned), most = planes, min(_SAMPLES, 500 + planes.contrast.size // 16)
    table, count, edges = np.empty((6, most), np.float32), 0, 0
    steps, contrasts, levels, needed_px, rooms, edge_levels = table[0], table[1], table[2], table[3], table[4], table[5]
    seen_energy = expected_energy = np.float32(1e4)
    for number in range(most):
        y, x = scattered(number, most, learned.shape)
        if learned[y, x] == 255:
            continue
        # Only what changes within a few pixels is noise: a broad difference is a defect.
        usual, beside = np.float32(expected.levels[y, x]), (max(y - 3, 0), max(x - 3, 0))
        difference = seen.levels[y, x] - usual
        step = abs(difference - (np.float32(seen.levels[beside]) - expected.levels[beside]))
        steps[count], contrasts[count], levels[count], count = step, contrast[y, x], usual, count + 1
        if contrast[y, x] >= _EDGE_CONTRAST:
            rise = np.float32(expected.most[y, x] - expected.least[y, x])
            seen_energy += np.float32(seen.most[y, x] - seen.least[y, x]) ** 2
            expected_energy += rise**2
            needed_px[edges], rooms[edges], edge_levels[edges] = abs(difference), room_at(planes, y, x), usual
            edges += int(rise >= _EDGE_CONTRAST)
    by_level = np.full(256, tolerance, np.float32)
    if not tolerance:
        _follow_noise(steps[:count], contrasts[:count], levels[:count], is_colour, by_level)
    for at in range(edges):
        needed_px[at] = max(needed_px[at] - by_level[int(edge_levels[at])] / 3, 0) / rooms[at]
    play_px = min(_EDGE_MARGIN * quantile(needed_px[:edges], _USUAL_EDGES), _MOST_PLAY_PX)
    sharpness = np.float64(seen_energy / expected_energy)
    return Tolerances(by_level, quantile(by_level, 0.5), play_px if edges >= 10 else _USUAL_PLAY_PX, sharpness)


@inlined
def _follow_noise(
    steps: Float32_1D, contrasts: Float32_1D, levels: Float32_1D, is_colour: bool, by_level: Float32_1D
) -> None:
    """From the plainer half of the samples, in each band of brightness that has enough of them."""
    plainest, deviations, chosen = quantile(contrasts, 0.5) + 0.5, np.empty(_BANDS + 1), np.empty_like(steps)
    for band in range(_BANDS, -1, -1):  # the first is all of them
        count, total = 0, 0.0
        for at in range(len(steps)):
            chosen[count] = steps[at]
            count += (contrasts[at] < plainest) & ((band == _BANDS) | (int(levels[at]) * _BANDS // 256 == band))
        cap = 4 * quantile(chosen[:count], 0.5) + 2
        for at in range(count):
            total += min(chosen[at], cap)
        is_enough = band == _BANDS or count > _LEAST_IN_BAND
        deviations[band] = total / max(count, 1) * 1.25 / math.sqrt(2) if is_enough else deviations[_BANDS]
    # JPEG keeps colour so coarsely that its errors, which plain areas don't show, have a long tail.
    least = min(_JPEG_MARGIN * quantile(steps, _JPEG_TAIL), _MOST_JPEG_ERROR) if is_colour else 0
    for level in range(256):
        in_bands = min(max(level * _BANDS / 256 - 0.5, 0), _BANDS - 1)
        band = int(in_bands)
        noise = deviations[band] + (in_bands - band) * (deviations[band + 1] - deviations[band])
        by_level[level] = max(math.sqrt((_NOISE_DEVIATIONS * noise) ** 2 + _LEAST_TOLERANCE**2), least)
