"""The scorer that compares grey values, for the pose search.

How far a score may drop at a coarse level is not a constant: each template is tried against itself, as far from the
grid as a pose can be.
"""

import math
from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np

from app.vision.core.arrays import Float32_2D, Float64_1D, Float64_2D
from app.vision.core.cpu import check_deadline
from app.vision.match.levels import Levels
from app.vision.match.metrics import ABSOLUTE_DIFFERENCE, CORRELATION, Metric
from app.vision.match.patches import Patch, Patches
from app.vision.match.poses import ANGLE, SCALE, SCORE, PoseRange, X, Y
from app.vision.match.refinement import Comparison, climb, refine
from app.vision.match.score_maps import Band, stamp_of, work_for
from app.vision.match.scorers import GRID_TRAVEL, Scanner, Scores

_COARSE_PRECISION, _FINAL_PRECISION = 0.1, 0.01  # in samples; the step that gets there is still taken
_COARSE_OUTSIDE = 0.15  # a coarse pose is rough, and may leave the frame by this much more
_FEWEST_SAMPLES = 20
_CLOSE_COPY = 0.98
_FINER = 1.7  # from one fineness to the next
_MOST_WEIGHT = 1.6
_TIE_SHARE = 0.2  # of what a perfect match can lose by falling between the grid's poses
_SKETCH_ERROR = 0.3  # of what a score lacks of 1


class Correlation:
    def __init__(
        self,
        image: Levels,
        template: Patches,
        metric: Metric,
        allowed: PoseRange,
        exhaustive: bool,
        rescore: Callable[[Float64_2D], None] | None,
    ) -> None:
        """`rescore` may lower the final scores in place."""
        self.image, self.template, self.metric, self.exhaustive = image, template, metric, exhaustive
        self.size, self.range, self.rescore = template.size, allowed, rescore
        self._stages: dict[Scanner, list[_Stage]] = {}
        self._losses: dict[Patch, float] = {}

    def scanner(self, scale: float, fineness: int) -> "_Scanner":
        if not self.exhaustive:
            patch = self.template.at(self.template.coarsest.spacing / _FINER**fineness)
            if patch.spacing * scale > 1:
                return _Scanner(self, patch.spacing * scale if fineness < 1 or patch.spacing > 1 else 1.0, scale, patch)
        return _Scanner(self, 1.0, scale, self.template.shrunk(1 / scale))

    def stages(self, scanner: Scanner) -> list["_Stage"]:
        assert isinstance(scanner, _Scanner)
        if scanner not in self._stages:
            self._stages[scanner] = list(self._stages_below(scanner))
        return self._stages[scanner]

    def _stages_below(self, scanner: "_Scanner") -> Iterator["_Stage"]:
        scale, wary = scanner.scale, scanner.tie > 0
        if scanner.step_px > 1 and scanner.patch.spacing > 1:
            yield _Stage(self, scanner.step_px, scanner.patch.sketch, wary)
        step_px = 2.0 ** math.floor(math.log2(scanner.step_px / 1.4))
        while step_px >= max(2, 1.5 * scale):
            # Half-octave spacings are near enough, and neighbouring scales share them.
            patch = self.template.at(2 ** (round(2 * math.log2(step_px / scale)) / 2))
            if patch.count >= _FEWEST_SAMPLES:
                yield _Stage(self, step_px, patch.sketch, wary)
            step_px /= 2
        step_px = 2.0 ** max(math.floor(math.log2(scale / 1.5)), 0)  # an enlarged copy has no finer detail
        patch = self.template.shrunk(1 / scale)
        if patch.sketch is not patch:
            yield _Stage(self, step_px, patch.sketch, wary=False)
        yield _LastStage(self, step_px, patch, wary=False)

    def grid_loss(self, patch: Patch) -> float:
        """What the patch loses against itself, halfway between the scan's positions, angles and scales."""
        if patch not in self._losses:
            values, _, (x, y) = patch.grid
            anywhere = PoseRange(-math.inf, math.inf, 0.0, math.inf, 1e-9)
            itself = Comparison(values, 1.0, values.shape[::-1], patch.sketch.samples, 1.0, 1.0, self.metric, anywhere)
            half = GRID_TRAVEL / patch.radius / 2
            turn, zoom = half * self.range.turns, 1 + half * self.range.zooms
            poses = np.array([[x + 0.5, y + 0.5, turn, zoom, 0], [x + 0.5, y - 0.5, -turn, 1 / zoom, 0]])
            climb(itself, poses, 0, 0.0)
            self._losses[patch] = 1 - float(poses[:, SCORE].min())
        return self._losses[patch]

    def coarse_floor(self, patch: Patch, score: Scores) -> Scores:
        """Blur takes contrast from the template, but maybe not from what spoils the match, which then weighs more."""
        weight: float = min(1 / math.sqrt(max(self.template.contrast_kept(patch), 1e-3)), _MOST_WEIGHT) + _SKETCH_ERROR
        return weight * score + (0.99 - weight - self.grid_loss(self.template.coarsest) / 4)


class _Scanner:
    def __init__(self, scorer: Correlation, step_px: float, scale: float, patch: Patch) -> None:
        self._scorer, self.step_px, self.scale, self.patch = scorer, step_px, scale, patch
        self._zoom = patch.spacing * scale / step_px
        self.shape = scorer.image.shape_at(step_px)
        self.phase = patch.grid.middle[0] % 1, patch.grid.middle[1] % 1
        self.radius = max(patch.radius * self._zoom, 1)
        self.work = patch.count * self._zoom**2
        if scorer.metric.kind != ABSOLUTE_DIFFERENCE:
            upright = scorer.range.min_angle == scorer.range.max_angle == 0
            self.work = work_for(self.work, not upright or patch.count < patch.grid.values.size)

    @cached_property
    def tie(self) -> float:
        allowed = self._scorer.range
        is_vague = self.step_px > 1 and self.patch.sketch.is_vague(allowed.turns)
        return _TIE_SHARE * (1 - self.floor(1.0)) if is_vague else 0.0

    def may_miss(self, score: float) -> bool:
        """If the template's pattern is mostly at its rim, a match may differ widely in what this level sees."""
        return self.step_px > 1 and score < _CLOSE_COPY and self._covered < min(2 * (1 - score), 0.4)

    @cached_property
    def _covered(self) -> float:
        return self._scorer.template.variation_covered(self.patch)

    def floor(self, score: Scores) -> Scores:
        allowed, loss = self._scorer.range, 1.2 * self._scorer.grid_loss(self.patch)
        if self.step_px > 1:
            return self._scorer.coarse_floor(self.patch, score) * (1 - loss / 2) - loss / 2
        if not allowed.is_fixed:
            return score * (1 - loss / 2) - loss / 2
        weight = 1 + min(4 * loss, 0.75)  # the grid's scores are final, but for fractions of a pixel
        return weight * score + (1 - weight)

    def maps(self, rows: range, angles: Float64_1D) -> Iterator[Float32_2D]:
        allowed, (height, width) = self._scorer.range, self.patch.grid.values.shape
        cos, sin = np.abs(np.cos(angles)), np.abs(np.sin(angles))
        reach_x = int(self._zoom * (cos * width + sin * height).max() / 2) + 2
        reach_y = int(self._zoom * (sin * width + cos * height).max() / 2) + 2
        cut_off = allowed.min_visible < 0.97
        level = self._scorer.image.at(self.step_px)
        band = Band(level, rows, (reach_x, reach_y), allowed.min_visible - _COARSE_OUTSIDE if cut_off else None)
        overhang = (self.step_px > 1) + math.ceil(self.radius * math.sqrt(1 - allowed.min_visible))
        for angle in angles.tolist():
            yield band.scores(stamp_of(self.patch.grid, angle, self._zoom, self.phase), self._scorer.metric, overhang)


class _Stage:
    _precision, _outside = _COARSE_PRECISION, _COARSE_OUTSIDE

    def __init__(self, scorer: Correlation, step_px: float, patch: Patch, wary: bool) -> None:
        self._scorer, self.step_px, self._patch, self._wary = scorer, step_px, patch, wary

    @cached_property
    def _comparison(self) -> Comparison:
        scorer, patch = self._scorer, self._patch
        level, size = scorer.image.at(self.step_px), (scorer.image.width, scorer.image.height)
        allowed = scorer.range._replace(min_visible=scorer.range.min_visible - self._outside)
        return Comparison(level, self.step_px, size, patch.samples, patch.spacing, patch.radius, scorer.metric, allowed)

    @cached_property
    def _solver(self) -> Float64_2D:
        return self._patch.solver(self._scorer.range.turns, self._scorer.range.zooms, self._wary)

    def floor(self, scores: Float64_1D) -> Float64_1D:
        return self._scorer.coarse_floor(self._patch, scores)

    def refine(self, poses: Float64_2D, floors: Float64_1D) -> Float64_2D:
        poses = poses.copy()
        check_deadline()
        refine(self._comparison, self._solver, poses, floors, self._precision)
        if self._scorer.metric.kind != CORRELATION:
            for stride in (1.0, 0.5):
                climb(self._comparison, poses, SCORE, stride)
        elif self._scorer.range.is_fixed and self._precision == _COARSE_PRECISION:
            # Gauss-Newton can stall short of the peak of a match that is only a likeness.
            stalled = (poses[:, SCORE] > floors - 0.05) & (poses[:, SCORE] < _CLOSE_COPY)
            if len(climbers := poses[stalled]):
                climb(self._comparison, climbers, ANGLE, 1.0)
                poses[stalled] = climbers
        return poses


class _LastStage(_Stage):
    _precision, _outside = _FINAL_PRECISION, 0

    def floor(self, scores: Float64_1D) -> Float64_1D:
        return scores

    def refine(self, poses: Float64_2D, floors: Float64_1D) -> Float64_2D:
        refined = super().refine(poses, floors)
        whole = self._on_whole_pixels(refined)
        if whole is not None:
            # A tie goes to the whole pixel. Short of a clear win, it gives its score but not its position.
            exact, better = whole[:, SCORE] > 0.99999, whole[:, SCORE] > refined[:, SCORE] + 0.002
            refined[:, SCORE] = np.maximum(refined[:, SCORE], whole[:, SCORE])
            refined[exact | better] = whole[exact | better]
        if self._scorer.rescore:
            self._scorer.rescore(refined)
        return refined

    def _on_whole_pixels(self, poses: Float64_2D) -> Float64_2D | None:
        """The nearest poses that need no interpolation, which blurs detail of one pixel; None if there are none."""
        allowed, middle = self._scorer.range, self._patch.grid.middle
        if self._patch.spacing != 1 or not (
            allowed.min_angle <= 0 <= allowed.max_angle and allowed.min_scale <= 1 <= allowed.max_scale
        ):
            return None
        near = np.hypot(poses[:, ANGLE], poses[:, SCALE] - 1) * self._patch.radius < 1
        whole = poses[near]
        whole[:, [X, Y]] = (whole[:, [X, Y]] - middle).round() + middle
        whole[:, ANGLE], whole[:, SCALE] = 0, 1
        is_settled = self._scorer.metric.kind == CORRELATION and self._patch.sketch is not self._patch
        climb(self._comparison, whole, 0 if is_settled else ANGLE, 1.0)
        poses = poses.copy()
        poses[near] = whole
        return poses
