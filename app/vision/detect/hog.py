"""A linear SVM on HOG cells: Dalal and Triggs, "Histograms of Oriented Gradients for Human Detection" (2005).

The cells are the compact ones of `hog_cells`, and the weights are rounded to 16-bit integers for the scan.
"""

from itertools import groupby
from math import frexp
from typing import ClassVar, Self

import numpy as np
from pydantic import Field, model_validator

from app.vision.core.arrays import (
    Float32_2D,
    Float32_3D,
    Float64_2D,
    Pixels,
    Uint8_2D,
)
from app.vision.core.lazy import lazy
from app.vision.core.pyramid import Pyramid
from app.vision.core.records import Record
from app.vision.describe.hog_cells import (
    ANGLES_DEG,
    CHANNELS,
    DIRECTIONS,
    ORIENTATIONS,
    REACH_CELLS,
    hog_cells,
)
from app.vision.describe.hog_glyphs import glyph_picture
from app.vision.detect.hog_scan import Bank, scan_tiles, source_in, window_margins
from app.vision.detect.sliding import SlidingDetector
from app.vision.detect.tiling import Tile

_MOST_WEIGHTS = 2048 * CHANNELS


class Template(Record):
    weights: Float32_3D
    """Shape (rows, columns, channels), for the cells' bytes."""
    bias: float = Field(ge=-1e6, le=1e6)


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
            sources = source_in(grey, scale), source_in(pyramid, scale * cell_px if pyramid.has_colour else scale)
            found.append(scan_tiles(*sources, table, cell_px, self._bank, np.float32(self.WEAKEST_MARGIN)))
        return np.concatenate(found)

    def margins(self, level: Pixels) -> list[Float32_2D]:
        return window_margins(hog_cells(level, self.search.cell_px), self._bank)

    @lazy
    def _bank(self) -> Bank:
        weights = [template.weights.astype(np.float64) for template in self.templates]
        units = [max(abs(each).max() / 30_000, abs(each).sum() * 255 / 2**30, 1e-30) for each in weights]
        rounded = [np.rint(each / unit).astype(np.int16).ravel() for each, unit in zip(weights, units, strict=True)]
        shapes, biases = [each.shape[:2] for each in weights], [template.bias for template in self.templates]
        return Bank(
            np.concatenate(rounded), np.array(shapes), np.array(units, np.float32), np.array(biases, np.float32)
        )

    def picture(self) -> Uint8_2D:
        """The edges that speak for the object, window beside window."""
        weights = [template.weights for template in self.templates]
        rows = max(map(len, weights))
        cells = np.hstack([np.pad(each, ((0, rows - len(each)), (0, 1), (0, 0))) for each in weights])[:, :-1]
        by_orientation = cells[..., : DIRECTIONS + ORIENTATIONS].reshape(*cells.shape[:2], -1, ORIENTATIONS)
        return glyph_picture(by_orientation.clip(0).sum(axis=2), ANGLES_DEG)
