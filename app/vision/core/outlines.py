"""The outer border of each region, as Moore's tracing gives it, but followed from run to run."""

import numpy as np

from app.vision.core.arrays import Int32_1D, Int32_2D, Int64_1D
from app.vision.core.kernel import borrowing, kernel
from app.vision.core.paths import Paths
from app.vision.core.regions import Runs

MOST_CORNERS = 20_000
"""A more ragged outline keeps only every second corner, or every third, and so on."""


def outlines(pieces: Runs, first_runs: Int64_1D) -> Paths:
    """For the piece that starts with each of these runs, the border pixels at which its outline turns.

    They run clockwise from the top-left one, and holes are left out. No two runs side by side may share a label.
    """
    row_runs = pieces.starts.searchsorted(np.arange(pieces.height + 1, dtype=np.int32) * pieces.width).astype(np.int32)
    corners = np.empty((4 * np.count_nonzero(pieces.labels) + 1, 2), np.int32)
    starts = np.zeros(len(first_runs) + 1, np.int32)
    _trace(pieces, row_runs, first_runs, corners, starts)
    return Paths(corners[: starts[-1]].copy(), starts)


@kernel
def _trace(runs: Runs, row_runs: Int32_1D, first_runs: Int64_1D, corners: Int32_2D, starts: Int32_1D) -> None:
    """The way leads down the runs' right ends, and up their left ends; `way` is 1 and -1."""
    for piece in range(len(first_runs)):
        own = corners[starts[piece] :]
        run, way = first_runs[piece], 1
        y, count = runs.starts[run] // runs.width, 0
        count = _extend(own, count, _end(runs, run, y, -1), y)
        while True:
            x = _end(runs, run, y, way)
            count = _extend(own, count, x, y)
            if way < 0 and run == first_runs[piece]:
                break
            onward = _touching(runs, row_runs, run, y, way)
            if onward < 0:
                way = -way
                continue
            onward_x = _end(runs, onward, y + way, way)
            if (onward_x - x) * way > 0:
                count = _extend(own, count, x + way, y + way)
                beside = _next_in_row(runs, run, y, way, onward_x + way)
                if beside >= 0:  # a bay, which ends where that run begins
                    run, way = beside, -way
                    count = _extend(own, count, _end(runs, run, y, way) + way, y - way)
                    continue
            elif onward_x != x:
                count = _extend(own, count, onward_x + way, y)
            run, y = onward, y + way

        count = max(count - 1, 1)  # the last is the first again
        stride = (count - 1) // MOST_CORNERS + 1
        count = (count - 1) // stride + 1
        for kept in range(count if stride > 1 else 0):
            own[kept, 0], own[kept, 1] = own[kept * stride, 0], own[kept * stride, 1]
        starts[piece + 1] = starts[piece] + count


@borrowing
def _end(runs: Runs, run: int, y: int, way: int) -> int:
    """The x of a run's last pixel that way."""
    return int((runs.starts[run + 1] - 1 if way > 0 else runs.starts[run]) - y * runs.width)


@borrowing
def _touching(runs: Runs, row_runs: Int32_1D, run: int, y: int, way: int) -> int:
    """Of the runs of its label that touch it in the next row, the furthest that way; or -1."""
    if not 0 <= y + way < runs.height:
        return -1
    first, last = row_runs[y + way], row_runs[y + way + 1]
    pixel = (y + way) * runs.width + _end(runs, run, y, way) + way
    other, count = first, last - first
    while count > 1:
        half = count >> 1
        other += half * (runs.starts[np.uint64(other + half)] <= pixel)
        count -= half
    while first <= other < last and (_end(runs, other, y + way, way) - _end(runs, run, y, -way)) * way >= -1:
        if runs.labels[other] == runs.labels[run]:
            return int(other)
        other -= way
    return -1


@borrowing
def _next_in_row(runs: Runs, run: int, y: int, way: int, last_x: int) -> int:
    """The next run of its label that way which begins by `last_x`, or -1."""
    other, last_x = run, min(max(last_x, 0), runs.width - 1)
    while (last_x - _end(runs, other, y, way)) * way > 0:
        other += way
        if runs.labels[other] == runs.labels[run]:
            return other
    return -1


@borrowing
def _extend(corners: Int32_2D, count: int, x: int, y: int) -> int:
    """Add a point, in place of the last one if that lies on the way to it. Gives the new count."""
    if count:
        right, down = x - corners[count - 1, 0], y - corners[count - 1, 1]
        if right == 0 and down == 0:
            return count
        if count > 1:
            dx, dy = corners[count - 1, 0] - corners[count - 2, 0], corners[count - 1, 1] - corners[count - 2, 1]
            count -= (right * dy == down * dx) & (right * dx + down * dy > 0)
    corners[count, 0], corners[count, 1] = x, y
    return count + 1
