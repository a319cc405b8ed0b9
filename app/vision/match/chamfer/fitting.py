"""Moving a pose until the template's edge points lie on the image's edges, and scoring it there."""

import math
from typing import NamedTuple

import numpy as np

from app.vision.core.arrays import Float32_2D, Float64_1D, Float64_2D, Uint8_1D, Uint8_2D
from app.vision.core.equations import solve
from app.vision.core.kernel import borrowing, inlined, kernel
from app.vision.match.chamfer.edge_points import CONTRAST, CROWDED, NORMAL_U, NORMAL_V, U, V
from app.vision.match.chamfer.probing import (
    NO_EDGE,
    NORMAL_X,
    NORMAL_Y,
    OFFSET,
    REACH_PX,
    STEP,
    Rules,
    new_probes,
    probe,
)
from app.vision.match.least_squares import normal_equations
from app.vision.match.pose.poses import ANGLE, SCALE, SCORE, PoseRange, X, Y

_ON_EDGE_PX, _BESIDE_PX = 0.5, 2 * REACH_PX + 0.5
_WEIGHT, _ERROR = 4, 5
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
    probes, terms = new_probes(len(points)), np.empty((_ERROR + 1, len(points)), np.float32)
    for step in range(_STEPS):
        _place(points, (pose[X], pose[Y], pose[ANGLE], pose[SCALE]), rules.step_px, probes)
        probe(level, probes, 0.0, rules)
        pose[SCORE] = _measure(look, probes, terms)
        if pose[SCORE] < floor - _HOPE / (1 + step * step) or step == _STEPS - 1:
            break
        system = normal_equations(terms[:_WEIGHT], terms[_WEIGHT], terms[_ERROR])
        _solve(system, allowed.min_angle < allowed.max_angle, allowed.min_scale < allowed.max_scale)
        if max(abs(system[0, 4]), abs(system[1, 4]), abs(system[2, 4]), abs(system[3, 4])) < rules.settled_px:
            break
        pose[X] += system[0, 4] * rules.step_px
        pose[Y] += system[1, 4] * rules.step_px
        turn, zoom = system[2, 4] * rules.step_px / radius / pose[SCALE], system[3, 4] * rules.step_px / radius
        pose[ANGLE] = min(max(pose[ANGLE] + turn, allowed.min_angle), allowed.max_angle)
        pose[SCALE] = min(max(pose[SCALE] + zoom, allowed.min_scale), allowed.max_scale)
    if rules.clutter and pose[SCORE] >= floor:
        # With edges on both sides of a point, where the template has none, any outline would fit.
        sides = _sides_with_edges(level, probes, rules)
        for row in range(len(points)):
            pose[SCORE] -= rules.clutter / len(points) * (sides[row] == 2 and not points[row, CROWDED])


@kernel
def settle(level: Uint8_2D, points: Float32_2D) -> None:
    """Put a template's points, given in `level`'s pixels, where `fit` would see them. Lost ones get no contrast."""
    probes = new_probes(len(points))
    _place(points, (0.0, 0.0, 0.0, 1.0), 1.0, probes)
    sides = _sides_with_edges(level, probes, Rules(1.0, 0.0, 1.0, 0.125, False, 0.0))
    probe(level, probes, 0.0, Rules(1.0, 0.0, 1.0, 0.25, False, 0.0))
    for row in range(len(points)):
        offset, points[row, CROWDED] = probes[OFFSET, row], sides[row] > 0
        points[row, U] += offset * points[row, NORMAL_U]
        points[row, V] += offset * points[row, NORMAL_V]
        points[row, CONTRAST] *= abs(offset) < 1


@inlined
def _sides_with_edges(level: Uint8_2D, probes: Float32_2D, rules: Rules) -> Uint8_1D:
    sides = np.zeros(probes.shape[1], np.uint8)
    for aside_px in (-_BESIDE_PX, _BESIDE_PX):
        probe(level, probes, aside_px, rules)
        for row in range(len(sides)):
            sides[row] += probes[OFFSET, row] < NO_EDGE
    return sides


@borrowing
def _place(points: Float32_2D, pose: tuple[float, float, float, float], step_px: float, probes: Float32_2D) -> None:
    x, y, zoom = np.float32(pose[X] / step_px), np.float32(pose[Y] / step_px), np.float32(pose[SCALE] / step_px)
    cos, sin = np.float32(math.cos(pose[ANGLE])), np.float32(math.sin(pose[ANGLE]))
    for row in range(len(points)):
        u, v, normal_u, normal_v = points[row, U], points[row, V], points[row, NORMAL_U], points[row, NORMAL_V]
        probes[X, row], probes[Y, row] = x + zoom * (cos * u + sin * v), y + zoom * (cos * v - sin * u)
        probes[NORMAL_X, row], probes[NORMAL_Y, row] = cos * normal_u + sin * normal_v, cos * normal_v - sin * normal_u
        probes[STEP, row] = points[row, CONTRAST]


@borrowing
def _measure(look: Look, probes: Float32_2D, terms: Float32_2D) -> float:
    """The score. Rows of `terms`: the effects of a move in x and y, a turn and a zoom, all in pixels; then each
    point's weight and its error."""
    points, per_radius, one = look.points, np.float32(1 / look.radius_px), np.float32(1)
    bottom, right = np.float32(look.level.shape[0] - 1), np.float32(look.level.shape[1] - 1)
    total = judged = outside = np.float32(0)
    for row in range(len(points)):
        x, y, offset = probes[X, row], probes[Y, row], probes[OFFSET, row]
        margin, nearness = min(x, y, right - x, bottom - y), np.float32(REACH_PX) - abs(offset)
        is_found = np.float32((margin >= 1.5) & (nearness > 0))
        outside, judged = outside + np.float32(margin < -1.5), judged + np.float32(margin >= 1.5)
        total += is_found * min(nearness / np.float32(REACH_PX - _ON_EDGE_PX), one)
        terms[_WEIGHT, row], terms[_ERROR, row] = is_found / (one + offset * offset / (one + one)), offset
    for row in range(len(points)):
        u, v, normal_u, normal_v = points[row, U], points[row, V], points[row, NORMAL_U], points[row, NORMAL_V]
        terms[X, row], terms[Y, row] = probes[NORMAL_X, row], probes[NORMAL_Y, row]
        terms[ANGLE, row] = (v * normal_u - u * normal_v) * per_radius
        terms[SCALE, row] = (u * normal_u + v * normal_v) * per_radius
    excess = max(float(outside) / len(points) - (1 - look.allowed.min_visible), 0)
    return float(total) / max(float(judged), 0.4 * len(points)) * max(1 - 8 * excess, 0)


@borrowing
def _solve(system: Float64_2D, turns: bool, zooms: bool) -> None:
    """Into the last column. Damping holds still whatever the edges leave free, as a disc its turn."""
    damping = 0.002 * (system[0, 0] + system[1, 1]) + 1e-6
    for one, is_free in enumerate((True, True, turns, zooms)):
        system[one, one] += damping if is_free else 1e12
    solve(system)
