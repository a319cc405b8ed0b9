"""Ballard's generalised Hough transform ("Generalizing the Hough transform to detect arbitrary shapes", 1981).

An outline is two arrays of complex numbers, x + iy: its points' offsets from the template's middle, and their normals.
"""

from typing import NamedTuple

import numpy as np

from app.vision.core.arrays import Array, Float32_2D, Float64_2D, Int32_2D, Int32_3D, Int64_1D
from app.vision.core.edgels import Edgels
from app.vision.core.kernel import kernel
from app.vision.core.suppression import peaks

_DIRECTIONS = 24  # in half a turn, since either side of an edge may be the darker
_VOTES_A_POINT = 4  # an edge crosses that many pixels of the 2×2 cells that are summed


class Outline(NamedTuple):
    offsets: Array
    normals: Array


class Voters(NamedTuple):
    """An image's edgels as rows of x and y, sorted by direction; those of direction `d` begin at `starts[d]`."""

    pixels: Int32_2D
    starts: Int64_1D
    width: int
    height: int


def voters_of(edgels: Edgels) -> Voters:
    directions = _directions(edgels.rows.view(np.complex64)[:, 1]).astype(np.uint8)
    order = np.argsort(directions, kind="stable")
    starts = np.searchsorted(directions[order], np.arange(_DIRECTIONS + 1))
    return Voters(np.rint(edgels.rows[order, :2]).astype(np.int32), starts, *edgels.at.shape[::-1])


def peak_poses(voters: Voters, outline: Outline, angles: Array, scale: float, floor: float) -> Float64_2D:
    """Rows of x, y, angle, scale and about the share of the outline that voted, for the best angle at each peak."""
    turns = np.exp(-1j * angles)[:, None]
    offsets = outline.offsets * turns * scale
    r_tables = np.dstack([np.rint(offsets.real), np.rint(offsets.imag), _directions(outline.normals * turns)])
    best = np.zeros((voters.height // 2 + 1, voters.width // 2 + 1), np.float32)
    best_table = np.zeros(best.shape, np.int32)
    _vote(voters, r_tables.astype(np.int32), best, best_table)
    whole = _VOTES_A_POINT * len(outline.offsets)
    x, y, votes = peaks(best, floor * whole).T
    angle = angles[best_table[y.astype(int), x.astype(int)]]
    return np.column_stack([2 * x - 0.5, 2 * y - 0.5, angle, np.full(len(x), scale), votes / whole])


def _directions(normals: Array) -> Array:
    return np.asarray(np.floor(np.angle(normals) * (_DIRECTIONS / np.pi)) % _DIRECTIONS)


@kernel
def _vote(voters: Voters, r_tables: Int32_3D, best: Float32_2D, best_table: Int32_2D) -> None:
    """Votes go to cells of 2×2 pixels, and each place sums the four cells round it."""
    pixels, starts, width, height = voters
    cells = np.empty((best.shape[0] + 1, best.shape[1] + 1), np.int32)
    for table in range(len(r_tables)):
        cells.fill(0)
        for point in range(r_tables.shape[1]):
            offset_x, offset_y = r_tables[table, point, 0], r_tables[table, point, 1]
            for turn in range(-1, 2):
                direction = (r_tables[table, point, 2] + turn) % _DIRECTIONS
                for voter in range(np.uint64(starts[direction]), np.uint64(starts[direction + 1])):
                    column, row = np.uint32(pixels[voter, 0] - offset_x), np.uint32(pixels[voter, 1] - offset_y)
                    if column < width and row < height:
                        cells[row // 2 + 1, column // 2 + 1] += 1
        for y in range(len(best)):
            upper, lower, most, most_table = cells[y], cells[y + 1], best[y], best_table[y]
            for x in range(len(most)):
                votes = np.float32(np.int32(upper[x] + upper[x + 1] + lower[x] + lower[x + 1]))
                most_table[x] = table if votes > most[x] else most_table[x]
                most[x] = max(votes, most[x])
