"""Truncated distance transforms of a level's edges, one for each of eight orientations, and sums over them.

They hold closeness, not distance, and less what any point nearby would get by chance: dense edges then earn nothing.
"""

import math

import numpy as np

from app.vision.core.arrays import Float32_2D, Float32_3D, Float64_1D, Int64_2D, Uint8_2D, Uint8_3D, Uint16_1D
from app.vision.core.kernel import borrowing, inlined, kernel
from app.vision.core.vectors import converted, filled, load, square_root, store, total
from app.vision.match.chamfer.edge_points import NORMAL_U, NORMAL_V, U, V, direction_of, edge_points

_GROUP, _MOST_GROUPS = 8, 8  # a group of points sums within a byte
_ORIENTATIONS, _LANES = 8, 64
_BY_CHANCE, _ON_EDGE = 11, 31
_SIGMA_PX, _WEAK_SHARE = 0.6, 0.85
_NEAR_PX, _FAR_PX = 0.7, 2.3
_CELLS = np.arange(4, dtype=np.float32)
_NEIGHBOURHOOD_PX = 13
_DOUBT = 1.0  # twice the deviation of one point's closeness, at a match that barely reaches the floor


def scanned_count(points: Float32_2D) -> int:
    return min(math.ceil(len(points) / _GROUP), _MOST_GROUPS) * _GROUP


@kernel
def closeness_planes(level: Uint8_2D, contrast: float, margin: int) -> Uint8_3D:
    """With `margin` pixels all round, which must be at least 3."""
    height, width = level.shape
    planes = np.zeros((_ORIENTATIONS + 1, height + 2 * margin, max(width, _LANES) + 2 * margin), np.uint8)
    _spread(edge_points(level, _SIGMA_PX, _WEAK_SHARE * contrast), margin, planes[1:])
    columns = np.empty(planes.shape[2] + _NEIGHBOURHOOD_PX, np.uint16)
    for plane in range(_ORIENTATIONS):
        columns.fill(0)
        _beyond_chance(planes[plane + 1], columns, planes[plane])
    return planes[:-1]


@borrowing
def _spread(points: Float32_2D, margin: int, planes: Uint8_3D) -> None:
    """The distance is cut off so soon that stamping each edge point is quicker than a full transform."""
    _, height, width = planes.shape
    for row in range(len(points)):
        x, y = points[row, U] + margin, points[row, V] + margin
        direction = direction_of(points[row, NORMAL_U], points[row, NORMAL_V]) * _ORIENTATIONS + _ORIENTATIONS
        across = load(_CELLS, 0, 4) + (int(x) - 1 - x)
        for cell_y in range(int(y) - 1, int(y) + 3):
            near = (square_root(across * across + (cell_y - y) ** 2) - _FAR_PX) * (-255 / (_FAR_PX - _NEAR_PX))
            for plane in range(int(direction + 0.5) - 1, int(direction + 0.5) + 2):
                values = min(max(near, 0), 255) * min(1.6 * (1.5 - abs(plane - direction)), 1)
                at = (plane % _ORIENTATIONS * height + cell_y) * width + int(x) - 1
                store(planes, at, max(load(planes, at, 4), values))


@borrowing
def _beyond_chance(closeness: Uint8_2D, columns: Uint16_1D, scaled: Uint8_2D) -> None:
    """Chance is the mean over a neighbourhood. `columns`, all 0 at first, keeps its sums down each column."""
    (height, width), reach, sums = closeness.shape, _NEIGHBOURHOOD_PX // 2, columns[_NEIGHBOURHOOD_PX // 2 :]
    span, zero, middle = np.float32(_ON_EDGE - _BY_CHANCE), np.float32(0), np.float32(_BY_CHANCE + 0.5)
    for y in range(-reach, height):
        entering, leaving = closeness[min(y + reach, height - 1)], closeness[max(y - reach - 1, 0)]
        for x in range(width):  # the first and last rows are margin, and blank
            sums[x] += np.uint16(entering[x]) - np.uint16(leaving[x])
        row, target = closeness[y], scaled[y]
        for x in range(width if y >= 0 else 0):
            around = np.uint16(0)
            for step in range(_NEIGHBOURHOOD_PX):
                around = np.uint16(around + columns[x + step])
            chance = np.float32(around) * np.float32(1 / _NEIGHBOURHOOD_PX**2)
            target[x] = np.int32(max(middle + span * (np.float32(row[x]) - chance) / (np.float32(256) - chance), zero))


@kernel
def score_maps(
    planes: Uint8_3D,
    margin: int,
    points: Float32_2D,
    zoom: float,
    angles: Float64_1D,
    rows: tuple[int, int],
    floor: float,
) -> Float32_3D:
    """The mean closeness of `scanned_count` points, which `zoom` must bring within `margin` - 1 of their middle.

    A run of places is given up once the first groups of points show that none will reach `floor`.
    """
    offsets, height = _offsets(points, zoom, angles, margin, planes), rows[1] - rows[0]
    width = planes.shape[2] - 2 * margin
    maps, groups = np.empty((len(angles), height, width), np.float32), len(points) // _GROUP
    bars, span = np.zeros(groups + 1, np.uint16), _ON_EDGE - _BY_CHANCE
    for done in range(2, groups + 1):
        doubt = _DOUBT * math.sqrt((1 / done - 1 / groups) / _GROUP)
        bars[done] = int(done * _GROUP * (_BY_CHANCE + span * (floor - doubt)))
    for start in range(0, width, _LANES):  # in this order, the planes under a run stay in the first-level cache
        x = min(start, width - _LANES)
        for y in range(height):
            for turn in range(len(angles)):
                at, sums, done = (rows[0] + y) * planes.shape[2] + x, filled(np.uint16(0), _LANES), 0
                while done < groups and total(sums >= bars[done]):
                    group = filled(np.uint8(0), _LANES)
                    for point in range(_GROUP):
                        group += load(planes, at + offsets[np.uint64(turn), np.uint64(done * _GROUP + point)], _LANES)
                    sums, done = sums + converted(group, np.uint16), done + 1
                scores = converted(sums, np.float32) * (1 / (done * _GROUP * span)) - _BY_CHANCE / span
                store(maps, (turn * height + y) * width + x, scores)
    return maps


@inlined
def _offsets(points: Float32_2D, zoom: float, angles: Float64_1D, margin: int, planes: Uint8_3D) -> Int64_2D:
    """For each angle, where each point lies in `planes`. Each group of them is an even share of the whole."""
    offsets, groups = np.empty((len(angles), len(points)), np.int64), len(points) // _GROUP
    for turn in range(len(angles)):
        cos, sin = zoom * math.cos(angles[turn]), zoom * math.sin(angles[turn])
        for row in range(len(points)):
            x = int(cos * points[row, U] + sin * points[row, V] + margin + 0.5)
            y = int(cos * points[row, V] - sin * points[row, U] + margin + 0.5)
            direction = direction_of(points[row, NORMAL_U], points[row, NORMAL_V]) - angles[turn] / math.pi
            plane = math.floor(direction * _ORIENTATIONS + 0.5) % _ORIENTATIONS
            group = row * (3 if groups % 3 else 1) % groups
            offsets[turn, group * _GROUP + row // groups] = (plane * planes.shape[1] + y) * planes.shape[2] + x
    return offsets
