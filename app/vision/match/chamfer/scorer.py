"""What the pose search is given: a scan of one level's distance transforms, and the stages that follow it."""

import math
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from app.vision.core.arrays import Float32_2D, Float64_1D, Float64_2D, Uint8_2D, Uint8_3D
from app.vision.core.errors import LimitError
from app.vision.match.chamfer.closeness import GROUP, closeness_planes, score_map
from app.vision.match.chamfer.fitting import CONTRAST, NORMAL_U, fit
from app.vision.match.chamfer.outline import MOST_POINTS, Outline, radius_of, thinned
from app.vision.match.chamfer.probing import REACH_PX, Rules
from app.vision.match.pose.levels import Levels
from app.vision.match.pose.poses import SCORE, PoseRange
from app.vision.match.pose.scorers import Scores

_FINER = 1.7
_SCANNED_POINTS, _FIRST_POINTS, _MIDDLE_POINTS = 64, 40, 96
_LEVEL_RATIO, _ROUGHLY_PX, _STILL_FITS = 2.2, 0.1, 0.75
_NEARLY, _GOOD_FIT = 0.05, 0.8
_NUDGES = 2.0 * np.vstack([np.eye(2, 5), -np.eye(2, 5)])
_WORK_PER_PIXEL, _WORK_PER_TURNED_PIXEL = 1500, 25  # of making the distance transforms, which all angles share
_MOST_SCANNED_PIXELS = 25_000_000


@dataclass
class Chamfer:
    image: Levels
    outline: Outline
    size: tuple[int, int]
    range: PoseRange
    rules: Rules
    tolerance_px: float

    def scanner(self, scale: float, fineness: int) -> "_Scanner":
        return _Scanner(self, max(self.outline.coarsest * scale / _FINER**fineness, 1.0), scale)


class _Look(NamedTuple):
    """One level of the image, and the template's points as they are seen there."""

    level: Uint8_2D
    points: Float64_2D
    rules: Rules

    def fitted(self, poses: Float64_2D, floors: Float64_1D, allowed: PoseRange) -> Float64_2D:
        poses = poses.copy()
        fit(self.level, self.points, poses, floors, allowed, self.rules)
        return poses


class _Stage:
    def __init__(self, look: _Look, allowed: PoseRange) -> None:
        self._look, self._allowed, self.step_px = look, allowed, look.rules.step_px

    def floor(self, scores: Float64_1D) -> Float64_1D:
        return 0.95 * scores - 0.1

    def refine(self, poses: Float64_2D, floors: Float64_1D) -> Float64_2D:
        return self._look.fitted(poses, floors, self._allowed)


class _LastStage(_Stage):
    def __init__(self, look: _Look, allowed: PoseRange, finer: list[_Look]) -> None:
        super().__init__(look, allowed)
        self._finer = finer

    def floor(self, scores: Float64_1D) -> Float64_1D:
        return scores

    def refine(self, poses: Float64_2D, floors: Float64_1D) -> Float64_2D:
        poses = super().refine(poses, floors)
        # A poor fit may have caught the wrong one of two edges that run side by side.
        poor = np.flatnonzero((poses[:, SCORE] >= floors - _NEARLY) & (poses[:, SCORE] < _GOOD_FIT))
        for nudged in poses[poor] + _NUDGES[:, None] * self.step_px:
            other = super().refine(nudged, poses[poor, SCORE])
            poses[poor] = np.where(other[:, [SCORE]] > poses[poor][:, [SCORE]], other, poses[poor])
        found = np.flatnonzero(poses[:, SCORE] >= floors)
        for look in self._finer:
            sharper = look.fitted(poses[found], np.zeros(len(found)), self._allowed)
            agrees = sharper[:, SCORE] >= _STILL_FITS * poses[found, SCORE]  # if not, the part is no exact copy
            found = found[agrees]
            poses[found, :SCORE] = sharper[agrees, :SCORE]
        return poses


class _Scanner:
    phase, tie = (0.0, 0.0), 0.0

    def __init__(self, scorer: Chamfer, step_px: float, scale: float) -> None:
        self._scorer, self.step_px, self.scale = scorer, step_px, scale
        self.shape = scorer.image.shape_at(step_px)
        points = scorer.outline.at(step_px / scale)
        count = min(-(-len(points) // GROUP) * GROUP, _SCANNED_POINTS)
        self._points = points[np.arange(count) * len(points) // count]
        self._points[:, :NORMAL_U] *= scale / step_px
        self.radius = max(radius_of(self._points), 1)
        self.work = count / 2 + (_WORK_PER_TURNED_PIXEL if scorer.range.turns else _WORK_PER_PIXEL)
        self._margin = math.ceil(self.radius) + 3
        self._lock = threading.Lock()
        self._prepared: tuple[Uint8_3D, list[_Stage]] | None = None

    @property
    def stages(self) -> list[_Stage]:
        return self._prepare()[1]

    def may_miss(self, score: float) -> bool:
        return False

    def floor(self, score: Scores) -> Scores:
        return 0.8 * self._scorer.range.min_visible * score - 0.12

    def maps(self, rows: range, angles: Float64_1D, floor: float) -> Iterator[Float32_2D]:
        planes, _ = self._prepare()
        for angle in angles.tolist():
            yield score_map(planes, self._margin, self._points, angle, rows, self.shape[1])

    def _prepare(self) -> tuple[Uint8_3D, list[_Stage]]:
        if math.prod(side + 2 * self._margin for side in self.shape) > _MOST_SCANNED_PIXELS:
            raise LimitError(
                f"This template must be searched for in over {_MOST_SCANNED_PIXELS:,} places, which is the limit; "
                "set `roi`, or use a larger template."
            )
        with self._lock:
            if self._prepared is None:
                level, rules = self._scorer.image.at(self.step_px), self._scorer.rules
                usual = float(np.quantile(self._points[:, CONTRAST], 0.25))
                contrast = max(min(rules.least_contrast, usual / 2), rules.contrast_share * usual)
                self._prepared = closeness_planes(level, contrast, self._margin), self._stages_below(level)
            return self._prepared

    def _stages_below(self, level: Uint8_2D) -> list[_Stage]:
        """Down to the level whose reach is the tolerance, which gives the score. Finer ones only sharpen the pose."""
        scorer, scale = self._scorer, self.scale
        judged_px = min(_octave(scorer.tolerance_px * scale / REACH_PX * 1.42), _octave(self.step_px))
        finest_px = min(_octave(scale / 1.5), judged_px)  # an enlarged copy has no finer detail

        def look(step_px: float, most: int, is_judged: bool = False) -> _Look:
            pixels = level if step_px == self.step_px else scorer.image.at(step_px)
            points, rules = thinned(scorer.outline.at(step_px / scale), most), scorer.rules._replace(step_px=step_px)
            faintest = min(rules.least_contrast, float(points[:, CONTRAST].min()) / 4)
            if not is_judged:
                rules = rules._replace(clutter=0.0, least_contrast=faintest)
            return _Look(pixels, points, rules if step_px == finest_px else rules._replace(settled_px=_ROUGHLY_PX))

        rough = scorer.range._replace(min_visible=scorer.range.min_visible - 0.1)
        stages = [_Stage(look(self.step_px, _FIRST_POINTS), rough)]
        stages += [_Stage(look(step_px, _MIDDLE_POINTS), rough) for step_px in _steps(self.step_px, judged_px)[:-1]]
        if judged_px < self.step_px:  # a few points throw out most poses, for a fraction of the cost
            stages.append(_Stage(look(judged_px, _SCANNED_POINTS), rough))
        finer = [look(step_px, MOST_POINTS) for step_px in _steps(judged_px, finest_px) if step_px < judged_px]
        return [*stages, _LastStage(look(judged_px, MOST_POINTS, is_judged=True), scorer.range, finer)]


def _octave(step_px: float) -> float:
    return float(2 ** max(math.floor(math.log2(step_px)), 0))


def _steps(coarse_px: float, fine_px: float) -> list[float]:
    """The levels below `coarse_px`, ending at `fine_px`."""
    step_px = max(_octave(coarse_px / _LEVEL_RATIO), fine_px)
    return [step_px, *(_steps(step_px, fine_px) if step_px > fine_px else [])]
