"""A smooth local shift: lenses, scanners and flexible parts move some areas by a pixel or two more than others.

It is given at a grid of knots from corner to corner of the image, and is bilinear between them.
"""

import cv2
import numpy as np

from app.vision.core.arrays import Float64_1D, Float64_2D, Float64_3D
from app.vision.core.kernel import inlined, kernel
from app.vision.match.golden.landmarks import Landmarks, moved

_KNOTS, _CLOSEST_KNOTS_PX, _MOST_BEND_PX = 16, 40, 3.0


def fit_bend(levels: list[Landmarks], to_image: Float64_2D, shape: tuple[int, ...]) -> Float64_3D:
    """How much further than `to_image` says the reference moves at each knot, in x and y."""
    spacing_px = max(max(shape) / _KNOTS, _CLOSEST_KNOTS_PX)
    rows, columns = (max(2, round(side / spacing_px) + 1) for side in shape)
    bend, knots_per_px = np.zeros((rows, columns, 2)), ((columns - 1) / shape[1], (rows - 1) / shape[0])
    for level in levels:
        places, slopes = moved(level.points, to_image), level.slopes @ to_image[:2, :2].T
        in_knots = places * knots_per_px
        for _round in range(2):
            errors, weights, _ = level.compare(places + _shifts(bend, in_knots))
            sums = _knot_sums(bend, in_knots, slopes, level.evenly_lit(errors, weights), weights)
            xx, xy, yy, xe, ye = cv2.GaussianBlur(sums, (3, 3), 0.6).transpose(2, 0, 1)
            damping = 0.05 * (xx + yy) + 0.02 * (xx + yy).mean() + 1e-9
            xx, yy = xx + damping, yy + damping
            bend -= (np.array([yy * xe - xy * ye, xx * ye - xy * xe]) / (xx * yy - xy * xy)).transpose(1, 2, 0)
            bend = bend.clip(-_MOST_BEND_PX, _MOST_BEND_PX)
    return bend


@inlined
def _knot(shape: tuple[int, ...], x: float, y: float, corner: int) -> tuple[int, int, float]:
    """The row and column of one of the four knots round a place, and its share in that place."""
    row, column = min(max(int(y), 0), shape[0] - 2) + corner // 2, min(max(int(x), 0), shape[1] - 2) + corner % 2
    return row, column, max(1 - abs(y - row), 0) * max(1 - abs(x - column), 0)


@kernel
def _shifts(bend: Float64_3D, in_knots: Float64_2D) -> Float64_2D:
    shifts = np.zeros(in_knots.shape)
    for point in range(len(in_knots)):
        for corner in range(4):
            row, column, share = _knot(bend.shape, in_knots[point, 0], in_knots[point, 1], corner)
            shifts[point, 0] += share * bend[row, column, 0]
            shifts[point, 1] += share * bend[row, column, 1]
    return shifts


@kernel
def _knot_sums(
    bend: Float64_3D, in_knots: Float64_2D, slopes: Float64_2D, errors: Float64_1D, weights: Float64_1D
) -> Float64_3D:
    """The terms of each knot's normal equations."""
    sums = np.zeros((bend.shape[0], bend.shape[1], 5))
    for point in range(len(in_knots)):
        dx, dy, error = slopes[point, 0], slopes[point, 1], errors[point]
        for corner in range(4):
            row, column, share = _knot(bend.shape, in_knots[point, 0], in_knots[point, 1], corner)
            for term, product in enumerate((dx * dx, dx * dy, dy * dy, dx * error, dy * error)):
                sums[row, column, term] += share * weights[point] * product
    return sums
