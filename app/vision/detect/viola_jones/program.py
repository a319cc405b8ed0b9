"""A cascade laid out for the scanner."""

from typing import NamedTuple

import numpy as np

from app.vision.core.arrays import Float32_1D, Float64_2D, Int32_1D, Int32_2D, Int64_1D, Uint8_2D
from app.vision.detect.viola_jones.stages import HaarTests, Stages

LANES = 32
"""Windows tested at once."""
LEFT, RIGHT, OWN_TAG, LOOK_UPS = range(4)
ROOT_TAG = 1

_THRESHOLD_SLACK = np.float32(1e-5)  # OpenCV's, so that a window which ties with a stage's threshold passes


class Program(NamedTuple):
    """Votes are even integers, so they add up exactly. An odd integer is a tag that names a node of the same tree."""

    width: int
    height: int
    is_haar: bool
    tables: int
    """2 if any feature is tilted, else 1."""
    first_nodes: Int64_1D
    """Of each stage, and one past the last."""
    first_look_ups: Int64_1D
    thresholds: Int32_1D
    links: Int32_2D
    """For each node: what its left and right child yield, its own tag, and how many look-ups it makes."""
    weights: Float32_1D
    """For each four look-ups of a Haar node."""
    node_thresholds: Float32_1D
    subsets: Uint8_2D
    last_vote_unit: float
    """What an integer vote of 1 is worth in the last stage."""


def compiled(stages: Stages) -> Program:
    first_nodes = np.append(0, stages.nodes_per_tree.cumsum()[stages.trees_per_stage.cumsum() - 1])
    votes = _tamed(np.where(stages.children == 0, stages.votes, 0).astype(np.float64), stages.thresholds, first_nodes)
    units = np.maximum(np.add.reduceat(np.abs(votes).max(axis=1), first_nodes[:-1]), 1e-30) / 2**29
    leaves = 2 * np.rint(votes / units.repeat(np.diff(first_nodes))[:, None] / 2)
    links = [np.where(stages.children == 0, leaves, 2 * stages.children + 1), 2 * stages.places_in_tree() + 1]
    thresholds = np.ceil((stages.thresholds - _THRESHOLD_SLACK) / units).clip(-(2**30), 2**30)
    tests, look_ups = stages.tests, stages.tests.look_ups
    return Program(
        width=stages.width,
        height=stages.height,
        is_haar=isinstance(tests, HaarTests),
        tables=1 + int(look_ups.places[:, 2].any()),
        first_nodes=first_nodes,
        first_look_ups=np.append(0, look_ups.counts.cumsum())[first_nodes],
        thresholds=thresholds.astype(np.int32),
        links=np.column_stack([*links, look_ups.counts]).astype(np.int32),
        weights=look_ups.weights,
        node_thresholds=tests.thresholds if isinstance(tests, HaarTests) else np.empty(0, np.float32),
        subsets=np.empty((0, 32), np.uint8) if isinstance(tests, HaarTests) else tests.subsets.view(np.uint8),
        last_vote_unit=float(units[-1]),
    )


def _tamed(votes: Float64_2D, thresholds: Float32_1D, first_nodes: Int64_1D) -> Float64_2D:
    """Cut each vote that decides its stage alone down to what it takes. Huge ones would cost the rest their digits."""
    starts, sizes = first_nodes[:-1], np.diff(first_nodes)
    shortfall = thresholds - np.add.reduceat(votes.max(axis=1, initial=0), starts)
    votes = np.maximum(votes, (shortfall.clip(max=0) - 1).repeat(sizes)[:, None])
    surplus = thresholds - np.add.reduceat(votes.min(axis=1, initial=0), starts)
    return np.asarray(np.minimum(votes, (surplus.clip(min=0) + 1).repeat(sizes)[:, None]))
