"""A template made ready for correlation, at one resolution."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from app.vision.core.arrays import Bool_1D, Float32_2D, Float64_2D, Uint8_2D
from app.vision.core.kernel import kernel
from app.vision.core.lazy import lazy
from app.vision.match.correlation.metrics import MID_GREY

SHIFT_X, SHIFT_Y, TURN, ZOOM, CONSTANT, VALUE, ACROSS, DOWN = range(8)
"""The rows of `Patch.samples`: how each sample changes with the pose, with bias and with gain, and where it lies."""

_MOST_SAMPLES = 1 << 16
_SAMPLES_PER_KURTOSIS = 256
_GREYS = np.arange(256.0)
_VAGUE = 0.08  # stiffness along the weakest move, over that along the strongest
_DAMPING, _VAGUE_DAMPING = 1e-4, 0.1


class Grid(NamedTuple):
    values: Uint8_2D
    shown: Uint8_2D
    """Non-zero where a value counts."""
    middle: tuple[float, float]


class Patch:
    """The template sampled every `spacing` of its pixels."""

    def __init__(self, spacing: float, values: Uint8_2D, shown: Uint8_2D, most_samples: int = _MOST_SAMPLES) -> None:
        height, width = values.shape
        self.spacing, self._most_samples = spacing, most_samples
        self.grid = Grid(values, shown, ((width - 1) / 2, (height - 1) / 2))
        self.radius = max(math.hypot(*self.grid.middle), 1.0)
        self.count = cv2.countNonZero(shown)
        self.variance = float(cv2.meanStdDev(values, mask=shown)[1][0, 0]) ** 2

    @lazy
    def sketch(self) -> "Patch":
        """With only as many samples as tell the score to a few hundredths. Sparse detail, such as text, needs more."""
        if self.count <= 4 * _SAMPLES_PER_KURTOSIS or not self.variance:
            return self
        values, shown, _ = self.grid
        shares = cv2.calcHist([values], [0], shown, [256], [0, 256]).ravel() / self.count
        kurtosis = shares @ (_GREYS - shares @ _GREYS) ** 4 / self.variance**2
        most_samples = int(_SAMPLES_PER_KURTOSIS * max(kurtosis, 2))
        return Patch(self.spacing, values, shown, most_samples) if 2 * most_samples < self.count else self

    @lazy
    def samples(self) -> Float32_2D:
        """A column for each shown value, or for an even scatter of them if they are too many."""
        stride = math.ceil(self.count / self._most_samples)
        while math.gcd(stride, self.grid.values.shape[1]) > 1:  # or whole columns would be missed
            stride += 1
        return _samples(self.grid, stride, math.ceil(self.count / stride), self.radius)

    @lazy
    def _gram(self) -> Float64_2D:
        return _gram(self.samples)

    def is_vague(self, turns: bool) -> bool:
        """Whether some move hardly changes it: a shift along a straight edge, or a turn of a ring."""
        axes = ZOOM if turns else TURN
        stiffness = np.linalg.eigvalsh(self._gram[:axes, :axes])
        return bool(stiffness[0] <= _VAGUE * stiffness[-1])

    def solver(self, turns: bool, zooms: bool, wary: bool) -> Float64_2D:
        """The matrix that turns a residual's products with the first six rows into a Gauss-Newton step.

        If `wary`, vague moves are left to a finer patch: a gear blurred to a ring must not turn to another tooth.
        """
        damping = _VAGUE_DAMPING if wary and self.is_vague(turns) else _DAMPING
        return _solver(self._gram, np.array([True, True, turns, zooms, True, True]), damping)


@kernel
def _samples(grid: Grid, stride: int, count: int, radius: float) -> Float32_2D:
    values, shown, (middle_x, middle_y) = grid
    height, width = values.shape
    samples, column, wait = np.empty((8, count), np.float32), 0, 0
    for y in range(height):
        for x in range(width):
            if not shown[y, x]:
                continue
            wait -= 1
            if wait >= 0:
                continue
            wait = stride - 1
            # Differences are one-sided beside an edge or a hidden pixel.
            left = x - 1 if x > 0 and shown[y, x - 1] else x
            right = x + 1 if x + 1 < width and shown[y, x + 1] else x
            up = y - 1 if y > 0 and shown[y - 1, x] else y
            down = y + 1 if y + 1 < height and shown[y + 1, x] else y
            slope_x = (np.float32(values[y, right]) - values[y, left]) * (0.5 if right - left == 2 else 1)
            slope_y = (np.float32(values[down, x]) - values[up, x]) * (0.5 if down - up == 2 else 1)
            u, v = x - middle_x, y - middle_y
            samples[SHIFT_X, column], samples[SHIFT_Y, column] = slope_x, slope_y
            samples[TURN, column] = (slope_x * v - slope_y * u) / radius
            samples[ZOOM, column] = (slope_x * u + slope_y * v) / radius
            samples[CONSTANT, column], samples[VALUE, column] = 1, values[y, x] - MID_GREY
            samples[ACROSS, column], samples[DOWN, column] = u, v
            column += 1
    return samples


@kernel
def _gram(samples: Float32_2D) -> Float64_2D:
    """Of the first six rows. BLAS is several times slower on so flat a matrix."""
    gram = np.empty((ACROSS, ACROSS))
    for row in range(ACROSS):
        for column in range(row + 1):
            first, second, product = samples[row], samples[column], np.float32(0)
            for at in range(len(first)):
                product += first[at] * second[at]
            gram[row, column] = gram[column, row] = product
    return gram


@kernel
def _solver(gram: Float64_2D, free: Bool_1D, damping: float) -> Float64_2D:
    """The inverse of the free rows and columns, by Gauss-Jordan elimination, and 0 in the others."""
    inverse = np.empty_like(gram)
    for row in range(ACROSS):
        for column in range(ACROSS):
            inverse[row, column] = gram[row, column] * (free[row] and free[column])
        # Damping holds still what the template can't tell, such as a shift along a straight edge.
        if row < CONSTANT:
            inverse[row, row] += damping * (gram[SHIFT_X, SHIFT_X] + gram[SHIFT_Y, SHIFT_Y])
        inverse[row, row] += free[row] * (1e-3 + 1e-5 * gram[row, row])
    for pivot in range(ACROSS):
        scale, inverse[pivot, pivot] = 1 / inverse[pivot, pivot] if free[pivot] else 0, 1
        for column in range(ACROSS):
            inverse[pivot, column] *= scale
        for row in range(ACROSS):
            if row != pivot:
                factor, inverse[row, pivot] = inverse[row, pivot], 0
                for column in range(ACROSS):
                    inverse[row, column] -= factor * inverse[pivot, column]
    return inverse
