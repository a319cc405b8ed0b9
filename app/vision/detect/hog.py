"""A linear SVM on HOG cells: Dalal and Triggs, "Histograms of Oriented Gradients for Human Detection" (2005).

The cells are the compact ones of `hog_cells`, and the weights are rounded to 16-bit integers for the scan.
"""

from itertools import groupby
from math import frexp
from typing import ClassVar, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from app.vision.core.arrays import (
    Array,
    Float32_1D,
    Float32_2D,
    Float32_3D,
    Float64_2D,
    Int16_1D,
    Int64_2D,
    Pixels,
    Uint8_2D,
    Uint8_3D,
)
from app.vision.core.kernel import borrowing, inlined, kernel
from app.vision.core.lazy import lazy
from app.vision.core.pyramid import Pyramid
from app.vision.core.records import Record
from app.vision.core.resampling import Axis, Sampling, resampled
from app.vision.core.suppression import list_peaks
from app.vision.core.vectors import Lanes, aligned_empty, converted, filled, load, part, store, total
from app.vision.describe.hog_cells import (
    ANGLES_DEG,
    CHANNELS,
    DIRECTIONS,
    ORIENTATIONS,
    REACH_CELLS,
    cell_histograms,
    hog_cells,
    normalised_cells,
)
from app.vision.describe.hog_glyphs import glyph_picture
from app.vision.detect.sliding import SlidingDetector
from app.vision.detect.tiling import Tile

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


class _Source(NamedTuple):
    """One of a pyramid's halvings, and the width and height of its pixels."""

    rows: Uint8_2D
    channels: int
    across: float
    down: float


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

    def tile_peaks(self, pyramid: Pyramid, tiles: list[Tile]) -> Float64_2D:
        """Colour is wanted only once a cell, so it is sampled that coarsely and the rest in grey.

        Tiles that are sampled from the same halvings share a call.
        """
        cell_px, grey = self.search.cell_px, pyramid.grey if pyramid.has_colour else pyramid
        rows = [(t.across.start_px, t.down.start_px, t.scale, t.across.px, t.down.px, at) for at, t in enumerate(tiles)]
        found = []
        for _, alike in groupby(rows, lambda row: (frexp(row[2] + 1e-6)[1], frexp(row[2] * cell_px + 1e-6)[1])):
            table = np.array(list(alike), np.float64)
            scale = table[0, 2].item()
            sources = _source(grey, scale), _source(pyramid, scale * cell_px if pyramid.has_colour else scale)
            found.append(_peaks(*sources, table, cell_px, self._bank, np.float32(self.WEAKEST_MARGIN)))
        return np.concatenate(found)

    def margins(self, level: Pixels) -> list[Float32_2D]:
        return _margins(hog_cells(level, self.search.cell_px), self._bank)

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


def _source(pyramid: Pyramid, scale: float) -> _Source:
    image, across, down = pyramid.source(scale)
    return _Source(image.reshape(len(image), -1), 3 if pyramid.has_colour else 1, across, down)


@kernel
def _peaks(
    grey: _Source, colour: _Source, tiles: Float64_2D, cell_px: int, bank: _Bank, floor: np.float32
) -> Float64_2D:
    """As `tile_peaks`. A row of `tiles` is the left and top in its level, the scale, width, height, and its place."""
    found = []
    for tile in tiles:
        x, y, scale, width, height = tile[0] * tile[2], tile[1] * tile[2], tile[2], int(tile[3]), int(tile[4])
        histograms = cell_histograms(resampled(_sampling(grey, x, y, scale), width, height), cell_px)
        rows, columns = len(histograms) if colour.channels == 3 else 0, histograms.shape[1]
        colours = resampled(_sampling(colour, x, y, scale * cell_px), columns, rows)
        for window, margins in enumerate(_margins(normalised_cells(histograms, cell_px, colours), bank)):
            peaks = np.empty((margins.size, 3))
            for peak in peaks[: list_peaks(margins, floor, peaks)]:
                for value in (peak[0], peak[1], peak[2], tile[5], float(window)):
                    found.append(value)
    return np.array(found).reshape(-1, 5)


@inlined
def _sampling(source: _Source, x: float, y: float, scale: float) -> Sampling:
    across, down = Axis(x / source.across, scale / source.across, 0), Axis(y / source.down, scale / source.down, 0)
    return Sampling(source.rows, source.channels, across, down)


@kernel
def _margins(described: Uint8_3D, bank: _Bank) -> list[Float32_2D]:
    (rows, columns), cells = described.shape[:2], _aligned_words(described)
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
