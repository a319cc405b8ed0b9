"""Summing the evidence of fragments, each found near its place in a window (Vidal-Naquet and Ullman 2003).

Fragments are combined as if they were independent: the paper's naive Bayes. Unlike there, a window is given up as soon
as its evidence falls well below what the objects had at that point.
"""

from typing import ClassVar, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from app.vision.core.arrays import Float32_1D, Float32_2D, Int64_1D, Pixels, Uint8_1D
from app.vision.core.cpu import check_deadline
from app.vision.core.images import as_grey
from app.vision.core.kernel import kernel
from app.vision.core.lazy import lazy
from app.vision.core.records import Record
from app.vision.core.vectors import filled, load, store, total, where
from app.vision.describe.fragments.matching import RUN, Images, Prepared, run_correlations
from app.vision.describe.fragments.selection import Evidence
from app.vision.detect.sliding import SlidingDetector

MOST_FRAGMENTS = 1000
_MOST_SHAPES = 32
_MARGIN_RANGE = 10
_GIVEN_UP = np.float32(-1e30)


class Witnesses(Record):
    """One window's fragments, in the order chosen."""

    evidence: list[Evidence] = Field(min_length=1, max_length=MOST_FRAGMENTS)
    floors: Float32_1D
    """The least evidence with which a window goes on, after each fragment."""


class _Step(NamedTuple):
    """One fragment, as the kernel takes it."""

    weights: Float32_1D
    left: int
    top: int
    columns: int
    rows: int
    threshold: float
    if_found: float
    if_missing: float
    floor: float


class FragmentDetector(SlidingDetector):
    """A margin is the summed log-likelihood ratio, scaled so that finding every fragment or none are 10 apart."""

    witnesses: list[Witnesses]
    """For each window."""

    WEAKEST_MARGIN: ClassVar[float] = -_MARGIN_RANGE
    MARGIN_NOISE: ClassVar[float] = 0.3

    @model_validator(mode="after")
    def _fragments_fit(self) -> Self:
        if len(self.witnesses) != len(self.windows) or self.search.cell_px != 1:
            raise ValueError("each window needs its fragments, and windows must be one pixel apart")
        shapes = set()
        for window, chosen in zip(self.windows, self.witnesses, strict=True):
            if len(chosen.floors) != len(chosen.evidence) or not (np.abs(chosen.floors) < 1e6).all():
                raise ValueError("each fragment needs a floor, under a million")
            if not all(all(each.fragment.places(window.width, window.height)) for each in chosen.evidence):
                raise ValueError("a fragment lies outside its window")
            shapes |= {(each.fragment.pixels.shape, each.fragment.block_px) for each in chosen.evidence}
        if len(shapes) > _MOST_SHAPES:
            raise ValueError(f"fragments may have at most {_MOST_SHAPES} shapes and resolutions")
        return self

    @lazy
    def _steps(self) -> list[list[_Step]]:
        steps: list[list[_Step]] = [[] for _ in self.windows]
        for window, chosen, own in zip(self.windows, self.witnesses, steps, strict=True):
            for each, floor in zip(chosen.evidence, chosen.floors.tolist(), strict=True):
                across, down = each.fragment.places(window.width, window.height)
                area = across[0], down[0], len(across), len(down)
                own.append(
                    _Step(each.fragment.unit_weights, *area, each.threshold, each.if_found, each.if_missing, floor)
                )
        return steps

    def margins(self, level: Pixels) -> list[Float32_2D]:
        image = Images(as_grey(level)[None])
        all_margins = [self.blank_margins(level, window) for window in self.windows]
        for chosen, steps, margins in zip(self.witnesses, self._steps, all_margins, strict=True):
            if margins.size:
                _set_margins(image, chosen.evidence, steps, margins)
        return all_margins


def _set_margins(image: Images, evidence: list[Evidence], steps: list[_Step], margins: Float32_2D) -> None:
    rows, columns = margins.shape
    sums = np.full(rows * image.width + RUN, _GIVEN_UP)
    by_window = sums[:-RUN].reshape(rows, -1)[:, :columns]
    by_window[:] = 0
    runs = np.arange(0, image.place(columns, rows - 1), RUN)
    found = np.empty(image.place(0, image.height) + 2 * RUN, np.uint8)
    for each, step in zip(evidence, steps, strict=True):
        check_deadline()
        runs = _weigh(image.prepared_for(each.fragment), step, image.width, runs, found, sums)
        if not len(runs):
            break
    margins[:] = by_window / (max(sum(abs(each.weight) for each in evidence), 1e-3) / _MARGIN_RANGE)


@kernel
def _weigh(prepared: Prepared, step: _Step, pitch: int, runs: Int64_1D, found: Uint8_1D, sums: Float32_1D) -> Int64_1D:
    """Add a fragment's evidence to the runs of windows that start at `runs`, and return the runs still in play."""
    is_matched = np.zeros(len(found) // RUN + 1, np.bool_)
    kept = 0
    for start in runs:
        near = filled(np.uint8(0), RUN)
        for row in range(step.top, step.top + step.rows):
            first = start + row * pitch + step.left
            for run in range(first // RUN, (first + step.columns + RUN - 2) // RUN + 1):
                if not is_matched[run]:
                    is_matched[run] = True
                    matches = run_correlations(prepared, step.weights, run * RUN) >= step.threshold
                    store(found, run * RUN, where(matches, np.uint8(1), np.uint8(0)))
            for place in range(first, first + step.columns):
                near = max(near, load(found, place, RUN))
        evidence = load(sums, start, RUN) + where(near > 0, np.float32(step.if_found), np.float32(step.if_missing))
        in_play = evidence >= step.floor
        store(sums, start, where(in_play, evidence, _GIVEN_UP))
        runs[kept] = start
        kept += total(in_play)
    return runs[:kept]
