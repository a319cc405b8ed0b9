"""Upright correlation at full size, given up wherever a few of the template's pixels show that it is hopeless.

Blurred, all words look alike, so on a page of text the pyramid rules out little. This is Barnea and Silverman's
sequential similarity detection (1972). We depart from it by estimating the correlation coefficient: pixels are drawn as
often as they are far from the template's mean, so that they need only be added or subtracted.
"""

import math
from typing import NamedTuple

import numpy as np

from app.vision.core.arrays import Float32_1D, Float32_2D, Int32_1D, Int32_2D, Int64_1D, Int64_2D, Uint8_2D
from app.vision.core.kernel import borrowing, kernel
from app.vision.core.vectors import as_bits, converted, filled, load, running_sums, store
from app.vision.match.correlation.metrics import LEAST_VARIANCE

MOST_PIXELS = 1 << 16
"""Of a template, so that its sums fit 32 bits."""

_LANES, _SUM_LANES = 64, 16
_FIRST_PAIRS, _PAIRS = 32, 256  # as many grey levels as fit 16 bits
_DOUBT = 1.7  # over the root of the number of pairs, about three deviations of an estimate
_MOST_WORK_PER_SCORE = 200  # in multiplications; beyond it the FFT is quicker


class Sieve(NamedTuple):
    template: Uint8_2D
    mean: float
    deviation: float
    pairs: Int64_2D
    """The row and column of a pixel above the mean, then of one below. Any first few are spread evenly."""
    weights: Float32_1D
    """What turns the difference over the first pairs into an estimate, so that an exact copy always gets 1."""

    @classmethod
    def of(cls, template: Uint8_2D) -> "Sieve":
        centred, shares = template.ravel() - template.mean(), (np.arange(1, _PAIRS + 1) * (5**0.5 - 1) / 2) % 1
        places: list[Int64_1D] = []
        for sums in (np.maximum(centred, 0).cumsum(), np.maximum(-centred, 0).cumsum()):
            places += np.divmod(sums.searchsorted(shares * sums[-1]), template.shape[1])
        differences = (template[places[0], places[1]] - template[places[2], places[3]]).cumsum(dtype=np.float32)
        deviation = float(centred.std())
        return cls(template, float(template.mean()), deviation, np.column_stack(places), deviation / differences)

    def scores(self, image: Uint8_2D, rows: range, floor: float) -> Float32_2D | None:
        """By where the template's middle lies: exact from `floor` up, and rough below. None if too many reach it."""
        (height, width), scores = self.template.shape, np.zeros((len(rows), image.shape[1]), np.float32)
        above, left = (height - 1) // 2, (width - 1) // 2
        top, bottom = max(rows.start - above, 0), min(rows.stop - above, len(image) - height + 1)
        if top >= bottom or width > image.shape[1]:
            return scores
        band = np.zeros((bottom - top + height, image.shape[1] + _LANES), np.uint8)
        band[:-1, :-_LANES] = image[top : bottom + height - 1]
        inside = scores[top + above - rows.start :][: bottom - top]
        return scores if _sift(self, band, float(floor), left, inside) else None


@kernel
def _sift(sieve: Sieve, band: Uint8_2D, floor: float, left: int, scores: Float32_2D) -> bool:
    (height, width), stride = sieve.template.shape, band.shape[1]
    count, work = scores.shape[1] - width + 1, _MOST_WORK_PER_SCORE * scores.size
    columns, running = np.zeros((2, stride), np.int32), np.zeros((2, stride + 1), np.int32)
    means, gains, row = np.zeros(stride, np.float32), np.zeros(stride, np.float32), np.empty(stride, np.float32)
    offsets = np.empty((_PAIRS, 2), np.int64)
    for pair in range(_PAIRS):
        for side in range(2):
            offsets[pair, side] = sieve.pairs[pair, 2 * side] * stride + sieve.pairs[pair, 2 * side + 1]
    for y in range(height - 1):
        _add_row(band, y, 1, columns[0], columns[1])
    for y in range(len(scores)):
        _add_row(band, y + height - 1, 1, columns[0], columns[1])
        _window_statistics(columns, running, width, height, means[:count], gains)
        _add_row(band, y, -1, columns[0], columns[1])
        for start in range(0, count, _LANES):
            hopeful = _estimate(band, y, start, offsets, sieve.weights, gains, floor, row)
            for x in range(start, min(start + _LANES, count) if hopeful else 0):
                if hopeful >> (x - start) & 1:
                    joint = _joint(band, y, x, sieve.template) / sieve.template.size - (sieve.mean - 128) * means[x]
                    row[x], work = joint * gains[x] / sieve.deviation, work - sieve.template.size
            if work < 0:
                return False
        placed = scores[y, left:]
        for x in range(count):
            placed[x] = row[x]
    return True


@borrowing
def _add_row(band: Uint8_2D, y: int, sign: int, totals: Int32_1D, squares: Int32_1D) -> None:
    pixels = band[y]
    for x in range(len(totals)):
        level = np.int32(pixels[x]) - 128
        totals[x] += sign * level
        squares[x] += sign * level * level


@borrowing
def _window_statistics(
    columns: Int32_2D, running: Int32_2D, width: int, height: int, means: Float32_1D, gains: Float32_1D
) -> None:
    """Each window's mean, less mid-grey, and the reciprocal of its deviation. Running sums may wrap round."""
    for power in range(2):
        sums = filled(np.int32(0), _SUM_LANES)
        for x in range(0, columns.shape[1] - _SUM_LANES, _SUM_LANES):
            sums = running_sums(load(columns[power], x, _SUM_LANES), sums)
            store(running[power], x + 1, sums)
    totals, totals_to, squares, squares_to = running[0], running[0, width:], running[1], running[1, width:]
    share = np.float32(1 / (width * height))
    for x in range(len(means)):
        mean = np.float32(np.int32(totals_to[x] - totals[x])) * share
        variance = np.float32(np.int32(squares_to[x] - squares[x])) * share - mean * mean
        means[x], gains[x] = mean, np.float32(variance > LEAST_VARIANCE) / np.sqrt(max(variance, LEAST_VARIANCE))


@borrowing
def _estimate(
    band: Uint8_2D,
    y: int,
    x: int,
    offsets: Int64_2D,
    weights: Float32_1D,
    gains: Float32_1D,
    floor: float,
    row: Float32_1D,
) -> int:
    """Estimate some neighbouring scores into `row`, ever more closely. The bits returned are those still hopeful."""
    start, done, pairs = y * band.shape[1] + x, 0, _FIRST_PAIRS
    light = dark = filled(np.uint16(0), _LANES)
    while True:
        for pair in range(np.uint64(done), np.uint64(pairs)):
            light += converted(load(band, start + offsets[pair, 0], _LANES), np.uint16)
            dark += converted(load(band, start + offsets[pair, 1], _LANES), np.uint16)
        difference = converted(light, np.float32) - converted(dark, np.float32)
        estimates = difference * load(gains, x, _LANES) * weights[pairs - 1]
        hopeful: int = as_bits(estimates > np.float32(floor - _DOUBT / math.sqrt(pairs)))
        if not hopeful or pairs == _PAIRS:
            store(row, x, estimates)
            return hopeful
        done, pairs = pairs, 2 * pairs


@borrowing
def _joint(band: Uint8_2D, y: int, x: int, template: Uint8_2D) -> int:
    """The sum of the products of the template and the window, each less mid-grey."""
    joint = np.int32(0)
    for line in range(len(template)):
        values, pixels = template[line], band[y + line, x:]
        for at in range(len(values)):
            joint = np.int32(joint + (np.int32(values[at]) - 128) * (np.int32(pixels[at]) - 128))
    return int(joint)
