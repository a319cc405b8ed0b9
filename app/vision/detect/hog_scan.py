"""Scoring every window of HOG cells against linear templates, in 16-bit integers."""

from typing import NamedTuple

import numpy as np

from app.vision.core.arrays import (
    Array,
    Float32_1D,
    Float32_2D,
    Float64_2D,
    Int16_1D,
    Int64_2D,
    Uint8_2D,
    Uint8_3D,
)
from app.vision.core.kernel import borrowing, inlined, kernel
from app.vision.core.pyramid import Pyramid
from app.vision.core.resampling import Axis, Sampling, resampled
from app.vision.core.suppression import list_peaks
from app.vision.core.vectors import Lanes, aligned_empty, converted, filled, load, part, store, total
from app.vision.describe.hog_cells import (
    CHANNELS,
    cell_histograms,
    normalised_cells,
)

_TOGETHER = 6
"""Neighbouring windows scored at once, so that each weight is loaded once for all of them."""
_HALF_CHANNELS = CHANNELS // 2


class Bank(NamedTuple):
    """All the templates, as the kernel takes them."""

    weights: Int16_1D
    """One template after another, as large as can't overflow a sum."""
    shapes: Int64_2D
    units: Float32_1D
    """What a sum of 1 is worth."""
    biases: Float32_1D


class Source(NamedTuple):
    """One of a pyramid's halvings, and the width and height of its pixels."""

    rows: Uint8_2D
    channels: int
    across: float
    down: float


def source_in(pyramid: Pyramid, scale: float) -> Source:
    image, across, down = pyramid.source(scale)
    return Source(image.reshape(len(image), -1), 3 if pyramid.has_colour else 1, across, down)


@kernel
def scan_tiles(
    grey: Source, colour: Source, tiles: Float64_2D, cell_px: int, bank: Bank, floor: np.float32
) -> Float64_2D:
    """As `SlidingDetector.tile_peaks`.

    A row of `tiles` is the left and top in its level, the scale, width, height, and its place.
    """
    found = []
    for tile in tiles:
        x, y, scale, width, height = tile[0] * tile[2], tile[1] * tile[2], tile[2], int(tile[3]), int(tile[4])
        histograms = cell_histograms(resampled(_sampling(grey, x, y, scale), width, height), cell_px)
        rows, columns = len(histograms) if colour.channels == 3 else 0, histograms.shape[1]
        colours = resampled(_sampling(colour, x, y, scale * cell_px), columns, rows)
        for window, margins in enumerate(window_margins(normalised_cells(histograms, cell_px, colours), bank)):
            peaks = np.empty((margins.size, 3))
            for peak in peaks[: list_peaks(margins, floor, peaks)]:
                for value in (peak[0], peak[1], peak[2], tile[5], float(window)):
                    found.append(value)
    return np.array(found).reshape(-1, 5)


@inlined
def _sampling(source: Source, x: float, y: float, scale: float) -> Sampling:
    across, down = Axis(x / source.across, scale / source.across, 0), Axis(y / source.down, scale / source.down, 0)
    return Sampling(source.rows, source.channels, across, down)


@kernel
def window_margins(described: Uint8_3D, bank: Bank) -> list[Float32_2D]:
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
