"""Which entries of the integral images each node reads.

Entries have 16 bits and wrap round, so that twice as many fit a vector. That sums any rectangle of up to `MOST_PIXELS`
exactly, which nearly all are; a larger one is summed in pieces.
"""

from typing import NamedTuple

import numpy as np

from app.vision.core.arrays import Array, Float32_1D
from app.vision.core.integral import corners

MOST_PIXELS = 65535 // 255
GRID_CORNERS, GRID_CELLS = 16, 9


class LookUps(NamedTuple):
    places: Array
    """Rows of x, y, and 1 if in the tilted table, node after node."""
    counts: Array
    """For each node."""
    weights: Float32_1D
    """For each four places of a Haar node."""


def haar_look_ups(rectangles: Array, weights: Array, tilted: Array) -> LookUps:
    """Four for each piece of each rectangle, and at least eight for a node."""
    nodes, slots = np.nonzero((weights != 0) | (np.arange(3) < 2))
    places, owners = _pieces(rectangles[nodes, slots], tilted[nodes])
    return LookUps(places, 4 * np.bincount(nodes[owners]), weights[nodes, slots][owners])


def lbp_look_ups(cells: Array) -> LookUps:
    """The grid's corners row by row; or if its cells are too large, four for each piece of each cell in turn."""
    is_large = cells[:, 2:].prod(axis=1) > MOST_PIXELS
    small, large = np.flatnonzero(~is_large), np.flatnonzero(is_large)
    points = _grids(cells[small], 4) * (1, 1, 0, 0)
    pieces, owners = _pieces(_grids(cells[large], 3), np.zeros(GRID_CELLS * len(large), np.bool))
    nodes = np.append(small.repeat(GRID_CORNERS), large[owners // GRID_CELLS].repeat(4))
    places = np.vstack([points[:, :3], pieces])[np.argsort(nodes, kind="stable")]
    return LookUps(places, np.bincount(nodes), np.empty(0, np.float32))


def _grids(cells: Array, side: int) -> Array:
    """Each cell, and its copies to the right and below, row by row."""
    down, across = np.divmod(np.arange(side * side), side)
    moves = cells[:, None, [2, 3, 2, 3]] * np.column_stack([across, down, 0 * down, 0 * down])
    return np.reshape(cells[:, None] + moves, (-1, 4))


def _pieces(rectangles: Array, tilted: Array) -> tuple[Array, Array]:
    """The places that sum every piece, and the rectangle that each piece is of."""
    x, y, width, height = rectangles.astype(np.int64).T
    most = MOST_PIXELS // (1 + tilted)
    piece_width = width.clip(1, most)
    piece_height = most // piece_width
    columns, rows = (-(-width // piece_width)).clip(1), (-(-height // piece_height)).clip(1)
    owners = np.arange(len(x)).repeat(columns * rows)
    row, column = np.divmod(np.arange(len(owners)) - np.searchsorted(owners, owners), columns[owners])
    sizes, tilted = np.column_stack([piece_width, piece_height])[owners], tilted[owners]
    before = np.column_stack([column, row]) * sizes
    starts = corners(np.column_stack([x[owners], y[owners], before]), tilted)[:, 3]
    points = corners(np.hstack([starts, np.minimum(sizes, rectangles[owners, 2:] - before)]), tilted)
    return np.column_stack([points.reshape(-1, 2), tilted.repeat(4)]), owners
