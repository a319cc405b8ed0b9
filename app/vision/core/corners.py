"""Corners, after Moravec (1980), Harris and Stephens (1988), and Shi and Tomasi (1994).

Every measure is rescaled to the contrast of the square corner that would give it, as a share of black to white.
"""

from typing import Any, Literal

import cv2
import numpy as np

from app.vision.core.arrays import Float32_1D, Float32_2D, Float64_2D, Uint8_2D
from app.vision.core.cpu import spread
from app.vision.core.geometry import mapped_points
from app.vision.core.kernel import kernel
from app.vision.core.lanes import borrowing
from app.vision.core.large_images import bands, reduced, reduction
from app.vision.core.records import Frame

Operator = Literal["shi-tomasi", "harris", "moravec"]

WINDOW_PX = 5

_OPERATORS = {"shi-tomasi": 0, "harris": 1, "moravec": 2}
_WHITE_ON_BLACK = {"shi-tomasi": (1e8, 2), "harris": (4.4e15, 4), "moravec": (5.6e6, 2)}
"""A measure's value on the strongest square corner, and the power of the contrast that it grows with."""
_HARRIS_K = np.float32(0.04)
_MARGIN_PX = 4  # the gradient, the window and the test for a peak each need neighbours
_FAINTEST, _SHARE_OF_BEST = 0.02, 0.25
_MOST_CANDIDATES = 100_000
_REFINEMENT = (cv2.TERM_CRITERIA_COUNT + cv2.TERM_CRITERIA_EPS, 4, 0.05)


def find_corners(
    grey: Uint8_2D,
    limit: int,
    operator: Operator = "shi-tomasi",
    threshold: float | None = None,
    window_px: float | None = None,
    min_distance_px: float | None = None,
) -> Float64_2D:
    """Rows of x, y and score, best first. With no `threshold`, those that reach a quarter of the best score."""
    factor = reduction(max(grey.shape) / 1000 if window_px is None else window_px / WINDOW_PX)
    small = reduced(grey, factor)
    found = _candidates(small, operator, threshold)
    distance_px = float(WINDOW_PX if min_distance_px is None else min_distance_px / factor)
    found = found[: _keep_apart(found, distance_px, limit + limit // 8 + 4)]
    found[:, :2] = mapped_points(_refined(small, found[:, :2], 3), Frame(scale=factor))
    if factor > 1:
        found[:, :2] = _refined(grey, found[:, :2], min(2 * factor, 12))
    found = found[: _keep_apart(found, max(factor * distance_px, 1.0), limit)]  # some will have moved together
    return found


def _refined(grey: Uint8_2D, places: Float64_2D, reach_px: int) -> Float64_2D:
    """Where the edges round each place meet (Förstner and Gülch, 1987)."""
    if not len(places) or min(grey.shape) < 2 * reach_px + 5:
        return places
    return cv2.cornerSubPix(grey, places.astype(np.float32), (reach_px, reach_px), (-1, -1), _REFINEMENT)


def _candidates(grey: Uint8_2D, operator: Operator, threshold: float | None) -> Float64_2D:
    if min(grey.shape) <= 2 * _MARGIN_PX:
        return np.empty((0, 3))
    strongest, power = _WHITE_ON_BLACK[operator]
    floor = strongest * (_FAINTEST if threshold is None else max(threshold, 1e-3)) ** power
    share = _SHARE_OF_BEST**power if threshold is None else 0.0

    def search(band: tuple[int, int]) -> Float64_2D:
        top = max(band[0] - _MARGIN_PX, 0)
        rows = grey[top : band[1] + _MARGIN_PX]
        peaks = np.empty(((len(rows) + 1) // 2 * (rows.shape[1] // 2), 3))
        peaks = peaks[: _list_peaks(rows, _OPERATORS[operator], floor, share, peaks)].copy()
        peaks[:, 1] += top
        return peaks

    found = np.concatenate(spread(search, bands(grey, 64)))
    found = found[found[:, 2] >= share * found[:, 2].max(initial=0)]
    found = found[np.argsort(-found[:, 2])[:_MOST_CANDIDATES]]
    found[:, 2] = np.minimum(found[:, 2] / strongest, 1) ** (1 / power)
    return np.asarray(found)


@kernel
def _list_peaks(grey: Uint8_2D, operator: int, floor: float, share: float, peaks: Float64_2D) -> int:
    """One pass down the image, which keeps only the last few rows of each stage, so that all stay in the cache."""
    height, width = grey.shape
    planes = 4 if operator == 2 else 3
    products = np.zeros((4 * WINDOW_PX, width), np.float32)
    sums, measures = np.zeros((4, width), np.float32), np.zeros((3, width), np.float32)
    is_peak = np.zeros(width // 8 * 8 + 8, np.uint8)
    eights = is_peak.view(np.uint64)
    count = 0
    for y in range(1, height - 1):
        _multiply(grey, y, operator, products)
        if y < WINDOW_PX:
            continue
        for plane in range(planes):
            _sum_rows(products, plane, y, sums)
        _measure(sums, operator, measures, y % 3)
        if y < WINDOW_PX + 2:
            continue
        above, here, below = measures[(y - 2) % 3], measures[(y - 1) % 3], measures[y % 3]
        least = np.float32(floor)
        for x in range(width - 2 * _MARGIN_PX):  # a measure lies three columns right of its place in the row
            earlier = max(max(above[x], above[x + 1]), max(above[x + 2], max(here[x], least)))
            later = max(max(below[x], below[x + 1]), max(below[x + 2], here[x + 2]))
            is_peak[x] = (here[x + 1] > earlier) & (here[x + 1] >= later)
        for eight in range(len(eights)):
            for x in range(8 * eight, 8 * eight + 8 if eights[eight] else 0):
                if is_peak[x]:
                    peaks[count, 0], peaks[count, 1], peaks[count, 2] = x + _MARGIN_PX, y - 3, here[x + 1]
                    floor = max(floor, share * here[x + 1])
                    count += 1
    return count


@borrowing
def _multiply(grey: Uint8_2D, y: int, operator: int, products: Float32_2D) -> None:
    """The products of Sobel's gradients along row `y`; for Moravec, the squared changes under four shifts."""
    above, here, below = grey[y - 1], grey[y], grey[y + 1]
    slot = 4 * (y % WINDOW_PX)
    first, second, third, fourth = products[slot], products[slot + 1], products[slot + 2], products[slot + 3]
    if operator == 2:
        for x in range(len(here) - 2):
            first[x] = np.float32(np.int32(here[x + 2]) - np.int32(here[x])) ** 2
            second[x] = np.float32(np.int32(below[x + 1]) - np.int32(above[x + 1])) ** 2
        for x in range(len(here) - 2):
            third[x] = np.float32(np.int32(below[x + 2]) - np.int32(above[x])) ** 2
            fourth[x] = np.float32(np.int32(below[x]) - np.int32(above[x + 2])) ** 2
        return
    for x in range(len(here) - 2):
        falling, rising = np.float32(below[x + 2]) - above[x], np.float32(above[x + 2]) - below[x]
        across, down = np.float32(here[x + 2]) - here[x], np.float32(below[x + 1]) - above[x + 1]
        dx, dy = falling + rising + across + across, falling - rising + down + down
        first[x], second[x], third[x] = dx * dx, dy * dy, dx * dy


@borrowing
def _sum_rows(products: Float32_2D, plane: int, y: int, sums: Float32_2D) -> None:
    oldest, older, middle = (
        products[4 * ((y - 4) % 5) + plane],
        products[4 * ((y - 3) % 5) + plane],
        products[4 * ((y - 2) % 5) + plane],
    )
    newer, newest, summed = products[4 * ((y - 1) % 5) + plane], products[4 * (y % 5) + plane], sums[plane]
    for x in range(len(summed)):
        summed[x] = _weighted(oldest[x], older[x], middle[x], newer[x], newest[x])


@borrowing
def _measure(sums: Float32_2D, operator: int, measures: Float32_2D, slot: int) -> None:
    first, second, third, fourth, measured = sums[0], sums[1], sums[2], sums[3], measures[slot]
    if operator == 2:
        for x in range(len(measured) - 6):
            measured[x] = min(min(_window(first, x), _window(second, x)), min(_window(third, x), _window(fourth, x)))
        return
    for x in range(len(measured) - 6):
        xx, yy, xy = _window(first, x), _window(second, x), _window(third, x)
        if operator == 1:
            measured[x] = xx * yy - xy * xy - _HARRIS_K * (xx + yy) ** 2
        else:
            measured[x] = xx + yy - np.sqrt((xx - yy) ** 2 + (xy + xy) ** 2)


@borrowing
def _window(row: Float32_1D, x: int) -> Any:
    return _weighted(row[x], row[x + 1], row[x + 2], row[x + 3], row[x + 4])


@borrowing
def _weighted(first: Any, second: Any, third: Any, fourth: Any, fifth: Any) -> Any:
    """Binomial weights, close to a Gaussian of one pixel."""
    return first + fifth + np.float32(4) * (second + fourth) + np.float32(6) * third


@kernel
def _keep_apart(corners: Float64_2D, distance: float, limit: int) -> int:
    """Move to the front the first `limit` corners that are `distance` from all those before, and give their number."""
    count = 0
    for row in range(len(corners)):
        x, y, is_crowded = corners[row, 0], corners[row, 1], False
        for kept in range(count):
            is_crowded |= (corners[kept, 0] - x) ** 2 + (corners[kept, 1] - y) ** 2 < distance**2
        if not is_crowded:
            corners[count, 0], corners[count, 1], corners[count, 2] = x, y, corners[row, 2]
            count += 1
            if count == limit:
                break
    return count
