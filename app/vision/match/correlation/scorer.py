"""The scorer that the pose search is given, and its scan of one level."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from app.vision.core.arrays import Float32_3D, Float64_1D, Float64_2D, Uint8_2D
from app.vision.core.lazy import lazy
from app.vision.match.correlation.bands import Band, work_for
from app.vision.match.correlation.descent import CLOSE_COPY, COARSE_OUTSIDE, Descent, descend
from app.vision.match.correlation.gauge import Gauge, gauge
from app.vision.match.correlation.ladder import ladder_below
from app.vision.match.correlation.metrics import ABSOLUTE_DIFFERENCE, CORRELATION, Metric
from app.vision.match.correlation.patches import Patch, Template, patch_at
from app.vision.match.correlation.score_maps import MOST_DIRECT_TAPS, direct_maps, stamp_of
from app.vision.match.correlation.sieve import MOST_PIXELS, Sieve
from app.vision.match.pose.levels import Levels
from app.vision.match.pose.poses import PoseRange
from app.vision.match.pose.rivals import Floor, Rivals

_FINER = 1.7  # from one fineness to the next
_TIE_SHARE = 0.2  # of what a perfect match can lose by falling between the grid's poses
_ENOUGH_COVERED = 0.4
_HIDES_GAPS_PX = 9  # at a wider spacing, parts that lie side by side blur into one
_ALL_BUT_CORNERS = 0.97
_UPRIGHT = PoseRange(0, 0, 1, 1, 1)
_LEAST_SIEVED_THRESHOLD, _SIEVE_WORK = 0.7, 15


class Pairing(NamedTuple):
    """A template and the image that it is sought in."""

    image: Levels
    template: Template
    metric: Metric
    range: PoseRange
    rescore: Callable[[Float64_2D], None] | None
    """Lowers final scores in place."""


class Correlation:
    def __init__(self, pairing: Pairing, exhaustive: bool, threshold: float) -> None:
        self.pairing, self._exhaustive = pairing, exhaustive
        self.size, self.range = pairing.template.size, pairing.range
        self.moves = self.range.turns, self.range.zooms
        whole = pairing.template.whole
        is_plain_search = self.range == _UPRIGHT and pairing.metric.kind == CORRELATION and not exhaustive
        is_solid = whole.count == whole.values.size <= MOST_PIXELS and whole.variance > 1
        self._may_sieve = is_plain_search and is_solid and threshold >= _LEAST_SIEVED_THRESHOLD

    def scanner(self, scale: float, fineness: int) -> "_Scanner":
        template = self.pairing.template
        if not self._exhaustive:
            patch = template.coarsest
            if fineness:
                patch = patch_at(template, patch.spacing / _FINER**fineness, False)
            is_costly = work_for(patch.count, masked=False) / patch.spacing**2 > _SIEVE_WORK
            if self._may_sieve and (patch.spacing == 1 or (fineness > 0 and is_costly)):
                return _SievingScanner(self)
            is_spent = fineness > 0 and patch.spacing == 1  # even if enlarged, the search has to end at 1
            if patch.spacing * scale > 1 and not is_spent:
                return _Scanner(self, patch.spacing * scale, scale, patch)
        return _Scanner(self, 1.0, scale, patch_at(template, 1 / scale, True))

    @lazy
    def coarsest(self) -> Gauge:
        template = self.pairing.template
        return gauge(template, template.coarsest, self.pairing.metric, *self.moves, math.nan)


class _Scanner:
    def __init__(self, scorer: Correlation, step_px: float, scale: float, patch: Patch) -> None:
        self._scorer, self._pairing, self._patch = scorer, scorer.pairing, patch
        self.step_px, self.scale, self._zoom = step_px, scale, patch.spacing * scale / step_px
        self.shape, (height, width) = self._pairing.image.shape_at(step_px), patch.values.shape
        self.phase = (width - 1) / 2 % 1, (height - 1) / 2 % 1
        self.radius = max(patch.radius * self._zoom, 1)
        self.work = taps = patch.count * self._zoom**2
        if self._pairing.metric.kind != ABSOLUTE_DIFFERENCE:
            upright = scorer.range.min_angle == scorer.range.max_angle == 0
            self.work = work_for(taps, not upright or patch.count < patch.values.size)
        self._is_direct = taps <= min(self.work, MOST_DIRECT_TAPS)

    @lazy
    def tie(self) -> float:
        return _TIE_SHARE * (1 - self.floor.at(1)) if self.step_px > 1 and self._gauge.is_vague else 0.0

    @lazy
    def floor(self) -> Floor:
        loss = 1.2 * self._gauge.grid_loss  # the self-test interpolates, which flatters a little
        if self.step_px == 1 and self._pairing.range.is_fixed:
            weight = 1 + min(4 * loss, 0.75)  # the grid's scores are final, but for fractions of a pixel
            return Floor(weight, 1 - weight)
        slope, offset = self._gauge.floor if self.step_px > 1 else (1.0, 0.0)
        return Floor(slope * (1 - loss / 2), offset * (1 - loss / 2) - loss / 2)

    def may_miss(self, score: float) -> bool:
        """If the template's pattern is mostly at its rim, a likeness may differ widely in what this level sees."""
        if self._pairing.template.background_px:
            return score < CLOSE_COPY and self._patch.spacing > _HIDES_GAPS_PX
        return self.step_px > 1 and score < CLOSE_COPY and self._gauge.covered < min(2 * (1 - score), _ENOUGH_COVERED)

    def maps(self, rows: range, angles: Float64_1D, floor: float) -> Float32_3D:
        patch, metric, min_visible = self._patch, self._pairing.metric, self._pairing.range.min_visible
        reach = self._reach(angles)
        overhang = (self.step_px > 1) + math.ceil(self.radius * math.sqrt(1 - min_visible))
        cut_off = min_visible < _ALL_BUT_CORNERS
        if self._is_direct and not cut_off:
            return direct_maps(self._level, (rows.start, rows.stop), patch, angles, self._zoom, reach, metric, overhang)
        band = Band(self._level, rows, reach, min_visible - COARSE_OUTSIDE if cut_off else None)
        maps = [band.scores(stamp_of(patch, angle, self._zoom), metric, overhang) for angle in angles.tolist()]
        return np.stack(maps) if len(maps) > 1 else maps[0][None]

    def descend(self, candidates: Float64_2D, rivals: Rivals) -> Float64_2D:
        poses = descend(self._descent, candidates, rivals)
        if self._pairing.rescore and len(poses):
            self._pairing.rescore(poses)
        return poses

    def _reach(self, angles: Float64_1D) -> tuple[int, int]:
        """Of the stamps at these angles, across and down."""
        height, width = self._patch.values.shape
        turns = [(abs(math.cos(angle)), abs(math.sin(angle))) for angle in angles.tolist()]
        across, down = map(
            max, zip(*((cos * width + sin * height, sin * width + cos * height) for cos, sin in turns), strict=True)
        )
        return int(self._zoom * across / 2) + 2, int(self._zoom * down / 2) + 2

    @lazy
    def _level(self) -> Uint8_2D:
        return self._pairing.image.at(self.step_px)

    @lazy
    def _gauge(self) -> Gauge:
        scorer, template = self._scorer, self._pairing.template
        if self._patch is template.coarsest:
            return scorer.coarsest
        return gauge(template, self._patch, self._pairing.metric, *scorer.moves, scorer.coarsest.grid_loss)

    @lazy
    def _descent(self) -> Descent:
        (image, template, metric, allowed, _), scorer, is_vague = self._pairing, self._scorer, self.tie > 0
        spacing = self._patch.spacing if self.step_px > 1 else 0.0
        ladder = ladder_below(template, spacing, self.scale, scorer.coarsest.grid_loss, scorer.moves, is_vague)
        return Descent(ladder, image, self._level, self.floor, self.radius * self.step_px, metric, allowed, is_vague)


class _SievingScanner(_Scanner):
    def __init__(self, scorer: Correlation) -> None:
        super().__init__(scorer, 1.0, 1.0, scorer.pairing.template.whole)
        self.work = _SIEVE_WORK

    def maps(self, rows: range, angles: Float64_1D, floor: float) -> Float32_3D:
        scores = self._sieve.scores(self._level, rows, floor)
        return super().maps(rows, angles, floor) if scores is None else scores[None]

    @lazy
    def _sieve(self) -> Sieve:
        return Sieve.of(self._patch.values)
