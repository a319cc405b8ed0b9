"""Boosted small trees over channel features, each window dropped as soon as its running sum is too low.

Bourdev and Brandt, "Robust Object Detection via Soft Cascade" (2005). A run of neighbouring windows goes through the
trees together, every node computed for all of them in bytes, until none is left. We add that windows which lag
behind their neighbours are dropped too.
"""

from typing import ClassVar, Self

import numpy as np
from pydantic import model_validator

from app.vision.core.arrays import Float32_2D, Int8_2D, Int8_3D, Int16_1D, Int16_3D, Int32_2D, Pixels
from app.vision.core.cpu import check_deadline
from app.vision.core.kernel import inlined, kernel
from app.vision.core.pyramid import Pyramid
from app.vision.core.records import Record
from app.vision.core.suppression import keepers
from app.vision.core.vectors import Lanes, load, store, total, where
from app.vision.describe.channels import CELL_PX, REACH_CELLS, channels, plane_count
from app.vision.detect.sliding import Hits, SlidingDetector, framed
from app.vision.detect.verifier import Verifier

DEPTH = 3
NODES, LEAVES = 2**DEPTH - 1, 2**DEPTH
TREES_PER_CHECK = 4
MOST_TREES = 8192
VOTE_UNITS = 127
"""A stored vote is a real one times this."""

FIRST_LEG, HOPELESS_LAG = 48, 40
"""After this many trees, and each time that they triple, a window this far behind the one above or below it is dropped:
only peaks are wanted, and an object would otherwise keep a run alive in each of several rows."""

_LEAST_HEARD, _PX_PER_HEARD = 4, 35_000
"""The verifier hears at least so many candidates, and one more for each so many pixels at the finest scale."""
_NEAR_MISS = 1.5
"""It hears more while candidates still come this near to the default threshold."""
_OUTSHONE_MARGIN = 5.0
"""A candidate this far behind one that covers it is taken for a part of that, unheard."""
_RUN = 64
_DROPPED, _LOWEST_FLOOR = -30_000, -10_000


class Forest(Record):
    """A node tests whether one place of the window's planes, less another, is above its level."""

    places: Int16_3D
    """Shape (trees, 2 × nodes, 3): plane, row and column."""
    levels: Int8_2D
    votes: Int8_2D
    floors: Int16_1D
    """After each group of trees, a window goes on if its sum is above this."""

    @model_validator(mode="after")
    def _shapes_agree(self) -> Self:
        trees = len(self.votes)
        shapes = self.places.shape, self.levels.shape, self.votes.shape, self.floors.shape
        expected = (trees, 2 * NODES, 3), (trees, NODES), (trees, LEAVES), (trees // TREES_PER_CHECK,)
        if shapes != expected or not 0 < trees <= MOST_TREES or trees % TREES_PER_CHECK:
            raise ValueError(f"a forest has up to {MOST_TREES} trees of depth {DEPTH}, in groups of {TREES_PER_CHECK}")
        if self.floors.min() < _LOWEST_FLOOR:
            raise ValueError(f"no floor may be under {_LOWEST_FLOOR}")
        return self


class SoftCascade(SlidingDetector):
    forests: list[Forest]
    """One for each window."""
    verifier: Verifier | None = None

    REACH_CELLS: ClassVar[int] = REACH_CELLS
    WEAKEST_MARGIN: ClassVar[float] = _DROPPED / VOTE_UNITS + 1
    SIZE_BONUS: ClassVar[float] = 1.4
    HEAD_START_STEPS: ClassVar[float] = 0.5

    @model_validator(mode="after")
    def _forests_fit(self) -> Self:
        if self.search.cell_px != CELL_PX or len(self.forests) != len(self.windows):
            raise ValueError(f"cells must be of {CELL_PX} pixels, and each window have a forest")
        for forest, window in zip(self.forests, self.windows, strict=True):
            limits = plane_count(self.search.colour), window.height // CELL_PX, window.width // CELL_PX
            if forest.places.min() < 0 or (forest.places >= limits).any():
                raise ValueError("a tree looks outside its window")
        if self.verifier and len(self.verifier.by_parts.biases) != len(self.windows):
            raise ValueError("a verifier must have weights for each window")
        return self

    @property
    def uses_colour(self) -> bool:
        return self.search.colour or bool(self.verifier and self.verifier.by_tints)

    def hits(self, pyramid: Pyramid, scales: list[float]) -> Hits:
        return super().hits(pyramid.grey if pyramid.has_colour and not self.search.colour else pyramid, scales)

    def verified(self, pyramid: Pyramid, hits: Hits, finest_scale: float) -> Hits:
        if not self.verifier:
            return hits
        rivals = keepers(self._by_class(hits), hits.margins, self.search.max_overlap, of_smaller=True)
        rows = np.flatnonzero(hits.margins > hits.margins[rivals] - _OUTSHONE_MARGIN)
        hits = hits.only(rows[np.argsort(-hits.margins[rows], kind="stable")])
        quota = _LEAST_HEARD + int(pyramid.width * pyramid.height / finest_scale**2 / _PX_PER_HEARD)
        needed = np.array([window.even_margin for window in self.windows])[hits.windows] - _NEAR_MISS - hits.margins
        verdicts = self.verifier.verdicts(pyramid, framed(self.windows, hits), hits.windows, needed, quota)
        return hits._replace(margins=hits.margins + verdicts)

    def margins(self, level: Pixels) -> list[Float32_2D]:
        all_margins = [self.blank_margins(level, window) for window in self.windows]
        if any(margins.size for margins in all_margins):
            planes = channels(level, self.search.colour)
            for forest, margins in zip(self.forests, all_margins, strict=True):
                check_deadline()
                _scan(planes, forest.places, forest.levels, forest.votes, forest.floors, margins)
        return all_margins


@inlined
def _is_above(planes: Int8_3D, start: int, offsets: Int32_2D, levels: Int8_2D, tree: int, node: int) -> Lanes:
    first, second = start + offsets[tree, 2 * node], start + offsets[tree, 2 * node + 1]
    return load(planes, first, _RUN) - load(planes, second, _RUN) > levels[tree, node]


@inlined
def _tree_votes(planes: Int8_3D, start: int, offsets: Int32_2D, levels: Int8_2D, votes: Int8_2D, tree: int) -> Lanes:
    run = planes, start, offsets, levels, tree
    left = where(
        _is_above(*run, 1),
        where(_is_above(*run, 4), votes[tree, 3], votes[tree, 2]),
        where(_is_above(*run, 3), votes[tree, 1], votes[tree, 0]),
    )
    right = where(
        _is_above(*run, 2),
        where(_is_above(*run, 6), votes[tree, 7], votes[tree, 6]),
        where(_is_above(*run, 5), votes[tree, 5], votes[tree, 4]),
    )
    return where(_is_above(*run, 0), right, left)


@kernel
def _scan(
    planes: Int8_3D, places: Int16_3D, levels: Int8_2D, votes: Int8_2D, floors: Int16_1D, margins: Float32_2D
) -> None:
    """Runs go through the planes as if they were flat, so that narrow levels fill them too."""
    _, rows, columns = planes.shape
    offsets = np.empty(places.shape[:2], np.int32)
    flat_offsets, flat_places = offsets.reshape(-1), places.reshape(-1)
    for at in range(len(flat_offsets)):
        flat_offsets[at] = (flat_places[3 * at] * rows + flat_places[3 * at + 1]) * columns + flat_places[3 * at + 2]
    sums = np.full((len(margins) + 2) * columns + _RUN, _DROPPED, np.int16)  # a spare row above and below
    for y in range(len(margins)):
        for x in range(margins.shape[1]):  # the windows beyond would wrap round to the next row
            sums[(y + 1) * columns + x] = 0
    done = 0
    while done < len(votes):
        before, stop = sums.copy(), min(max(FIRST_LEG, 3 * done), len(votes))
        for start in range(0, len(margins) * columns, _RUN):
            running = load(before, columns + start, _RUN)
            rival = max(load(before, start, _RUN), load(before, 2 * columns + start, _RUN))
            running = where(rival > running + HOPELESS_LAG, np.int16(_DROPPED), running)
            for first in range(done, stop, TREES_PER_CHECK):
                if not total(running > _LOWEST_FLOOR):
                    break
                for tree in range(first, first + TREES_PER_CHECK):
                    running += _tree_votes(planes, start, offsets, levels, votes, tree)
                floor = floors[first // TREES_PER_CHECK]
                running = where(running > floor, min(running, -_DROPPED), np.int16(_DROPPED))
            store(sums, columns + start, running)
        done = stop
    for y in range(len(margins)):
        row = sums[(y + 1) * columns :]
        for x in range(margins.shape[1]):
            margins[y, x] = np.float32(row[x]) / np.float32(VOTE_UNITS)
