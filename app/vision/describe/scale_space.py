"""Lowe's (2004) Gaussian scale space, and the extrema of its differences.

Levels are 16-bit fixed point, which doubles the speed and is the same on every CPU. Large octaves are built a tile at a
time, so memory does not grow with eleven copies of the image.
"""

from collections.abc import Callable
from functools import partial
from itertools import pairwise, product

import cv2
import numpy as np

from app.vision.core.arrays import Array, Float32_2D, Int16_3D, Uint8_2D, Uint16_1D, Uint16_2D, Uint16_3D
from app.vision.core.cpu import spread
from app.vision.core.kernel import inlined, kernel
from app.vision.core.lanes import borrowing
from app.vision.describe.extrema import UNITS_PER_LEVEL, find_extrema
from app.vision.describe.keypoints import SIZE, Features, joined, strongest

LAYERS = 3
BASE_SIGMA = 1.6

Describer = Callable[[Uint16_3D, Float32_2D], Features]
"""From an octave's levels, and keypoints with their layer in place of their size, to features in the same form."""

_TILE_PX, _MARGIN_PX = 1280, 48  # the margin holds the largest descriptor
_BORDER_PX = 5
_TAPS_AT_ONCE = 4


def _gaussian(variance: float) -> Uint16_1D:
    """The centre and one side of a filter, in 65536ths, widened to make up for the tails that are cut off."""
    offsets = np.arange((1 if variance < 2.5 else 2) * _TAPS_AT_ONCE + 1)
    nominal = variance
    for _ in range(20):
        weights = np.exp(-(offsets**2) / (2 * nominal))
        weights /= 2 * weights.sum() - weights[0]
        nominal *= variance / (2 * weights @ offsets**2)
    return np.asarray(np.rint(weights * 65536), np.uint16)


_VARIANCES = BASE_SIGMA**2 * 4 ** (np.arange(LAYERS + 3) / LAYERS)
_STEPS = [_gaussian(variance) for variance in np.diff(_VARIANCES)]
_FIRST_BLUR = _gaussian(BASE_SIGMA**2 - 0.5**2)  # a camera is taken to blur by half a pixel
_BLUR_BEFORE_DOUBLING = _gaussian(0.3)  # the doubling itself does the rest


def scale_space_features(
    grey: Uint8_2D, describe: Describer, doubled: bool, contrast: float, edge_ratio: float, limit: int | None
) -> Features:
    """Strongest first. `contrast` is the least difference of Gaussians, in grey levels."""

    def search_tile(base: Array, zoom: int, pixel: float, halved: Uint16_2D, core: tuple[slice, slice]) -> Features:
        rows, columns = (slice(max(side.start - _MARGIN_PX, 0), side.stop + _MARGIN_PX) for side in core)
        levels, differences = _octave(
            base[rows.start // zoom : rows.stop // zoom, columns.start // zoom : columns.stop // zoom], zoom
        )
        top, bottom = core[0].start - rows.start, core[0].stop - rows.start
        left, right = core[1].start - columns.start, core[1].stop - columns.start
        part = levels[LAYERS, top:bottom:2, left:right:2]
        halved[core[0].start // 2 :, core[1].start // 2 :][: part.shape[0], : part.shape[1]] = part
        height, width = levels.shape[1:]
        window = (
            max(left, _BORDER_PX),
            max(top, _BORDER_PX),
            min(right, width - _BORDER_PX),
            min(bottom, height - _BORDER_PX),
        )
        peaks = find_extrema(differences, window, float(contrast * UNITS_PER_LEVEL), float(edge_ratio))
        if limit and len(peaks) > limit:
            peaks = peaks[np.sort(strongest(peaks, limit))]
        keypoints, descriptors = describe(levels, peaks)
        keypoints[:, :SIZE] = (keypoints[:, :SIZE] + (columns.start, rows.start)) * pixel
        keypoints[:, SIZE] = 2 * pixel * BASE_SIGMA * 2 ** (keypoints[:, SIZE] / LAYERS)
        return Features(keypoints, descriptors)

    parts: list[Features] = []
    base, zoom, pixel = grey, 2 if doubled else 1, 0.5 if doubled else 1.0
    while not parts or min(base.shape) > 2 * _BORDER_PX + 2:
        height, width = base.shape[0] * zoom, base.shape[1] * zoom
        halved = np.empty(((height + 1) // 2, (width + 1) // 2), np.uint16)
        parts += spread(partial(search_tile, base, zoom, pixel, halved), product(_cuts(height), _cuts(width)))
        base, zoom, pixel = halved, 1, 2 * pixel
    features = joined(parts)
    return features.chosen(strongest(features.keypoints, limit))


def _cuts(length: int) -> list[slice]:
    """Nearly equal parts that start on even pixels."""
    count = -(-length // _TILE_PX)
    return [slice(*ends) for ends in pairwise([*(length * part // count & ~1 for part in range(count)), length])]


def _octave(base: Array, zoom: int) -> tuple[Uint16_3D, Int16_3D]:
    """From a piece of the image itself, or of the octave below, to the blurred levels and their differences."""
    levels = np.empty((LAYERS + 3, base.shape[0] * zoom, base.shape[1] * zoom), np.uint16)
    if base.dtype == np.uint16:
        levels[0] = base
    elif zoom == 1:
        _blur(np.multiply(base, UNITS_PER_LEVEL, dtype=np.uint16), _FIRST_BLUR, levels[0])
    else:
        smooth = np.empty(base.shape, np.uint16)
        _blur(np.multiply(base, UNITS_PER_LEVEL, dtype=np.uint16), _BLUR_BEFORE_DOUBLING, smooth)
        cv2.pyrUp(smooth, levels[0])
    for level, weights in enumerate(_STEPS):
        _blur(levels[level], weights, levels[level + 1])
    return levels, np.subtract(levels[1:], levels[:-1]).view(np.int16)


@kernel
def _blur(source: Uint16_2D, weights: Uint16_1D, blurred: Uint16_2D) -> None:
    """Down the columns into one padded line, then along it while it is in the cache."""
    height, width = source.shape
    radius = len(weights) - 1
    line = np.empty(width + 2 * radius, np.uint16)
    pixels, middle = source.ravel(), line[radius : radius + width]
    for y in range(height):
        _weigh(pixels, y * width, width, weights, middle)
        for pad in range(radius):
            line[pad], line[radius + width + pad] = middle[0], middle[width - 1]
        _weigh(line, radius, 1, weights, blurred[y])


@borrowing
def _weigh(values: Uint16_1D, centre: int, stride: int, weights: Uint16_1D, sums: Uint16_1D) -> None:
    """Weighted sums of the runs of `values` that start at `centre`, and at each multiple of `stride` either side."""
    count, last = len(sums), len(values) - len(sums)
    own_weight, rounding = weights[0], np.uint16(len(weights) // 2)
    for x in range(count):
        sums[x] = _share(values[np.uint64(centre + x)], own_weight) + rounding
    for first in range(1, len(weights), _TAPS_AT_ONCE):
        group = weights[first], weights[first + 1], weights[first + 2], weights[first + 3]
        for x in range(count):
            total = sums[x]
            for tap in range(_TAPS_AT_ONCE):
                reach = (first + tap) * stride
                before, after = max(centre - reach, 0), min(centre + reach, last)
                pair = np.uint16(values[np.uint64(before + x)] + values[np.uint64(after + x)])
                total = np.uint16(total + _share(pair, group[tap]))
            sums[x] = total


@inlined
def _share(value: np.uint16, weight: np.uint16) -> np.uint16:
    """The high half of the product, which vector units give in one step."""
    # This changes no weight, but stops LLVM from widening it before the loop, and then the whole loop to 32 bits.
    weight = max(weight, np.uint16(value & 1))
    return np.uint16(np.uint32(np.uint32(value) * np.uint32(weight)) >> np.uint32(16))
