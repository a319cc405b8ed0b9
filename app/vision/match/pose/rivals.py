"""One pose for each object: what a candidate has to beat, and which of the poses that arrive are kept."""

import math
from typing import NamedTuple

import numpy as np

from app.vision.core.arrays import Float64_2D, Int64_1D
from app.vision.core.kernel import borrowing, inlined, kernel
from app.vision.match.pose.candidates import best_first
from app.vision.match.pose.poses import ANGLE, PERFECT, SCALE, SCORE, X, Y

BAR = SCORE + 1
"""A further column for poses on their way down: the final score that each has to reach."""

_PROBES = 16
_ROUGH_OVERLAP = 0.15  # how far the overlap of a pose on the grid may be from its final one
_MET = 0.3  # of a level's pixel

_Rectangle = tuple[float, float, float, float, float, float]  # a pose, then its template's width and height


class Floor(NamedTuple):
    """The least that a pose scores at some level, as a linear function of what it scores in the end."""

    slope: float
    offset: float

    def at(self, score: float) -> float:
        return self.slope * score + self.offset


class Rivals(NamedTuple):
    """The matches so far, best first, and the rules that they were chosen by."""

    poses: Float64_2D
    bar: float
    """The threshold or, once there are `limit` matches, the worst one's score."""
    size: tuple[float, float]
    max_overlap: float
    limit: int


@kernel
def entrants(candidates: Float64_2D, floor: Floor, rivals: Rivals) -> Float64_2D:
    """The candidates that may reach their `BAR`. One that lies on a match has to beat that too."""
    poses, count = np.empty((len(candidates), BAR + 1)), 0
    for row in range(len(candidates)):
        bar, rectangle = rivals.bar, _rectangle(candidates, row, rivals.size)
        for other in range(len(rivals.poses)):
            if _overlap(rectangle, _rectangle(rivals.poses, other, rivals.size)) > rivals.max_overlap + _ROUGH_OVERLAP:
                bar = max(bar, rivals.poses[other, SCORE])
                break
        for column in range(BAR):
            poses[count, column] = candidates[row, column]
        poses[count, BAR] = bar
        count += candidates[row, SCORE] >= floor.slope * bar + floor.offset and bar <= max(PERFECT, rivals.bar)
    return poses[:count]


@inlined
def least_score(floor: Floor, bar: float) -> float:
    return max(floor.slope * bar + floor.offset, 1e-3)


@kernel
def survivors(poses: Float64_2D, floor: Floor, step_px: float, radius_px: float) -> Float64_2D:
    """In place, drop the poses that are under the floor, or have all but met a better one at this level."""
    count, reach_px = 0, _MET * step_px
    for row in range(len(poses)):
        if not poses[row, SCORE] >= least_score(floor, poses[row, BAR]):
            continue
        slot = 0
        while slot < count and not (
            abs(poses[row, X] - poses[slot, X]) < reach_px
            and abs(poses[row, Y] - poses[slot, Y]) < reach_px
            and abs(poses[row, ANGLE] - poses[slot, ANGLE]) * radius_px < reach_px
            and abs(poses[row, SCALE] / poses[slot, SCALE] - 1) * radius_px < reach_px
        ):
            slot += 1
        if slot == count or poses[row, SCORE] > poses[slot, SCORE]:
            for column in range(BAR + 1):
                poses[slot, column] = poses[row, column]
        count += slot == count
    return poses[:count]


@kernel
def merged(earlier: Float64_2D, later: Float64_2D, rivals: Rivals) -> tuple[Float64_2D, Float64_2D]:
    """All the poses that reach the bar, best first, and the matches among them."""
    poses, count = np.empty((len(earlier) + len(later), BAR)), 0
    sizes = np.empty((len(poses), 2))
    for row in range(len(poses)):
        pose = earlier[row] if row < len(earlier) else later[row - len(earlier)]
        for column in range(BAR):
            poses[count, column] = pose[column]
        sizes[row, 0], sizes[row, 1] = rivals.size
        count += pose[SCORE] >= rivals.bar
    poses = best_first(poses[:count])
    kept = uncovered(poses, sizes, rivals.max_overlap, rivals.limit)
    matches = np.empty((len(kept), BAR))
    for row in range(len(kept)):
        for column in range(BAR):
            matches[row, column] = poses[kept[row], column]
    return poses, matches


@kernel
def uncovered(poses: Float64_2D, sizes: Float64_2D, max_overlap: float, limit: int) -> Int64_1D:
    """Greedy suppression of turned rectangles, given best first with their templates' widths and heights."""
    kept, count = np.empty(limit, np.int64), 0
    for this in range(len(poses)):
        rectangle = _rectangle(poses, this, (sizes[this, 0], sizes[this, 1]))
        for rank in range(count):
            other = kept[rank]
            if _overlap(rectangle, _rectangle(poses, other, (sizes[other, 0], sizes[other, 1]))) > max_overlap:
                break
        else:
            kept[count] = this
            count += 1
            if count == limit:
                break
    return kept[:count]


@borrowing
def _rectangle(poses: Float64_2D, row: int, size: tuple[float, float]) -> _Rectangle:
    return poses[row, X], poses[row, Y], poses[row, ANGLE], poses[row, SCALE], size[0], size[1]


@inlined
def _overlap(first: _Rectangle, second: _Rectangle) -> float:
    """The area shared, by a lattice of probes: far simpler than clipping polygons.

    It is a share of the smaller, for one template at two scales. A small template may lie within a large one, though.
    """
    reach = first[SCALE] * (first[4] + first[5]) + second[SCALE] * (second[4] + second[5])
    if 4 * ((first[X] - second[X]) ** 2 + (first[Y] - second[Y]) ** 2) > reach**2:
        return 0.0
    if first[SCALE] ** 2 * first[4] * first[5] > second[SCALE] ** 2 * second[4] * second[5]:
        first, second = second, first
    x, y, angle, scale, width, height = first
    large_x, large_y, large_angle, large_scale, large_width, large_height = second
    cos, sin = math.cos(large_angle) / large_scale, math.sin(large_angle) / large_scale
    x, y = cos * (x - large_x) - sin * (y - large_y), sin * (x - large_x) + cos * (y - large_y)
    cos, sin = scale / large_scale * math.cos(angle - large_angle), scale / large_scale * math.sin(angle - large_angle)
    inside = 0
    for probe in range(_PROBES**2):
        u, v = ((probe % _PROBES + 0.5) / _PROBES - 0.5) * width, ((probe // _PROBES + 0.5) / _PROBES - 0.5) * height
        inside += (2 * abs(x + cos * u + sin * v) < large_width) & (2 * abs(y - sin * u + cos * v) < large_height)
    share = inside / _PROBES**2
    if (width, height) == (large_width, large_height):
        return share
    return share * scale**2 * width * height / (large_scale**2 * large_width * large_height)
