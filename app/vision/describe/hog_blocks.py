"""Pooling gradients into HOG's blocks, one line of the image at a time.

Each line of a cell's weights is a multiple of some profile. Rectangular blocks have only one profile for each column of
cells, so a line's votes are summed once under each, and shared among all the blocks that lie over that line.
"""

from typing import NamedTuple

import numpy as np

from app.vision.core.arrays import Array, Float32_1D, Float32_2D, Float32_3D, Int64_1D, Int64_2D, Uint32_2D
from app.vision.core.gradients import MASK_REACH_PX, Differences, line_slopes, strongest_of_three, turns
from app.vision.core.kernel import borrowing, kernel
from app.vision.core.vectors import aligned_empty, filled, load, square_root, store, total

NORMS = ("none", "l1", "l1-sqrt", "l2", "l2-hys")

_NONE, _L1, _L1_SQRT, _L2, _L2_HYS = range(len(NORMS))
_LANES = 16
_TOGETHER = 4
"""Blocks summed at once, so that no sum waits for the one before."""
_CLIP = 0.2


class Voting(NamedTuple):
    mask: Differences
    power: float
    """Of a gradient's magnitude: 0.5, 1 or 2."""
    bins: int
    signed: bool
    norm: int
    """An index into `NORMS`."""


class Pooling(NamedTuple):
    side: int
    stride: int
    cells: int
    profiles: Float32_2D
    strokes: Int64_2D
    """For each line of each cell: its profile, where that starts and stops, the line and the cell."""
    strengths: Float32_1D
    """What each stroke's profile is multiplied by."""
    phases: Int64_1D
    """Where the strokes start whose line, modulo the stride, is 0, 1 and so on. Within those, profiles come in turn."""


def pooling_for(weights: Array, stride: int) -> Pooling:
    """`weights` has shape (cells, side, side)."""
    peaks = weights.max(axis=2)
    cells, lines = np.nonzero(peaks)
    shapes = (weights[cells, lines] / peaks[cells, lines, None]).round(6).astype(np.float32)
    profiles, kinds = np.unique(shapes, axis=0, return_inverse=True)
    firsts, stops = (shapes > 0).argmax(axis=1), weights.shape[2] - (shapes[:, ::-1] > 0).argmax(axis=1)
    order = np.lexsort((kinds, lines % stride))
    strokes = np.column_stack([kinds, firsts, stops, lines, cells])[order]
    phases = np.searchsorted(lines[order] % stride, np.arange(stride + 1))
    return Pooling(
        weights.shape[1], stride, len(weights), profiles, strokes, peaks[cells, lines][order].astype(np.float32), phases
    )


@kernel
def fill_blocks(values: Float32_3D, voting: Voting, pooling: Pooling, blocks: Float32_3D) -> None:
    """`values` is the image under `blocks`, with one or three channels, and a border of `MASK_REACH_PX`."""
    (rows, columns), (side, stride, cells) = blocks.shape[:2], pooling[:3]
    width, channels, depth = (columns - 1) * stride + side, values.shape[2], -(-voting.bins // _LANES) * _LANES
    flat, line_step = values.ravel(), values.shape[1] * channels
    slopes, polar = np.empty((2, width * channels), np.float32), np.empty((2, width), np.float32)
    votes, sums = aligned_empty(width * depth, np.float32), aligned_empty(columns * depth, np.float32)
    slots = np.empty((2, width), np.uint32)
    open_rows, block_size = min(-(-side // stride), rows), cells * depth
    pooled = aligned_empty(open_rows * columns * block_size, np.float32)  # its rows are used in rotation
    pooled.fill(0)
    for y in range((rows - 1) * stride + side):
        if y % stride >= side:
            continue
        first = (y + MASK_REACH_PX) * line_step + MASK_REACH_PX * channels
        line_slopes(flat, first, channels, line_step, voting.mask, slopes)
        _to_polar(slopes, voting, polar)
        _cast_votes(polar, voting.bins, depth, slots, votes)
        summed = -1
        for stroke in range(pooling.phases[y % stride], pooling.phases[y % stride + 1]):
            profile, row = pooling.strokes[stroke, 0], (y - pooling.strokes[stroke, 3]) // stride
            if 0 <= row < rows:
                if profile != summed:
                    _sum_under(votes, pooling, stroke, depth, sums)
                    summed = profile
                cell = row % open_rows * columns * block_size + pooling.strokes[stroke, 4] * depth
                _add(sums, pooling.strengths[stroke], depth, pooled[cell:], block_size)
        if y >= side - 1 and (y + 1 - side) % stride == 0:
            row = (y + 1 - side) // stride
            _close(pooled[row % open_rows * columns * block_size :], cells, depth, voting, blocks[row])


@borrowing
def _to_polar(slopes: Float32_2D, voting: Voting, polar: Float32_2D) -> None:
    """Each pixel's weight, and its place among the bins, in which the first one's centre is 1."""
    width, bins, per_turn = polar.shape[1], np.float32(voting.bins), np.float32(voting.bins * (2 - voting.signed))
    for x in range(width if slopes.shape[1] > width else 0):
        polar[0, x], polar[1, x] = strongest_of_three(slopes, x)
    for axis in range(2):
        for x in range(width if slopes.shape[1] == width else 0):
            polar[axis, x] = slopes[axis, x]
    for x in range(width):
        right, up = polar[0, x], polar[1, x]
        square, place = right * right + up * up, turns(right, up) * per_turn
        polar[0, x] = square if voting.power == 2 else np.sqrt(square)
        polar[1, x] = (place - bins if place >= bins else place) + np.float32(0.5)
    for x in range(width if voting.power < 1 else 0):
        polar[0, x] = np.sqrt(polar[0, x])


@borrowing
def _cast_votes(polar: Float32_2D, bins: int, depth: int, slots: Uint32_2D, votes: Float32_1D) -> None:
    """Share each pixel's weight between the two nearest bins."""
    for x in range(polar.shape[1]):  # apart from the scattered writes, so that it vectorises
        weight, later = polar[0, x], np.int32(polar[1, x])
        polar[1, x] = weight * (polar[1, x] - np.float32(later))
        polar[0, x] = weight - polar[1, x]
        slots[0, x] = x * depth + (later - 1 if later > 0 else bins - 1)
        slots[1, x] = x * depth + (later if later < bins else 0)
    votes.fill(0)
    for x in range(polar.shape[1]):
        votes[slots[0, x]], votes[slots[1, x]] = polar[0, x], polar[1, x]


@borrowing
def _sum_under(votes: Float32_1D, pooling: Pooling, stroke: int, depth: int, sums: Float32_1D) -> None:
    """For each column of blocks, the line's votes weighted by the stroke's profile."""
    profile, first, stop = pooling.strokes[stroke, 0], pooling.strokes[stroke, 1], pooling.strokes[stroke, 2]
    weights, last, step = pooling.profiles[profile, first:stop], len(sums) // depth - 1, pooling.stride * depth
    for column in range(0, last + 1, _TOGETHER):
        places = column, min(column + 1, last), min(column + 2, last), min(column + 3, last)
        for first_bin in range(0, depth, _LANES):
            a = b = c = d = filled(np.float32(0), _LANES)
            at = first * depth + first_bin
            for weight in weights:
                a += load(votes, at + places[0] * step, _LANES) * weight
                b += load(votes, at + places[1] * step, _LANES) * weight
                c += load(votes, at + places[2] * step, _LANES) * weight
                d += load(votes, at + places[3] * step, _LANES) * weight
                at += depth
            for lane, histogram in enumerate((a, b, c, d)):
                store(sums, places[lane] * depth + first_bin, histogram)


@borrowing
def _add(sums: Float32_1D, strength: float, depth: int, pooled: Float32_1D, block_size: int) -> None:
    for first_bin in range(0, depth, _LANES):
        for column in range(len(sums) // depth):
            at = column * block_size + first_bin
            store(pooled, at, load(pooled, at, _LANES) + load(sums, column * depth + first_bin, _LANES) * strength)


@borrowing
def _close(pooled: Float32_1D, cells: int, depth: int, voting: Voting, blocks: Float32_2D) -> None:
    """Move a finished row of blocks out of `pooled`, normalised."""
    size, norm = cells * depth, voting.norm
    for step in range(2 if norm == _L2_HYS else int(norm != _NONE)):
        for first in range(0, len(blocks) * size, size):
            _normalise(pooled, first, first + size, norm, _CLIP if norm == _L2_HYS and step == 0 else 1.0)
    for column in range(len(blocks)):
        for cell in range(cells):
            for own in range(voting.bins):
                blocks[column, np.uint64(cell * voting.bins + own)] = pooled[
                    np.uint64(column * size + cell * depth + own)
                ]
    for at in range(len(blocks) * size):
        pooled[at] = 0


@borrowing
def _normalise(values: Float32_1D, first: int, stop: int, norm: int, most: float) -> None:
    sums = filled(np.float32(0), _LANES)
    for at in range(first, stop, _LANES):
        lanes = load(values, at, _LANES)
        sums += lanes * lanes if norm >= _L2 else lanes
    gain = np.float32(1) / (np.sqrt(total(sums) + np.float32(1e-6)) if norm >= _L2 else total(sums) + np.float32(1e-3))
    for at in range(first, stop, _LANES):
        lanes = min(load(values, at, _LANES) * gain, most)
        store(values, at, square_root(lanes) if norm == _L1_SQRT else lanes)
