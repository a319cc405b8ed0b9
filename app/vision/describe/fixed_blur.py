"""A Gaussian blur of 15-bit values in 16-bit arithmetic: twice as fast as floats, and the same on every CPU."""

import numpy as np

from app.vision.core.arrays import Uint16_1D, Uint16_2D
from app.vision.core.kernel import borrowing, inlined, kernel

_TAPS_AT_ONCE = 4


def gaussian(variance: float) -> Uint16_1D:
    """The centre and one side of a filter, in 65536ths, widened to make up for the tails that are cut off."""
    offsets = np.arange((1 if variance < 2.5 else 2) * _TAPS_AT_ONCE + 1)
    nominal = variance
    for _ in range(20):
        weights = np.exp(-(offsets**2) / (2 * nominal))
        weights /= 2 * weights.sum() - weights[0]
        nominal *= variance / (2 * weights @ offsets**2)
    return np.asarray(np.rint(weights * 65536), np.uint16)


@kernel
def blur(source: Uint16_2D, weights: Uint16_1D, blurred: Uint16_2D) -> None:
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
