"""Moving a pose until the template's edge points lie on the image's edges, and scoring it there."""

import math
from typing import NamedTuple

import numpy as np

from app.vision.core.arrays import Float32_1D, Float32_2D, Float64_1D, Float64_2D, Uint8_2D
from app.vision.core.kernel import borrowing, kernel
from app.vision.match.chamfer.edge_points import CONTRAST, CROWDED, NORMAL_U, NORMAL_V, U, V
from app.vision.match.chamfer.probing import REACH_PX, SCRATCH_SIZE, Rules, edge_offset, edges_beside
from app.vision.match.equations import eliminate
from app.vision.match.pose.poses import ANGLE, SCALE, SCORE, PoseRange, X, Y

_ON_EDGE_PX = 0.5
_STEPS, _HOPE = 8, 0.2


class Look(NamedTuple):
    """One level of the image, and the template's points as they are seen there."""

    level: Uint8_2D
    points: Float32_2D
    radius_px: float
    rules: Rules
    allowed: PoseRange


@kernel
def fit(look: Look, pose: Float64_1D, floor: float) -> None:
    """Gauss-Newton on the distances, in place. A pose that is far below the floor is given up."""
    level, points, radius, rules, allowed = look
    system, scratch = np.empty((4, 5)), np.zeros(SCRATCH_SIZE, np.float32)
    for step in range(_STEPS):
        pose[SCORE] = _measure(level, points, pose, radius, allowed.min_visible, rules, system, scratch)
        if pose[SCORE] < floor - _HOPE / (1 + step * step) or step == _STEPS - 1:
            break
        _solve(system, allowed.min_angle < allowed.max_angle, allowed.min_scale < allowed.max_scale)
        if max(abs(system[0, 4]), abs(system[1, 4]), abs(system[2, 4]), abs(system[3, 4])) < rules.settled_px:
            break
        pose[X] += system[0, 4] * rules.step_px
        pose[Y] += system[1, 4] * rules.step_px
        turn, zoom = system[2, 4] * rules.step_px / radius / pose[SCALE], system[3, 4] * rules.step_px / radius
        pose[ANGLE] = min(max(pose[ANGLE] + turn, allowed.min_angle), allowed.max_angle)
        pose[SCALE] = min(max(pose[SCALE] + zoom, allowed.min_scale), allowed.max_scale)
    if rules.clutter and pose[SCORE] >= floor:
        pose[SCORE] -= rules.clutter * _clutter(level, points, pose, rules, scratch)


@kernel
def settle(level: Uint8_2D, points: Float32_2D) -> None:
    """Put a template's points, given in `level`'s pixels, where `fit` would see them. Lost ones get no contrast."""
    rules, scratch = Rules(1.0, 0.0, 1.0, 0.25, False, 0.0), np.zeros(SCRATCH_SIZE, np.float32)
    for row in range(len(points)):
        x, y, contrast = np.float64(points[row, U]), np.float64(points[row, V]), np.float64(points[row, CONTRAST])
        normal_x, normal_y = np.float64(points[row, NORMAL_U]), np.float64(points[row, NORMAL_V])
        offset = edge_offset(level, x, y, normal_x, normal_y, contrast, rules, scratch)
        points[row, CROWDED] = edges_beside(level, x, y, normal_x, normal_y, contrast / 2, rules, scratch) > 0
        points[row, U], points[row, V] = x + offset * normal_x, y + offset * normal_y
        points[row, CONTRAST] *= abs(offset) < 1


@borrowing
def _placed(
    points: Float32_2D, row: int, pose: Float64_1D, cos: float, sin: float, step_px: float
) -> tuple[float, float, float, float]:
    u, v, normal_u, normal_v = points[row, U], points[row, V], points[row, NORMAL_U], points[row, NORMAL_V]
    x, y = pose[X] + pose[SCALE] * (cos * u + sin * v), pose[Y] + pose[SCALE] * (cos * v - sin * u)
    return x / step_px, y / step_px, cos * normal_u + sin * normal_v, cos * normal_v - sin * normal_u


@borrowing
def _measure(
    level: Uint8_2D,
    points: Float32_2D,
    pose: Float64_1D,
    radius: float,
    min_visible: float,
    rules: Rules,
    system: Float64_2D,
    scratch: Float32_1D,
) -> float:
    """The score; and in `system`, the normal equations for a move in x and y, a turn and a zoom, all in pixels."""
    for cell in range(20):
        system[cell // 5, cell % 5] = 0
    height, width = level.shape
    cos, sin, total, judged, outside = math.cos(pose[ANGLE]), math.sin(pose[ANGLE]), 0.0, 0, 0
    for row in range(len(points)):
        x, y, normal_x, normal_y = _placed(points, row, pose, cos, sin, rules.step_px)
        margin = min(x, y, width - 1 - x, height - 1 - y)
        outside += margin < -1.5
        if margin < 1.5:
            continue
        judged += 1
        offset = edge_offset(level, x, y, normal_x, normal_y, np.float64(points[row, CONTRAST]), rules, scratch)
        if abs(offset) >= REACH_PX:
            continue
        total += min((REACH_PX - abs(offset)) / (REACH_PX - _ON_EDGE_PX), 1)
        u, v, normal_u, normal_v = points[row, U], points[row, V], points[row, NORMAL_U], points[row, NORMAL_V]
        effects = normal_x, normal_y, (v * normal_u - u * normal_v) / radius, (u * normal_u + v * normal_v) / radius
        weight = 1 / (1 + offset * offset / 2)
        for one in range(4):
            system[one, 4] += weight * effects[one] * offset
            for other in range(4):
                system[one, other] += weight * effects[one] * effects[other]
    excess = max(outside / len(points) - (1 - min_visible), 0)
    return total / max(judged, 0.4 * len(points)) * max(1 - 8 * excess, 0)


@borrowing
def _solve(system: Float64_2D, turns: bool, zooms: bool) -> None:
    """Into the last column. Damping holds still whatever the edges leave free, as a disc its turn."""
    damping = 0.002 * (system[0, 0] + system[1, 1]) + 1e-6
    for one, is_free in enumerate((True, True, turns, zooms)):
        system[one, one] += damping if is_free else 1e12
    eliminate(system)


@borrowing
def _clutter(level: Uint8_2D, points: Float32_2D, pose: Float64_1D, rules: Rules, scratch: Float32_1D) -> float:
    """The share of points with edges on both sides, where the template has none: there, any outline would fit."""
    cos, sin, crowded = math.cos(pose[ANGLE]), math.sin(pose[ANGLE]), 0
    for row in range(len(points)):
        if not points[row, CROWDED]:
            x, y, normal_x, normal_y = _placed(points, row, pose, cos, sin, rules.step_px)
            crowded += (
                edges_beside(level, x, y, normal_x, normal_y, np.float64(points[row, CONTRAST]), rules, scratch) == 2
            )
    return crowded / len(points)
