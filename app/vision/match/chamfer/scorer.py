"""What the pose search is given: a scan of one level's distance transforms, and the rungs that follow it."""

import math
import threading
from dataclasses import dataclass

import numpy as np

from app.vision.core.arrays import Float32_3D, Float64_1D, Float64_2D, Uint8_2D, Uint8_3D
from app.vision.core.errors import LimitError
from app.vision.core.lazy import lazy
from app.vision.match.chamfer.closeness import closeness_planes, scanned_count, score_maps
from app.vision.match.chamfer.descent import FINER, JUDGED, ROUGH, Descent, descend
from app.vision.match.chamfer.edge_points import thinned
from app.vision.match.chamfer.outline import Outline
from app.vision.match.chamfer.probing import REACH_PX, Rules
from app.vision.match.chamfer.selection import MOST_POINTS
from app.vision.match.pose.levels import Levels
from app.vision.match.pose.poses import PoseRange
from app.vision.match.pose.rivals import Floor, Rivals

_FINER, _LEVEL_RATIO = 1.7, 2.2
_FIRST_POINTS, _FEW_POINTS, _MIDDLE_POINTS = 40, 64, 96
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


class _Scanner:
    phase, tie = (0.0, 0.0), 0.0

    def __init__(self, scorer: Chamfer, step_px: float, scale: float) -> None:
        self._scorer, self.step_px, self.scale = scorer, step_px, scale
        self.shape, self.floor = scorer.image.shape_at(step_px), Floor(0.8 * scorer.range.min_visible, -0.12)
        self._points = scorer.outline.at(step_px / scale)
        self._scanned = thinned(self._points.rows, scanned_count(self._points.rows))
        self.radius = max(self._points.radius_px * scale / step_px, 1)
        self.work = len(self._scanned) / 2 + (_WORK_PER_TURNED_PIXEL if scorer.range.turns else _WORK_PER_PIXEL)
        self._margin, self._preparing = math.ceil(self.radius) + 3, threading.Lock()

    def may_miss(self, score: float) -> bool:
        return False

    def maps(self, rows: range, angles: Float64_1D, floor: float) -> Float32_3D:
        with self._preparing:
            planes = self._planes
        zoom = self.scale / self.step_px
        return score_maps(planes, self._margin, self._scanned, zoom, angles, (rows.start, rows.stop), floor)

    def descend(self, candidates: Float64_2D, rivals: Rivals) -> Float64_2D:
        return descend(self._descent, candidates, rivals)

    @lazy
    def _level(self) -> Uint8_2D:
        return self._scorer.image.at(self.step_px)

    @lazy
    def _planes(self) -> Uint8_3D:
        if math.prod(side + 2 * self._margin for side in self.shape) > _MOST_SCANNED_PIXELS:
            raise LimitError(
                f"This template must be searched for in over {_MOST_SCANNED_PIXELS:,} places, which is the limit; "
                "set `roi`, or use a larger template."
            )
        rules, usual = self._scorer.rules, self._points.low_contrast
        contrast = max(min(rules.least_contrast, usual / 2), rules.contrast_share * usual)
        return closeness_planes(self._level, contrast, self._margin)

    @lazy
    def _descent(self) -> Descent:
        scorer, rungs, points, start = self._scorer, [], [], 0
        for role, step_px, most in self._plan():
            rows = scorer.outline.at(step_px / self.scale).rows
            rungs.append((role, step_px, start, start + len(rows), min(most, len(rows))))
            points.append(rows)
            start += len(rows)
        template = np.array(rungs), np.concatenate(points), scorer.outline.at(1).radius_px, self.scale
        return Descent(*template, scorer.image, self._level, self.floor, scorer.rules, scorer.range)

    def _plan(self) -> list[tuple[int, float, int]]:
        """Each rung's role, step and number of points. The level whose reach is the tolerance gives the score."""
        judged_px = min(_octave(self._scorer.tolerance_px * self.scale / REACH_PX * 1.42), _octave(self.step_px))
        finest_px = min(_octave(self.scale / 1.5), judged_px)  # an enlarged copy has no finer detail
        plan = [(ROUGH, self.step_px, _FIRST_POINTS)]
        plan += [(ROUGH, step_px, _MIDDLE_POINTS) for step_px in _steps(self.step_px, judged_px)[:-1]]
        if judged_px < self.step_px:  # a few points throw out most poses, for a fraction of the cost
            plan.append((ROUGH, judged_px, _FEW_POINTS))
        plan.append((JUDGED, judged_px, MOST_POINTS))
        return plan + [(FINER, step_px, MOST_POINTS) for step_px in _steps(judged_px, finest_px) if step_px < judged_px]


def _octave(step_px: float) -> float:
    return float(2 ** max(math.floor(math.log2(step_px)), 0))


def _steps(coarse_px: float, fine_px: float) -> list[float]:
    """The levels below `coarse_px`, ending at `fine_px`."""
    step_px = max(_octave(coarse_px / _LEVEL_RATIO), fine_px)
    return [step_px, *(_steps(step_px, fine_px) if step_px > fine_px else [])]
