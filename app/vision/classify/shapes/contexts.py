"""How unlike two outlines are, by shape contexts (Belongie, Malik and Puzicha, 2002).

Each point is described by where the others lie from it, measured from its tangent so that a turn changes nothing. We
depart from the paper by keeping the points in order round the outline, as Thayananthan and others (2003) do, which lets
dynamic programming pair them, and by fitting no warp.
"""

import math

import numpy as np

from app.vision.core.arrays import Array, Float32_1D, Float32_2D, Float32_3D
from app.vision.core.kernel import borrowing, kernel

_POINTS, _RINGS, _SECTORS = 64, 5, 12
_SLACK, _STARTS, _STRETCH_COST = 7, 3, 0.06


def contexts_of(outlines: Array) -> Float32_3D:
    """From outlines of shape (n, a multiple of 64, 2) to a unit vector for each of 64 points of each."""
    contexts = np.zeros((len(outlines), _POINTS, _RINGS * _SECTORS), np.float32)
    _count(np.ascontiguousarray(outlines.reshape(len(outlines), _POINTS, -1, 2).mean(axis=2), np.float32), contexts)
    return np.sqrt(contexts / (_POINTS - 1))


def mirrored(outlines: Array) -> Array:
    return np.asarray(outlines[:, ::-1] * (-1, 1))


def distances(contexts: Float32_2D, others: Float32_3D) -> Float32_1D:
    """From 0 for the same outline to about 0.5."""
    costs = 1 - others.reshape(-1, others.shape[2]) @ np.vstack([contexts] * 2).T  # twice round, to start anywhere
    return _pairing_costs(costs.reshape(len(others), _POINTS, 2 * _POINTS))


@kernel
def _count(points: Float32_3D, contexts: Float32_3D) -> None:
    """Each point is shared between its nearest bins, so that a small move is a small change."""
    for shape in range(len(points)):
        xs, ys = points[shape, :, 0], points[shape, :, 1]
        total = 1e-6
        for one in range(_POINTS):
            for other in range(_POINTS):
                total += math.sqrt((xs[other] - xs[one]) ** 2 + (ys[other] - ys[one]) ** 2)
        for one in range(_POINTS):
            onward = (one + 1) % _POINTS
            tangent = math.atan2(ys[onward] - ys[one - 1], xs[onward] - xs[one - 1])
            for step in range(1, _POINTS):
                dx, dy = xs[one - step] - xs[one], ys[one - step] - ys[one]
                reach = math.sqrt(dx * dx + dy * dy) * _POINTS**2 / total
                ring = min(max(3 * math.sqrt(reach) - 0.7, 0.0) * 1.15, _RINGS - 1.001)
                sector = (math.atan2(dy, dx) - tangent) * (_SECTORS / (2 * math.pi)) + 2 * _SECTORS
                for outer in range(2):
                    for later in range(2):
                        share = abs(1 - outer - ring % 1) * abs(1 - later - sector % 1)
                        contexts[shape, one, (int(ring) + outer) * _SECTORS + (int(sector) + later) % _SECTORS] += share


@kernel
def _pairing_costs(costs: Float32_3D) -> Float32_1D:
    """The few starting points that fit best unstretched are each tried with stretching."""
    least = np.empty(len(costs), np.float32)
    rigid, totals = np.empty(_POINTS, np.float32), np.empty((2, 2 * _SLACK + 3), np.float32)
    for shape in range(len(costs)):
        rigid.fill(0)
        for point in range(_POINTS):
            for start in range(_POINTS):
                rigid[start] += costs[shape, point, point + start]
        least[shape] = np.inf
        for _ in range(_STARTS):
            best = 0
            for start in range(_POINTS):
                best = start if rigid[start] < rigid[best] else best
            least[shape] = min(least[shape], _stretched_cost(costs[shape], best, totals) / _POINTS)
            for near in range(-_SLACK, _SLACK + 1):
                rigid[(best + near) % _POINTS] = np.inf
    return least


@borrowing
def _stretched_cost(costs: Float32_2D, start: int, totals: Float32_2D) -> float:
    """From each point to the next, its partner moves on by none, one or two."""
    for lag in range(2 * _SLACK + 3):
        totals[0, lag] = totals[1, lag] = 0 if 0 < lag < 2 * _SLACK + 2 else np.inf
    least = np.inf
    for point in range(_POINTS):
        before, first, least = point & 1, (start + point - _SLACK) % _POINTS, np.inf
        for lag in range(2 * _SLACK + 1):
            slipped = min(totals[before, lag], totals[before, lag + 2]) + np.float32(_STRETCH_COST)
            totals[1 - before, lag + 1] = min(totals[before, lag + 1], slipped) + costs[point, first + lag]
            least = min(least, totals[1 - before, lag + 1])
    return least
