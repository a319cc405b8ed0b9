"""Taking candidates down the pyramid, as far as the level that gives the score. Finer ones only sharpen the pose."""

from typing import NamedTuple

import numpy as np

from app.vision.core.arrays import Float32_2D, Float64_1D, Float64_2D, Uint8_2D
from app.vision.core.kernel import inlined, kernel
from app.vision.match.chamfer.edge_points import CONTRAST, thinned
from app.vision.match.chamfer.fitting import Look, fit
from app.vision.match.chamfer.probing import Rules
from app.vision.match.pose.levels import Levels, octave
from app.vision.match.pose.poses import SCORE, PoseRange
from app.vision.match.pose.rivals import BAR, Floor, Rivals, entrants, least_score, survivors

ROUGH, JUDGED, FINER = range(3)
_ROLE, _STEP_PX, _START, _END, _COUNT = range(5)

_ROUGHLY_PX, _ROUGHLY_OUTSIDE, _STILL_FITS = 0.1, 0.1, 0.75
_NEARLY, _GOOD_FIT, _NUDGE_PX = 0.05, 0.87, 2


class Descent(NamedTuple):
    """What all the candidates of one scanner share."""

    rungs: Float64_2D
    """For each: its role, its level's step, where its points start and end, and how many of them it uses."""
    points: Float32_2D
    radius_px: float
    """Of the template, at a scale of 1."""
    scale: float
    image: Levels
    scanned: Uint8_2D
    """The level that the candidates come from, which is the first rung's."""
    floor: Floor
    """Of the scan."""
    rules: Rules
    allowed: PoseRange


@kernel
def descend(descent: Descent, candidates: Float64_2D, rivals: Rivals) -> Float64_2D:
    poses, trial = entrants(candidates, descent.floor, rivals), np.empty(SCORE + 1)
    is_exact = np.ones(len(poses), np.bool)  # a copy that fits a finer level poorly keeps its coarser pose
    for rung in descent.rungs:
        look, role = _look(descent, rung), rung[_ROLE]
        floor = Floor(0.95, -0.1) if role == ROUGH else Floor(1.0, 0.0)
        for row in range(len(poses)):
            pose = poses[row]
            if role == FINER:
                if is_exact[row]:
                    _copy(pose, trial, SCORE)
                    fit(look, trial, 0.0)
                    is_exact[row] = trial[SCORE] >= _STILL_FITS * pose[SCORE]
                    _copy(trial, pose, SCORE * is_exact[row])
                continue
            fit(look, pose, least_score(floor, pose[BAR]))
            if role == JUDGED and pose[BAR] - _NEARLY <= pose[SCORE] < _GOOD_FIT:
                _nudge(look, pose, trial)
        if role != FINER:
            poses = survivors(poses, floor, rung[_STEP_PX], descent.radius_px * descent.scale)
    return poses


@inlined
def _look(descent: Descent, rung: Float64_1D) -> Look:
    rules, allowed, step_px = descent.rules, descent.allowed, rung[_STEP_PX]
    points = thinned(descent.points[int(rung[_START]) : int(rung[_END])], int(rung[_COUNT]))
    least, clutter = rules.least_contrast, rules.clutter if rung[_ROLE] == JUDGED else 0.0
    for point in range(0 if rung[_ROLE] == JUDGED else len(points)):
        least = min(least, points[point, CONTRAST] / 4)
    settled_px = rules.settled_px if step_px == descent.rungs[-1, _STEP_PX] and rung[_ROLE] != ROUGH else _ROUGHLY_PX
    visible = allowed.min_visible - _ROUGHLY_OUTSIDE * (rung[_ROLE] == ROUGH)
    return Look(
        descent.scanned if step_px == descent.rungs[0, _STEP_PX] else octave(descent.image, step_px),
        points,
        descent.radius_px,
        Rules(step_px, settled_px, least, rules.contrast_share, rules.keeps_polarity, clutter),
        PoseRange(allowed.min_angle, allowed.max_angle, allowed.min_scale, allowed.max_scale, visible),
    )


@inlined
def _nudge(look: Look, pose: Float64_1D, trial: Float64_1D) -> None:
    """A poor fit may have caught the wrong one of two edges that run side by side."""
    start = pose.copy()
    for way in range(4):
        _copy(start, trial, SCORE)
        trial[way % 2] += look.rules.step_px * (_NUDGE_PX if way < 2 else -_NUDGE_PX)
        fit(look, trial, pose[SCORE])
        _copy(trial, pose, (SCORE + 1) * (trial[SCORE] > pose[SCORE]))


@inlined
def _copy(source: Float64_1D, target: Float64_1D, columns: int) -> None:
    for column in range(columns):
        target[column] = source[column]
