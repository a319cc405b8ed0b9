"""Truncated distance transforms of a level's edges, one for each of eight orientations, and sums over them.

They hold closeness, not distance, and less what any point nearby would get by chance: dense edges then earn nothing.
"""

import math

import cv2
import numpy as np

from app.vision.core.arrays import Float32_1D, Float32_2D, Float64_2D, Int64_1D, Uint8_2D, Uint8_3D
from app.vision.core.edgels import edgels_of
from app.vision.core.edges import canny
from app.vision.core.kernel import kernel
from app.vision.core.vectors import converted, filled, load, store
from app.vision.match.chamfer.fitting import NORMAL_U, NORMAL_V, U, V

GROUP = 8
"""Points come in groups of this many, whose closeness sums within a byte."""

_ORIENTATIONS, _LANES = 8, 64
_BY_CHANCE, _ON_EDGE = 11, 31
_NEAR_PX, _FAR_PX = 0.7, 2.3
_NEIGHBOURHOOD_PX = 13


def closeness_planes(level: Uint8_2D, contrast: float, margin: int) -> Uint8_3D:
    """With `margin` pixels all round, at least 3, and `_LANES` more on the right."""
    height, width = level.shape
    planes = np.zeros((_ORIENTATIONS, height + 2 * margin, width + 2 * margin + _LANES), np.uint8)
    _spread(edgels_of(canny(level, 0.6, contrast, 0.7)).rows, margin, planes)
    for plane in planes:
        _beyond_chance(plane, cv2.blur(plane, (_NEIGHBOURHOOD_PX, _NEIGHBOURHOOD_PX)))
    return planes


def score_map(planes: Uint8_3D, margin: int, points: Float64_2D, angle: float, rows: range, width: int) -> Float32_2D:
    """The mean closeness of `points`, given in the level's pixels and within `margin` - 1 of their middle."""
    scores = np.empty(len(rows) * width + _LANES, np.float32)
    _sum(planes, _offsets(points, angle, margin, planes), rows.start, len(rows), width, scores)
    return scores[:-_LANES].reshape(len(rows), width)


@kernel
def _spread(edgels: Float32_2D, margin: int, planes: Uint8_3D) -> None:
    """The distance is cut off so soon that stamping each edge point is quicker than a full transform."""
    for row in range(len(edgels)):
        x, y = edgels[row, 0] + margin, edgels[row, 1] + margin
        direction = math.atan2(edgels[row, 3], edgels[row, 2]) * _ORIENTATIONS / math.pi + 2 * _ORIENTATIONS
        for cell_y in range(int(y) - 1, int(y) + 3):
            for cell_x in range(int(x) - 1, int(x) + 3):
                near = min((_FAR_PX - math.sqrt((cell_x - x) ** 2 + (cell_y - y) ** 2)) / (_FAR_PX - _NEAR_PX), 1)
                for plane in range(int(direction + 0.5) - 1, int(direction + 0.5) + 2):
                    value = int(255 * near * min(1.6 * (1.5 - abs(plane - direction)), 1))
                    planes[plane % _ORIENTATIONS, cell_y, cell_x] = max(
                        planes[plane % _ORIENTATIONS, cell_y, cell_x], value
                    )


@kernel
def _beyond_chance(plane: Uint8_2D, chances: Uint8_2D) -> None:
    span, zero, middle = np.float32(_ON_EDGE - _BY_CHANCE), np.float32(0), np.float32(_BY_CHANCE + 0.5)
    for y in range(len(plane)):
        row, chance = plane[y], chances[y]
        for x in range(len(row)):
            share = (np.float32(row[x]) - np.float32(chance[x])) / (np.float32(256) - np.float32(chance[x]))
            row[x] = np.int32(max(middle + span * share, zero))


@kernel
def _offsets(points: Float64_2D, angle: float, margin: int, planes: Uint8_3D) -> Int64_1D:
    offsets, cos, sin = np.empty(len(points), np.int64), math.cos(angle), math.sin(angle)
    for row in range(len(points)):
        x = int(cos * points[row, U] + sin * points[row, V] + margin + 0.5)
        y = int(cos * points[row, V] - sin * points[row, U] + margin + 0.5)
        direction = math.atan2(points[row, NORMAL_V], points[row, NORMAL_U]) - angle
        plane = math.floor(direction * _ORIENTATIONS / math.pi + 0.5) % _ORIENTATIONS
        offsets[row] = (plane * planes.shape[1] + y) * planes.shape[2] + x
    return offsets


@kernel
def _sum(planes: Uint8_3D, offsets: Int64_1D, top: int, height: int, width: int, scores: Float32_1D) -> None:
    """A row's last lanes spill into the next row, which then overwrites them."""
    gain = np.float32(1 / (len(offsets) * (_ON_EDGE - _BY_CHANCE)))
    base = np.float32(_BY_CHANCE / (_ON_EDGE - _BY_CHANCE))
    for y in range(height):
        for x in range(0, width, _LANES):
            start, total = (top + y) * planes.shape[2] + x, filled(np.uint16(0), _LANES)
            for first in range(0, len(offsets), GROUP):
                group = filled(np.uint8(0), _LANES)
                for point in range(GROUP):
                    group += load(planes, start + offsets[np.uint64(first + point)], _LANES)
                total += converted(group, np.uint16)
            store(scores, y * width + x, converted(total, np.float32) * gain - base)
