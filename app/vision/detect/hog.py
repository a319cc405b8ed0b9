"""A linear SVM on HOG cells: Dalal and Triggs, "Histograms of Oriented Gradients for Human Detection" (2005).

The cells are the compact ones of `hog_cells`, and the weights are rounded to 16-bit integers for the scan.
"""

from typing import ClassVar, Self

import numpy as np
from pydantic import Field, model_validator

from app.vision.core.arrays import Float32_2D, Float32_3D, Int16_3D, Pixels, Uint8_2D, Uint8_3D
from app.vision.core.cpu import check_deadline
from app.vision.core.kernel import inlined, kernel
from app.vision.core.lazy import lazy
from app.vision.core.pyramid import Pyramid
from app.vision.core.records import Record
from app.vision.core.vectors import Lanes, converted, filled, load, part, total
from app.vision.describe.hog_cells import ANGLES_DEG, CHANNELS, DIRECTIONS, ORIENTATIONS, REACH_CELLS, hog_cells
from app.vision.describe.hog_glyphs import glyph_picture
from app.vision.detect.sliding import SlidingDetector
from app.vision.detect.tiling import Tile

_MOST_WEIGHTS = 2048 * CHANNELS
_TOGETHER = 4
"""Neighbouring windows scored at once, so that each weight is loaded once for all of them."""
_HALF_CHANNELS = CHANNELS // 2


class Template(Record):
    weights: Float32_3D
    """Shape (rows, columns, channels), for the cells' bytes."""
    bias: float = Field(ge=-1e6, le=1e6)

    @lazy
    def rounded(self) -> tuple[Int16_3D, float]:
        """Integer weights, as large as can't overflow a sum, and what one unit of them is worth."""
        sizes = np.abs(self.weights, dtype=np.float64)
        unit = max(sizes.max() / 30_000, sizes.sum() * 255 / 2**30, 1e-30)
        return np.rint(self.weights / unit).astype(np.int16), float(unit)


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
        """Colour is wanted only once a cell, so it is sampled that coarsely and the rest is warped in grey."""
        cell_px, width, height = self.search.cell_px, tile.across.px, tile.down.px
        by_cell = tile.frame._replace(scale=tile.scale * cell_px)
        colours = pyramid.view(by_cell, width // cell_px, height // cell_px) if pyramid.has_colour else None
        return self.margins(pyramid.grey.view(tile.frame, width, height), colours)

    def margins(self, level: Pixels, colours: Uint8_3D | None = None) -> list[Float32_2D]:
        cells = hog_cells(level, self.search.cell_px, colours)
        all_margins = [self.blank_margins(level, window) for window in self.windows]
        for template, margins in zip(self.templates, all_margins, strict=True):
            check_deadline()
            _correlate(cells, *template.rounded, template.bias, margins)
        return all_margins

    def picture(self) -> Uint8_2D:
        """The edges that speak for the object, window beside window."""
        weights = [template.weights for template in self.templates]
        rows = max(map(len, weights))
        cells = np.hstack([np.pad(each, ((0, rows - len(each)), (0, 1), (0, 0))) for each in weights])[:, :-1]
        by_orientation = cells[..., : DIRECTIONS + ORIENTATIONS].reshape(*cells.shape[:2], -1, ORIENTATIONS)
        return glyph_picture(by_orientation.clip(0).sum(axis=2), ANGLES_DEG)


@inlined
def _products(cells: Uint8_3D, cell: int, weights: Lanes) -> Lanes:
    """Written as products summed in pairs, which CPUs do in one instruction."""
    products = converted(load(cells, cell * CHANNELS, CHANNELS), np.int32) * weights
    return part(products, 0, 2) + part(products, 1, 2)


@kernel
def _correlate(cells: Uint8_3D, weights: Int16_3D, unit: float, bias: float, margins: Float32_2D) -> None:
    last = margins.shape[1] - 1
    for y in range(len(margins)):
        for x in range(0, last + 1, _TOGETHER):
            places = x, min(x + 1, last), min(x + 2, last), min(x + 3, last)
            first = second = third = fourth = filled(np.int32(0), _HALF_CHANNELS)
            for row in range(len(weights)):
                for column in range(weights.shape[1]):
                    cell = (y + row) * cells.shape[1] + column
                    shared = converted(load(weights, (row * weights.shape[1] + column) * CHANNELS, CHANNELS), np.int32)
                    first += _products(cells, cell + places[0], shared)
                    second += _products(cells, cell + places[1], shared)
                    third += _products(cells, cell + places[2], shared)
                    fourth += _products(cells, cell + places[3], shared)
            for lane, summed in enumerate((total(first), total(second), total(third), total(fourth))):
                margins[y, places[lane]] = summed * unit + bias
