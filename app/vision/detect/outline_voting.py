"""Ballard's generalised Hough transform ("Generalizing the Hough transform to detect arbitrary shapes", 1981).

An outline has a row for each point: the x and y of its offset from the template's middle, and those of its normal.
"""

import math
from typing import NamedTuple

import numpy as np

from app.vision.core.arrays import Float32_2D, Float64_1D, Float64_2D, Int32_2D, Int64_1D
from app.vision.core.edgels import Edgels
from app.vision.core.kernel import kernel
from app.vision.core.suppression import peaks
from app.vision.match.pose.poses import ANGLE, SCALE, SCORE

_DIRECTIONS = 24  # in half a turn, since either side of an edge may be the darker
_VOTES_A_POINT = 4  # an edge crosses that many pixels of the 2×2 cells that are summed


class Voters(NamedTuple):
    """An image's edgels as rows of x and y, sorted by direction; those of direction `d` begin at `starts[d]`."""

    pixels: Int32_2D
    starts: Int64_1D
    width: int
    height: int


def voters_of(edgels: Edgels) -> Voters:
    turns = np.arctan2(edgels.rows[:, 3], edgels.rows[:, 2]) * (_DIRECTIONS / math.pi) + 2 * _DIRECTIONS
    directions = turns.astype(np.uint8) % _DIRECTIONS
    order = directions.argsort(kind="stable")
    starts = directions.take(order).searchsorted(np.arange(_DIRECTIONS + 1, dtype=np.uint8))
    return Voters(np.rint(edgels.rows.take(order, axis=0)[:, :2]).astype(np.int32), starts, *edgels.at.shape[::-1])


def peak_poses(voters: Voters, outline: Float64_2D, angles: Float64_1D, scale: float, floor: float) -> Float64_2D:
    """Rows of x, y, angle, scale and about the share of the outline that voted, for the best angle at each peak."""
    best, best_angles = np.zeros((2, voters.height // 2 + 1, voters.width // 2 + 1), np.float32)
    _vote(voters, outline, angles, scale, best, best_angles)
    whole = _VOTES_A_POINT * len(outline)
    found = peaks(best, floor * whole)
    x, y = found[:, :2].T.astype(int)
    poses = np.empty((len(found), 5))
    poses[:, :2], poses[:, SCORE] = 2 * found[:, :2] - 0.5, found[:, 2] / whole
    poses[:, ANGLE], poses[:, SCALE] = best_angles[y, x], scale
    return poses


@kernel
def _vote(
    voters: Voters, outline: Float64_2D, angles: Float64_1D, scale: float, best: Float32_2D, best_angles: Float32_2D
) -> None:
    """Votes go to cells of 2×2 pixels, and each place sums the four cells round it."""
    pixels, starts, width, height = voters
    cells = np.empty((best.shape[0] + 1, best.shape[1] + 1), np.int32)
    for angle in angles:
        cells.fill(0)
        turn = complex(math.cos(angle), -math.sin(angle))
        for point in range(len(outline)):
            offset = complex(outline[point, 0], outline[point, 1]) * turn * scale
            offset_x, offset_y = round(offset.real), round(offset.imag)
            own = math.floor((math.atan2(outline[point, 3], outline[point, 2]) - angle) * (_DIRECTIONS / math.pi))
            for near in range(own - 1, own + 2):
                direction = near % _DIRECTIONS
                for voter in range(np.uint64(starts[direction]), np.uint64(starts[direction + 1])):
                    column, row = np.uint32(pixels[voter, 0] - offset_x), np.uint32(pixels[voter, 1] - offset_y)
                    if column < width and row < height:
                        cells[row // 2 + 1, column // 2 + 1] += 1
        for y in range(len(best)):
            upper, lower, most, most_angles = cells[y], cells[y + 1], best[y], best_angles[y]
            for x in range(len(most)):
                votes = np.float32(np.int32(upper[x] + upper[x + 1] + lower[x] + lower[x + 1]))
                most_angles[x] = np.float32(angle) if votes > most[x] else most_angles[x]
                most[x] = max(votes, most[x])
