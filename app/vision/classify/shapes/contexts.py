"""How unlike two outlines are, by shape contexts (Belongie, Malik and Puzicha, 2002).

Each point is described by where the others lie from it, measured from its tangent so that a turn changes nothing. We
depart from the paper by keeping the points in order round the outline, as Thayananthan and others (2003) do, which lets
dynamic programming pair them, and by fitting no warp.
"""

import numpy as np

from app.vision.core.arrays import Array, Float32_1D, Float32_2D, Float32_3D, Int64_1D
from app.vision.core.gradients import turns
from app.vision.core.kernel import borrowing, kernel
from app.vision.core.vectors import filled, load, store
from app.vision.learn.affine import LANES, apply_affine

_POINTS, _RINGS, _SECTORS = 64, 5, 12
_SLACK, _STARTS, _STRETCH_COST = 7, 3, 0.06
_LAGS = 2 * _SLACK + 1
_MIRRORED_BINS = (np.arange(_RINGS)[:, None] * _SECTORS + (_SECTORS // 2 - np.arange(_SECTORS)) % _SECTORS).ravel()


def contexts_of(outlines: Array) -> Float32_3D:
    """From outlines of shape (n, a multiple of 64, 2) to a unit vector for each of 64 points of each."""
    contexts = np.zeros((len(outlines), _POINTS, _RINGS * _SECTORS), np.float32)
    points = outlines.reshape(len(outlines), _POINTS, -1, 2).mean(axis=2)
    _count(np.ascontiguousarray(points.swapaxes(1, 2), np.float32), contexts)
    return np.sqrt(contexts / (_POINTS - 1))


def distances(contexts: Float32_2D, examples: Float32_3D, chosen: Int64_1D, mirror: bool) -> Float32_1D:
    """To each `chosen` example: from 0 for the same outline to about 0.5. `mirror` tries its mirror image too."""
    views = np.vstack([contexts, contexts[::-1, _MIRRORED_BINS]]) if mirror else contexts
    to_costs = np.ones((views.shape[1] + 1, len(views)), np.float32)
    to_costs[:-1] = -views.T
    return _pairing_costs(to_costs, examples, chosen)


@kernel
def _count(points: Float32_3D, contexts: Float32_3D) -> None:
    """Each point is shared between its nearest bins, so that a small move is a small change."""
    rings, sectors = np.empty(_POINTS, np.float32), np.empty(_POINTS, np.float32)
    for shape in range(len(points)):
        xs, ys, total = points[shape, 0], points[shape, 1], np.float32(1e-6)
        for one in range(_POINTS):
            for other in range(_POINTS):
                total += np.sqrt(np.square(xs[other] - xs[one]) + np.square(ys[other] - ys[one]))
        per_px = np.float32(_POINTS**2) / total
        for one in range(_POINTS):
            x, y, onward = xs[one], ys[one], (one + 1) % _POINTS
            along_x, along_y = xs[onward] - xs[one - 1], ys[onward] - ys[one - 1]
            for other in range(_POINTS):
                dx, dy = xs[other] - x, ys[other] - y
                place = np.float32(3.45) * np.sqrt(np.sqrt(dx * dx + dy * dy) * per_px) - np.float32(0.805)
                rings[other] = min(max(place, np.float32(0)), np.float32(_RINGS - 1.001))
                sectors[other] = turns(dx * along_x + dy * along_y, dy * along_x - dx * along_y) * np.float32(_SECTORS)
            bins = contexts[shape, one]
            for other in range(_POINTS):
                if other != one:
                    ring, sector = np.uint32(rings[other]), np.uint32(sectors[other])
                    outward, onward_share = rings[other] - np.float32(ring), sectors[other] - np.float32(sector)
                    for step, share in enumerate((np.float32(1) - onward_share, onward_share)):
                        at = np.uint32(ring * _SECTORS + (sector + step) % _SECTORS)
                        bins[at] += share - share * outward
                        bins[at + _SECTORS] += share * outward


@kernel
def _pairing_costs(to_costs: Float32_2D, examples: Float32_3D, chosen: Int64_1D) -> Float32_1D:
    """The few starting points that fit best unstretched are each tried with stretching."""
    least, products = np.full(len(chosen), np.inf, np.float32), np.empty((_POINTS, to_costs.shape[1]), np.float32)
    costs = np.empty((_POINTS, 2 * _POINTS), np.float32)  # twice round, to start anywhere
    rigid, totals = np.empty(_POINTS, np.float32), np.empty(LANES + 2, np.float32)
    for rank in range(len(chosen)):
        apply_affine(examples[chosen[rank]], to_costs, products)
        for view in range(0, products.shape[1], _POINTS):
            sums = filled(np.float32(0), _POINTS)
            for point in range(_POINTS):
                row = load(products, point * products.shape[1] + view, _POINTS)
                store(costs, 2 * point * _POINTS, row)
                store(costs, (2 * point + 1) * _POINTS, row)
            for point in range(_POINTS):
                sums += load(costs, 2 * point * _POINTS + point, _POINTS)
            store(rigid, 0, sums)
            for _ in range(_STARTS):
                best = 0
                for start in range(_POINTS):
                    best = start if rigid[start] < rigid[best] else best
                least[rank] = min(least[rank], _stretched_cost(costs, best, totals) / _POINTS)
                for near in range(-_SLACK, _SLACK + 1):
                    rigid[(best + near) % _POINTS] = np.inf
    return least


@borrowing
def _stretched_cost(costs: Float32_2D, start: int, totals: Float32_1D) -> float:
    """From each point to the next, its partner moves on by none, one or two. Each lane is for one lag."""
    lags = filled(np.float32(0), LANES)
    store(totals, 1, lags)
    totals[0] = totals[_LAGS + 2] = np.inf
    for point in range(_POINTS):
        totals[_LAGS + 1] = np.inf  # the lane to spare
        slipped = min(load(totals, 0, LANES), load(totals, 2, LANES)) + _STRETCH_COST
        lags = min(lags, slipped) + load(costs, 2 * point * _POINTS + (start + point - _SLACK) % _POINTS, LANES)
        store(totals, 1, lags)
    least = np.inf
    for lag in range(_LAGS):
        least = min(least, totals[lag + 1])
    return least
