"""Canny's edge detector ("A computational approach to edge detection", 1986), and linking edges into chains.

An edge's contrast is the height, in grey levels, of the sharp step that would give its gradient, so a threshold means
the same at any smoothing.
"""

import math
from functools import lru_cache
from typing import Annotated, NamedTuple

import cv2
import numpy as np
from pydantic import Field

from app.vision.core.arrays import (
    Array,
    Float32_2D,
    Float64_1D,
    Int16_2D,
    Int32_1D,
    Int32_2D,
    Uint8_1D,
    Uint8_2D,
)
from app.vision.core.kernel import borrowing, kernel
from app.vision.core.paths import Paths
from app.vision.core.pixel_lists import places_of
from app.vision.core.ridges import ridge_mask

Contrast = Annotated[
    float | None,
    Field(ge=1, le=255, description="Grey levels that an edge must span; lower it to find more. Default: automatic."),
]

SOBEL, PREWITT = (1, 2, 1), (1, 1, 1)

_FINE_GAIN = 32
_FAINT_CONTRAST, _CLEAR_CONTRAST = 12, 48
_NOISE_DEVIATIONS = 6
_SAMPLES = 1024
_WIDEST_BYTE_SIGMA_PX = 2  # beyond it, rounding the smoothed image to bytes would leave terraces
_SCATTER = np.arange(_SAMPLES)[:, None] * (0.7548776662, 0.5698402910) % 1  # even, and in step with no pattern


# The eight neighbours in order round the pixel, and for each heading the order to try them in: sides before diagonals,
# so that a staircase leaves no pixel behind, and among those the least turn first.
_STEPS = np.array([(1, 0), (1, 1), (0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1)])
_PREFERENCES = np.array(
    [sorted(range(8), key=lambda way: (way % 2, -_STEPS[way] @ _STEPS[heading])) for heading in range(8)]
)


class Slopes(NamedTuple):
    """The smoothed image's gradient, which points from dark to light."""

    dx: Int16_2D
    dy: Int16_2D
    gain: float
    """Its length on an edge whose contrast is 1."""

    def contrasts_at(self, pixels: Int32_2D) -> Array:
        """For rows of x and y."""
        places = pixels[:, 1] * self.dx.shape[1] + pixels[:, 0]
        dx, dy = self.dx.take(places).astype(np.float32), self.dy.take(places).astype(np.float32)
        return np.asarray(np.sqrt(dx * dx + dy * dy) / self.gain)


class Edges(NamedTuple):
    mask: Uint8_2D
    """255 on edges, which are one pixel wide."""
    slopes: Slopes
    contrast: float
    """The high threshold that was used."""


def canny(grey: Uint8_2D, sigma_px: float = 1, contrast: float | None = None, weak_share: float = 0.5) -> Edges:
    """Edges that reach `contrast` somewhere, followed for as long as they keep `weak_share` of it."""
    slopes = smoothed_slopes(grey, sigma_px)
    return ridges(slopes, automatic_contrast(grey, slopes, sigma_px) if contrast is None else contrast, weak_share)


def ridges(slopes: Slopes, contrast: float, weak_share: float) -> Edges:
    high = contrast * slopes.gain
    return Edges(ridge_mask(slopes.dx, slopes.dy, weak_share * high, high), slopes, contrast)


def smoothed_slopes(grey: Uint8_2D, sigma_px: float, along_edge: tuple[int, int, int] = SOBEL) -> Slopes:
    """The gradient after a Gaussian blur, which may be 0."""
    bell, step_slope, _ = _blur(sigma_px)
    gain = sum(along_edge) * step_slope
    if sigma_px <= _WIDEST_BYTE_SIGMA_PX and along_edge == SOBEL:
        smooth = cv2.GaussianBlur(grey, (len(bell), len(bell)), sigma_px)
        dx, dy = cv2.spatialGradient(smooth, borderType=cv2.BORDER_REPLICATE)
        return Slopes(dx, dy, gain)
    across, along = np.convolve(bell, (-1, 0, 1)) * _FINE_GAIN / gain, np.convolve(bell, along_edge)
    dx, dy = (cv2.sepFilter2D(grey, cv2.CV_16S, *taps) for taps in ((across, along), (along, across)))
    return Slopes(dx, dy, _FINE_GAIN)


def automatic_contrast(grey: Uint8_2D, slopes: Slopes, sigma_px: float) -> float:
    """What the steepest tenth of the image reaches, held between faint and clear, and above the noise."""
    samples = np.empty((2, _SAMPLES), np.float32)
    _sample(grey, slopes.dx, slopes.dy, samples)
    samples.sort()
    faint, steep = (float(samples[0, rank]) / slopes.gain for rank in (_SAMPLES // 4, _SAMPLES * 9 // 10))
    usual = min(max(steep, _FAINT_CONTRAST), _CLEAR_CONTRAST)

    # On noise the gradient's length follows Rayleigh's law, whose lower quartile is 0.76 deviations. A fine pattern
    # raises that quartile too, so it is believed only up to a few times what the pixels' own noise accounts for.
    pixel_noise = float(samples[1, _SAMPLES // 2]) / (2 * 0.6745)
    noise = min(faint / 0.76, 4 * pixel_noise * _blur(sigma_px).noise_share)
    return max(float(usual), _NOISE_DEVIATIONS * noise)


class _Blur(NamedTuple):
    bell: Float64_1D
    step_slope: float
    """The central difference on a blurred step of one grey level."""
    noise_share: float
    """The deviation of a contrast, for a deviation of 1 in the pixels."""


@lru_cache(16)
def _blur(sigma_px: float) -> _Blur:
    bell = cv2.getGaussianKernel(2 * math.ceil(2 * sigma_px) + 1, sigma_px).ravel()
    step_slope = float(bell[len(bell) // 2 :][:2].sum())
    passed = np.linalg.norm(np.convolve(bell, (1, 0, -1))) * np.linalg.norm(np.convolve(bell, SOBEL))
    return _Blur(bell, step_slope, float(passed) / (sum(SOBEL) * step_slope))


@kernel
def _sample(grey: Uint8_2D, dx: Int16_2D, dy: Int16_2D, samples: Float32_2D) -> None:
    """The gradient's length, and a difference that shows only noise: it is zero on ramps and on upright edges."""
    for sample in range(_SAMPLES):
        y, x = int(_SCATTER[sample, 0] * grey.shape[0]), int(_SCATTER[sample, 1] * grey.shape[1])
        above, left = max(y - 1, 0), max(x - 1, 0)
        samples[0, sample] = np.sqrt(np.float32(dx[y, x]) ** 2 + np.float32(dy[y, x]) ** 2)
        samples[1, sample] = abs(np.float32(grey[y, x]) - grey[above, x] - grey[y, left] + grey[above, left])


def link(mask: Uint8_2D, min_length: int = 1) -> Paths:
    """Put each edge pixel in one chain, and drop chains of under `min_length` pixels. A branch starts a new chain."""
    unvisited = cv2.copyMakeBorder(mask, 1, 1, 1, 1, cv2.BORDER_CONSTANT, value=(0,))
    seeds = places_of(unvisited)
    points, starts = np.empty((len(seeds), 2), np.int32), np.zeros(len(seeds) // min_length + 1, np.int32)
    count = _link(unvisited.ravel(), unvisited.shape[1], seeds, min_length, points, starts)
    return Paths(points[: starts[count]], starts[: count + 1])


@kernel
def _link(
    unvisited: Uint8_1D, stride: int, seeds: Int32_1D, min_length: int, points: Int32_2D, starts: Int32_1D
) -> int:
    count = 0
    for seed in seeds:
        if not unvisited[seed]:
            continue
        unvisited[seed] = 0
        start = starts[count]
        points[start, 0], points[start, 1] = seed % stride - 1, seed // stride - 1
        end = _follow(unvisited, stride, points, start + 1)
        for step in range((end - start) // 2):  # turn the chain round, to follow it from the seed the other way
            first, last = start + step, end - 1 - step
            for axis in range(2):
                points[first, axis], points[last, axis] = points[last, axis], points[first, axis]
        end = _follow(unvisited, stride, points, end)
        if end - start >= min_length:
            count += 1
            starts[count] = end
    return count


@borrowing
def _follow(unvisited: Uint8_1D, stride: int, points: Int32_2D, end: int) -> int:
    """Extend the chain that ends before `end` as far as it goes, and give its new end."""
    x, y, heading = points[end - 1, 0], points[end - 1, 1], 0
    while True:
        for choice in range(8):
            way = _PREFERENCES[heading, choice]
            neighbour = (y + 1 + _STEPS[way, 1]) * stride + x + 1 + _STEPS[way, 0]
            if unvisited[neighbour]:
                break
        else:
            return end
        unvisited[neighbour] = 0
        x, y, heading = x + _STEPS[way, 0], y + _STEPS[way, 1], way
        points[end, 0], points[end, 1] = x, y
        end += 1
