"""The simple parts of an outline, and their types."""

import math
from typing import Literal, NamedTuple

import cv2
import numpy as np

from app.vision.core.arrays import Array, Float32_2D, Float64_2D
from app.vision.core.kernel import kernel
from app.vision.describe.shapes.cuts import cut_up

PartType = Literal["circle", "ellipse", "square", "rectangle", "triangle", "other"]

POINTS = 256
"""An outline is given as this many points, at equal steps and clockwise."""

_ROUND_ASPECT = 1.2


class Piece(NamedTuple):
    type: PartType
    polygon: Array
    area: float
    centroid: tuple[float, float]
    aspect: float


class Split(NamedTuple):
    pieces: list[Piece]
    """Largest first."""
    touching: set[tuple[int, int]]
    """Pairs of them, the lower number first."""


def split(points: Float64_2D) -> Split:
    polygon, (parts, cuts) = points.astype(np.float32), cut_up(points)
    pieces = [_piece(polygon.compress(part, axis=0)) for part in parts]
    order = sorted(range(len(pieces)), key=lambda part: -pieces[part].area)
    sides = [
        [rank for rank, part in enumerate(order) if parts[part, first] and parts[part, last]] for first, last in cuts
    ]
    return Split([pieces[part] for part in order], {(pair[0], pair[-1]) for pair in sides})


def _piece(polygon: Array) -> Piece:
    moments, hull = cv2.moments(polygon), cv2.convexHull(polygon)
    area, (centre, sides, _) = moments["m00"], cv2.minAreaRect(hull)
    aspect = (max(sides) + 1) / (min(sides) + 1)
    if area < 4:
        return Piece("other", polygon, area, (centre[0], centre[1]), aspect)
    # No shape of its area has less inertia than an ellipse, however it is stretched.
    ellipticity = area**4 / (16 * math.pi**2 * max(moments["mu20"] * moments["mu02"] - moments["mu11"] ** 2, 1e-9))
    kind: PartType = "other"
    if area > 0.87 * sides[0] * sides[1]:
        kind = "square" if aspect < _ROUND_ASPECT else "rectangle"
    elif ellipticity > 0.965:
        kind = "circle" if aspect < _ROUND_ASPECT else "ellipse"
    elif area > 0.85 * _least_triangle(cv2.approxPolyDP(hull, 0.005 * max(sides), closed=True).reshape(-1, 2)):
        kind = "triangle"
    return Piece(kind, polygon, area, (moments["m10"] / area, moments["m01"] / area), aspect)


@kernel
def _least_triangle(corners: Float32_2D) -> float:
    """The area of the least one that three sides of a convex polygon make. OpenCV's search fails on some slivers."""
    sides, heights = np.empty(len(corners), np.complex128), np.empty(len(corners))
    for side in range(len(corners)):
        sides[side] = complex(corners[side, 0] - corners[side - 1, 0], corners[side, 1] - corners[side - 1, 1])
        heights[side] = (complex(corners[side, 0], -corners[side, 1]) * sides[side]).imag  # times its length
    least = np.inf
    for first in range(len(sides)):
        for second in range(first):
            for third in range(second):
                a, b, c = sides[first], sides[second], sides[third]
                sines = (b.conjugate() * c).imag, (c.conjugate() * a).imag, (a.conjugate() * b).imag  # likewise
                if min(sines) > 0 or max(sines) < 0:  # they enclose it
                    size = heights[first] * sines[0] + heights[second] * sines[1] + heights[third] * sines[2]
                    least = min(least, size**2 / abs(2 * sines[0] * sines[1] * sines[2]))
    return least
