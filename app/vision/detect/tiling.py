"""A pyramid's levels are scanned in tiles, so that features fit the cache and memory doesn't grow with the image."""

import math
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from app.vision.core.arrays import Bool_1D, Float64_2D, Int64_1D
from app.vision.core.records import Frame

_TILE_PX = 768
_BATCH_PX = 150_000


class Span(NamedTuple):
    """A tile's extent along one axis of its level, and the part where the windows that it answers for start."""

    start_px: int
    px: int
    own_from_px: int
    own_to_px: int


class Tile(NamedTuple):
    scale: float
    across: Span
    down: Span

    @property
    def frame(self) -> Frame:
        return Frame(self.across.start_px * self.scale, self.down.start_px * self.scale, self.scale)


class Tiling(NamedTuple):
    """Pairs are across and down. Everything is a whole number of cells."""

    cell_px: int
    padding_px: tuple[int, int]
    window_px: tuple[int, int]
    overlap_px: int
    """Beyond a window's size, so that the cuts change no margin and no peak."""

    def tiles(self, width: int, height: int, scale: float) -> list[Tile]:
        return [Tile(scale, *spans) for spans in product(self._spans(width / scale, 0), self._spans(height / scale, 1))]

    def _spans(self, length_px: float, axis: int) -> list[Span]:
        cell_px, first_px, window_px = self.cell_px, -self.padding_px[axis], self.window_px[axis]
        end_px = round(length_px / cell_px) * cell_px - first_px
        if length_px <= _TILE_PX:
            return [Span(first_px, end_px - first_px, first_px, end_px)] if end_px > first_px else []
        count = max(1, math.ceil((length_px - window_px) / max(_TILE_PX, 4 * window_px)))
        step_px = max(math.ceil((end_px - first_px) / count / cell_px), 1) * cell_px
        spans = []
        for own_px in range(first_px, end_px, step_px):
            start_px = max(own_px - self.overlap_px, first_px)
            stop_px = min(own_px + step_px + window_px + self.overlap_px, end_px)
            spans.append(Span(start_px, stop_px - start_px, own_px, own_px + step_px))
        return spans


def batches(tiles: list[Tile]) -> list[range]:
    """Runs of tiles, each worth a call and a core."""
    starts, batch_px = [], _BATCH_PX
    for place, tile in enumerate(tiles):
        if batch_px >= _BATCH_PX:
            starts.append(place)
            batch_px = 0
        batch_px += tile.across.px * tile.down.px
    return [range(*ends) for ends in pairwise([*starts, len(tiles)])]


def placed(corners_px: Float64_2D, tiles: list[Tile], from_tile: Int64_1D) -> tuple[Float64_2D, Bool_1D]:
    """For windows found in tiles: their x, y and scale in the image, and whether that tile answers for them."""
    table = np.array([(tile.scale, *tile.across, *tile.down) for tile in tiles]).reshape(-1, 9)[from_tile]
    scales, (starts, _, own_from, own_to) = table[:, :1], table[:, 1:].reshape(-1, 2, 4).transpose(2, 0, 1)
    in_level = corners_px + starts
    return np.hstack([in_level * scales, scales]), ((in_level >= own_from) & (in_level < own_to)).all(axis=1)
