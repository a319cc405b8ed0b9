"""A level's edges as points, in one kernel: peaks of Sobel's gradient along a row or a column (Devernay, 1995).

That is how `probing` sees an edge. Chamfer matching needs neither Canny's hysteresis nor his edge map.
"""

import math

import numpy as np

from app.vision.core.arrays import Float32_2D, Uint8_2D
from app.vision.core.kernel import borrowing, inlined, kernel
from app.vision.core.vectors import as_bits, load, lowest_bit
from app.vision.match.pose.levels import blurred

U, V, NORMAL_U, NORMAL_V, CONTRAST, CROWDED, COLUMNS = range(7)
"""A point's place, its normal from dark to light, its step in grey levels, and whether other edges run beside it."""

_LANES = 64


@kernel
def edge_points(level: Uint8_2D, sigma_px: float, least_contrast: float) -> Float32_2D:
    """In reading order."""
    height, width = level.shape
    smooth, near = blurred(level, sigma_px**2, 1.0, (0.0, 0.0), level.shape), math.exp(-0.5 / sigma_px**2)
    gain = 4 * (1 + near) / (1 + 2 * near + 2 * near**4)  # the gradient on a step of one grey level
    squares, is_edge = np.zeros((height, width), np.float32), np.zeros(level.size + _LANES, np.uint8)
    for y in range(1, height - 1):
        row = squares[y, 1:]
        for x in range(width - 2):
            dx, dy = _gradient(smooth, x, y - 1)
            row[x] = dx * dx + dy * dy if abs(dx) > abs(dy) else -(dx * dx + dy * dy)  # the sign says where to look
    least, count = np.float32((least_contrast * gain) ** 2), 0
    for y in range(1, height - 1):
        above, row, below, marks = squares[y - 1], squares[y], squares[y + 1], is_edge[y * width + 1 :]
        for x in range(width - 2):
            on_row = (row[x + 1] > max(abs(row[x]), least)) & (row[x + 1] >= abs(row[x + 2]))
            marks[x] = on_row | (-row[x + 1] > max(abs(above[x + 1]), least)) & (-row[x + 1] >= abs(below[x + 1]))
            count += int(marks[x] > 0)
    points, count = np.zeros((count, COLUMNS), np.float32), 0
    for start in range(0, level.size, _LANES):
        marked = as_bits(load(is_edge, start, _LANES) > 0)
        while marked:
            at, marked = start + lowest_bit(marked), marked & (marked - 1)
            y, x = at // width, at % width
            across, down = int(squares[y, x] > 0), int(squares[y, x] < 0)
            before, after = math.sqrt(abs(squares[y - down, x - across])), math.sqrt(abs(squares[y + down, x + across]))
            here, (dx, dy) = math.sqrt(abs(squares[y, x])), _gradient(smooth, x - 1, y - 1)
            shift = (after - before) / max(4 * here - 2 * (before + after), 1e-3)
            points[count, U], points[count, V] = x + across * shift, y + down * shift
            points[count, NORMAL_U], points[count, NORMAL_V] = dx / here, dy / here
            points[count, CONTRAST] = here / gain
            count += 1
    return points


@borrowing
def _gradient(image: Uint8_2D, left: int, top: int) -> tuple[np.float32, np.float32]:
    x, y, one, two = np.uint64(left), np.uint64(top), np.uint64(1), np.uint64(2)
    falling = np.int32(image[y + two, x + two]) - np.int32(image[y, x])
    rising = np.int32(image[y, x + two]) - np.int32(image[y + two, x])
    across = np.int32(image[y + one, x + two]) - np.int32(image[y + one, x])
    down = np.int32(image[y + two, x + one]) - np.int32(image[y, x + one])
    return np.float32(np.int32(falling + rising + 2 * across)), np.float32(np.int32(falling - rising + 2 * down))


@inlined
def direction_of(normal_x: float, normal_y: float) -> float:
    """In half turns, from 0 to 2, and to a tenth of a degree: a fraction of the time that `atan2` takes."""
    ratio = (abs(normal_y) - abs(normal_x)) / (abs(normal_y) + abs(normal_x))
    in_quadrant = 0.25 + ratio * (0.3168 - ratio**2 * (0.0919 - 0.0251 * ratio**2))
    in_half = in_quadrant if normal_x >= 0 else 1 - in_quadrant
    return in_half if normal_y >= 0 else 2 - in_half


@kernel
def thinned(points: Float32_2D, count: int) -> Float32_2D:
    """So many of them, evenly spread; with repeats, if that is more than there are."""
    chosen = np.empty((count, COLUMNS), np.float32)
    for row in range(count):
        source = row * len(points) // count
        for column in range(COLUMNS):
            chosen[row, column] = points[source, column]
    return chosen
