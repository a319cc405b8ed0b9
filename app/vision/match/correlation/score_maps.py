"""A small template's score at every position of an image, summed directly."""

import math
from typing import Any, NamedTuple

import numpy as np

from app.vision.core.arrays import Array, Float32_1D, Float32_2D, Float32_3D, Float64_1D, Int64_1D, Uint8_2D
from app.vision.core.kernel import inlined, kernel
from app.vision.match.correlation.metrics import ABSOLUTE_DIFFERENCE, MID_GREY, Metric, score_of
from app.vision.match.correlation.patches import Patch

_CHUNK = 1024  # positions summed at once: their sums and pixels stay in the first-level cache
_GROUP = 8  # taps added in one pass over a chunk, so that its sums are loaded and stored less often
MOST_DIRECT_TAPS = 4096
"""In one call, so that the deadline is checked often enough."""


class Stamp(NamedTuple):
    """A template at one angle and scale, on the image's own grid: taps, measured from the pixel that is scored."""

    dx: Int64_1D
    dy: Int64_1D
    values: Float32_1D


@kernel
def stamp_of(patch: Patch, angle: float, zoom: float) -> Stamp:
    """The patch turned and zoomed about its middle, which lies half a pixel on along each side that is even."""
    values, shown, (height, width) = patch.values, patch.shown, patch.values.shape
    middle_x, middle_y = (width - 1) / 2, (height - 1) / 2
    phase = middle_x % 1, middle_y % 1
    cos, sin = math.cos(angle), math.sin(angle)
    reach_x = int(zoom * (abs(cos) * width + abs(sin) * height) / 2) + 1
    reach_y = int(zoom * (abs(sin) * width + abs(cos) * height) / 2) + 1
    most, count = int((zoom * width + 2) * (zoom * height + 2)), 0
    dx, dy, taps = np.empty(most, np.int64), np.empty(most, np.int64), np.empty(most, np.float32)
    for row in range(-reach_y, reach_y + 1):
        for column in range(-reach_x, reach_x + 1):
            u = middle_x + (cos * (column - phase[0]) - sin * (row - phase[1])) / zoom
            v = middle_y + (sin * (column - phase[0]) + cos * (row - phase[1])) / zoom
            nearest_x, nearest_y = math.floor(u + 0.5), math.floor(v + 0.5)
            if 0 <= nearest_x < width and 0 <= nearest_y < height and shown[nearest_y, nearest_x]:
                dx[count], dy[count], taps[count] = column, row, _interpolated(values, u, v) - MID_GREY
                count += 1
    return Stamp(dx[:count], dy[:count], taps[:count])


@inlined
def _interpolated(pixels: Uint8_2D, x: float, y: float) -> np.float32:
    """Bilinear. Beyond the edge, the edge's value."""
    last_x, last_y = pixels.shape[1] - 1, pixels.shape[0] - 1
    x, y = min(max(x, 0.0), last_x), min(max(y, 0.0), last_y)
    left, top = np.uint64(int(x)), np.uint64(int(y))
    right, bottom = np.uint64(min(int(x) + 1, last_x)), np.uint64(min(int(y) + 1, last_y))
    across, down = np.float32(x - int(x)), np.float32(y - int(y))
    upper, lower = np.float32(pixels[top, left]), np.float32(pixels[bottom, left])
    upper += across * (np.float32(pixels[top, right]) - upper)
    lower += across * (np.float32(pixels[bottom, right]) - lower)
    return upper + down * (lower - upper)


@kernel
def direct_maps(
    level: Uint8_2D,
    rows: tuple[int, int],
    patch: Patch,
    angles: Float64_1D,
    zoom: float,
    reach: tuple[int, int],
    metric: Metric,
    overhang: int,
) -> Float32_3D:
    """For each angle, the scores of some rows. `reach` bounds the stamps, which may leave the frame by `overhang`."""
    (height, width), (top, bottom) = level.shape, rows
    maps, pixels = np.zeros((len(angles), bottom - top, width), np.float32), bordered(level, rows, reach)
    sums = np.empty((3, (bottom - top) * pixels.shape[1]), np.float32)
    frame = -overhang, -overhang - top, width + overhang, height + overhang - top
    for turn in range(len(angles)):
        stamp = stamp_of(patch, angles[turn], zoom)
        sums.fill(0)
        add_taps(pixels, reach, stamp, metric.kind == ABSOLUTE_DIFFERENCE, sums)
        score_inside(sums, stamp, metric, frame, maps[turn])
    return maps


@kernel
def bordered(level: Uint8_2D, rows: tuple[int, int], reach: tuple[int, int]) -> Float32_2D:
    """Some rows less mid-grey, with `reach` more all round and a spare row. The level's edge is repeated."""
    height, width = level.shape
    pixels = np.empty((rows[1] - rows[0] + 2 * reach[1] + 1, width + 2 * reach[0]), np.float32)
    for y in range(len(pixels)):
        source, row = level[min(max(rows[0] - reach[1] + y, 0), height - 1)], pixels[y, reach[0] :]
        for x in range(width):
            row[x] = np.float32(source[x]) - MID_GREY
        for x in range(reach[0]):
            pixels[y, x], row[width + x] = row[0], row[width - 1]
    return pixels


@kernel
def add_taps(band: Float32_2D, reach: tuple[int, int], stamp: Stamp, absolute: bool, sums: Float32_2D) -> None:
    pixels, values, offsets = band.ravel(), stamp.values, np.empty(len(stamp.values), np.uint64)
    for tap in range(len(offsets)):
        offsets[tap] = (stamp.dy[tap] + reach[1]) * band.shape[1] + stamp.dx[tap] + reach[0]
    grouped = 0 if absolute else len(offsets) - len(offsets) % _GROUP
    for start in range(0, sums.shape[1], _CHUNK):
        end = min(start + _CHUNK, sums.shape[1])
        joints, totals, squares, chunk = sums[0, start:end], sums[1, start:end], sums[2, start:end], pixels[start:]
        for first in range(0, grouped, _GROUP):
            group_offsets, group_values = _group(offsets, first), _group(values, first)
            for at in range(np.uint64(end - start)):
                joint, total, square = joints[at], totals[at], squares[at]
                for tap in range(_GROUP):
                    pixel = chunk[np.uint64(at) + group_offsets[tap]]
                    joint, total, square = joint + pixel * group_values[tap], total + pixel, square + pixel * pixel
                joints[at], totals[at], squares[at] = joint, total, square
        for tap in range(grouped, len(offsets)):
            under, value = chunk[offsets[tap] :], values[tap]
            if absolute:
                for at in range(end - start):
                    joints[at] += abs(under[at] - value)
            else:
                for at in range(end - start):
                    pixel = under[at]
                    joints[at] += pixel * value
                    totals[at] += pixel
                    squares[at] += pixel * pixel


@inlined
def _group(row: Array, at: int) -> tuple[Any, ...]:
    """As a tuple, the group is held in registers."""
    return row[at], row[at + 1], row[at + 2], row[at + 3], row[at + 4], row[at + 5], row[at + 6], row[at + 7]


@kernel
def score_inside(
    sums: Float32_2D, stamp: Stamp, metric: Metric, frame: tuple[int, int, int, int], scores: Float32_2D
) -> None:
    """Score the positions at which every tap lies within `frame`: left, top, right, bottom."""
    left, top, right, bottom = 0, 0, scores.shape[1], scores.shape[0]
    total = square = 0.0
    for tap in range(len(stamp.values)):
        left, right = max(left, frame[0] - stamp.dx[tap]), min(right, frame[2] - stamp.dx[tap])
        top, bottom = max(top, frame[1] - stamp.dy[tap]), min(bottom, frame[3] - stamp.dy[tap])
        total, square = total + stamp.values[tap], square + stamp.values[tap] ** 2
    template_sums = np.float32(len(stamp.values)), np.float32(total), np.float32(square)
    for y in range(top, bottom if len(stamp.values) else 0):
        start = y * (sums.shape[1] // len(scores)) + left
        joints, totals, squares, row = sums[0, start:], sums[1, start:], sums[2, start:], scores[y, left:]
        for x in range(right - left):
            row[x] = score_of(metric, template_sums, (joints[x], totals[x], squares[x]))
