"""From score maps to candidate poses."""

from typing import NamedTuple

import numpy as np

from app.vision.core.arrays import Float32_3D, Float64_1D, Float64_2D
from app.vision.core.kernel import borrowing, kernel
from app.vision.core.vectors import as_bits, load, lowest_bit
from app.vision.match.pose.poses import ANGLE, SCALE, SCORE, X, Y

_PLATEAU_STRIDE = 4
_LANES = 32


class PoseGrid(NamedTuple):
    """The poses that a stack of maps scores."""

    start: tuple[float, float]
    """Of the first score, in the level's pixels."""
    step_px: float
    angles: Float64_1D
    scale: float


@kernel
def peaks(maps: Float32_3D, grid: PoseGrid, floor: float, tie: float) -> Float64_2D:
    """The maxima over position and angle that reach `floor`, and the best of each map that has none; best first."""
    (_, height, width), scores = maps.shape, maps.ravel()
    found, count, least = np.empty(len(scores), np.uint32), 0, np.float32(floor)
    for turn in range(len(maps)):
        first, end = turn * height * width, (turn + 1) * height * width
        bar, best = np.float32(1e-6), -1  # the bar follows the best score up to the floor
        for start in range(first, end, _LANES):
            hopeful = as_bits(load(scores, start, _LANES) >= bar) if start + _LANES <= end else (1 << end - start) - 1
            if hopeful and bar >= least and first + width <= start <= end - width - _LANES:
                rivals = max(load(scores, start - width, _LANES), load(scores, start + width, _LANES))
                hopeful &= as_bits(load(scores, start, _LANES) + tie >= rivals)
            while hopeful:
                at, hopeful = start + lowest_bit(hopeful), hopeful & (hopeful - 1)
                if scores[at] >= least:
                    y, x = divmod(at - first, width)
                    bar, best, found[count] = least, -1, at
                    count += _is_peak(maps, turn, y, x, np.float32(tie))
                elif scores[at] >= bar:
                    bar, best = min(scores[at] * np.float32(1.001), least), at
        if best >= 0:
            found[count], count = best, count + 1
    poses = np.empty((count, SCORE + 1))
    for row in range(count):
        at = np.int64(found[row])
        poses[row, X] = (at % width + grid.start[0]) * grid.step_px
        poses[row, Y] = (at // width % height + grid.start[1]) * grid.step_px
        poses[row, ANGLE], poses[row, SCALE] = grid.angles[at // (width * height)], grid.scale
        poses[row, SCORE] = scores[at]
    return best_first(poses)


@borrowing
def _is_peak(maps: Float32_3D, turn: int, y: int, x: int, tie: np.float32) -> bool:
    """Scores within `tie` count as equal, so a ridge gives all its pixels: only a finer level can choose."""
    turns, height, width = maps.shape
    left, right, up, down = max(x - 1, 0), min(x + 1, width - 1), max(y - 1, 0), min(y + 1, height - 1)
    score, before, above, below = maps[turn, y, x], maps[turn, y, left], maps[turn, up, x], maps[turn, down, x]
    if max(before, above, below, maps[turn, y, right]) > score + tie:
        return False
    if x > 0 and y > 0 and score == before == above == below and (x % _PLATEAU_STRIDE or y % _PLATEAU_STRIDE):
        return False
    for near in range(max(turn - 1, 0), min(turn + 2, turns)):
        for row in range(up, down + 1):
            if max(maps[near, row, left], maps[near, row, x], maps[near, row, right]) > score + tie:
                return False
    return True


@kernel
def best_first(poses: Float64_2D) -> Float64_2D:
    """A stable merge sort. NumPy's own takes seconds to compile into a kernel."""
    order, spare, run = np.empty(len(poses), np.uint32), np.empty(len(poses), np.uint32), 1
    scores = np.empty(len(poses))
    for row in range(len(poses)):
        order[row], scores[row] = row, poses[row, SCORE]
    while run < len(poses):
        for start in range(0, len(poses), 2 * run):
            middle, end = min(start + run, len(poses)), min(start + 2 * run, len(poses))
            left, right = start, middle
            for slot in range(start, end):
                takes_left = right == end or (left < middle and scores[order[left]] >= scores[order[right]])
                spare[slot] = order[left if takes_left else right]
                left, right = left + takes_left, right + 1 - takes_left
        order, spare, run = spare, order, 2 * run
    ranked = np.empty(poses.shape)
    for row in range(len(poses)):
        for column in range(poses.shape[1]):
            ranked[row, column] = poses[order[row], column]
    return ranked
