"""Running a cascade over every window of one image.

Thirty-two neighbouring windows go through the stages together, reading the integral images where they lie. Once few of
them are left, those wait in a queue for their next stage. As many from a queue are packed, by copying their entries
side by side, and go on together in the same way. So the lanes stay busy although most windows fail early.
"""

from typing import NamedTuple

import numpy as np

from app.vision.core.arrays import Float32_1D, Float64_1D, Float64_2D, Int32_1D, Int64_1D, Int64_2D, Uint8_2D, Uint16_1D
from app.vision.core.kernel import borrowing, kernel
from app.vision.core.resampling import Axis, Sampling, resampled
from app.vision.core.vectors import aligned_empty, as_bits, count_bits, load, lowest_bit, store, transpose
from app.vision.detect.viola_jones.layout import PACKED_RUN, Layout, Tables, tables_of
from app.vision.detect.viola_jones.program import LANES, Program
from app.vision.detect.viola_jones.votes import Windows, stage_votes

_EVEN_LANES = 0x5555_5555


class _Queues(NamedTuple):
    """A linked list of windows for each stage, and one more for those that passed every stage."""

    heads: Int64_1D
    lengths: Int64_1D
    following: Int32_1D
    votes: Int32_1D
    """Each window's in the last stage that it passed."""


class _Pack(NamedTuple):
    """Room for `LANES` windows from anywhere."""

    entries: Uint16_1D
    windows: Int64_1D
    origins: Int64_1D
    gains: Float32_1D
    votes: Int32_1D


@borrowing
def _skipped(rejected: int, first_is_skipped: int) -> int:
    """OpenCV skips the window after one that the first stage rejects. Bit 32 of the answer is for the next block.

    So in a run of rejects, every other one is really tested. Adding 1 at its start clears a run.
    """
    rejected &= ~first_is_skipped
    starts = rejected & ~(rejected << 1)
    runs_from_even = rejected & ~(rejected + (starts & _EVEN_LANES))
    tested = (runs_from_even & _EVEN_LANES) | (rejected & ~runs_from_even & ~_EVEN_LANES)
    return tested << 1 | first_is_skipped


@borrowing
def _enqueue(queues: _Queues, stage: int, window: int) -> None:
    queues.following[window] = queues.heads[stage]
    queues.heads[stage] = window
    queues.lengths[stage] += 1


@borrowing
def _dequeue(queues: _Queues, stage: int) -> int:
    window: int = queues.heads[stage]
    queues.heads[stage] = queues.following[window]
    queues.lengths[stage] -= 1
    return window


@borrowing
def _run_row(program: Program, layout: Layout, tables: Tables, row: int, queues: _Queues) -> None:
    columns, skipped = tables.gains.shape[1], 0
    for column in range(0, columns, LANES):
        first = row * columns + column
        gains = load(tables.gains, first, LANES)
        alive, stage, skipped = as_bits(gains > 0), 0, skipped >> LANES
        while alive and (stage == 0 or count_bits(alive) >= layout.least_alive[0, stage]):
            votes = stage_votes(
                program, stage, Windows(tables.entries, row * tables.row_pitch + column, tables.offsets), gains
            )
            passed = as_bits(votes >= program.thresholds[stage])
            if stage == 0:
                skipped = _skipped(alive & ~passed, skipped)
            alive &= passed & ~skipped
            stage += 1
            if stage == len(program.thresholds):
                store(queues.votes, first, votes)
        while alive:
            _enqueue(queues, stage, first + lowest_bit(alive))
            alive &= alive - 1


@borrowing
def _run_pack(program: Program, layout: Layout, tables: Tables, first_stage: int, queues: _Queues, pack: _Pack) -> None:
    count = min(queues.lengths[first_stage], LANES)
    for lane in range(count):
        pack.windows[lane] = _dequeue(queues, first_stage)
        row, column = divmod(np.uint32(pack.windows[lane]), np.uint32(tables.gains.shape[1]))
        pack.origins[lane], pack.gains[lane] = row * tables.row_pitch + column, tables.gains[row, column]
    for line in range(layout.window_lines):
        for x in range(0, layout.window_columns, PACKED_RUN):
            place = (line * layout.window_columns + x) * LANES
            transpose(tables.entries, line * tables.pitch + x, pack.origins, pack.entries, place, PACKED_RUN)
    alive, stage = (1 << count) - 1, first_stage
    while stage == first_stage or count_bits(alive) >= layout.least_alive[1, stage]:
        votes = stage_votes(program, stage, Windows(pack.entries, 0, layout.packed_offsets), load(pack.gains, 0, LANES))
        store(pack.votes, 0, votes)
        alive &= as_bits(votes >= program.thresholds[stage])
        stage += 1
    while alive:
        lane = lowest_bit(alive)
        _enqueue(queues, stage, pack.windows[lane])
        queues.votes[pack.windows[lane]] = pack.votes[lane]
        alive &= alive - 1


@kernel
def scan(
    grey: Uint8_2D, bands: Float64_2D, program: Program, layouts: tuple[Layout, Layout]
) -> tuple[Int64_2D, Float64_1D]:
    """The box of each window that passes every stage, and by how much it passed the last.

    `bands` has a row for each of `levels.Band`. `layouts` are for steps of 1 and 2.
    """
    stages, boxes, margins = len(program.thresholds), [], []
    heads, lengths = np.zeros(stages + 1, np.int64), np.zeros(stages + 1, np.int64)
    windows, votes, gains = np.empty(LANES, np.int64), np.empty(LANES, np.int32), np.zeros(LANES, np.float32)
    for band in bands:
        scale, across, down = np.float32(band[0]), band[1], band[2]
        width, top, height, layout = int(band[3]), int(band[4]), int(band[5]), layouts[int(band[6]) - 1]
        pixels = resampled(Sampling(grey, 1, Axis(0.0, across, 0), Axis(0.0, down, top)), width, height)
        tables = tables_of(pixels, program, layout)
        rows, columns = tables.gains.shape
        queues = _Queues(heads, lengths, np.empty(rows * columns, np.int32), np.empty(rows * columns, np.int32))
        entries = aligned_empty((layout.window_lines * layout.window_columns + PACKED_RUN) * LANES, np.uint16)
        pack = _Pack(entries, windows, np.zeros(LANES, np.int64), gains, votes)
        for row in range(rows):
            _run_row(program, layout, tables, row, queues)
            for stage in range(1, stages):  # after every row, while its entries are still in the cache
                while lengths[stage] >= (LANES if row < rows - 1 else 1):
                    _run_pack(program, layout, tables, stage, queues, pack)
        while lengths[stages]:
            window = _dequeue(queues, stages)
            row, column = divmod(window, columns)
            for px in (column * layout.step, top + row * layout.step, program.width, program.height):
                boxes.append(np.int64(np.rint(np.float32(px) * scale)))
            margins.append((queues.votes[window] - program.thresholds[-1]) * program.last_vote_unit)
    return np.array(boxes).reshape(-1, 4), np.array(margins)
