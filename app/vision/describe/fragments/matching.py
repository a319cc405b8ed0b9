"""How well a fragment matches: normalised cross-correlation, in one image or in many patches at once.

A fragment of low resolution is matched against the means of blocks of pixels, at every position.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import cv2
import numpy as np
from pydantic import Field, model_validator

from app.vision.core.arrays import Array, Float32_1D, Float32_2D, Int64_1D, Uint8_2D, Uint8_3D
from app.vision.core.cpu import spread
from app.vision.core.kernel import borrowing, kernel
from app.vision.core.lazy import lazy
from app.vision.core.records import Record
from app.vision.core.vectors import Lanes, filled, load, store

RUN = 64
"""Places matched at once: enough to hide each other's latency, and few enough to stay in registers."""

_NOISE_LEVELS = 3.0
"""Added to a patch's standard deviation in quadrature, so that a flat patch matches nothing."""
_BATCH = 7 * RUN
"""Patches matched at a time: few enough to stay in the CPU's cache."""


class Fragment(Record):
    """A piece of a window, expected within `reach_px` of where it was cut."""

    pixels: Uint8_2D
    block_px: int = Field(ge=1, le=16)
    """The side of the block of the window that each of its pixels stands for."""
    x: int = Field(ge=0)
    y: int = Field(ge=0)
    reach_px: int = Field(ge=0, le=16)

    @model_validator(mode="after")
    def _has_a_usable_size(self) -> Self:
        if not 2 <= min(self.pixels.shape) <= max(self.pixels.shape) <= 32:
            raise ValueError("a fragment's sides must be from 2 to 32 pixels")
        return self

    @property
    def size_px(self) -> tuple[int, int]:
        return self.pixels.shape[1] * self.block_px, self.pixels.shape[0] * self.block_px

    def places(self, width: int, height: int) -> tuple[range, range]:
        """The columns and rows of a window at which it is looked for."""
        across, down = self.size_px
        return (
            range(max(self.x - self.reach_px, 0), min(self.x + self.reach_px, width - across) + 1),
            range(max(self.y - self.reach_px, 0), min(self.y + self.reach_px, height - down) + 1),
        )

    @lazy
    def unit_weights(self) -> Float32_1D:
        centred = self.pixels.ravel() - self.pixels.mean()
        return np.asarray(centred / max(float(np.linalg.norm(centred)), 1e-6), np.float32)


class Prepared(NamedTuple):
    """What the fragments of one shape and resolution share."""

    plane: Float32_1D
    offsets: Int64_1D
    """From a place to each of a fragment's pixels."""
    gains: Float32_1D
    """One over the norm of the piece at each place, less its mean."""


class Images:
    """Equal grey images, interleaved: the value of image n at (x, y) is at place (y * width + x) * count + n.

    So any run of places, in one image or in hundreds, is contiguous.
    """

    def __init__(self, images: Uint8_3D) -> None:
        self.count, self.height, self.width = map(int, images.shape)
        padded = np.append(np.moveaxis(images, 0, 2), np.zeros(2 * RUN, np.uint8))  # for runs that overshoot
        self._planes: dict[int, Array] = {1: np.subtract(padded, 128, dtype=np.float32)}
        self._prepared: dict[tuple[int, int, int], Prepared] = {}

    def place(self, x: int, y: int) -> int:
        return (y * self.width + x) * self.count

    def correlations(self, fragment: Fragment, start: int, stop: int) -> Float32_1D:
        """From -1 to 1, with the fragment's top-left corner at each place from `start` to `stop`."""
        return _best_correlations(self.prepared_for(fragment), fragment.unit_weights, np.array([start]), stop - start)

    def best_matches(self, fragment: Fragment) -> Float32_1D:
        """For each image, taken as a window, the best correlation within the fragment's reach."""
        columns, rows = fragment.places(self.width, self.height)
        starts = np.array([self.place(x, y) for y in rows for x in columns])
        return _best_correlations(self.prepared_for(fragment), fragment.unit_weights, starts, self.count)

    def prepared_for(self, fragment: Fragment) -> Prepared:
        (rows, columns), block_px = fragment.pixels.shape, fragment.block_px
        if block_px not in self._planes:
            self._planes[block_px] = self._box_sums(self._planes[1], block_px, block_px, 1) / block_px**2
        if (key := (rows, columns, block_px)) not in self._prepared:
            plane = self._planes[block_px]
            gains = _inverse_norms(self._box_sums(plane, *key), self._box_sums(plane * plane, *key), rows * columns)
            self._prepared[key] = Prepared(plane, self._offsets(*key), gains)
        return self._prepared[key]

    def _offsets(self, rows: int, columns: int, block_px: int) -> Int64_1D:
        return np.ravel((np.arange(rows)[:, None] * self.width + np.arange(columns)) * (block_px * self.count))

    def _box_sums(self, values: Float32_1D, rows: int, columns: int, block_px: int) -> Float32_1D:
        for offsets in (self._offsets(1, columns, block_px), self._offsets(rows, 1, block_px)):
            values = _sums_at(values, offsets)
        return values


def responses(patches: Uint8_3D, fragments: Sequence[Fragment]) -> Float32_2D:
    """Each fragment's best match in each patch: shape (fragments, patches). Every fragment must fit in a patch."""
    best = np.empty((len(fragments), len(patches)), np.float32)

    def match_batch(start: int) -> None:
        images = Images(patches[start : start + _BATCH])
        for row, fragment in enumerate(fragments):
            best[row, start : start + _BATCH] = images.best_matches(fragment)

    spread(match_batch, range(0, len(patches), _BATCH))
    return best


def cut(patch: Uint8_2D, x: int, y: int, columns: int, rows: int, block_px: int) -> Array:
    piece = patch[y : y + rows * block_px, x : x + columns * block_px]
    return cv2.resize(piece, (columns, rows), interpolation=cv2.INTER_AREA)


@borrowing
def _weighted_run(values: Float32_1D, offsets: Int64_1D, weights: Float32_1D, start: int) -> Lanes:
    sums = filled(np.float32(0), RUN)
    for tap in range(len(offsets)):
        sums += load(values, start + offsets[tap], RUN) * weights[tap]
    return sums


@borrowing
def run_correlations(prepared: Prepared, weights: Float32_1D, start: int) -> Lanes:
    """From -1 to 1, with a fragment's top-left corner at each of the `RUN` places from `start`."""
    return _weighted_run(prepared.plane, prepared.offsets, weights, start) * load(prepared.gains, start, RUN)


@kernel
def _sums_at(values: Float32_1D, offsets: Int64_1D) -> Float32_1D:
    sums, ones = np.empty(len(values) - offsets[-1], np.float32), np.ones(len(offsets), np.float32)
    for run in range(0, len(sums), RUN):
        start = min(run, len(sums) - RUN)
        store(sums, start, _weighted_run(values, offsets, ones, start))
    return sums


@kernel
def _inverse_norms(sums: Float32_1D, squares: Float32_1D, area: int) -> Float32_1D:
    per_pixel, noise = np.float32(1 / area), np.float32(area * _NOISE_LEVELS**2)
    for place in range(len(sums)):
        sums[place] = np.float32(1) / np.sqrt(squares[place] - sums[place] * sums[place] * per_pixel + noise)
    return sums


@kernel
def _best_correlations(prepared: Prepared, weights: Float32_1D, starts: Int64_1D, count: int) -> Float32_1D:
    best = np.empty(count + RUN, np.float32)
    for image in range(0, count, RUN):
        so_far = filled(np.float32(-1), RUN)
        for start in starts:
            so_far = max(so_far, run_correlations(prepared, weights, start + image))
        store(best, image, so_far)
    return best[:count]
