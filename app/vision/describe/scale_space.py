"""Lowe's (2004) Gaussian scale space, and the extrema of its differences.

Levels are in fixed point. Large octaves are built a tile at a time, so that memory does not hold eleven copies of them.
"""

from collections.abc import Callable
from functools import partial
from itertools import pairwise, product
from typing import NamedTuple

import cv2
import numpy as np
from pydantic import Field

from app.vision.core.arrays import Array, Float32_2D, Int16_3D, Uint8_2D, Uint16_2D, Uint16_3D
from app.vision.core.cpu import spread
from app.vision.describe.extrema import UNITS_PER_LEVEL, find_extrema
from app.vision.describe.fixed_blur import blur, gaussian
from app.vision.describe.keypoints import SIZE, Features, KeypointOptions, check_count, joined, strongest

LAYERS = 3
BASE_SIGMA = 1.6

Describer = Callable[[Uint16_3D, Float32_2D], Features]
"""From an octave's levels, and keypoints with their layer in place of their size, to features in the same form."""

_TILE_PX, _MARGIN_PX = 1280, 48  # the margin holds the largest descriptor
_BORDER_PX = 5

_VARIANCES = BASE_SIGMA**2 * 4 ** (np.arange(LAYERS + 3) / LAYERS)
_STEPS = [gaussian(variance) for variance in np.diff(_VARIANCES)]
_FIRST_BLUR = gaussian(BASE_SIGMA**2 - 0.5**2)  # a camera is taken to blur by half a pixel
_BLUR_BEFORE_DOUBLING = gaussian(0.3)  # the doubling itself does the rest


class ScaleSpaceOptions(KeypointOptions):
    contrast: float = Field(3.4, ge=0.1, le=64)
    """Least difference of Gaussians, in grey levels; lower it for more keypoints in dim or soft images."""
    edge_ratio: float = Field(10, ge=1, le=100)
    """How elongated a feature may be; raise it to keep more keypoints along edges."""
    doubled: bool = True
    """Whether to enlarge the image first, which finds the finest features and takes three times as long."""


class _Span(NamedTuple):
    """Along one axis of an octave, the part that a tile answers for."""

    start: int
    stop: int

    @property
    def origin(self) -> int:
        """Where the tile begins, with its margin."""
        return max(self.start - _MARGIN_PX, 0)

    def with_margins(self, zoom: int) -> slice:
        return slice(self.origin // zoom, (self.stop + _MARGIN_PX) // zoom)

    def searched(self, tile_px: int) -> tuple[int, int]:
        return max(self.start - self.origin, _BORDER_PX), min(self.stop - self.origin, tile_px - _BORDER_PX)

    @property
    def every_other(self) -> slice:
        return slice(self.start - self.origin, self.stop - self.origin, 2)

    @property
    def in_next_octave(self) -> slice:
        return slice(self.start // 2, (self.stop + 1) // 2)


def scale_space_features(grey: Uint8_2D, describe: Describer, options: ScaleSpaceOptions) -> Features:
    """Strongest first."""
    counts: list[int] = []

    def search_tile(base: Array, zoom: int, pixel: float, halved: Uint16_2D, tile: tuple[_Span, _Span]) -> Features:
        rows, columns = tile
        levels, differences = _octave(base[rows.with_margins(zoom), columns.with_margins(zoom)], zoom)
        halved[rows.in_next_octave, columns.in_next_octave] = levels[LAYERS, rows.every_other, columns.every_other]
        (top, bottom), (left, right) = rows.searched(levels.shape[1]), columns.searched(levels.shape[2])
        least = options.contrast * UNITS_PER_LEVEL
        peaks = find_extrema(differences, (left, top, right, bottom), least, options.edge_ratio)
        if options.limit and len(peaks) > options.limit:
            peaks = peaks[np.sort(strongest(peaks, options.limit))]
        counts.append(len(peaks))
        check_count(sum(counts), options.limit)  # before they fill the memory
        keypoints, descriptors = describe(levels, peaks)
        keypoints[:, :SIZE] = (keypoints[:, :SIZE] + (columns.origin, rows.origin)) * pixel
        keypoints[:, SIZE] = 2 * pixel * BASE_SIGMA * 2 ** (keypoints[:, SIZE] / LAYERS)
        return Features(keypoints, descriptors)

    parts: list[Features] = []
    base, zoom, pixel = grey, 2 if options.doubled else 1, 0.5 if options.doubled else 1.0
    while not parts or min(base.shape) > 2 * _BORDER_PX + 2:
        height, width = base.shape[0] * zoom, base.shape[1] * zoom
        halved = np.empty(((height + 1) // 2, (width + 1) // 2), np.uint16)
        parts += spread(partial(search_tile, base, zoom, pixel, halved), product(_spans(height), _spans(width)))
        base, zoom, pixel = halved, 1, 2 * pixel
    features = joined(parts)
    return features.chosen(strongest(features.keypoints, options.limit))


def _spans(length: int) -> list[_Span]:
    """Nearly equal ones that start on even pixels."""
    count = -(-length // _TILE_PX)
    return [_Span(*ends) for ends in pairwise([*(length * part // count // 2 * 2 for part in range(count)), length])]


def _octave(base: Array, zoom: int) -> tuple[Uint16_3D, Int16_3D]:
    """From a piece of the image itself, or of the octave below, to the blurred levels and their differences."""
    levels = np.empty((LAYERS + 3, base.shape[0] * zoom, base.shape[1] * zoom), np.uint16)
    if base.dtype == np.uint16:
        levels[0] = base
    elif zoom == 1:
        blur(np.multiply(base, UNITS_PER_LEVEL, dtype=np.uint16), _FIRST_BLUR, levels[0])
    else:
        smooth = np.empty(base.shape, np.uint16)
        blur(np.multiply(base, UNITS_PER_LEVEL, dtype=np.uint16), _BLUR_BEFORE_DOUBLING, smooth)
        cv2.pyrUp(smooth, levels[0])
    for level, weights in enumerate(_STEPS):
        blur(levels[level], weights, levels[level + 1])
    return levels, np.subtract(levels[1:], levels[:-1]).view(np.int16)
