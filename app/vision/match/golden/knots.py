"""A smooth local shift: lenses, scanners and flexible parts move some areas by a pixel or two more than others.

It is given in x and y at a grid of knots from corner to corner of the image, and is bilinear between them.
"""

import numpy as np

from app.vision.core.arrays import Float64_3D
from app.vision.core.kernel import borrowing, inlined

STRAIGHT = np.zeros((2, 2, 2))

_KNOTS, _CLOSEST_KNOTS_PX = 16, 40


def knots_for(shape: tuple[int, int]) -> Float64_3D:
    spacing_px = max(max(shape) / _KNOTS, _CLOSEST_KNOTS_PX)
    return np.zeros((*(max(2, round(side / spacing_px) + 1) for side in shape), 2))


@inlined
def span_of(place_px: float, side_px: int, knots: int) -> tuple[int, float]:
    """The knot before a place on one axis, and the share of the way to the next."""
    in_knots = min(max(place_px * ((knots - 1) / max(side_px - 1, 1)), 0), knots - 1)
    knot = min(int(in_knots), knots - 2)
    return knot, in_knots - knot


@borrowing
def bend_at(bend: Float64_3D, shape: tuple[int, int], place: tuple[float, float]) -> tuple[float, float]:
    row, down = span_of(place[1], shape[0], bend.shape[0])
    column, across = span_of(place[0], shape[1], bend.shape[1])
    x = y = 0.0
    for corner in range(4):
        share = (down if corner // 2 else 1 - down) * (across if corner % 2 else 1 - across)
        x += share * bend[row + corner // 2, column + corner % 2, 0]
        y += share * bend[row + corner // 2, column + corner % 2, 1]
    return x, y
