"""The outer border of each region, by Moore's tracing on the runs themselves."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise

import numpy as np
from typing_extensions import TypedDict

from app.vision.core.arrays import Int32_1D, Int32_2D
from app.vision.core.cpu import check_deadline
from app.vision.core.geometry import Point
from app.vision.core.kernel import borrowing, kernel
from app.vision.core.regions import Runs

MOST_CORNERS = 20_000
"""A more ragged outline keeps only every second corner, or every fourth, and so on."""

STEP_X = np.array([1, 1, 0, -1, -1, -1, 0, 1])
STEP_Y = np.array([0, 1, 1, 1, 0, -1, -1, -1])
"""To a pixel's eight neighbours, clockwise from the right."""


class Vertex(TypedDict):
    """A point of an outline or a chain."""

    x: int
    y: int


def as_vertices(paths: Sequence[Int32_2D], origin: Point) -> list[list[Vertex]]:
    """For an answer, in the whole image's coordinates. There are thousands, and `Point`s take far longer to make."""
    points = np.concatenate([np.empty((0, 2), np.int32), *paths]) + np.array([origin.x, origin.y], np.int32)
    vertices: list[Vertex] = [{"x": x, "y": y} for x, y in zip(*points.T.tolist(), strict=True)]
    return [vertices[start:end] for start, end in pairwise(accumulate(map(len, paths), initial=0))]


def outlines(runs: Runs) -> Iterator[Int32_2D]:
    """For label 1, label 2 and so on, the x and y of the border pixels at which its outline turns.

    They run clockwise from the top-left one. Holes are left out, and so are a region's smaller pieces.
    """
    pieces = runs.pieces()
    first_runs = pieces.first_runs()[np.argsort(-pieces.areas()[1:], kind="stable")]
    _, largest = np.unique(runs.labels[first_runs], return_index=True)
    row_runs = np.searchsorted(runs.starts, np.arange(runs.height + 1, dtype=np.int32) * runs.width).astype(np.int32)
    corners = np.empty((MOST_CORNERS, 2), np.int32)
    for run in first_runs[largest].tolist():
        check_deadline()
        yield corners[: _trace(runs, row_runs, run, corners)].copy()


@borrowing
def _label_at(runs: Runs, row_runs: Int32_1D, x: int, y: int) -> int:
    if x < 0 or y < 0 or x >= runs.width or y >= runs.height:
        return 0
    run, count, pixel = row_runs[y], row_runs[y + 1] - row_runs[y], y * runs.width + x
    while count > 1:
        half = count >> 1
        run += half * (runs.starts[run + half] <= pixel)
        count -= half
    return int(runs.labels[run])


@kernel
def _trace(runs: Runs, row_runs: Int32_1D, first_run: int, corners: Int32_2D) -> int:
    """Fills `corners`, and gives their number."""
    label = runs.labels[first_run]
    start_y, start_x = divmod(runs.starts[first_run], runs.width)
    x, y = start_x, start_y
    corners[0, 0], corners[0, 1] = x, y
    heading, first_heading = 0, -1
    turns, stride = 0, 1
    while True:
        onward = -1
        for turn in range(-2, 5):  # from hard left, which keeps the outside on that hand
            trial = (heading + turn) & 7
            if _label_at(runs, row_runs, x + STEP_X[trial], y + STEP_Y[trial]) == label:
                onward = trial
                break
        if onward < 0 or (onward == first_heading and x == start_x and y == start_y):
            return turns // stride + 1
        if first_heading < 0:
            first_heading = onward
        elif onward != heading:
            turns += 1
            if turns == stride * len(corners):
                stride *= 2
                for kept in range(len(corners) // 2):
                    corners[kept, 0], corners[kept, 1] = corners[2 * kept, 0], corners[2 * kept, 1]
            if turns & (stride - 1) == 0:
                corners[turns // stride, 0], corners[turns // stride, 1] = x, y
        heading = onward
        x, y = x + STEP_X[heading], y + STEP_Y[heading]
