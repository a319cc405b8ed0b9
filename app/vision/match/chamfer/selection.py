"""Choosing the edge points that stand for a template at one resolution."""

import math
from typing import NamedTuple

import numpy as np

from app.vision.core.arrays import Float32_2D, Uint8_2D
from app.vision.core.kernel import borrowing, kernel
from app.vision.match.chamfer.edge_points import CONTRAST, NORMAL_U, NORMAL_V, U, V, direction_of, edge_points, thinned
from app.vision.match.chamfer.fitting import settle

MOST_POINTS = 480

_SIGMA_PX, _FAINTEST_CONTRAST, _SHARE_OF_STRONGEST = 0.8, 6.0, 0.25
_DIRECTIONS = 16
_CLEAR_SHARE = 0.6  # of the strongest: such an edge at the rim is a part's own, cropped tightly
_RIM = 2.2  # in samples
_STILL_STEEP, _NO_STEP = 0.7, 0.3  # shares of the slope at a point: at the rim, and further in
_DRAWN_CONTRAST = 40  # a drawing says nothing of the part's contrast


class Points(NamedTuple):
    rows: Float32_2D
    """In the template's pixels, from its middle. Any even share of them is spread over it and over all directions."""
    radius_px: float
    narrowest_px: float
    """The lesser of their width and their height."""
    median_contrast: float
    low_contrast: float
    """The lower quartile."""


@kernel
def selected(
    level: Uint8_2D,
    spacing: float,
    margin_px: float,
    grey: Uint8_2D,
    counted: Uint8_2D,
    stroke_px: float,
    has_contrast: bool,
) -> Points:
    """`level` shows `grey` every `spacing` pixels, from `margin_px` outside it. `counted` is its mask."""
    points, (height, width) = edge_points(level, _SIGMA_PX, _FAINTEST_CONTRAST), counted.shape
    for point in points:
        x, y = round(point[U] * spacing - margin_px), round(point[V] * spacing - margin_px)
        point[CONTRAST] *= not has_contrast or (0 <= x < width and 0 <= y < height and counted[y, x] > 0)
    strongest = _mean_contrast(points, 0.0, max(4, max(width, height) / spacing))
    points = _stronger_than(points, _SHARE_OF_STRONGEST * strongest, 2 * MOST_POINTS)
    if not stroke_px:
        settle(level, points)
    for row in range(len(points) if has_contrast else 0):
        place = points[row, U] * spacing - margin_px, points[row, V] * spacing - margin_px
        normal = (points[row, NORMAL_U], points[row, NORMAL_V])
        is_weak = points[row, CONTRAST] < _CLEAR_SHARE * strongest
        points[row, CONTRAST] *= not (is_weak and _is_cut_slope(grey, place, normal, spacing))
    points, inward = _stronger_than(points, 0.0, int(MOST_POINTS)), max(stroke_px / 2, 1.2) if stroke_px else 0.0
    radius_px, left, top, right, bottom = 1.0, math.inf, math.inf, -math.inf, -math.inf
    for point in points:
        u = (point[U] - inward * point[NORMAL_U]) * spacing - margin_px - (width - 1) / 2
        v = (point[V] - inward * point[NORMAL_V]) * spacing - margin_px - (height - 1) / 2
        point[U], point[V], point[CONTRAST] = u, v, point[CONTRAST] if has_contrast else _DRAWN_CONTRAST
        radius_px = max(radius_px, math.sqrt(u * u + v * v))
        left, top, right, bottom = min(left, u), min(top, v), max(right, u), max(bottom, v)
    median = _mean_contrast(points, 0.45 * len(points), 0.55 * len(points))
    low = _mean_contrast(points, 0.7 * len(points), 0.8 * len(points))
    return Points(points, radius_px, min(right - left, bottom - top), median, low)


@borrowing
def _is_cut_slope(grey: Uint8_2D, place: tuple[float, float], normal: tuple[float, float], spacing: float) -> bool:
    """A slope that runs on out of the template seems to peak just short of its rim, but does not in the image."""
    height, width = grey.shape
    x, y = min(max(round(place[0]), 0), width - 1), min(max(round(place[1]), 0), height - 1)
    for axis in range(2):
        length, ahead, start = (height, width, x) if axis else (width, 1, y * width)
        if 2 * place[axis] > length:
            start, ahead = start + (length - 1) * ahead, -ahead
        inset = min(place[axis], length - 1 - place[axis])
        step = max(int(inset), 1)
        if abs(normal[axis]) < 0.5 or not 0.75 < inset < _RIM * spacing or step + 2 >= length:
            continue
        at_rim = np.float64(grey.flat[start + ahead]) - grey.flat[start]
        at_point = np.float64(grey.flat[start + (step + 1) * ahead]) - grey.flat[start + step * ahead]
        inside = np.float64(grey.flat[start + (step + 2) * ahead]) - grey.flat[start + (step + 1) * ahead]
        if at_rim * at_point > _STILL_STEEP * at_point**2 and inside * at_point > _NO_STEP * at_point**2:
            return True
    return False


@kernel
def _mean_contrast(points: Float32_2D, first_rank: float, last_rank: float) -> float:
    """Of the points between two ranks, counting from the strongest. To half a grey level."""
    counts, total, rank = np.zeros(256), 0.0, 0.0
    for row in range(len(points)):
        counts[min(int(points[row, CONTRAST] + 0.5), 255)] += 1
    for level in range(255, 0, -1):
        total += level * max(min(rank + counts[level], last_rank) - max(rank, first_rank), 0)
        rank += counts[level]
    return total / max(min(rank, last_rank) - first_rank, 1e-9)


@kernel
def _stronger_than(points: Float32_2D, contrast: float, most: int) -> Float32_2D:
    """No more than `most` of them, in order of direction."""
    directions, starts = np.empty(len(points), np.int64), np.zeros(_DIRECTIONS + 2, np.int64)
    for row in range(len(points)):
        direction = int(direction_of(points[row, NORMAL_U], points[row, NORMAL_V]) * _DIRECTIONS / 2 + 0.5)
        directions[row] = direction % _DIRECTIONS if points[row, CONTRAST] > contrast else _DIRECTIONS
        starts[directions[row] + 1] += 1
    for direction in range(_DIRECTIONS):
        starts[direction + 1] += starts[direction]
    ordered, count = np.empty_like(points), starts[_DIRECTIONS]
    for row in range(len(points)):
        for column in range(points.shape[1]):
            ordered[starts[directions[row]], column] = points[row, column]
        starts[directions[row]] += 1
    return thinned(ordered[:count], min(count, most))
