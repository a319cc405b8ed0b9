"""Merging raw hits into objects, by the rules of OpenCV's `groupRectangles`.

OpenCV compares every pair. Here boxes are sorted by x, and each is compared only with those near enough to matter.
"""

from typing import NamedTuple

import numpy as np

from app.vision.core.arrays import Bool_1D, Float64_1D, Int32_1D, Int64_1D, Int64_2D
from app.vision.core.cpu import check_deadline
from app.vision.core.kernel import kernel
from app.vision.core.regions import join, root

_TOLERANCE = 0.2
_HITS_BETWEEN_DEADLINE_CHECKS = 4096


class Groups(NamedTuple):
    boxes: Int64_2D
    hits: Int64_1D
    margins: Float64_1D
    """The most by which any of its hits passed the last stage."""


def grouped(boxes: Int64_2D, margins: Float64_1D, min_neighbors: int) -> Groups:
    """The mean box of each set of like hits. Those of more than `min_neighbors` hits are OpenCV's answer."""
    if min_neighbors == 0:
        return Groups(boxes, np.ones(len(boxes), np.int64), margins)
    by_x = np.argsort(boxes[:, 0], kind="stable")
    boxes, margins, leaders = boxes[by_x], margins[by_x], np.arange(len(boxes), dtype=np.int32)
    for start in range(0, len(boxes), _HITS_BETWEEN_DEADLINE_CHECKS):
        check_deadline()
        _join_like_boxes(boxes, start, min(start + _HITS_BETWEEN_DEADLINE_CHECKS, len(boxes)), leaders)
    _, members, hits = np.unique(leaders, return_inverse=True, return_counts=True)
    totals = np.column_stack([np.bincount(members, part, len(hits)) for part in boxes.T])
    means = np.rint(totals.astype(np.float32) * (1 / hits.astype(np.float32))[:, None]).astype(np.int64)
    best_margins = np.zeros(len(hits))
    np.maximum.at(best_margins, members, margins)

    by_x = np.argsort(means[:, 0], kind="stable")
    kept = by_x[~_swallowed(means[by_x], hits[by_x], min_neighbors)]
    return Groups(means[kept], hits[kept], best_margins[kept])


@kernel
def _join_like_boxes(boxes: Int64_2D, start: int, stop: int, leaders: Int32_1D) -> None:
    """Union-find, joining boxes `start` to `stop` with later ones. The last call points every box at its leader."""
    for box in range(start, stop):
        x, y, width, height = boxes[box, 0], boxes[box, 1], boxes[box, 2], boxes[box, 3]
        farthest = int(_TOLERANCE * (width + height) / 2) + 1
        for other in range(box + 1, len(boxes)):
            across, down = boxes[other, 0] - x, boxes[other, 1] - y
            if across > farthest:
                break
            if abs(down) > farthest:
                continue
            other_width, other_height = boxes[other, 2], boxes[other, 3]
            apart = max(across, abs(down), abs(across + other_width - width), abs(down + other_height - height))
            if apart <= _TOLERANCE * (min(width, other_width) + min(height, other_height)) / 2:
                join(leaders, root(leaders, box), root(leaders, other))
    if stop == len(boxes):
        for box in range(len(boxes)):
            leaders[box] = leaders[leaders[box]]


@kernel
def _swallowed(boxes: Int64_2D, hits: Int64_1D, min_neighbors: int) -> Bool_1D:
    """Which groups lie inside a stronger one. A group that OpenCV would have dropped swallows none of its answers."""
    swallowed = np.zeros(len(boxes), np.bool_)
    for outer in range(len(boxes)):
        slack_x, slack_y = round(boxes[outer, 2] * _TOLERANCE), round(boxes[outer, 3] * _TOLERANCE)
        left, right = boxes[outer, 0] - slack_x, boxes[outer, 0] + boxes[outer, 2] + slack_x
        top, bottom = boxes[outer, 1] - slack_y, boxes[outer, 1] + boxes[outer, 3] + slack_y
        first = outer
        while first > 0 and boxes[first - 1, 0] >= left:
            first -= 1
        for inner in range(first, len(boxes)):
            x, y = boxes[inner, 0], boxes[inner, 1]
            if x > right:
                break
            if inner != outer and y >= top and x + boxes[inner, 2] <= right and y + boxes[inner, 3] <= bottom:
                if hits[outer] > min_neighbors:
                    swallowed[inner] |= hits[outer] > max(3, hits[inner]) or hits[inner] < 3
                else:
                    swallowed[inner] |= hits[outer] > hits[inner]
    return swallowed
