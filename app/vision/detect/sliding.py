"""Sliding windows over a pyramid: the search that every detector that we train shares."""

import math
from abc import abstractmethod
from typing import ClassVar, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from app.vision.core.arrays import Array, Float32_2D, Float64_1D, Float64_2D, Int64_1D, Pixels
from app.vision.core.cpu import spread
from app.vision.core.errors import LimitError
from app.vision.core.geometry import Box
from app.vision.core.images import as_grey
from app.vision.core.lazy import lazy
from app.vision.core.pyramid import Pyramid, scales_between
from app.vision.core.records import Record
from app.vision.core.suppression import keepers, peaks, suppress
from app.vision.detect.objects import DetectOptions, Detector, Found
from app.vision.detect.tiling import Tile, Tiling, batches, placed

MOST_WINDOWS = 64
_MOST_SCANNED_PX = 2_000_000_000
_MOST_HITS = 40_000
_OUTSIDE_SHARE = 0.15
"""How much of an object may be cut off by the frame."""
_TURN_FOR_WIDE_STEPS_DEG = 24
_SAME_PLACE = 0.5
"""Boxes with more intersection over union than this are answers about one object."""
_SAME_OBJECT = 0.7
"""The same for boxes of different classes, which often lie on one another."""


class Window(Record):
    """The pixels that one classifier looks at. A class has one window for each of its typical shapes."""

    label: int = Field(ge=0)
    width: int = Field(ge=4, le=512)
    height: int = Field(ge=4, le=512)
    box: Box
    """Where the object lies; the rest is context."""
    even_margin: float = Field(0, ge=-1e6, le=1e6)
    """The margin that scores 0.5."""
    margin_unit: float = Field(1, ge=1e-6, le=1e6)
    """How much more margin multiplies the score's odds by e."""

    @model_validator(mode="after")
    def _holds_its_box(self) -> Self:
        x, y, width, height = self.box.row
        if min(x, y, width - 2, height - 2, self.width - x - width, self.height - y - height) < -1e-6:
            raise ValueError("a window's box must lie inside it, and be at least 2 pixels each way")
        return self


class Search(Record):
    """How a model searches, unless the request says otherwise. A scale is image pixels to a window's pixel."""

    colour: bool = False
    cell_px: int = Field(ge=1, le=32)
    """The step between windows, whose sides are multiples of it."""
    scale_factor: float = Field(ge=1.01, le=4)
    first_scale: float = Field(1, ge=0.25, le=1e5)
    """Fits the smallest objects that the model was shown."""
    first_scale_side_px: float = Field(1, ge=1)
    """Objects are expected to be smaller in images whose longer side is under this, down to the window's size."""
    max_overlap: float = Field(0.4, gt=0, le=1)
    """The share of a box that another object of its class may cover."""
    turn_deg: float = Field(0, ge=0, le=90)
    """How far either way the examples were turned, for the window that had least."""

    def finest_scale(self, width: int, height: int) -> float:
        return max(min(self.first_scale, 1), self.first_scale * min(1, max(width, height) / self.first_scale_side_px))


class Hits(NamedTuple):
    """Windows whose margin beats their neighbours', one row each."""

    boxes: Float64_2D
    """Where their objects would lie in the image."""
    margins: Float64_1D
    windows: Int64_1D

    def only(self, rows: Array) -> "Hits":
        return Hits(self.boxes[rows], self.margins[rows], self.windows[rows])


def sigmoid(log_odds: Array) -> Array:
    """Never quite 0 or 1."""
    return np.asarray(1 / (1 + np.exp(-log_odds.clip(-30, 30))))


def object_boxes(in_windows: Float64_2D, frames: Float64_2D) -> Float64_2D:
    """Boxes in the image, from boxes in windows and those windows' x, y and scale."""
    boxes: Float64_2D = in_windows * frames[:, 2:]
    boxes[:, :2] += frames[:, :2]
    return boxes


def framed(windows: list[Window], hits: Hits, border_px: int = 0) -> Float64_2D:
    """The part of the image that each hit's window, with a border, covers."""
    table = np.array([(*window.box.row, window.width, window.height) for window in windows])[hits.windows]
    scales = hits.boxes[:, 2:] / table[:, 2:4]
    return np.hstack([hits.boxes[:, :2] - scales * (table[:, :2] + border_px), scales * (table[:, 4:] + 2 * border_px)])


class SlidingDetector(Detector):
    """A subclass says how to score every window of one level; the rest is here."""

    windows: list[Window] = Field(min_length=1, max_length=MOST_WINDOWS)
    search: Search

    REACH_CELLS: ClassVar[int] = 0
    """How far outside a window its features look."""
    WEAKEST_MARGIN: ClassVar[float] = -math.inf
    """Windows at or under this are not even weak candidates."""
    MARGIN_NOISE: ClassVar[float] = 1
    """About how much an object's margin changes from one scale to the next."""
    SIZE_BONUS: ClassVar[float] = 0
    """Added to a margin, times the logarithm of the window's size over the least."""
    HEAD_START_STEPS: ClassVar[float] = 0
    """The first scale may be this many steps above the smallest objects, which are found as any between two scales."""

    @abstractmethod
    def margins(self, level: Pixels) -> list[Float32_2D]:
        """For each of `windows`, its margin at every cell where it fits whole; see `blank_margins`."""

    def tile_peaks(self, pyramid: Pyramid, tiles: list[Tile]) -> Float64_2D:
        """Rows of a peak's column, row and margin, its place in `tiles`, and its window."""
        found = [np.empty((0, 5))]
        for place, tile in enumerate(tiles):
            for window, margins in enumerate(self.margins(pyramid.view(tile.frame, tile.across.px, tile.down.px))):
                if len(rows := peaks(margins, self.WEAKEST_MARGIN)):
                    found.append(np.empty((len(rows), 5)))
                    found[-1][:, :3], found[-1][:, 3:] = rows, (place, window)
        return np.concatenate(found)

    @model_validator(mode="after")
    def _windows_fit(self) -> Self:
        cell_px = self.search.cell_px
        if any(w.label >= len(self.labels) or w.width % cell_px or w.height % cell_px for w in self.windows):
            raise ValueError("each window must have one of the labels, and be a whole number of cells")
        return self

    @property
    def uses_colour(self) -> bool:
        return self.search.colour

    @property
    def angle_step_deg(self) -> float:
        return 30 if self.search.turn_deg >= _TURN_FOR_WIDE_STEPS_DEG else 15

    def blank_margins(self, level: Pixels, window: Window) -> Float32_2D:
        """An array to fill, of the shape that `margins` answers with. It may be empty."""
        spare_px = level.shape[0] - window.height, level.shape[1] - window.width
        return np.empty([max(0, spare // self.search.cell_px + 1) for spare in spare_px], np.float32)

    def find(self, image: Pixels, options: DetectOptions) -> Found:
        return self.find_in(Pyramid(image if self.uses_colour else as_grey(image)), options)

    def find_in(self, pyramid: Pyramid, options: DetectOptions) -> Found:
        scales = self.scales(pyramid.width, pyramid.height, options)
        hits = self.hits(pyramid, scales)
        if options.min_size or options.max_size:
            allowed = hits.boxes[:, 2:].min(axis=1) >= (options.min_size or 0) - 0.5
            hits = hits.only(allowed & (hits.boxes[:, 2:].max(axis=1) <= (options.max_size or math.inf) + 0.5))
        hits = self.merged(hits)
        # Each size is about as likely for an object, but small windows are many more, and so more often wrong.
        least_widths = self._table[hits.windows, 2] * self.search.finest_scale(pyramid.width, pyramid.height)
        bonuses = self.SIZE_BONUS * np.log((hits.boxes[:, 2] / least_widths).clip(1, 4))
        hits = hits._replace(margins=hits.margins + bonuses)
        found = self._one_each(self.verified(pyramid, hits, scales[0]) if len(hits.margins) else hits)
        corners = np.hstack([found.boxes[:, :2], found.boxes[:, :2] + found.boxes[:, 2:]])
        corners = corners.clip(0, (pyramid.width, pyramid.height) * 2)
        boxes = np.hstack([corners[:, :2], corners[:, 2:] - corners[:, :2]]).round(1)
        return found._replace(boxes=boxes).only(boxes[:, 2:].min(axis=1) > 0)

    def scales(self, width: int, height: int, options: DetectOptions) -> list[float]:
        """The scales to search an image at, finest first."""
        sides = self._table[:, 2:4]
        first = self.search.finest_scale(width, height)
        if options.min_size:
            first = options.min_size / float(sides.min(axis=1).max())
        last = float(((width, height) / sides).min(axis=1).max()) / (1 - _OUTSIDE_SHARE)
        last = min(last, (options.max_size or math.inf) / float(sides.max(axis=1).min()))
        if options.max_size and not options.min_size:
            first = min(first, max(last, 1))
        first = min(first * self.search.scale_factor**self.HEAD_START_STEPS, max(first, last))
        scales = scales_between(first, last, options.scale_factor or self.search.scale_factor)
        if (scanned_px := sum(width * height / scale**2 for scale in scales)) > _MOST_SCANNED_PX:
            raise LimitError(
                f"This search would scan {scanned_px / 1e6:,.0f} megapixels, and the limit is "
                f"{_MOST_SCANNED_PX / 1e6:,.0f}; raise `min_size` or `scale_factor`, or set `roi`."
            )
        return scales

    def hits(self, pyramid: Pyramid, scales: list[float]) -> Hits:
        """The best windows at `scales`, before any suppression."""
        tiles = [tile for scale in scales for tile in self._tiling.tiles(pyramid.width, pyramid.height, scale)]
        most = 5 * _MOST_HITS // max(len(tiles), 5) + 50 * len(self.windows)

        def scan(batch: range) -> Float64_2D:
            rows = _strongest(self.tile_peaks(pyramid, tiles[batch.start : batch.stop]), most * len(batch))
            rows[:, 3] += batch.start
            return rows

        rows = np.concatenate([np.empty((0, 5)), *spread(scan, batches(tiles))])
        frames, is_own = placed(rows[:, :2] * self.search.cell_px, tiles, rows[:, 3].astype(np.int64))
        best = _strongest(np.column_stack([rows[:, :3], frames, rows[:, 4]])[is_own], _MOST_HITS)
        windows = best[:, 6].astype(np.int64)
        return Hits(object_boxes(self._table[windows, :4], best[:, 3:6]), best[:, 2], windows)

    def merged(self, hits: Hits) -> Hits:
        """One for each place. Its hits add to its margin, and its box is their mean, between the sizes searched."""
        keeper = keepers(self._by_class(hits), hits.margins, _SAME_PLACE)
        kept = np.flatnonzero(keeper == np.arange(len(keeper)))
        weights = np.exp((hits.margins - hits.margins[keeper]) / self.MARGIN_NOISE)
        support, *sums = (np.bincount(keeper, weights * each)[kept] for each in (1, *hits.boxes.T))
        margins = hits.margins[kept] + self.MARGIN_NOISE * np.log(support)
        return Hits(np.column_stack(sums) / support[:, None], margins, hits.windows[kept])

    def verified(self, pyramid: Pyramid, hits: Hits, finest_scale: float) -> Hits:
        """The candidates, with their margins after any second look."""
        return hits

    def _by_class(self, hits: Hits) -> Float64_2D:
        """The boxes, moved so that no two of different classes overlap."""
        return hits.boxes + self._table[hits.windows, 4:5] * (1e7, 0, 0, 0)

    def _one_each(self, hits: Hits) -> Found:
        labels, even_margins, units = self._table[hits.windows, 4:].T
        log_odds = (hits.margins - even_margins) / units
        found = Found(hits.boxes, sigmoid(log_odds), labels.astype(np.int64))
        found = found.only(suppress(self._by_class(hits), log_odds, self.search.max_overlap, of_smaller=True))
        return found.only(suppress(found.boxes, found.scores, _SAME_OBJECT)) if len(self.labels) > 1 else found

    @lazy
    def _table(self) -> Float64_2D:
        return np.array([(*w.box.row, w.label, w.even_margin, w.margin_unit) for w in self.windows])

    @lazy
    def _tiling(self) -> Tiling:
        cell_px = self.search.cell_px
        padding = (self._table[:, :2] + _OUTSIDE_SHARE * self._table[:, 2:4]).max(axis=0)
        across, down = (round(px / cell_px) * cell_px for px in padding.tolist())
        largest = max(w.width for w in self.windows), max(w.height for w in self.windows)
        return Tiling(cell_px, (across, down), largest, (self.REACH_CELLS + 1) * cell_px)


def _strongest(rows: Float64_2D, most: int) -> Float64_2D:
    return rows if len(rows) <= most else rows[np.argsort(-rows[:, 2], kind="stable")[:most]]
