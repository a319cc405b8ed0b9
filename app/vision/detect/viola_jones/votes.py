"""The votes of one stage, for `LANES` windows at once."""

from typing import NamedTuple

import numpy as np

from app.vision.core.arrays import Uint16_1D, Uint32_1D
from app.vision.core.kernel import borrowing
from app.vision.core.vectors import Lanes, converted, filled, load, shuffled, where
from app.vision.detect.viola_jones.look_ups import GRID_CELLS, GRID_CORNERS
from app.vision.detect.viola_jones.program import LANES, LEFT, LOOK_UPS, OWN_TAG, RIGHT, ROOT_TAG, Program


class Windows(NamedTuple):
    """Where to read: each look-up is `LANES` entries of `table`, from its offset past `origin` on."""

    table: Uint16_1D
    origin: int
    offsets: Uint32_1D


@borrowing
def stage_votes(program: Program, stage: int, windows: Windows, gains: Lanes) -> Lanes:
    """Every node is tested in every lane; a lane heeds only the node that its way down the tree has reached."""
    links, first = program.links, program.first_look_ups[stage]
    total = reached = filled(np.int32(0), LANES)
    for node in range(np.uint32(program.first_nodes[stage]), np.uint32(program.first_nodes[stage + 1])):
        count = links[node, LOOK_UPS]
        if program.is_haar:
            goes_left = _response(program, windows, first, count) * gains < program.node_thresholds[node]
            child = where(goes_left, links[node, LEFT], links[node, RIGHT])
        else:
            child = where(_subset_bit(program, node, windows, first, count) > 0, links[node, LEFT], links[node, RIGHT])
        if links[node, OWN_TAG] == ROOT_TAG:
            total += reached
            reached = child
        else:
            reached = where(reached == links[node, OWN_TAG], child, reached)
        first += count
    return total + reached


@borrowing
def _entries(windows: Windows, look_up: int) -> Lanes:
    return load(windows.table, windows.origin + windows.offsets[np.uint64(look_up)], LANES)


@borrowing
def _rectangle(windows: Windows, first: int, down: int) -> Lanes:
    """The sum between look-ups `first`, the next one, and the two that come `down` places after those."""
    top = _entries(windows, first) - _entries(windows, first + 1)
    return top - (_entries(windows, first + down) - _entries(windows, first + down + 1))


@borrowing
def _term(program: Program, windows: Windows, first: int) -> Lanes:
    return converted(_rectangle(windows, first, 2), np.float32) * program.weights[np.uint64(first >> 2)]


@borrowing
def _response(program: Program, windows: Windows, first: int, count: int) -> Lanes:
    response = _term(program, windows, first) + _term(program, windows, first + 4)
    while count > 8:
        count -= 4
        response += _term(program, windows, first + count)
    return response


@borrowing
def _subset_bit(program: Program, node: int, windows: Windows, first: int, count: int) -> Lanes:
    """Not 0 where the node's subset has the pattern, whose bits are the cells clockwise from the top-left."""
    if count == GRID_CORNERS:
        return _looked_up(program, node, _small_pattern(windows, first))
    return _looked_up(program, node, _large_pattern(windows, first, count // GRID_CELLS))


@borrowing
def _looked_up(program: Program, node: int, bits: tuple[Lanes, ...]) -> Lanes:
    """The pattern's first five bits choose one of the subset's bytes, and the others one of its bits."""
    byte = _worth(bits[0], 16) | _worth(bits[1], 8) | _worth(bits[2], 4) | _worth(bits[3], 2) | _worth(bits[4], 1)
    bit = where(bits[6], where(bits[7], np.uint8(8), np.uint8(4)), where(bits[7], np.uint8(2), np.uint8(1)))
    return shuffled(load(program.subsets, node * LANES, LANES), byte) & where(bits[5], bit * 16, bit)


@borrowing
def _worth(bit: Lanes, value: int) -> Lanes:
    return where(bit, np.uint8(value), np.uint8(0))


@borrowing
def _small_pattern(windows: Windows, first: int) -> tuple[Lanes, ...]:
    centre = _rectangle(windows, first + 5, 4)
    return (
        _rectangle(windows, first, 4) >= centre,
        _rectangle(windows, first + 1, 4) >= centre,
        _rectangle(windows, first + 2, 4) >= centre,
        _rectangle(windows, first + 6, 4) >= centre,
        _rectangle(windows, first + 10, 4) >= centre,
        _rectangle(windows, first + 9, 4) >= centre,
        _rectangle(windows, first + 8, 4) >= centre,
        _rectangle(windows, first + 4, 4) >= centre,
    )


@borrowing
def _large_pattern(windows: Windows, first: int, per_cell: int) -> tuple[Lanes, ...]:
    centre, code = _pieces(windows, first + 4 * per_cell, per_cell), filled(np.uint16(0), LANES)
    for cell in (0, 1, 2, 5, 8, 7, 6, 3):
        code += code + where(_pieces(windows, first + cell * per_cell, per_cell) >= centre, np.uint16(1), np.uint16(0))
    return (
        code & 128 > 0,
        code & 64 > 0,
        code & 32 > 0,
        code & 16 > 0,
        code & 8 > 0,
        code & 4 > 0,
        code & 2 > 0,
        code & 1 > 0,
    )


@borrowing
def _pieces(windows: Windows, first: int, count: int) -> Lanes:
    sums = filled(np.int32(0), LANES)
    for piece in range(first, first + count, 4):
        sums += _rectangle(windows, piece, 2)
    return sums
