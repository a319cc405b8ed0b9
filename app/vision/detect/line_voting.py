"""The Hough transform for lines (Duda and Hart, 1972), and following its peaks back to segments in the image.

Each edgel votes only near its own direction (O'Gorman and Clowes, 1976), and then backs the fullest cell that it voted
for (Gerig, 1987). Edgels of the fullest cells go first, and each belongs to one segment at most.
"""

import math

import numpy as np

from app.vision.core.arrays import Bool_1D, Float32_2D, Float64_2D, Int32_1D, Int32_2D, Int64_1D
from app.vision.core.cpu import check_deadline
from app.vision.core.edgels import Edgels, supporter
from app.vision.core.kernel import borrowing, kernel

DIRECTION_ERROR_DEG = 4

_ROWS = np.arange(720, dtype=np.uint32) % 180  # for each angle in degrees from -360
_COS, _SIN = (wave(np.radians(_ROWS)).astype(np.float32) for wave in (np.cos, np.sin))
_REACH_PX = 1.0
_LEAST_COSINE = math.cos(math.radians(22.5))
_MOST_BEND = math.radians(9)  # any more, and it is a chord of a curve
_MOST_FITS = 8
_SEEDS_AT_ONCE = 4096


def line_votes(edgels: Edgels, spread_deg: int) -> tuple[Int32_2D, Int32_2D]:
    """The accumulator, and for each edgel the votes and the row of the cell that it backs.

    A row is a degree of the normal, clockwise from the x axis. A column is a pixel of distance from the middle.
    """
    height, width = edgels.at.shape
    votes = np.zeros((180, int(math.hypot(width, height)) + 4), np.int32)
    directions = np.rint(np.degrees(np.arctan2(edgels.rows[:, 3], edgels.rows[:, 2]))).astype(np.int32)
    backed = np.zeros((len(directions), 2), np.int32)
    _vote(edgels.rows, directions, spread_deg, width / 2, height / 2, votes, backed)
    return votes, backed


def segments(edgels: Edgels, backed: Int32_2D, min_length_px: float, max_gap_px: float) -> Float64_2D:
    """Rows of the two ends' x and y, and the length that lies on edges."""
    seeds = np.flatnonzero(backed[:, 0] >= min(0.35 * min_length_px, 20))
    seeds = seeds[np.argsort(~backed[seeds, 0].clip(0, 65535).astype(np.uint16), kind="stable")]
    tried, taken = np.zeros((2, len(backed)), np.bool)
    members = np.empty(2 * max(edgels.at.shape) + 2, np.int32)
    found, room = [np.empty((0, 5))], np.empty((_SEEDS_AT_ONCE, 5))
    for first in range(0, len(seeds), _SEEDS_AT_ONCE):
        check_deadline()
        some = seeds[first : first + _SEEDS_AT_ONCE]
        count = _grow(edgels, some, backed, float(min_length_px), float(max_gap_px), tried, taken, members, room)
        found.append(room[:count].copy())
    return np.concatenate(found)


@kernel
def _vote(
    rows: Float32_2D,
    directions: Int32_1D,
    spread: int,
    middle_x: float,
    middle_y: float,
    votes: Int32_2D,
    backed: Int32_2D,
) -> None:
    zero = np.float32(votes.shape[1] / 2)
    for row in range(len(rows)):
        x, y = np.float32(rows[row, 0] - middle_x), np.float32(rows[row, 1] - middle_y)
        for turn in range(-spread, min(spread + 1, 180 - spread)):
            angle = np.uint32(directions[row] + turn + 360)
            votes[_ROWS[angle], np.uint32(x * _COS[angle] + y * _SIN[angle] + zero)] += 1
    for row in range(len(rows)):
        x, y = np.float32(rows[row, 0] - middle_x), np.float32(rows[row, 1] - middle_y)
        best = 0
        for turn in range(-DIRECTION_ERROR_DEG, DIRECTION_ERROR_DEG + 1):
            angle = np.uint32(directions[row] + turn + 360)
            backing = votes[_ROWS[angle], np.uint32(x * _COS[angle] + y * _SIN[angle] + zero)]
            best = max(best, backing * 256 + np.int64(_ROWS[angle]))
        backed[row, 0], backed[row, 1] = best // 256, best % 256


@kernel
def _grow(
    edgels: Edgels,
    seeds: Int64_1D,
    backed: Int32_2D,
    min_length: float,
    max_gap: float,
    tried: Bool_1D,
    taken: Bool_1D,
    members: Int32_1D,
    found: Float64_2D,
) -> int:
    """From each seed, gather edgels along its line and fit the line to them, for as long as that gathers more."""
    rows, total = edgels.rows, 0
    for seed in seeds:
        if tried[seed]:
            continue
        x, y = float(rows[seed, 0]), float(rows[seed, 1])
        normal_x, normal_y = math.cos(math.radians(backed[seed, 1])), math.sin(math.radians(backed[seed, 1]))
        count = 0
        for _fit in range(_MOST_FITS):
            before, count = count, _gather(edgels, taken, x, y, normal_x, normal_y, max_gap, members)
            if count < max(min(min_length / 3, 20), 3):
                break
            old_x, old_y = normal_x, normal_y
            x, y, normal_x, normal_y = _fitted(rows, members, count)
            if count <= before or abs(old_x * normal_y - old_y * normal_x) * count < _REACH_PX / 2:
                break

        first = last = bend = spread = 0.0
        for member in members[:count]:
            tried[member] = True
            along = (rows[member, 1] - y) * normal_x - (rows[member, 0] - x) * normal_y
            cosine = rows[member, 2] * normal_x + rows[member, 3] * normal_y
            bend += along * (rows[member, 3] * normal_x - rows[member, 2] * normal_y) * cosine
            first, last, spread = min(first, along), max(last, along), spread + along * along
        if last - first >= min_length and abs(bend) * (last - first) <= _MOST_BEND * spread:
            for member in members[:count]:
                taken[member] = True
            found[total, 0], found[total, 1] = x - first * normal_y, y + first * normal_x
            found[total, 2], found[total, 3] = x - last * normal_y, y + last * normal_x
            found[total, 4] = min(count / max(abs(normal_x), abs(normal_y)), last - first)
            total += 1
    return total


@borrowing
def _gather(
    edgels: Edgels,
    taken: Bool_1D,
    x: float,
    y: float,
    normal_x: float,
    normal_y: float,
    max_gap: float,
    members: Int32_1D,
) -> int:
    """Walk both ways, a row or a column at a step, until a gap is too long. Give the number of members."""
    step, count = 1 / max(abs(normal_x), abs(normal_y)), 0
    for way in (step, -step):
        along, gap = min(way, 0.0), 0.0
        while gap <= max_gap:
            row = supporter(
                edgels, x - along * normal_y, y + along * normal_x, normal_x, normal_y, _REACH_PX, _LEAST_COSINE
            )
            along, gap = along + way, gap + step
            if row >= 0 and not taken[row]:
                members[count] = row
                count, gap = count + 1, 0.0
    return count


@borrowing
def _fitted(rows: Float32_2D, members: Int32_1D, count: int) -> tuple[float, float, float, float]:
    """The least-squares line: a point on it, and its normal."""
    x = y = xx = xy = yy = 0.0
    for each in range(count):
        at_x, at_y = np.float64(rows[members[each], 0]), np.float64(rows[members[each], 1])
        x, y, xx, xy, yy = x + at_x, y + at_y, xx + at_x * at_x, xy + at_x * at_y, yy + at_y * at_y
    x, y = x / count, y / count
    angle = math.atan2(2 * (xy - count * x * y), xx - yy - count * (x * x - y * y)) / 2
    return x, y, -math.sin(angle), math.cos(angle)
