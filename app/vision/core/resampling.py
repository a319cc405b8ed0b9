"""Bilinear resampling along the axes, for kernels to call. It gives the very bytes of OpenCV's `INTER_LINEAR_EXACT`."""

from typing import NamedTuple

import numpy as np

from app.vision.core.arrays import Int32_1D, Int64_2D, Uint8_1D, Uint8_2D, Uint16_1D, Uint16_2D
from app.vision.core.kernel import borrowing, inlined, kernel
from app.vision.core.vectors import load, shuffled, store

_WHOLE = 256
"""The weight of a whole pixel."""
_RUN = 16
"""Bytes that one shuffle takes and gives."""


class Axis(NamedTuple):
    """The centre of sample n lies `origin + (first + n + 0.5) * step` from the source's outer edge."""

    origin: float
    step: float
    first: int = 0


class Sampling(NamedTuple):
    source: Uint8_2D
    """A row holds its pixels' channels in turn."""
    channels: int
    across: Axis
    down: Axis


class _Columns(NamedTuple):
    """How a row of the source is read, and room to do it in."""

    first: int
    runs: Int64_2D
    orders: Uint8_2D
    shares: Uint16_1D
    line: Uint8_1D
    """A copy of the row from `first` on, which may be read past."""
    pairs: Uint8_2D
    """For an even and an odd row, each sample's left and right pixel side by side."""
    words: Uint16_2D
    """The same memory, a pair to an element."""


def resizing(grey: Uint8_2D, width: int, height: int) -> Sampling:
    """The whole image at another size. Steps are inverses of ratios, as in OpenCV, so that they round alike."""
    return Sampling(grey, 1, Axis(0.0, 1 / (width / grey.shape[1])), Axis(0.0, 1 / (height / grey.shape[0])))


@kernel
def resampled(sampling: Sampling, width: int, height: int) -> Uint8_2D:
    """Of shape (height, width * channels). The source's edge is repeated beyond it."""
    source, channels, across, down = sampling
    count = width * channels
    samples = np.empty((height, count), np.uint8)
    if not count:
        return samples
    lefts, rights, shares = np.empty(count, np.int32), np.empty(count, np.int32), np.empty(count, np.uint16)
    for x in range(width):
        left, right, share = _neighbours(across, x, source.shape[1] // channels)
        for channel in range(channels):
            at = x * channels + channel
            lefts[at], rights[at], shares[at] = left * channels + channel, right * channels + channel, share
    runs, orders = _shuffles(lefts, rights, channels)
    line = np.empty(rights[-1] + 1 - lefts[0] + _RUN, np.uint8)
    pairs = np.empty((2, 2 * count + _RUN), np.uint8)
    _fill(source, down, _Columns(lefts[0], runs, orders, shares, line, pairs, pairs.view(np.uint16)), samples)
    return samples


@borrowing
def _fill(source: Uint8_2D, down: Axis, columns: _Columns, samples: Uint8_2D) -> None:
    even = odd = -1  # the rows that `pairs` holds
    for y in range(len(samples)):
        upper, lower, share = _neighbours(down, y, len(source))
        for row in (upper, lower):
            if row != (odd if row % 2 else even):
                even, odd = (even, row) if row % 2 else (row, odd)
                _pair_up(source[row], columns, columns.pairs[row % 2])
        _blend(columns.words[upper % 2], columns.words[lower % 2], columns.shares, share, samples[y])


@inlined
def _neighbours(axis: Axis, sample: int, length: int) -> tuple[int, int, int]:
    """The pixels on either side of a sample, and the second one's weight."""
    place = int(np.rint((axis.origin + (axis.first + sample + 0.5) * axis.step) * _WHOLE)) - _WHOLE // 2
    before, share = divmod(min(max(place, 0), (length - 1) * _WHOLE), _WHOLE)
    return before, min(before + 1, length - 1), share


@inlined
def _shuffles(lefts: Int32_1D, rights: Int32_1D, channels: int) -> tuple[Int64_2D, Uint8_2D]:
    """Where each shuffle reads and writes, and its order. It serves as many samples as its bytes reach."""
    runs, orders = np.empty((len(lefts), 2), np.int64), np.zeros((len(lefts), _RUN), np.uint8)
    count = sample = 0
    while sample < len(lefts):
        start, lane = lefts[sample - sample % channels], 0
        runs[count, 0], runs[count, 1] = start - lefts[0], 2 * sample
        while sample < len(lefts) and lane < _RUN and rights[sample] - start < _RUN:
            orders[count, lane], orders[count, lane + 1] = lefts[sample] - start, rights[sample] - start
            sample, lane = sample + 1, lane + 2
        count += 1
    return runs[:count], orders


@borrowing
def _pair_up(row: Uint8_1D, columns: _Columns, pairs: Uint8_1D) -> None:
    line, runs, used = columns.line, columns.runs, row[columns.first :]
    for x in range(len(line) - _RUN):
        line[x] = used[x]
    for run in range(len(runs)):
        store(pairs, runs[run, 1], shuffled(load(line, runs[run, 0], _RUN), load(columns.orders, run * _RUN, _RUN)))


@borrowing
def _blend(upper: Uint16_1D, lower: Uint16_1D, shares: Uint16_1D, downward: int, samples: Uint8_1D) -> None:
    """In single precision, which holds these sums exactly."""
    of_lower, of_upper = np.float32(downward / _WHOLE**2), np.float32((_WHOLE - downward) / _WHOLE**2)
    for x in range(len(samples)):
        above, below = _between(upper[x], shares[x]), _between(lower[x], shares[x])
        samples[x] = np.int32(above * of_upper + below * of_lower + np.float32(0.5))


@inlined
def _between(pair: np.uint16, share: np.uint16) -> np.float32:
    return np.float32(np.uint16((pair & 255) * (_WHOLE - share) + (pair >> 8) * share))
