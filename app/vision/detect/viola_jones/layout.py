"""Integral images arranged so that the same corner of neighbouring windows lies side by side in memory.

Windows are `step` pixels apart. Each row of each integral image is dealt out into `step` lines (its even and its odd
columns), and the lines of the upright and the tilted image take turns.
"""

from typing import NamedTuple

import numpy as np

from app.vision.core.arrays import Float32_2D, Int32_2D, Int64_2D, Uint8_2D, Uint16_1D, Uint32_1D
from app.vision.core.integral import integral, tilted_integral
from app.vision.core.kernel import borrowing, inlined
from app.vision.core.vectors import aligned_empty
from app.vision.detect.viola_jones.program import LANES, Program
from app.vision.detect.viola_jones.stages import Stages

LEAST_DEVIATION = 10
"""OpenCV's Haar cascades pass over windows whose grey levels have no greater standard deviation than this."""

PACKED_RUN = LANES // 2
"""Entries of a window's line that are packed at once."""

# Rough costs in CPU cycles, which decide when packing pays. They change only the speed.
_LOOK_UP_COSTS, _PACKING_PER_RUN = (3.5, 1.3), 2.5
_PLAIN, _SQUARED = np.array([False, True])  # Python's own would each compile a copy of `integral` for that constant


class Layout(NamedTuple):
    """Where each node's look-ups lie, from the window's top-left entry."""

    step: int
    lines: Uint32_1D
    columns: Uint32_1D
    window_lines: int
    window_columns: int
    packed_offsets: Uint32_1D
    """In a copy of `LANES` windows' own entries, interleaved."""
    least_alive: Int64_2D
    """For windows in place and for packed ones, and each stage: with fewer left, they wait to be packed with others."""


class Tables(NamedTuple):
    """An image, ready to scan. A window is named by its index into `gains`."""

    entries: Uint16_1D
    pitch: int
    """Entries from one of the table's lines to the next."""
    row_pitch: int
    """Entries from one row of windows to the next."""
    offsets: Uint32_1D
    gains: Float32_2D


def layout_for(stages: Stages, program: Program, step: int) -> Layout:
    x, y, table = stages.tests.look_ups.places.T
    lines = np.ascontiguousarray((y * program.tables + table) * step + x % step, np.uint32)
    columns = np.ascontiguousarray(x // step, np.uint32)
    window_lines, window_columns = (stages.height + 1) * program.tables * step, stages.width // step + 1
    look_ups = np.diff(program.first_look_ups)
    packed_cost = (
        window_lines * -(-window_columns // PACKED_RUN) * _PACKING_PER_RUN + look_ups * _LOOK_UP_COSTS[1] / LANES
    )
    least_alive = np.column_stack([np.outer(_LOOK_UP_COSTS, look_ups / packed_cost) + 1, [LANES + 1] * 2]).astype(
        np.int64
    )
    packed_offsets = (lines * window_columns + columns) * LANES
    return Layout(step, lines, columns, window_lines, window_columns, packed_offsets, least_alive)


@borrowing
def _deal(source: Int32_2D, step: int, table: Uint16_1D, pitch: int, row_pitch: int) -> None:
    """Copy each row into `step` lines `pitch` apart."""
    rows, columns = source.shape
    for y in range(rows):
        row, evens, odds = source[y], table[y * row_pitch :], table[y * row_pitch + pitch :]
        if step == 1:
            for x in range(columns):
                evens[x] = row[x]
        else:
            for x in range(columns // 2):
                evens[x], odds[x] = row[2 * x], row[2 * x + 1]
            evens[(columns - 1) // 2] = row[(columns - 1) // 2 * 2]


@borrowing
def _set_gains(
    sums: Int32_2D,
    squares: Int32_2D,
    program: Program,
    step: int,
    inner_sums: Uint32_1D,
    inner_squares: Uint32_1D,
    gains: Float32_2D,
) -> None:
    """1 / (area × standard deviation) of each window less its outermost pixels, or 0 if it is too flat to test."""
    width, height, columns = program.width, program.height, len(inner_sums)
    area = float((width - 2) * (height - 2))
    for row in range(len(gains)):
        for table, inner in ((sums, inner_sums), (squares, inner_squares)):
            top, bottom = table[row * step + 1], table[row * step + height - 1]
            top_left, top_right, bottom_left, bottom_right = top[1:], top[width - 1 :], bottom[1:], bottom[width - 1 :]
            if step == 1:
                for x in range(columns):
                    inner[x] = top_left[x] - top_right[x] - bottom_left[x] + bottom_right[x]
            else:
                for x in range(columns):
                    inner[x] = top_left[2 * x] - top_right[2 * x] - bottom_left[2 * x] + bottom_right[2 * x]
        for x in range(columns):
            spread = area * inner_squares[x] - float(inner_sums[x]) ** 2
            gain = np.float32(1 / np.sqrt(max(spread, 1.0)))
            gains[row, x] = gain if area * gain < 1 / LEAST_DEVIATION else np.float32(0)


@inlined
def tables_of(grey: Uint8_2D, program: Program, layout: Layout) -> Tables:
    step = layout.step
    rows, columns = (grey.shape[0] - program.height) // step + 1, (grey.shape[1] - program.width) // step + 1
    blocks = -(-columns // LANES)
    pitch = (
        (blocks + (layout.window_columns + PACKED_RUN) // LANES + 1) | 1
    ) * LANES  # odd, so that lines share no cache set
    row_pitch = pitch * step * program.tables
    table = aligned_empty(
        (len(grey) + 2) * row_pitch, np.uint16
    )  # spare entries are read only by lanes whose gain is 0
    sums = integral(grey, _PLAIN)
    for index in range(program.tables):
        _deal(tilted_integral(sums) if index else sums, step, table[index * step * pitch :], pitch, row_pitch)
    gains = np.zeros((rows, blocks * LANES), np.float32)
    if program.is_haar:
        inner = np.empty((2, columns), np.uint32)
        _set_gains(sums, integral(grey, _SQUARED), program, step, inner[0], inner[1], gains)
    else:
        for row in range(rows):
            gains[row, :columns].fill(1)
    offsets = np.empty_like(layout.lines)
    for look_up in range(len(offsets)):
        offsets[look_up] = layout.lines[look_up] * np.uint32(pitch) + layout.columns[look_up]
    return Tables(table, pitch, row_pitch * step, offsets, gains)
