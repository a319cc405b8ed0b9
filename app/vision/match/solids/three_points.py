"""The pose that three points fix under weak perspective, and searching for them among an image's corners.

Image points are complex numbers, x + iy. A camera is four of them: the images of the model's three unit vectors, and
of its origin. By Gauss's theorem of axonometry the squares of the first three sum to zero, so the two that a triangle
fixes give the third, up to the sign that tells the mirror solutions apart.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np

from app.vision.core.arrays import Array, Float32_2D, Float64_2D, Int32_2D, Int64_2D
from app.vision.core.kernel import kernel

_THINNEST = 0.01  # a triangle's height over its longest side
_TRIPLES_DRAWN = 2000
_LEAST_COSINE_SQUARED = math.cos(math.radians(75)) ** 2  # between an edge's normal and a model's edge
_FREE_MISSES, _MISSES_A_HIT = 3, 1.5


class Evidence(NamedTuple):
    """The features, corners or edgels, that may back a pose."""

    nearest: Int32_2D
    """For each square of `cell_px`, the row of the feature that is near it, or 0. It has a border of zeros."""
    normals: Float32_2D
    """Each feature's, or zeros if it has no direction."""
    cell_px: float
    pairs: Int64_2D
    """The pairs of corners that the first two points of a triangle may be."""


def fullness(triangles: Array) -> Array:
    """Twice the area, for triangles of shape (..., 3, 3); 0 if it is all but a line."""
    sides = triangles - np.roll(triangles, 1, axis=-2)
    areas = np.linalg.norm(np.cross(sides[..., 0, :], sides[..., 1, :]), axis=-1)
    return np.where(areas > _THINNEST * (sides**2).sum(axis=-1).max(axis=-1) + 1e-18, areas, 0)


def cameras_for(triangle: Float64_2D, seen: Array) -> Array:
    """Both cameras that take a model's triangle to each row of three image points: an array of shape (n, 2, 4)."""
    axes, to_axes = _frame(triangle)
    first, second = ((seen[:, 1:] - seen[:, :1]) @ to_axes).T
    normal = np.sqrt(-(first**2) - second**2)
    turned = np.stack([np.column_stack([first, second, sign * normal]) @ axes for sign in (1, -1)], axis=1)
    return np.dstack([turned, seen[:, :1] - turned @ triangle[0]])


def projected(cameras: Array, points: Float64_2D) -> Array:
    """Where each camera sees each point."""
    return np.asarray(cameras[:, :3] @ points.T + cameras[:, 3:])


def wide_triples(points: Float64_2D, edges: Int64_2D, count: int, rng: np.random.Generator) -> Int64_2D:
    """Up to `count` triples of the points, drawn with a liking for wide ones, whose poses are the least noisy.

    If there are edges, the first two of each triple are the ends of one.
    """
    if len(edges):
        triples = np.column_stack([edges.repeat(len(points), axis=0), np.tile(np.arange(len(points)), len(edges))])
    elif len(points) ** 3 <= 6 * _TRIPLES_DRAWN:
        triples = np.array(list(itertools.combinations(range(len(points)), 3)))
    else:
        triples = np.unique(np.sort(rng.integers(len(points), size=(_TRIPLES_DRAWN, 3))), axis=0)
    merits = np.sqrt(fullness(points[triples])) * rng.uniform(0, 1, len(triples))
    return np.asarray(triples[np.argsort(-merits, kind="stable")[: min(count, np.count_nonzero(merits))]])


def likely_cameras(
    triangle: Float64_2D, probes: Float64_2D, corners: Array, evidence: Evidence, min_scale: float, count: int
) -> Array:
    """Pair a triangle with each of the evidence's pairs and every third corner.

    Gives the `count` cameras that put the most probes on features.
    A probe is a row of six: a point of the model, and the direction of the edge there, if it is on one.
    """
    axes, to_axes = _frame(triangle)
    local = np.hstack([(probes[:, :3] - triangle[0]) @ axes.T, probes[:, 3:] @ axes.T])
    cells = (np.array([corners.real, corners.imag]) + 0.5) / evidence.cell_px + 1
    best = np.zeros((len(evidence.pairs), 3), np.int64)
    _count_hits(local, to_axes, cells, evidence, min_scale / evidence.cell_px, best)
    pairs = np.argsort(-best[:, 0], kind="stable")[: min(count, np.count_nonzero(best[:, 0]))]
    seen = corners[np.column_stack([evidence.pairs[pairs], best[pairs, 1]])]
    return np.asarray(cameras_for(triangle, seen)[np.arange(len(pairs)), best[pairs, 2]])


def _frame(triangle: Float64_2D) -> tuple[Float64_2D, Float64_2D]:
    """Unit axes as rows, the last one normal to the triangle; and the first two as sums of the triangle's sides."""
    axes, sides = np.linalg.qr((triangle[1:] - triangle[0]).T, mode="complete")
    return axes.T, np.linalg.inv(sides[:2])


@kernel
def _count_hits(
    probes: Float64_2D, to_axes: Float64_2D, corners: Float64_2D, evidence: Evidence, min_scale: float, best: Int64_2D
) -> None:
    """For each pair: the most hits, and the third corner and the mirror solution that give them."""
    nearest, normals, _, pairs = evidence
    count, (height, width) = corners.shape[1], nearest.shape
    last_hit_by, attempt = np.zeros(len(normals), np.int32), 0
    for pair in range(len(pairs)):
        first, second = pairs[pair, 0], pairs[pair, 1]
        origin = complex(corners[0, first], corners[1, first])
        side = complex(corners[0, second], corners[1, second]) - origin
        for third in range(count):
            other_side = complex(corners[0, third], corners[1, third]) - origin
            u, v = side * to_axes[0, 0], side * to_axes[0, 1] + other_side * to_axes[1, 1]
            square = -u * u - v * v
            size = np.sqrt(square.real**2 + square.imag**2)
            scale_squared = (u.real**2 + u.imag**2 + v.real**2 + v.imag**2 + size) / 2
            if third in (first, second) or scale_squared < min_scale**2:
                continue
            w_x = np.sqrt(max(size + square.real, 0) / 2)
            w_y = np.copysign(np.sqrt(max(size - square.real, 0) / 2), square.imag)
            for mirror in range(2):
                w_x, w_y, hits, attempt = -w_x, -w_y, 0, attempt + 1
                last_hit_by[0] = attempt
                for probe in range(len(probes)):
                    a, b, c = probes[probe, 0], probes[probe, 1], probes[probe, 2]
                    x = min(max(origin.real + a * u.real + b * v.real + c * w_x, 0), width - 1)
                    y = min(max(origin.imag + a * u.imag + b * v.imag + c * w_y, 0), height - 1)
                    feature = np.uint32(nearest[np.uint32(y), np.uint32(x)])
                    a, b, c = probes[probe, 3], probes[probe, 4], probes[probe, 5]
                    way_x, way_y = a * u.real + b * v.real + c * w_x, a * u.imag + b * v.imag + c * w_y
                    across = way_x * normals[feature, 0] + way_y * normals[feature, 1]
                    runs_along = across**2 <= _LEAST_COSINE_SQUARED * (way_x**2 + way_y**2)
                    hits += runs_along & (last_hit_by[feature] != attempt)
                    last_hit_by[feature] = attempt
                    if probe - hits >= _FREE_MISSES + _MISSES_A_HIT * hits:
                        break
                if hits > best[pair, 0]:
                    best[pair, 0], best[pair, 1], best[pair, 2] = hits, third, 1 - mirror
