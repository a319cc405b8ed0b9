"""Refining poses at one level."""

import numpy as np

from app.vision.core.arrays import Float64_1D, Float64_2D, Uint8_2D
from app.vision.core.cpu import check_deadline
from app.vision.match.correlation.metrics import CORRELATION
from app.vision.match.correlation.pairing import CLOSE_COPY, Pairing
from app.vision.match.correlation.patch import Patch
from app.vision.match.correlation.refinement import (
    ANY_MOVES,
    NO_FENCE,
    NO_MOVES,
    SHIFTS,
    SHIFTS_AND_DIAGONALS,
    Comparison,
    climb,
    refine,
)
from app.vision.match.pose.poses import ANGLE, PERFECT, SCALE, SCORE

COARSE_OUTSIDE = 0.15
"""A coarse pose is rough, and may leave the frame by this much more."""

_COARSE_PRECISION, _FINAL_PRECISION = 0.1, 0.01  # in samples; the step that gets there is still taken
_PROMISING, _WITHIN_REACH, _CLEAR_WIN = 0.08, 0.1, 0.002  # differences of score


class _Stage:
    def __init__(
        self, pairing: Pairing, level: Uint8_2D, step_px: float, patch: Patch, outside: float, wary: bool
    ) -> None:
        self._pairing, self.step_px, self._patch = pairing, step_px, patch
        size, allowed = (pairing.image.width, pairing.image.height), pairing.range
        (width, height), is_inside = pairing.template.size, allowed.min_visible == 1
        fence = (width / 2, height / 2) if is_inside else NO_FENCE
        allowed = allowed._replace(min_visible=allowed.min_visible - outside)
        self._comparison = Comparison(
            level, step_px, size, patch.samples, patch.spacing, patch.radius, pairing.metric, allowed, fence
        )
        self._solver = patch.solver(allowed.turns, allowed.zooms, wary)

    def _refined(self, poses: Float64_2D, floors: Float64_1D, precision: float) -> Float64_2D:
        check_deadline()
        poses = poses.copy()
        refine(self._comparison, self._solver, poses, floors, precision)
        if self._pairing.metric.kind != CORRELATION:
            for stride in (1.0, 0.5):
                climb(self._comparison, poses, stride * ANY_MOVES)
        return poses


class CoarseStage(_Stage):
    """Compares only a sketch of the patch."""

    def __init__(
        self, pairing: Pairing, level: Uint8_2D, step_px: float, patch: Patch, wary: bool, is_first: bool = False
    ) -> None:
        super().__init__(pairing, level, step_px, patch.sketch, COARSE_OUTSIDE, wary)
        # Gauss-Newton can stall short of a likeness's peak. The first stage starts on the peak.
        self._climbs = pairing.metric.kind == CORRELATION and pairing.range.is_fixed and not is_first

    def floor(self, scores: Float64_1D) -> Float64_1D:
        return self._pairing.coarse_floor(self._patch, scores)

    def refine(self, poses: Float64_2D, floors: Float64_1D) -> Float64_2D:
        poses = self._refined(poses, floors, _COARSE_PRECISION)
        if self._climbs:
            stalled = (poses[:, SCORE] > floors + _PROMISING) & (poses[:, SCORE] < CLOSE_COPY)
            if len(climbers := poses[stalled]):
                climb(self._comparison, climbers, SHIFTS)
                poses[stalled] = climbers
        return poses


class LastStage(_Stage):
    def __init__(self, pairing: Pairing, level: Uint8_2D, step_px: float, patch: Patch, is_vague: bool) -> None:
        super().__init__(pairing, level, step_px, patch, outside=0, wary=False)
        sketch_has_climbed = pairing.metric.kind == CORRELATION and patch.sketch is not patch
        self._whole_moves = SHIFTS_AND_DIAGONALS if is_vague else NO_MOVES if sketch_has_climbed else SHIFTS

    def floor(self, scores: Float64_1D) -> Float64_1D:
        return scores

    def refine(self, poses: Float64_2D, floors: Float64_1D) -> Float64_2D:
        was_promising = poses[:, SCORE] >= floors  # thin strokes score nothing a pixel away, and give no slope back
        poses, allowed = self._refined(poses, floors, _FINAL_PRECISION), self._pairing.range
        holds_upright = allowed.min_angle <= 0 <= allowed.max_angle and allowed.min_scale <= 1 <= allowed.max_scale
        if holds_upright and self._patch.spacing == 1:
            near = np.hypot(poses[:, ANGLE], poses[:, SCALE] - 1) * self._patch.radius < 1
            near &= was_promising | (poses[:, SCORE] > floors - _WITHIN_REACH)
            poses[near] = self._snapped(poses[near])
        if self._pairing.rescore:
            self._pairing.rescore(poses)
        return poses

    def _snapped(self, poses: Float64_2D) -> Float64_2D:
        """Try upright poses on whole pixels too, since interpolation blurs detail of one pixel.

        Short of being perfect or a clear win, such a pose gives its score but not its position.
        """
        whole, middle = poses.copy(), self._patch.grid.middle
        whole[:, :ANGLE], whole[:, ANGLE], whole[:, SCALE] = (poses[:, :ANGLE] - middle).round() + middle, 0, 1
        climb(self._comparison, whole, self._whole_moves)
        wins = (whole[:, SCORE] >= PERFECT) | (whole[:, SCORE] > poses[:, SCORE] + _CLEAR_WIN)
        poses[:, SCORE] = np.maximum(poses[:, SCORE], whole[:, SCORE])
        poses[wins] = whole[wins]
        poses[poses[:, SCORE] >= PERFECT, SCORE] = 1  # so that a threshold of 1 finds exact copies
        return poses
