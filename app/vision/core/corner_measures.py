"""The three measures of a corner, and their peaks."""

from typing import Any

import numpy as np

from app.vision.core.arrays import Float32_1D, Float32_2D, Float32_3D, Float64_2D, Uint8_2D
from app.vision.core.kernel import borrowing, kernel

SHI_TOMASI, HARRIS, MORAVEC = range(3)
WINDOW_PX = 5
MARGIN_PX = 4  # the gradient, the window and the test for a peak each need neighbours

_HARRIS_K = np.float32(0.04)


@kernel
def list_peaks(grey: Uint8_2D, operator: int, floor: float, share: float, peaks: Float64_2D) -> int:
    """One pass down the image, which keeps only the last few rows of each stage, so that all stay in the cache.

    It lists x, y and the measure where that is above `floor`, and above `share` of the greatest so far.
    """
    height, width = grey.shape
    planes = 4 if operator == MORAVEC else 3
    products = np.zeros((4, WINDOW_PX, width), np.float32)
    sums, measures = np.zeros((4, width), np.float32), np.zeros((3, width), np.float32)
    is_peak = np.zeros(width // 8 * 8 + 8, np.uint8)
    eights = is_peak.view(np.uint64)
    count = 0
    for y in range(1, height - 1):
        _multiply(grey, y, operator, products)
        if y < WINDOW_PX:
            continue
        for plane in range(planes):
            _sum_rows(products[plane], y, sums[plane])
        _measure(sums, operator, measures, y % 3)
        if y < WINDOW_PX + 2:
            continue
        above, here, below = measures[(y - 2) % 3], measures[(y - 1) % 3], measures[y % 3]
        least = np.float32(floor)
        for x in range(width - 2 * MARGIN_PX):  # a measure lies three columns right of its place in the row
            earlier = max(max(above[x], above[x + 1]), max(above[x + 2], max(here[x], least)))
            later = max(max(below[x], below[x + 1]), max(below[x + 2], here[x + 2]))
            is_peak[x] = (here[x + 1] > earlier) & (here[x + 1] >= later)
        for eight in range(len(eights)):
            for x in range(8 * eight, 8 * eight + 8 if eights[eight] else 0):
                if is_peak[x]:
                    peaks[count, 0], peaks[count, 1], peaks[count, 2] = x + MARGIN_PX, y - 3, here[x + 1]
                    floor = max(floor, share * here[x + 1])
                    count += 1
    return count


@borrowing
def _multiply(grey: Uint8_2D, y: int, operator: int, products: Float32_3D) -> None:
    """The products of Sobel's gradients along row `y`; for Moravec, the squared changes under four shifts."""
    above, here, below = grey[y - 1], grey[y], grey[y + 1]
    slot = y % WINDOW_PX
    first, second, third, fourth = products[0, slot], products[1, slot], products[2, slot], products[3, slot]
    if operator == MORAVEC:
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
def _sum_rows(ring: Float32_2D, y: int, summed: Float32_1D) -> None:
    oldest, older, middle = ring[(y - 4) % WINDOW_PX], ring[(y - 3) % WINDOW_PX], ring[(y - 2) % WINDOW_PX]
    newer, newest = ring[(y - 1) % WINDOW_PX], ring[y % WINDOW_PX]
    for x in range(len(summed)):
        summed[x] = _weighted(oldest[x], older[x], middle[x], newer[x], newest[x])


@borrowing
def _measure(sums: Float32_2D, operator: int, measures: Float32_2D, slot: int) -> None:
    first, second, third, fourth, measured = sums[0], sums[1], sums[2], sums[3], measures[slot]
    if operator == MORAVEC:
        for x in range(len(measured) - 6):
            measured[x] = min(min(_window(first, x), _window(second, x)), min(_window(third, x), _window(fourth, x)))
        return
    for x in range(len(measured) - 6):
        xx, yy, xy = _window(first, x), _window(second, x), _window(third, x)
        if operator == HARRIS:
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
