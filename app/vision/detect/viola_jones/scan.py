"""Running a cascade over every window of one image.

Sixteen neighbouring windows go through the stages together, reading the integral images where they lie. Once few of
them are left, those wait in a queue for their next stage. Sixteen from a queue are packed, by copying their entries
side by side, and go on together in the same way. So the lanes stay busy although most windows fail early.
"""

from typing import NamedTuple

import numpy as np

from app.vision.core.arrays import Float32_1D, Float64_1D, Int32_1D, Int64_1D, Int64_2D, Uint8_2D
from app.vision.core.kernel import borrowing, kernel
from app.vision.core.vectors import aligned_empty, as_bits, count_bits, load, store, transpose
from app.vision.detect.viola_jones.layout import Band, Layout, band_of
from app.vision.detect.viola_jones.program import LANES, Program, stage_votes

_EVEN_LANES = 0x5555

# Rough costs in CPU cycles, which decide when packing pays. They change only the speed.
_NODE_IN_PLACE, _NODE_PACKED, _PACKING_PER_ENTRY = 20.0, 7.0, 0.22


class _Queues(NamedTuple):
    """A linked list of windows for each stage, and one more for those that passed every stage."""

    heads: Int64_1D
    lengths: Int64_1D
    following: Int32_1D
    votes: Int32_1D
    """Each window's in the last stage that it passed."""


class _Pack(NamedTuple):
    """Room for sixteen windows from anywhere."""

    entries: Int32_1D
    windows: Int64_1D
    origins: Int64_1D
    gains: Float32_1D
    votes: Int32_1D


@borrowing
def _skipped(rejected: int, first_is_skipped: int) -> int:
    """OpenCV skips the window after one that the first stage rejects. Bit 16 of the answer is for the next block.

    So in a run of rejects, every other one is really tested. Adding 1 at its start clears a run.
    """
    rejected &= ~first_is_skipped
    starts = rejected & ~(rejected << 1)
    runs_from_even = rejected & ~(rejected + (starts & _EVEN_LANES))
    tested = (runs_from_even & _EVEN_LANES) | (rejected & ~runs_from_even & ~_EVEN_LANES)
    return tested << 1 | first_is_skipped


@borrowing
def _lowest_lane(alive: int) -> int:
    return int(count_bits(~alive & (alive - 1)))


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
def _worth_going_on(program: Program, layout: Layout, stage: int, alive: int, cost_per_node: float) -> bool:
    """Whether the windows left should take `stage` as they are, rather than be packed with others."""
    if stage == len(program.thresholds):
        return False
    nodes = program.first_nodes[stage + 1] - program.first_nodes[stage]
    packed_cost = layout.window_lines * layout.window_columns * _PACKING_PER_ENTRY + nodes * _NODE_PACKED / LANES
    return bool(count_bits(alive) * packed_cost > nodes * cost_per_node)


@borrowing
def _run_row(program: Program, layout: Layout, band: Band, row: int, queues: _Queues) -> None:
    columns, skipped = band.gains.shape[1], 0
    for column in range(0, columns, LANES):
        first = row * columns + column
        gains = load(band.gains, first, LANES)
        alive, stage, skipped = as_bits(gains > 0), 0, skipped >> LANES
        while alive and (stage == 0 or _worth_going_on(program, layout, stage, alive, _NODE_IN_PLACE)):
            votes = stage_votes(program, stage, band.table, row * band.row_pitch + column, band.offsets, gains)
            passed = as_bits(votes >= program.thresholds[stage])
            if stage == 0:
                skipped = _skipped(alive & ~passed, skipped)
            alive &= passed & ~skipped
            stage += 1
            if stage == len(program.thresholds):
                store(queues.votes, first, votes)
        while alive:
            _enqueue(queues, stage, first + _lowest_lane(alive))
            alive &= alive - 1


@borrowing
def _run_pack(program: Program, layout: Layout, band: Band, first_stage: int, queues: _Queues, pack: _Pack) -> None:
    count = min(queues.lengths[first_stage], LANES)
    for lane in range(count):
        pack.windows[lane] = _dequeue(queues, first_stage)
        row, column = divmod(np.uint32(pack.windows[lane]), np.uint32(band.gains.shape[1]))
        pack.origins[lane], pack.gains[lane] = row * band.row_pitch + column, band.gains[row, column]
    for line in range(layout.window_lines):
        for x in range(0, layout.window_columns, LANES):
            place = (line * layout.window_columns + x) * LANES
            transpose(band.table, line * band.pitch + x, pack.origins, pack.entries, place, LANES)
    alive, stage = (1 << count) - 1, first_stage
    while stage == first_stage or _worth_going_on(program, layout, stage, alive, _NODE_PACKED):
        votes = stage_votes(program, stage, pack.entries, 0, layout.packed_offsets, load(pack.gains, 0, LANES))
        store(pack.votes, 0, votes)
        alive &= as_bits(votes >= program.thresholds[stage])
        stage += 1
    while alive:
        lane = _lowest_lane(alive)
        _enqueue(queues, stage, pack.windows[lane])
        queues.votes[pack.windows[lane]] = pack.votes[lane]
        alive &= alive - 1


@kernel
def scan(grey: Uint8_2D, program: Program, layout: Layout) -> tuple[Int64_2D, Float64_1D]:
    """The (x, y) of each window that passes every stage, and by how much it passed the last. One window must fit."""
    band = band_of(grey, program, layout)
    rows, windows, stages = len(band.gains), band.gains.size, len(program.thresholds)
    heads, lengths = np.zeros(stages + 1, np.int64), np.zeros(stages + 1, np.int64)
    queues = _Queues(heads, lengths, np.empty(windows, np.int32), np.empty(windows, np.int32))
    pack = _Pack(
        aligned_empty((layout.window_lines * layout.window_columns + LANES) * LANES, np.int32),
        np.zeros(LANES, np.int64),
        np.zeros(LANES, np.int64),
        np.zeros(LANES, np.float32),
        np.empty(LANES, np.int32),
    )
    for row in range(rows):
        _run_row(program, layout, band, row, queues)
        for stage in range(1, stages):  # after every row, while its entries are still in the cache
            while lengths[stage] >= (LANES if row < rows - 1 else 1):
                _run_pack(program, layout, band, stage, queues, pack)
    places, margins = np.empty((lengths[stages], 2), np.int64), np.empty(lengths[stages])
    for hit in range(len(places)):
        window = _dequeue(queues, stages)
        row, column = divmod(window, band.gains.shape[1])
        places[hit, 0], places[hit, 1] = column * layout.step, row * layout.step
        margins[hit] = (queues.votes[window] - program.thresholds[-1]) * program.last_vote_unit
    return places, margins
