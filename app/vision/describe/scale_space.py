"""Lowe's (2004) keypoints, octave after octave.

Large octaves are built a tile at a time, so that memory does not hold all their levels.
"""

from collections.abc import Callable
from functools import partial
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np
from pydantic import Field

from app.vision.core.arrays import Array, Float32_2D, Uint8_2D, Uint16_2D, Uint16_3D
from app.vision.core.cpu import spread
from app.vision.core.kernel import kernel
from app.vision.describe.extrema import UNITS_PER_LEVEL
from app.vision.describe.keypoints import SIZE, Features, KeypointOptions, X, Y, check_count, joined, strongest
from app.vision.describe.octaves import BASE_SIGMA, BLURRED, LAYERS, SHARP, TO_DOUBLE, octave

Describer = Callable[[Uint16_3D, Float32_2D], Features]
"""From an octave's levels, and keypoints with their layer in place of their size, to features in the same form."""

_TILE_PX, _MARGIN_PX = 1280, 48  # the margin holds the largest descriptor
_BORDER_PX = 5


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
    least, edge_ratio = float(options.contrast * UNITS_PER_LEVEL), float(options.edge_ratio)

    def search_tile(base: Array, start: int, pixel: float, halved: Uint16_2D, tile: tuple[_Span, _Span]) -> Features:
        (rows, columns), zoom = tile, 2 if start == TO_DOUBLE else 1
        piece = base[rows.with_margins(zoom), columns.with_margins(zoom)]
        piece = (
            np.ascontiguousarray(piece)
            if start == BLURRED
            else np.multiply(piece, UNITS_PER_LEVEL, dtype=np.uint16, order="C")
        )
        (top, bottom), (left, right) = rows.searched(zoom * len(piece)), columns.searched(zoom * piece.shape[1])
        levels, peaks = octave(piece, start, (left, top, right, bottom), least, edge_ratio)
        halved[rows.in_next_octave, columns.in_next_octave] = levels[LAYERS, rows.every_other, columns.every_other]
        if options.limit and len(peaks) > options.limit:
            peaks = peaks[np.sort(strongest(peaks, options.limit))]
        counts.append(len(peaks))
        check_count(sum(counts), options.limit)  # before they fill the memory
        features = describe(levels, peaks)
        _to_image(features.keypoints, columns.origin, rows.origin, pixel)
        return features

    parts: list[Features] = []
    base, (start, pixel) = grey, (TO_DOUBLE, 0.5) if options.doubled else (SHARP, 1.0)
    height, width = (round(side / pixel) for side in grey.shape)
    while not parts or min(height, width) > 2 * _BORDER_PX + 2:
        halved = np.empty(((height + 1) // 2, (width + 1) // 2), np.uint16)
        parts += spread(partial(search_tile, base, start, pixel, halved), product(_spans(height), _spans(width)))
        base, start, pixel, (height, width) = halved, BLURRED, 2 * pixel, halved.shape
    features = joined(parts)
    return features.chosen(strongest(features.keypoints, options.limit))


def _spans(length: int) -> list[_Span]:
    """Nearly equal ones that start on even pixels."""
    count = -(-length // _TILE_PX)
    return [_Span(*ends) for ends in pairwise([*(length * part // count // 2 * 2 for part in range(count)), length])]


@kernel
def _to_image(keypoints: Float32_2D, left: int, top: int, pixel: float) -> None:
    for keypoint in keypoints:
        keypoint[X], keypoint[Y] = (keypoint[X] + left) * pixel, (keypoint[Y] + top) * pixel
        keypoint[SIZE] = 2 * pixel * BASE_SIGMA * 2 ** (keypoint[SIZE] / LAYERS)
