"""A Gaussian blur of 15-bit values in 16-bit arithmetic: twice as fast as floats, and the same on every CPU.

A plane's rows are a whole number of `RUN`s long. What lies beyond its `width` repeats the last pixel.
"""

import math

import numpy as np

from app.vision.core.arrays import Int64_2D, Uint16_1D, Uint16_2D
from app.vision.core.kernel import borrowing, inlined
from app.vision.core.vectors import Lanes, aligned_empty, converted, filled, load, store

RUN = 64
MOST_RADIUS = 8


def gaussian(variance: float) -> Uint16_1D:
    """Half of the centre, one side, then zeros: in 65536ths, and widened to make up for the tails that are cut off."""
    offsets = np.arange(math.ceil(2.5 * math.sqrt(variance)) + 1)
    nominal = variance
    for _ in range(20):
        weights = np.exp(-(offsets**2) / (2 * nominal))
        weights /= 2 * weights.sum() - weights[0]
        nominal *= variance / (2 * weights @ offsets**2)
    side = np.rint(weights[1:] * 65536)
    return np.pad(np.append(32768 - side.sum(), side), (0, MOST_RADIUS - len(side))).astype(np.uint16)


@inlined
def blur(source: Uint16_2D, width: int, padded_weights: Uint16_1D, blurred: Uint16_2D) -> None:
    """Down the columns into one padded line, then along it while it is in the cache."""
    height, pitch = source.shape
    radius = MOST_RADIUS
    while not padded_weights[radius]:
        radius -= 1
    weights, line = padded_weights[: radius + 1], aligned_empty(pitch + 2 * RUN, np.uint16)
    rows, columns = np.empty((radius + 1, 2), np.int64), np.empty((radius + 1, 2), np.int64)
    for y in range(height):
        for tap in range(radius + 1):
            rows[tap, 0], rows[tap, 1] = max(y - tap, 0) * pitch, min(y + tap, height - 1) * pitch
            columns[tap, 0], columns[tap, 1] = RUN - tap, RUN + tap
        for x in range(0, pitch, RUN):
            store(line, RUN + x, _weighed(source, x, rows, weights))
        store(line, 0, filled(line[RUN], RUN))
        store(line, RUN + width, filled(line[RUN + width - 1], RUN))
        for x in range(0, pitch, RUN):
            store(blurred, y * pitch + x, _weighed(line, x, columns, weights))
        repeat_last(blurred[y], width)


@borrowing
def repeat_last(row: Uint16_1D, width: int) -> None:
    last, rest = row[width - 1], row[width:]
    for x in range(len(rest)):
        rest[x] = last


@borrowing
def _weighed(values: Uint16_1D, x: int, pairs: Int64_2D, weights: Uint16_1D) -> Lanes:
    """The weighted sum of the runs that start `x` past each of `pairs`. The first pair is one run, named twice."""
    sums = filled(np.uint16(len(weights) // 2), RUN)  # makes up for the fractions that are cut off
    for tap in range(len(weights)):
        both = load(values, pairs[tap, 0] + x, RUN) + load(values, pairs[tap, 1] + x, RUN)
        # The high half of the product, which vector units give in one step.
        sums += converted(converted(both, np.uint32) * converted(filled(weights[tap], RUN), np.uint32) >> 16, np.uint16)
    return sums
