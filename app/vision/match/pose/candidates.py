"""Choosing among poses: the peaks of score maps, and one pose for each object."""

import math

import numpy as np

from app.vision.core.arrays import Float32_2D, Float64_1D, Float64_2D, Int64_1D
from app.vision.core.kernel import inlined, kernel
from app.vision.match.pose.poses import ANGLE, SCALE, SCORE, X, Y

_PLATEAU_STRIDE = 4
_PROBES = 16

_Rectangle = tuple[float, float, float, float, float, float]  # a pose, then its template's width and height


@kernel
def peaks(before: Float32_2D, scores: Float32_2D, after: Float32_2D, floor: float, tie: float) -> Int64_1D:
    """Flat indices of the maxima over position and angle. `before` and `after` are the neighbouring angles' maps.

    Scores within `tie` count as equal, so a ridge gives all its pixels: only a finer level can tell which is right.
    """
    height, width = scores.shape
    found, count, hopeful = np.empty(scores.size, np.int64), 0, np.empty(width, np.bool)
    least, allowance = np.float32(floor), np.float32(tie)
    for y in range(height):
        row, above, below = scores[y], scores[max(y - 1, 0)], scores[min(y + 1, height - 1)]
        earlier, later, any_hopeful = before[y], after[y], False
        for x in range(width):  # vectorised, and it leaves few for the full test
            rival = max(above[x], below[x], earlier[x], later[x])
            hopeful[x] = (row[x] >= least) & (row[x] + allowance >= rival)
            any_hopeful |= hopeful[x]
        for x in range(width if any_hopeful else 0):
            if not hopeful[x]:
                continue
            on_plateau = x > 0 and y > 0 and row[x] == row[x - 1] == above[x] == below[x]
            if on_plateau and (x % _PLATEAU_STRIDE or y % _PLATEAU_STRIDE):
                continue
            bar = row[x] + allowance
            if _most_near(scores, x, y) <= bar and max(_most_near(before, x, y), _most_near(after, x, y)) <= bar:
                found[count] = y * width + x
                count += 1
    return found[:count].copy()


@inlined
def _most_near(scores: Float32_2D, x: int, y: int) -> np.float32:
    most: np.float32 = scores[y, x]
    left, right = max(x - 1, 0), min(x + 1, scores.shape[1] - 1)
    for row in (max(y - 1, 0), y, min(y + 1, scores.shape[0] - 1)):
        most = max(most, scores[row, left], scores[row, x], scores[row, right])
    return most


def best_first(poses: Float64_2D) -> Float64_2D:
    return poses[np.argsort(-poses[:, SCORE], kind="stable")]


def distinct(poses: Float64_2D, apart_px: float, radius_px: float) -> Int64_1D:
    """The rows left when poses that have all but met a better one are dropped. `radius_px` is the template's."""
    if len(poses) < 2:
        return np.arange(len(poses))
    order = np.argsort(-poses[:, SCORE], kind="stable")
    travel_px = poses[order, :SCORE] * (1, 1, radius_px, radius_px / poses[0, SCALE])
    cells = np.round(travel_px / apart_px).astype(np.int64) @ (1 << 44, 1 << 26, 1 << 12, 1)
    return order[np.unique(cells, return_index=True)[1]]


@kernel
def uncovered(poses: Float64_2D, sizes: Float64_2D, max_overlap: float, limit: int) -> Int64_1D:
    """Greedy suppression of turned rectangles, given best first with their templates' widths and heights."""
    kept, count = np.empty(limit, np.int64), 0
    for this in range(len(poses)):
        for rank in range(count):
            other = kept[rank]
            if _overlap(_rectangle(poses, sizes, this), _rectangle(poses, sizes, other)) > max_overlap:
                break
        else:
            kept[count] = this
            count += 1
            if count == limit:
                break
    return kept[:count]


@kernel
def scores_to_beat(poses: Float64_2D, matches: Float64_2D, sizes: Float64_2D, max_overlap: float) -> Float64_1D:
    """For each pose, the score of the best of `matches` that covers it, or 0. All are of the one size in `sizes`."""
    scores = np.zeros(len(poses))
    for this in range(len(poses)):
        rectangle = poses[this, X], poses[this, Y], poses[this, ANGLE], poses[this, SCALE], sizes[0, 0], sizes[0, 1]
        for other in range(len(matches)):
            if _overlap(rectangle, _rectangle(matches, sizes, other)) > max_overlap:
                scores[this] = matches[other, SCORE]
                break
    return scores


@inlined
def _rectangle(poses: Float64_2D, sizes: Float64_2D, row: int) -> _Rectangle:
    return poses[row, X], poses[row, Y], poses[row, ANGLE], poses[row, SCALE], sizes[row, 0], sizes[row, 1]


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
