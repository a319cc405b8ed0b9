"""Fitting a posed outline to an image's edges, by the least squares of its points' distances from them."""

import math

import numpy as np

from app.vision.core.arrays import Float64_1D, Float64_2D
from app.vision.core.edgels import Edgels, supporter
from app.vision.core.equations import solve
from app.vision.core.kernel import borrowing, kernel
from app.vision.match.pose.poses import ANGLE, SCALE, SCORE, PoseRange, X, Y

_REACHES_PX, _SCORING_REACH_PX = (2.5, 1.5), 1.2
_LEAST_COSINE = math.cos(math.radians(25))
_DAMPING = 0.1


@kernel
def fit_poses(poses: Float64_2D, outline: Float64_2D, edgels: Edgels, factor: int, allowed: PoseRange) -> None:
    """Move each pose and score it. The edgels are those of a copy of the image that is `factor` times smaller."""
    system = np.empty((4, 5))
    for row in range(len(poses)):
        pose = poses[row]
        for reach_px in _REACHES_PX:
            _compare(pose, outline, edgels, factor, allowed, reach_px, system)
            solve(system)
            pose[X], pose[Y] = pose[X] + factor * system[0, 4], pose[Y] + factor * system[1, 4]
            pose[ANGLE] = min(max(pose[ANGLE] + system[2, 4], allowed.min_angle), allowed.max_angle)
            pose[SCALE] = min(max(pose[SCALE] * (1 + system[3, 4]), allowed.min_scale), allowed.max_scale)
        pose[SCORE] = _compare(pose, outline, edgels, factor, allowed, _SCORING_REACH_PX, system)


@borrowing
def _compare(
    pose: Float64_1D,
    outline: Float64_2D,
    edgels: Edgels,
    factor: int,
    allowed: PoseRange,
    reach_px: float,
    system: Float64_2D,
) -> float:
    """Gives the score, and fills `system` with the normal equations for a step in x, y, angle and scale."""
    height, width = edgels.at.shape
    turn = complex(math.cos(pose[ANGLE]), -math.sin(pose[ANGLE]))
    middle, scale = complex((pose[X] + 0.5) / factor - 0.5, (pose[Y] + 0.5) / factor - 0.5), pose[SCALE] / factor
    turns, zooms = allowed.min_angle < allowed.max_angle, allowed.min_scale < allowed.max_scale
    for row in range(4):
        for column in range(5):
            system[row, column] = _DAMPING * (row == column)
    support = inside = 0.0
    for point in range(len(outline)):
        arm = complex(outline[point, 0] * scale, outline[point, 1] * scale) * turn
        place, normal = middle + arm, complex(outline[point, 2], outline[point, 3]) * turn
        inside += -0.5 < place.real < width - 0.5 and -0.5 < place.imag < height - 0.5
        found = supporter(edgels, place.real, place.imag, normal.real, normal.imag, reach_px, _LEAST_COSINE)
        if found >= 0:
            miss = ((complex(edgels.rows[found, 0], edgels.rows[found, 1]) - place) * normal.conjugate()).real
            support += 1 - (miss / reach_px) ** 2 / 4
            lever = arm * normal.conjugate()
            terms = normal.real, normal.imag, lever.imag * turns, lever.real * zooms, miss
            for row in range(4):
                for column in range(5):
                    system[row, column] += terms[row] * terms[column]
    return support / max(inside, allowed.min_visible * len(outline))
