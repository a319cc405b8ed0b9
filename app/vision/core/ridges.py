"""The last two steps of Canny's detector: thinning the gradient to its ridges, and hysteresis."""

import math

import cv2
import numpy as np

from app.vision.core.arrays import Int16_2D, Uint8_1D, Uint8_2D, Uint32_1D
from app.vision.core.kernel import kernel

_WEAK, _STRONG = np.uint8(1), np.uint8(255)
_TAN_22_5 = np.float32(math.tan(math.pi / 8))


def ridge_mask(dx: Int16_2D, dy: Int16_2D, low: float, high: float) -> Uint8_2D:
    """255 on ridges of the gradient's length that are above `low`, and joined to one above `high`."""
    height, width = dx.shape
    marks = np.zeros((height + 2, width + 2), np.uint8)
    _mark_ridges(dx, dy, np.float32(low**2), np.float32(high**2), marks)
    if low < high:
        _promote(marks.ravel(), width + 2, np.empty(marks.size, np.uint32))
    return cv2.threshold(marks[1:-1, 1:-1], int(_WEAK), 255, cv2.THRESH_BINARY)[1]


@kernel
def _mark_ridges(dx: Int16_2D, dy: Int16_2D, low: np.float32, high: np.float32, marks: Uint8_2D) -> None:
    """Thresholds are squared. Neighbours are all read and then chosen between, so that the loop vectorises."""
    height, width = dx.shape
    squares = np.zeros((3, width + 2), np.float32)
    for y in range(-1, height):
        above, here, below = squares[(y - 1) % 3], squares[y % 3], squares[(y + 1) % 3]
        across, down, is_inside = dx[min(y + 1, height - 1)], dy[min(y + 1, height - 1)], np.float32(y + 1 < height)
        for x in range(width):
            below[x + 1] = is_inside * (np.float32(across[x]) ** 2 + np.float32(down[x]) ** 2)
        across, down, marked = dx[y], dy[y], marks[y + 1]
        for x in range(width if y >= 0 else 0):
            slope_x, slope_y, square = np.float32(across[x]), np.float32(down[x]), here[x + 1]
            on_row = (square > here[x]) & (square >= here[x + 2])
            on_column = (square > above[x + 1]) & (square >= below[x + 1])
            on_fall, on_rise = (
                (square > above[x]) & (square > below[x + 2]),
                (square > above[x + 2]) & (square > below[x]),
            )
            is_flat, is_steep = abs(slope_y) < _TAN_22_5 * abs(slope_x), abs(slope_x) < _TAN_22_5 * abs(slope_y)
            on_diagonal = on_fall if slope_x * slope_y > 0 else on_rise
            is_ridge = on_row if is_flat else on_column if is_steep else on_diagonal
            marked[x + 1] = (_STRONG if square > high else _WEAK) if is_ridge & (square > low) else np.uint8(0)


@kernel
def _promote(marks: Uint8_1D, stride: int, stack: Uint32_1D) -> None:
    """Flood along weak pixels from those that touch a strong one, which a vectorised pass over each row finds."""
    touches = np.zeros(stride // 8 * 8 + 8, np.uint8)
    eights = touches.view(np.uint64)
    for start in range(stride, len(marks) - stride, stride):
        above, here, below = marks[start - stride :], marks[start:], marks[start + stride :]
        for x in range(stride - 2):
            around = above[x] | above[x + 1] | above[x + 2] | here[x] | here[x + 2] | below[x] | below[x + 1]
            touches[x] = (here[x + 1] == _WEAK) & (np.uint8(around | below[x + 2]) == _STRONG)
        waiting = 0
        for eight in range(len(eights)):
            for x in range(8 * eight, 8 * eight + 8 if eights[eight] else 0):
                stack[waiting] = start + x + 1
                waiting += touches[x]
        for seed in stack[:waiting]:
            marks[seed] = _STRONG
        while waiting:
            waiting -= 1
            pixel = stack[waiting]
            for step in (-stride - 1, -stride, -stride + 1, -1, 1, stride - 1, stride, stride + 1):
                neighbour = np.uint32(pixel + step)
                if marks[neighbour] == _WEAK:
                    marks[neighbour], stack[waiting] = _STRONG, neighbour
                    waiting += 1
