"""A linear SVM on HOG cells: Dalal and Triggs, "Histograms of Oriented Gradients for Human Detection" (2005).

The cells are the compact ones of `hog_cells`, and the weights are rounded to 16-bit integers for the scan.
"""

from typing import ClassVar, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from app.vision.core.arrays import (
    Array,
    Float32_1D,
    Float32_2D,
    Float32_3D,
    Int16_1D,
    Int64_2D,
    Pixels,
    Uint8_2D,
)
from app.vision.core.kernel import borrowing, inlined, kernel
from app.vision.core.lazy import lazy
from app.vision.core.pyramid import Pyramid
from app.vision.core.records import Frame, Record
from app.vision.core.resampling import Sampling, resampled
from app.vision.core.vectors import Lanes, aligned_empty, converted, filled, load, part, store, total
from app.vision.describe.hog_cells import (
    ANGLES_DEG,
    CHANNELS,
    DIRECTIONS,
    ORIENTATIONS,
    REACH_CELLS,
    cell_histograms,
    normalised_cells,
)
from app.vision.describe.hog_glyphs import glyph_picture
from app.vision.detect.sliding import SlidingDetector
from app.vision.detect.tiling import Span, Tile

_MOST_WEIGHTS = 2048 * CHANNELS
_TOGETHER = 6
"""Neighbouring windows scored at once, so that each weight is loaded once for all of them."""
_HALF_CHANNELS = CHANNELS // 2


class Template(Record):
    weights: Float32_3D
    """Shape (rows, columns, channels), for the cells' bytes."""
    bias: float = Field(ge=-1e6, le=1e6)


class _Bank(NamedTuple):
    """All the templates, as the kernel takes them."""

    weights: Int16_1D
    """One template after another, as large as can't overflow a sum."""
    shapes: Int64_2D
    units: Float32_1D
    """What a sum of 1 is worth."""
    biases: Float32_1D


class HogDetector(SlidingDetector):
    templates: list[Template]
    """One for each window."""

    REACH_CELLS: ClassVar[int] = REACH_CELLS
    WEAKEST_MARGIN: ClassVar[float] = -1.1
    MARGIN_NOISE: ClassVar[float] = 0.3
    SIZE_BONUS: ClassVar[float] = 0.15

    @model_validator(mode="after")
    def _templates_fit(self) -> Self:
        cell_px = self.search.cell_px
        shapes = [(window.height // cell_px, window.width // cell_px, CHANNELS) for window in self.windows]
        if cell_px % 2 or [template.weights.shape for template in self.templates] != shapes:
            raise ValueError(f"cells must be of even size, and each window have {CHANNELS} weights for each cell")
        if not all(each.weights.size <= _MOST_WEIGHTS and np.abs(each.weights).max() < 1e6 for each in self.templates):
            raise ValueError(f"a window has at most {_MOST_WEIGHTS} weights, each finite and under a million")
        return self

    def tile_margins(self, pyramid: Pyramid, tile: Tile) -> list[Float32_2D]:
        """Colour is wanted only once a cell, so it is sampled that coarsely and the rest in grey."""
        cell_px, frame = self.search.cell_px, tile.frame
        grey = pyramid.grey.sampling(frame)
        colour = pyramid.sampling(Frame(frame.x, frame.y, frame.scale * cell_px)) if pyramid.has_colour else grey
        return _tile_margins(grey, colour, tile.across.px, tile.down.px, cell_px, self._bank)

    def margins(self, level: Pixels) -> list[Float32_2D]:
        return self.tile_margins(Pyramid(level), Tile(1, *(Span(0, px, 0, px) for px in level.shape[1::-1])))

    @lazy
    def _bank(self) -> _Bank:
        weights = [template.weights.astype(np.float64) for template in self.templates]
        units = [max(abs(each).max() / 30_000, abs(each).sum() * 255 / 2**30, 1e-30) for each in weights]
        rounded = [np.rint(each / unit).astype(np.int16).ravel() for each, unit in zip(weights, units, strict=True)]
        shapes, biases = [each.shape[:2] for each in weights], [template.bias for template in self.templates]
        return _Bank(
            np.concatenate(rounded), np.array(shapes), np.array(units, np.float32), np.array(biases, np.float32)
        )

    def picture(self) -> Uint8_2D:
        """The edges that speak for the object, window beside window."""
        weights = [template.weights for template in self.templates]
        rows = max(map(len, weights))
        cells = np.hstack([np.pad(each, ((0, rows - len(each)), (0, 1), (0, 0))) for each in weights])[:, :-1]
        by_orientation = cells[..., : DIRECTIONS + ORIENTATIONS].reshape(*cells.shape[:2], -1, ORIENTATIONS)
        return glyph_picture(by_orientation.clip(0).sum(axis=2), ANGLES_DEG)


@kernel
def _tile_margins(
    grey: Sampling, colour: Sampling, width: int, height: int, cell_px: int, bank: _Bank
) -> list[Float32_2D]:
    rows, columns = height // cell_px, width // cell_px
    colours = resampled(colour, columns, rows if colour.channels == 3 else 0)
    cells = _aligned_words(normalised_cells(cell_histograms(resampled(grey, width, height), cell_px), cell_px, colours))
    weights, all_margins = _aligned_words(bank.weights), []
    for index in range(len(bank.shapes)):
        shape = bank.shapes[index, 0], bank.shapes[index, 1]
        margins = np.empty((max(rows - shape[0] + 1, 0), max(columns - shape[1] + 1, 0)), np.float32)
        for y in range(len(margins)):
            for x in range(0, margins.shape[1], _TOGETHER):
                for lane, summed in enumerate(_sums(cells, y * columns + x, columns, weights, shape)):
                    if x + lane < margins.shape[1]:
                        margins[y, x + lane] = np.float32(summed) * bank.units[index] + bank.biases[index]
        all_margins.append(margins)
        weights = weights[shape[0] * shape[1] * CHANNELS :]
    return all_margins


@inlined
def _aligned_words(values: Array) -> Int16_1D:
    """With room at the end for the windows that overshoot the last row, which are scored but not kept."""
    words = aligned_empty(values.size + _TOGETHER * CHANNELS, np.int16)
    for at in range(0, values.size, CHANNELS):
        store(words, at, load(values, at, CHANNELS))
    return words


@borrowing
def _sums(cells: Int16_1D, first: int, pitch: int, weights: Int16_1D, shape: tuple[int, int]) -> tuple[int, ...]:
    """For the `_TOGETHER` windows from cell `first` on."""
    a = b = c = d = e = f = filled(np.int32(0), _HALF_CHANNELS)
    for row in range(shape[0]):
        for column in range(shape[1]):
            cell, own = first + row * pitch + column, _widened(weights, row * shape[1] + column)
            a, b = a + _products(cells, cell, own), b + _products(cells, cell + 1, own)
            c, d = c + _products(cells, cell + 2, own), d + _products(cells, cell + 3, own)
            e, f = e + _products(cells, cell + 4, own), f + _products(cells, cell + 5, own)
    return total(a), total(b), total(c), total(d), total(e), total(f)


@borrowing
def _widened(values: Int16_1D, cell: int) -> Lanes:
    return converted(load(values, cell * CHANNELS, CHANNELS), np.int32)


@borrowing
def _products(cells: Int16_1D, cell: int, weights: Lanes) -> Lanes:
    """Written as products summed in pairs, which CPUs do in one instruction."""
    products = _widened(cells, cell) * weights
    return part(products, 0, 2) + part(products, 1, 2)
