"""Summing the evidence of fragments, each found near its place in a window (Vidal-Naquet and Ullman 2003).

Fragments are combined as if they were independent: the paper's naive Bayes. Unlike there, a window is given up as soon
as its evidence falls well below what the objects had at that point.
"""

from typing import ClassVar, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from app.vision.core.arrays import Bool_1D, Float32_1D, Float32_2D, Int64_1D, Int64_2D, Pixels, Uint8_1D
from app.vision.core.cpu import check_deadline
from app.vision.core.images import as_grey
from app.vision.core.kernel import borrowing, kernel
from app.vision.core.lazy import lazy
from app.vision.core.records import Record
from app.vision.core.vectors import filled, load, store, total, where
from app.vision.describe.fragments.matching import RUN, Images, Prepared, prepared, run_correlations
from app.vision.describe.fragments.selection import Evidence
from app.vision.detect.sliding import SlidingDetector, Window

MOST_FRAGMENTS = 1000
_MOST_SHAPES, _MOST_TAPS = 32, 200_000
_MARGIN_RANGE = 10
_GIVEN_UP = np.float32(-1e30)


class Witnesses(Record):
    """One window's fragments, in the order chosen."""

    evidence: list[Evidence] = Field(min_length=1, max_length=MOST_FRAGMENTS)
    floors: Float32_1D
    """The least evidence with which a window goes on, after each fragment."""


class _Program(NamedTuple):
    """One window's fragments, as the kernel takes them."""

    forms: Int64_2D
    """Each `Fragment.form` once."""
    searches: Int64_2D
    """For each fragment: its form, its first weight, and the left, top, columns and rows where it is looked for."""
    verdicts: Float32_2D
    """For each fragment: its threshold, its evidence if found and if missing, and the floor."""
    weights: Float32_1D
    margin_unit: float


def _program(window: Window, chosen: Witnesses) -> _Program:
    fragments = [each.fragment for each in chosen.evidence]
    forms, kinds = np.unique([fragment.form for fragment in fragments], axis=0, return_inverse=True)
    firsts = np.cumsum([0, *(fragment.pixels.size for fragment in fragments[:-1])])
    places = (fragment.places(window.width, window.height) for fragment in fragments)
    areas = [(across[0], down[0], len(across), len(down)) for across, down in places]
    verdicts = [(each.threshold, each.if_found, each.if_missing) for each in chosen.evidence]
    return _Program(
        forms,
        np.column_stack([kinds, firsts, areas]),
        np.column_stack([verdicts, chosen.floors]).astype(np.float32),
        np.concatenate([fragment.unit_weights for fragment in fragments]),
        _MARGIN_RANGE / max(sum(abs(each.weight) for each in chosen.evidence), 1e-3),
    )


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
            shapes |= {each.fragment.form for each in chosen.evidence}
            if sum(e.fragment.pixels.size + (2 * e.fragment.reach_px + 1) ** 2 for e in chosen.evidence) > _MOST_TAPS:
                raise ValueError(f"a window's fragments may have at most {_MOST_TAPS:,} pixels and places in all")
        if len(shapes) > _MOST_SHAPES:
            raise ValueError(f"fragments may have at most {_MOST_SHAPES} shapes and resolutions")
        return self

    @lazy
    def _programs(self) -> list[_Program]:
        return list(map(_program, self.windows, self.witnesses))

    def margins(self, level: Pixels) -> list[Float32_2D]:
        image = Images(as_grey(level)[None])
        all_margins = [self.blank_margins(level, window) for window in self.windows]
        for program, margins in zip(self._programs, all_margins, strict=True):
            check_deadline()
            if margins.size:
                _set_margins(image.values, (1, image.width), program, margins)
        return all_margins


@kernel
def _set_margins(values: Float32_1D, steps: tuple[int, int], program: _Program, margins: Float32_2D) -> None:
    (rows, columns), pitch = margins.shape, steps[1]
    sums, found = np.empty(rows * pitch + RUN, np.float32), np.empty(len(values), np.uint8)
    sums.fill(_GIVEN_UP)
    for y in range(rows):
        sums[y * pitch : y * pitch + columns].fill(0)
    runs, is_matched = np.arange(0, (rows - 1) * pitch + columns, RUN), np.empty(len(values) // RUN + 1, np.bool_)
    forms = [prepared(values, steps, (form[0], form[1], form[2])) for form in program.forms]
    for fragment in range(len(program.searches)):
        is_matched.fill(False)
        runs = runs[
            : _weigh(forms[program.searches[fragment, 0]], program, fragment, pitch, runs, is_matched, found, sums)
        ]
    for y in range(rows):
        for x in range(columns):
            margins[y, x] = sums[np.uint64(y * pitch + x)] * np.float32(program.margin_unit)


@borrowing
def _weigh(
    form: Prepared,
    program: _Program,
    fragment: int,
    pitch: int,
    runs: Int64_1D,
    is_matched: Bool_1D,
    found: Uint8_1D,
    sums: Float32_1D,
) -> int:
    """Add a fragment's evidence to the windows of each run. Those still in play move to the front, and are counted."""
    search, verdict = program.searches[fragment], program.verdicts[fragment]
    weights, left, top, columns, rows = program.weights[search[1] :], search[2], search[3], search[4], search[5]
    threshold, if_found, if_missing, floor = verdict[0], verdict[1], verdict[2], verdict[3]
    kept = 0
    for start in runs:
        near = filled(np.uint8(0), RUN)
        for row in range(top, top + rows):
            first = start + row * pitch + left
            for run in range(first // RUN, (first + columns + RUN - 2) // RUN + 1):
                if not is_matched[run]:
                    is_matched[run] = True
                    matches = run_correlations(form, weights, run * RUN) >= threshold
                    store(found, run * RUN, where(matches, np.uint8(1), np.uint8(0)))
            for place in range(first, first + columns):
                near = max(near, load(found, place, RUN))
        evidence = load(sums, start, RUN) + where(near > 0, if_found, if_missing)
        in_play = evidence >= floor
        store(sums, start, where(in_play, evidence, _GIVEN_UP))
        runs[kept] = start
        kept += total(in_play)
    return kept
