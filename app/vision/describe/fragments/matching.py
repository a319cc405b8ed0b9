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
from app.vision.core.kernel import borrowing, inlined, kernel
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

    @property
    def form(self) -> tuple[int, int, int]:
        """Its rows, columns and `block_px`."""
        return len(self.pixels), self.pixels.shape[1], self.block_px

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
    """What the fragments of one form share."""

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
        self.values = np.subtract(padded, 128, dtype=np.float32)
        self._prepared: dict[tuple[int, int, int], Prepared] = {}

    def place(self, x: int, y: int) -> int:
        return (y * self.width + x) * self.count

    def best_matches(self, fragment: Fragment) -> Float32_1D:
        """For each image, taken as a window, the best correlation within the fragment's reach."""
        columns, rows = fragment.places(self.width, self.height)
        starts = np.array([self.place(x, y) for y in rows for x in columns])
        return _best_correlations(self._prepared_for(fragment), fragment.unit_weights, starts, self.count)

    def _prepared_for(self, fragment: Fragment) -> Prepared:
        if fragment.form not in self._prepared:
            self._prepared[fragment.form] = prepared(self.values, (self.count, self.place(0, 1)), fragment.form)
        return self._prepared[fragment.form]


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
def run_correlations(form: Prepared, weights: Float32_1D, start: int) -> Lanes:
    """From -1 to 1, with a fragment's top-left corner at each of the `RUN` places from `start`."""
    sums = filled(np.float32(0), RUN)
    for tap in range(len(form.offsets)):
        sums += load(form.plane, start + form.offsets[tap], RUN) * weights[tap]
    return sums * load(form.gains, start, RUN)


@kernel
def prepared(values: Float32_1D, steps: tuple[int, int], form: tuple[int, int, int]) -> Prepared:
    """`steps` lead from a place in `values` to the next pixel to the right, and below."""
    (right, down), (rows, columns, block_px) = steps, form
    plane = values if block_px == 1 else _box_means(values, steps, block_px, block_px)
    steps, squares = (right * block_px, down * block_px), np.empty_like(plane)
    for place in range(len(plane)):
        squares[place] = plane[place] * plane[place]
    means, gains = _box_means(plane, steps, rows, columns), _box_means(squares, steps, rows, columns)
    area, noise = np.float32(rows * columns), np.float32(_NOISE_LEVELS**2)
    for place in range(len(gains)):
        gains[place] = np.float32(1) / np.sqrt(area * (gains[place] - means[place] * means[place] + noise))
    offsets = np.empty(rows * columns, np.int64)
    for tap in range(len(offsets)):
        offsets[tap] = tap // columns * steps[1] + tap % columns * steps[0]
    return Prepared(plane, offsets, gains)


@inlined
def _box_means(values: Float32_1D, steps: tuple[int, int], rows: int, columns: int) -> Float32_1D:
    for step, count in ((steps[0], columns), (steps[1], rows)):
        means = np.empty(len(values) - step * (count - 1), np.float32)
        for run in range(0, len(means), RUN):
            start, sums = min(run, len(means) - RUN), filled(np.float32(0), RUN)
            for tap in range(count):
                sums += load(values, start + tap * step, RUN)
            store(means, start, sums * (1 / count))
        values = means
    return values


@kernel
def _best_correlations(form: Prepared, weights: Float32_1D, starts: Int64_1D, count: int) -> Float32_1D:
    best = np.empty(count + RUN, np.float32)
    for image in range(0, count, RUN):
        so_far = filled(np.float32(-1), RUN)
        for start in starts:
            so_far = max(so_far, run_correlations(form, weights, start + image))
        store(best, image, so_far)
    return best[:count]
