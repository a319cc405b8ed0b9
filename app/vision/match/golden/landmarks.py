"""The few pixels of a reference that say where it lies: in each cell of a grid, three across the steepest edge."""

import math
from typing import NamedTuple

import numpy as np

from app.vision.core.arrays import Float32_1D, Float32_2D, Float64_2D, Float64_3D, Uint8_2D, Uint16_1D
from app.vision.core.kernel import borrowing, kernel
from app.vision.match.golden.knots import bend_at
from app.vision.match.pose.levels import Levels, octave

X, Y, SLOPE_X, SLOPE_Y, LEVEL, STEEPNESS, _FIELDS = range(7)
LEAST_POINTS = 24

_CELLS, _PROBES_PER_CELL, _ROW_BITS = 2500, 12, 5
_LEAST_SLOPE = 3
_OUTLIER_PX = np.float32(1)


class Landmarks(NamedTuple):
    """One level of the pyramid."""

    image: Uint8_2D
    reference: Uint8_2D
    step_px: float
    points: Float32_2D
    """A row for each field, and three columns for each edge. Places and slopes are in full-size pixels."""


@kernel
def landmarks_of(images: Levels, references: Levels, ignored: Uint8_2D, step_px: float, noise: float) -> Landmarks:
    """`ignored` is the reference's mask, or empty."""
    grey, step = octave(references, step_px), int(step_px)
    (height, width), cell_px = grey.shape, max(6, round(math.sqrt(grey.size / _CELLS)))
    stride, least_rise = max(1, cell_px // _PROBES_PER_CELL), int(2 * (_LEAST_SLOPE + noise / step_px))
    places, count = np.empty((3 * (height // cell_px + 1) * (width // cell_px + 1), 2), np.int64), 0
    steepest = np.empty(width, np.uint16)
    for top in range(2, height - 2, cell_px):
        _steepest_of_columns(grey, range(top, min(top + cell_px, height - 2), stride), steepest)
        for left in range(2, width - 2, cell_px):
            best = 0
            for column in range(left, min(left + cell_px, width - 2), stride):
                best = max(best, int(np.int64(steepest[column])) << 32 | column)
            x, y = best & 0xFFFFFFFF, top + (best >> 32) % (1 << _ROW_BITS) * stride
            dx, dy = _rises(grey, x, y)
            across, is_counted = int(abs(dx) > abs(dy)), best >> 32 + _ROW_BITS > least_rise
            for offset in range(-1, 2):
                column, row = x + offset * across, y + offset * (1 - across)
                places[count + 1 + offset, 0], places[count + 1 + offset, 1] = column, row
                is_counted &= not (ignored.size and ignored[row * step, column * step])
            count += 3 * is_counted
    points = np.empty((_FIELDS, count), np.float32)
    for at in range(count):
        x, y = places[at, 0], places[at, 1]
        dx, dy = _rises(grey, x, y)
        points[X, at], points[Y, at], points[LEVEL, at] = x * step, y * step, grey[y, x]
        points[SLOPE_X, at], points[SLOPE_Y, at] = dx / (2 * step_px), dy / (2 * step_px)
        points[STEEPNESS, at] = math.sqrt(dx * dx + dy * dy) / 2 + _LEAST_SLOPE
    return Landmarks(octave(images, step_px), grey, step_px, points)


@borrowing
def _rises(grey: Uint8_2D, x: int, y: int) -> tuple[np.float32, np.float32]:
    across = np.float32(grey[y, x + 1]) - np.float32(grey[y, x - 1])
    return across, np.float32(grey[y + 1, x]) - np.float32(grey[y - 1, x])


@borrowing
def _steepest_of_columns(grey: Uint8_2D, rows: range, steepest: Uint16_1D) -> None:
    """For each column, its greatest rise in x plus y, and in the low bits which of the rows has it."""
    inner = steepest[1:]
    for x in range(len(inner)):
        inner[x] = 0
    for number, y in enumerate(rows):
        above, here, below = grey[y - 1, 1:], grey[y], grey[y + 1, 1:]
        for x in range(len(here) - 2):
            across = max(here[x], here[x + 2]) - min(here[x], here[x + 2])
            down = max(above[x], below[x]) - min(above[x], below[x])
            inner[x] = max(inner[x], np.uint16(((np.uint16(across) + np.uint16(down)) << _ROW_BITS) + number))


@kernel
def sampled(marks: Landmarks, to_image: Float64_2D, bend: Float64_3D, shape: tuple[int, int]) -> Float32_1D:
    """The image's level where each point should be, or -1 outside it. `shape` is that of the whole image."""
    points, pixels, (height, width) = marks.points, marks.image.ravel(), marks.image.shape
    levels, row, one = np.empty(points.shape[1], np.float32), np.uint64(width), np.uint64(1)
    for first in range(0, len(levels), 3):
        bend_x, bend_y = bend_at(bend, shape, moved(to_image, points[X, first + 1], points[Y, first + 1]))
        for at in range(first, first + 3):
            x, y = moved(to_image, points[X, at], points[Y, at])
            x, y, levels[at] = (x + bend_x) / marks.step_px, (y + bend_y) / marks.step_px, -1
            if 0 <= x < width - 1 and 0 <= y < height - 1:
                cell, across, down = np.uint64(int(y) * width + int(x)), x - int(x), y - int(y)
                above = pixels[cell] * (1 - across) + pixels[cell + one] * across
                below = pixels[cell + row] * (1 - across) + pixels[cell + row + one] * across
                levels[at] = above + (below - above) * down
    return levels


@borrowing
def moved(matrix: Float64_2D, x: float, y: float) -> tuple[float, float]:
    return matrix[0, 0] * x + matrix[0, 1] * y + matrix[0, 2], matrix[1, 0] * x + matrix[1, 1] * y + matrix[1, 2]


@kernel
def compared(marks: Landmarks, seen: Float32_1D) -> tuple[Float32_1D, Float32_1D, float]:
    """The points' errors after evening the light, their weights, and the correlation."""
    expected, steepness = marks.points[LEVEL], marks.points[STEEPNESS]
    errors, weights = np.zeros(len(seen), np.float32), np.zeros(len(seen), np.float32)
    count = seen_sum = expected_sum = seen_squares = expected_squares = joint = 0.0
    for at in range(len(seen)):
        is_inside = np.float64(seen[at] >= 0)
        level, usual = is_inside * seen[at], is_inside * expected[at]
        count, seen_sum, expected_sum = count + is_inside, seen_sum + level, expected_sum + usual
        seen_squares, expected_squares = seen_squares + level * level, expected_squares + usual * usual
        joint += level * usual
    if count < LEAST_POINTS:
        return errors, weights, 0.0
    seen_norm = math.sqrt(max(seen_squares - seen_sum**2 / count, 1))
    expected_norm = math.sqrt(max(expected_squares - expected_sum**2 / count, 1))
    gain = np.float32(expected_norm / seen_norm)
    bias = np.float32((expected_sum - gain * seen_sum) / count)
    for at in range(len(seen)):
        errors[at] = gain * seen[at] + bias - expected[at]
        weights[at] = np.float32(seen[at] >= 0) / (np.float32(1) + (errors[at] / (_OUTLIER_PX * steepness[at])) ** 2)
    return errors, weights, (joint - seen_sum * expected_sum / count) / (seen_norm * expected_norm)
