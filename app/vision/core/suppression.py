"""Non-maximum suppression: of several answers for one object, keep the best."""

import numpy as np

from app.vision.core.arrays import Array, Float32_2D, Float64_1D, Float64_2D, Int64_1D
from app.vision.core.kernel import kernel


def suppress(
    boxes: Array, scores: Array, max_overlap: float, *, of_smaller: bool = False, angles_deg: Array | None = None
) -> Int64_1D:
    """The rows to keep, best first: those that overlap no better kept one by more than `max_overlap`.

    Overlap is the shared area over the union, or with `of_smaller` over the smaller box, which also drops a part
    found inside its whole. With `angles_deg` each box is turned about its centre, and a pair is compared as if both
    had the better one's angle. Time grows with boxes times kept boxes, so pass some tens of thousands at most.
    """
    keeper = keepers(boxes, scores, max_overlap, of_smaller=of_smaller, angles_deg=angles_deg)
    kept = np.flatnonzero(keeper == np.arange(len(keeper)))
    return kept[np.argsort(-scores[kept], kind="stable")]


def keepers(
    boxes: Array, scores: Array, max_overlap: float, *, of_smaller: bool = False, angles_deg: Array | None = None
) -> Int64_1D:
    """For each row, the row that `suppress` keeps in its place: itself, if it is kept."""
    turns = np.zeros(len(boxes)) if angles_deg is None else np.radians(angles_deg, dtype=np.float64)
    best_first = np.argsort(-scores, kind="stable")
    keeper = np.empty(len(boxes), np.int64)
    _assign_keepers(np.array(boxes, np.float64, order="C"), turns, best_first, float(max_overlap), of_smaller, keeper)
    return keeper


def peaks(scores: Float32_2D, floor: float) -> Float64_2D:
    """Rows of x, y and score: the places above `floor` that none of their eight neighbours beats.

    Of equal neighbours, only the first in reading order counts.
    """
    found = np.empty((((scores.shape[0] + 1) // 2) * ((scores.shape[1] + 1) // 2), 3))
    return found[: list_peaks(scores, np.float32(floor), found)].copy()


@kernel
def _assign_keepers(
    boxes: Float64_2D, turns: Float64_1D, best_first: Int64_1D, max_overlap: float, of_smaller: bool, keeper: Int64_1D
) -> None:
    kept = np.empty((len(boxes), 7))
    count = 0
    for row in best_first:
        width, height = boxes[row, 2], boxes[row, 3]
        x, y = boxes[row, 0] + width / 2, boxes[row, 1] + height / 2
        keeper[row] = row
        for other in range(count):
            right, down = x - kept[other, 0], y - kept[other, 1]
            kept_width, kept_height, cosine, sine = kept[other, 2], kept[other, 3], kept[other, 4], kept[other, 5]
            across = min((width + kept_width) / 2 - abs(right * cosine - down * sine), width, kept_width)
            if across <= 0:
                continue
            shared = across * min((height + kept_height) / 2 - abs(right * sine + down * cosine), height, kept_height)
            area, kept_area = width * height, kept_width * kept_height
            if shared > max_overlap * (min(area, kept_area) if of_smaller else area + kept_area - shared):
                keeper[row] = int(kept[other, 6])
                break
        if keeper[row] == row:
            for column, value in enumerate((x, y, width, height, np.cos(turns[row]), np.sin(turns[row]), float(row))):
                kept[count, column] = value
            count += 1


@kernel
def list_peaks(scores: Float32_2D, floor: np.float32, found: Float64_2D) -> int:
    """`peaks`, for kernels: fill the first rows of `found`, and count them."""
    rows, columns = scores.shape
    count = 0
    for y in range(rows):
        above_floor = False
        for x in range(columns):  # vectorises, and rules out most rows
            above_floor |= scores[y, x] > floor
        for x in range(columns if above_floor else 0):
            score = scores[y, x]
            if not score > floor:
                continue
            is_peak = True
            for near_y in range(max(y - 1, 0), min(y + 2, rows)):
                for near_x in range(max(x - 1, 0), min(x + 2, columns)):
                    is_earlier = near_y * columns + near_x < y * columns + x
                    is_peak &= scores[near_y, near_x] < score if is_earlier else scores[near_y, near_x] <= score
            if is_peak:
                found[count, 0], found[count, 1], found[count, 2] = x, y, score
                count += 1
    return count
