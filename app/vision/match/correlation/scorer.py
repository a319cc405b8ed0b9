"""The scorer that the pose search is given, and its scan of one level."""

import math
from collections.abc import Iterator

import numpy as np

from app.vision.core.arrays import Float32_2D, Float64_1D, Uint8_2D
from app.vision.core.lazy import lazy
from app.vision.match.correlation.metrics import ABSOLUTE_DIFFERENCE, CORRELATION
from app.vision.match.correlation.pairing import CLOSE_COPY, Pairing
from app.vision.match.correlation.patch import Patch
from app.vision.match.correlation.score_maps import Band, stamp_of, work_for
from app.vision.match.correlation.sieve import MOST_PIXELS, Sieve
from app.vision.match.correlation.stages import COARSE_OUTSIDE, CoarseStage, LastStage
from app.vision.match.pose.poses import PoseRange
from app.vision.match.pose.scorers import Scores, Stage

_FINER = 1.7  # from one fineness to the next
_FEWEST_SAMPLES = 20
_TIE_SHARE = 0.2  # of what a perfect match can lose by falling between the grid's poses
_ENOUGH_COVERED = 0.4
_HIDES_GAPS_PX = 9  # at a wider spacing, parts that lie side by side blur into one
_ALL_BUT_CORNERS = 0.97
_UPRIGHT = PoseRange(0, 0, 1, 1, 1)
_LEAST_SIEVED_THRESHOLD, _SIEVE_WORK = 0.7, 15


class Correlation:
    def __init__(self, pairing: Pairing, exhaustive: bool, threshold: float) -> None:
        self._pairing, self._exhaustive = pairing, exhaustive
        self.size, self.range = pairing.template.size, pairing.range
        whole = pairing.template.whole
        is_plain_search = self.range == _UPRIGHT and pairing.metric.kind == CORRELATION and not exhaustive
        is_solid = whole.count == math.prod(self.size) <= MOST_PIXELS and whole.variance > 1
        self._may_sieve = is_plain_search and is_solid and threshold >= _LEAST_SIEVED_THRESHOLD

    def scanner(self, scale: float, fineness: int) -> "_Scanner":
        template = self._pairing.template
        if not self._exhaustive:
            patch = template.at(template.coarsest.spacing / _FINER**fineness)
            is_costly = work_for(patch.count, masked=False) / patch.spacing**2 > _SIEVE_WORK
            if self._may_sieve and (patch is template.whole or (fineness > 0 and is_costly)):
                return _SievingScanner(self._pairing)
            is_spent = fineness > 0 and patch is template.whole  # even if enlarged, the search has to end at 1
            if patch.spacing * scale > 1 and not is_spent:
                return _Scanner(self._pairing, patch.spacing * scale, scale, patch)
        return _Scanner(self._pairing, 1.0, scale, template.shrunk(1 / scale))


class _Scanner:
    def __init__(self, pairing: Pairing, step_px: float, scale: float, patch: Patch) -> None:
        self._pairing, self.step_px, self.scale, self._patch = pairing, step_px, scale, patch
        self._zoom = patch.spacing * scale / step_px
        self.shape = pairing.image.shape_at(step_px)
        self.phase = patch.grid.middle[0] % 1, patch.grid.middle[1] % 1
        self.radius = max(patch.radius * self._zoom, 1)
        self.work = patch.count * self._zoom**2
        if pairing.metric.kind != ABSOLUTE_DIFFERENCE:
            upright = pairing.range.min_angle == pairing.range.max_angle == 0
            self.work = work_for(self.work, not upright or patch.count < patch.grid.values.size)

    @lazy
    def tie(self) -> float:
        is_vague = self.step_px > 1 and self._patch.sketch.is_vague(self._pairing.range.turns)
        return _TIE_SHARE * (1 - self.floor(1.0)) if is_vague else 0.0

    def may_miss(self, score: float) -> bool:
        """If the template's pattern is mostly at its rim, a likeness may differ widely in what this level sees."""
        if self._pairing.template.background_px:
            return score < CLOSE_COPY and self._patch.spacing > _HIDES_GAPS_PX
        return self.step_px > 1 and score < CLOSE_COPY and self._covered < min(2 * (1 - score), _ENOUGH_COVERED)

    def floor(self, score: Scores) -> Scores:
        loss = 1.2 * self._pairing.grid_loss(self._patch)  # the self-test interpolates, which flatters a little
        if self.step_px == 1 and self._pairing.range.is_fixed:
            weight = 1 + min(4 * loss, 0.75)  # the grid's scores are final, but for fractions of a pixel
            return weight * score + (1 - weight)
        refined = self._pairing.coarse_floor(self._patch, score) if self.step_px > 1 else score
        return refined * (1 - loss / 2) - loss / 2

    def maps(self, rows: range, angles: Float64_1D, floor: float) -> Iterator[Float32_2D]:
        min_visible, (height, width) = self._pairing.range.min_visible, self._patch.grid.values.shape
        cos, sin = np.abs(np.cos(angles)), np.abs(np.sin(angles))
        reach_x = int(self._zoom * (cos * width + sin * height).max() / 2) + 2
        reach_y = int(self._zoom * (sin * width + cos * height).max() / 2) + 2
        cut_off = min_visible < _ALL_BUT_CORNERS
        band = Band(self._level, rows, (reach_x, reach_y), min_visible - COARSE_OUTSIDE if cut_off else None)
        overhang = (self.step_px > 1) + math.ceil(self.radius * math.sqrt(1 - min_visible))
        for angle in angles.tolist():
            yield band.scores(stamp_of(self._patch.grid, angle, self._zoom, self.phase), self._pairing.metric, overhang)

    @lazy
    def stages(self) -> list[Stage]:
        pairing, scale, wary = self._pairing, self.scale, self.tie > 0
        stages: list[Stage] = []
        if self.step_px > 1 and self._patch.spacing > 1:
            stages.append(CoarseStage(pairing, self._level, self.step_px, self._patch, wary, is_first=True))
        step_px = 2.0 ** math.floor(math.log2(self.step_px / 1.4))
        while step_px >= max(2, 1.5 * scale):
            # Half-octave spacings are near enough, and neighbouring scales share them.
            patch = pairing.template.at(2 ** (round(2 * math.log2(step_px / scale)) / 2))
            if patch.count >= _FEWEST_SAMPLES:
                stages.append(CoarseStage(pairing, pairing.image.at(step_px), step_px, patch, wary))
            step_px /= 2
        step_px = 2.0 ** max(math.floor(math.log2(scale / 1.5)), 0)  # an enlarged copy has no finer detail
        level, patch = pairing.image.at(step_px), pairing.template.shrunk(1 / scale)
        if patch.sketch is not patch:
            stages.append(CoarseStage(pairing, level, step_px, patch, wary=False))
        return [*stages, LastStage(pairing, level, step_px, patch, is_vague=wary)]

    @lazy
    def _level(self) -> Uint8_2D:
        return self._pairing.image.at(self.step_px)

    @lazy
    def _covered(self) -> float:
        return self._pairing.template.variation_covered(self._patch)


class _SievingScanner(_Scanner):
    def __init__(self, pairing: Pairing) -> None:
        super().__init__(pairing, 1.0, 1.0, pairing.template.whole)
        self.work = _SIEVE_WORK

    def maps(self, rows: range, angles: Float64_1D, floor: float) -> Iterator[Float32_2D]:
        scores = self._sieve.scores(self._level, rows, floor)
        return super().maps(rows, angles, floor) if scores is None else iter([scores])

    @lazy
    def _sieve(self) -> Sieve:
        return Sieve.of(self._patch.grid.values)
