"""A cascade laid out for the scanner, and the votes of one of its stages for sixteen windows at once."""

from typing import NamedTuple

import numpy as np

from app.vision.core.arrays import (
    Float32_1D,
    Float32_2D,
    Float64_2D,
    Int32_1D,
    Int32_2D,
    Int64_1D,
    Uint32_2D,
)
from app.vision.core.kernel import borrowing
from app.vision.core.vectors import Lanes, converted, filled, load, where
from app.vision.detect.viola_jones.stages import HaarTests, Stages

LANES = 16
"""Windows tested at once."""

_THRESHOLD_SLACK = np.float32(1e-5)  # OpenCV's, so that a window which ties with a stage's threshold passes
_LEFT, _RIGHT, _OWN_TAG, _SUBSET = 0, 1, 2, 3
_ROOT_TAG = 1


class Program(NamedTuple):
    """Votes are even integers, so they add up exactly. An odd integer is a tag that names a node of the same tree."""

    width: int
    height: int
    is_haar: bool
    tables: int
    """2 if any feature is tilted, else 1."""
    first_nodes: Int64_1D
    """Of each stage, and one past the last."""
    thresholds: Int32_1D
    links: Int32_2D
    """For each node: what its left and right child yield, its own tag, and an LBP node's subset."""
    factors: Float32_2D
    """For each Haar node: three weights and the threshold."""
    last_vote_unit: float
    """What an integer vote of 1 is worth in the last stage."""


def compiled(stages: Stages) -> Program:
    first_nodes = np.append(0, stages.nodes_per_tree.cumsum()[stages.trees_per_stage.cumsum() - 1])
    votes = _tamed(np.where(stages.children == 0, stages.votes, 0).astype(np.float64), stages.thresholds, first_nodes)
    units = np.maximum(np.add.reduceat(np.abs(votes).max(axis=1), first_nodes[:-1]), 1e-30) / 2**29
    leaves = 2 * np.rint(votes / units.repeat(np.diff(first_nodes))[:, None] / 2)
    links = [np.where(stages.children == 0, leaves, 2 * stages.children + 1), 2 * stages.places_in_tree() + 1]
    thresholds = np.ceil((stages.thresholds - _THRESHOLD_SLACK) / units).clip(-(2**30), 2**30)
    tests = stages.tests
    if isinstance(tests, HaarTests):
        factors, tables = np.column_stack([tests.weights, tests.thresholds]), 1 + int(tests.tilted.any())
    else:
        factors, tables = np.empty((0, 4), np.float32), 1
        links.append(tests.subsets)
    return Program(
        width=stages.width,
        height=stages.height,
        is_haar=isinstance(tests, HaarTests),
        tables=tables,
        first_nodes=first_nodes,
        thresholds=thresholds.astype(np.int32),
        links=np.column_stack(links).astype(np.int32),
        factors=factors,
        last_vote_unit=float(units[-1]),
    )


def _tamed(votes: Float64_2D, thresholds: Float32_1D, first_nodes: Int64_1D) -> Float64_2D:
    """Cut each vote that decides its stage alone down to what it takes. Huge ones would cost the rest their digits."""
    starts, sizes = first_nodes[:-1], np.diff(first_nodes)
    shortfall = thresholds - np.add.reduceat(votes.max(axis=1, initial=0), starts)
    votes = np.maximum(votes, (shortfall.clip(max=0) - 1).repeat(sizes)[:, None])
    surplus = thresholds - np.add.reduceat(votes.min(axis=1, initial=0), starts)
    return np.asarray(np.minimum(votes, (surplus.clip(min=0) + 1).repeat(sizes)[:, None]))


@borrowing
def _entries(table: Int32_1D, origin: int, offsets: Uint32_2D, node: int, look_up: int) -> Lanes:
    return load(table, origin + offsets[node, look_up], LANES)


@borrowing
def _rectangle(table: Int32_1D, origin: int, offsets: Uint32_2D, node: int, first: int, down: int) -> Lanes:
    """The sum between look-ups `first`, the next one, and the two that come `down` places after those."""
    top = _entries(table, origin, offsets, node, first) - _entries(table, origin, offsets, node, first + 1)
    first += down
    return top - _entries(table, origin, offsets, node, first) + _entries(table, origin, offsets, node, first + 1)


@borrowing
def _haar_goes_left(
    table: Int32_1D, origin: int, offsets: Uint32_2D, node: int, factors: Float32_2D, gains: Lanes
) -> Lanes:
    response = converted(_rectangle(table, origin, offsets, node, 0, 2), np.float32) * factors[node, 0]
    response += converted(_rectangle(table, origin, offsets, node, 4, 2), np.float32) * factors[node, 1]
    if factors[node, 2]:
        response += converted(_rectangle(table, origin, offsets, node, 8, 2), np.float32) * factors[node, 2]
    return response * gains < factors[node, 3]


@borrowing
def _one_of_four(links: Int32_2D, node: int, first: int, twos: Lanes, ones: Lanes) -> Lanes:
    low = where(ones, links[node, first + 1], links[node, first])
    return where(twos, where(ones, links[node, first + 3], links[node, first + 2]), low)


@borrowing
def _lbp_goes_left(table: Int32_1D, origin: int, offsets: Uint32_2D, node: int, links: Int32_2D) -> Lanes:
    """Cells, clockwise from the top-left, give the pattern's bits from the highest down."""
    centre = _rectangle(table, origin, offsets, node, 5, 4)
    fours = _rectangle(table, origin, offsets, node, 0, 4) >= centre
    twos = _rectangle(table, origin, offsets, node, 1, 4) >= centre
    ones = _rectangle(table, origin, offsets, node, 2, 4) >= centre
    word = where(
        fours, _one_of_four(links, node, _SUBSET + 4, twos, ones), _one_of_four(links, node, _SUBSET, twos, ones)
    )
    bit = filled(np.int32(0), LANES)
    for cell in (6, 10, 9, 8, 4):
        bit = bit + bit + where(_rectangle(table, origin, offsets, node, cell, 4) >= centre, np.int32(1), np.int32(0))
    return (word >> bit) & 1 == 1


@borrowing
def stage_votes(program: Program, stage: int, table: Int32_1D, origin: int, offsets: Uint32_2D, gains: Lanes) -> Lanes:
    """Every node is tested in every lane; a lane heeds only the node that its way down the tree has reached."""
    links = program.links
    total = reached = filled(np.int32(0), LANES)
    for node in range(np.uint32(program.first_nodes[stage]), np.uint32(program.first_nodes[stage + 1])):
        if program.is_haar:
            goes_left = _haar_goes_left(table, origin, offsets, node, program.factors, gains)
        else:
            goes_left = _lbp_goes_left(table, origin, offsets, node, links)
        child = where(goes_left, links[node, _LEFT], links[node, _RIGHT])
        if links[node, _OWN_TAG] == _ROOT_TAG:
            total += reached
            reached = child
        else:
            reached = where(reached == links[node, _OWN_TAG], child, reached)
    return total + reached
