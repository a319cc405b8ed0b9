"""AdaBoost over small decision trees, on features that are bytes.

Discrete: Freund and Schapire, "A Decision-Theoretic Generalization of On-Line Learning" (1997). Gentle: Friedman,
Hastie and Tibshirani, "Additive Logistic Regression" (2000). To be quick, splits can be chosen on a sample of the rows,
drawn by weight, and of the features; votes always come from every row.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import Literal, NamedTuple

import numpy as np

from app.vision.core.arrays import Float32_1D, Float64_1D, Float64_2D, Int64_1D, Uint8_1D, Uint8_2D
from app.vision.core.cpu import check_deadline, spread
from app.vision.core.kernel import kernel

_BLOCK = 32
"""Neighbouring features are tried together: they share a cache line, and their histograms fit the cache."""
_BLOCKS_PER_TASK = 12


@dataclass(frozen=True)
class Boosting:
    """The defaults are the textbook's."""

    depth: int = 1
    """1 gives stumps."""
    variant: Literal["discrete", "gentle"] = "gentle"
    rate: float = 1
    """Scales every vote; less learns more slowly, and generalises better."""
    eager_trees: int = 0
    """The rate falls from 1 over about this many trees, so that the first few can already reject most negatives."""
    rows_tried: int | None = None
    """For each tree."""
    features_tried: int | None = None
    """For each split. They come in runs of neighbours, so order the features at random."""


class Tree(NamedTuple):
    """From node n, a row goes to node 2n + 2 if its feature is above the level, else to 2n + 1."""

    features: Int64_1D
    levels: Int64_1D
    votes: Float64_1D
    """The leaves', from left to right. Above zero means positive."""


def boost(
    positives: Uint8_2D,
    negatives: Uint8_2D,
    settings: Boosting,
    random: np.random.Generator,
    stands_for: Float64_1D | None = None,
) -> Iterator[tuple[Tree, Float64_1D]]:
    """Tree after tree without end, each with every row's sum of votes so far, the positives' first.

    The two classes start with equal weight. The negatives share theirs equally, or in proportion to `stands_for`.
    """
    features = np.concatenate([positives, negatives])
    counts = len(positives), len(negatives)
    is_positive = np.repeat(np.array([1, 0], np.uint8), counts)
    weights, margins = np.repeat(0.5 / np.array(counts), counts), np.zeros(len(features))
    if stands_for is not None:
        weights[len(positives) :] = 0.5 * stands_for / stands_for.sum()
    grow = partial(_grow, features, is_positive, int(features.max()) + 1, settings, random)
    leaves = np.empty(len(features), np.uint8)
    for number in count():
        check_deadline()
        split_features, levels = grow(weights)
        shares = np.zeros((2**settings.depth, 2))
        _drop_rows(features, split_features, levels, is_positive, weights, leaves, shares)
        rate = settings.rate + (1 - settings.rate) * settings.eager_trees / (settings.eager_trees + number + 1)
        votes = rate * _votes(shares, settings.variant)
        factors = np.exp(votes[:, None] * (1, -1))
        margins = margins.copy()
        _reweigh(leaves, is_positive, votes, factors / (factors * shares).sum(), weights, margins)
        yield Tree(split_features, levels, votes), margins


def _votes(shares: Float64_2D, variant: str) -> Float64_1D:
    """`shares` is the weight of the negatives and of the positives in each leaf."""
    lead = shares[:, 1] - shares[:, 0]
    if variant == "gentle":
        return np.asarray(lead / (shares.sum(axis=1) + 1e-9))
    error = max(shares.min(axis=1).sum(), 1e-6)
    return np.asarray(np.where(lead > 0, 0.5, -0.5) * np.log((1 - error) / error))


def _grow(
    features: Uint8_2D,
    is_positive: Uint8_1D,
    level_count: int,
    settings: Boosting,
    random: np.random.Generator,
    weights: Float64_1D,
) -> tuple[Int64_1D, Int64_1D]:
    """Each node's feature and level."""
    rows, row_weights = np.empty(len(weights), np.int64), np.empty(len(weights), np.float32)
    step = 1 / settings.rows_tried if settings.rows_tried else 0.0
    drawn = _draw_rows(weights, step, random.random(), rows, row_weights)
    nodes = [(rows[:drawn], row_weights[:drawn])]
    splits = np.empty((2, 2**settings.depth - 1), np.int64)
    for node in range(splits.shape[1]):
        starts = np.arange(0, features.shape[1], _BLOCK)
        if settings.features_tried:
            starts = random.permutation(starts)[: -(-settings.features_tried // _BLOCK)]
        tasks = [starts[first : first + _BLOCKS_PER_TASK] for first in range(0, len(starts), _BLOCKS_PER_TASK)]
        search = partial(_best_split, features, is_positive, *nodes[node], level_count, settings.variant == "gentle")
        _, feature, level = max(spread(search, tasks))
        splits[:, node] = feature, level
        if len(nodes) < splits.shape[1]:
            above = features[nodes[node][0], feature] > level
            nodes += [(nodes[node][0][side], nodes[node][1][side]) for side in (~above, above)]
    return splits[0], splits[1]


@kernel
def _draw_rows(weights: Float64_1D, step: float, phase: float, rows: Int64_1D, row_weights: Float32_1D) -> int:
    """Rows that weigh `step` or more stand for themselves; of the lighter, one stands for each `step` of weight."""
    drawn, owed = 0, phase * step
    for row in range(len(weights)):
        owed += min(weights[row], step)
        rows[drawn], row_weights[drawn] = row, max(weights[row], step)
        if owed >= step:
            owed -= step
            drawn += 1
    return drawn


@kernel
def _best_split(
    features: Uint8_2D,
    is_positive: Uint8_1D,
    rows: Int64_1D,
    weights: Float32_1D,
    level_count: int,
    squared_error: bool,
    starts: Int64_1D,
) -> tuple[float, int, int]:
    """The gain, feature and level of the best split among the blocks of features at `starts`."""
    best = -1.0, 0, 0
    histograms = np.empty((level_count, 2, _BLOCK), np.float32)
    flat = histograms.reshape(-1)
    values = np.zeros((len(rows), _BLOCK), np.uint8)
    gains, levels = np.empty(_BLOCK, np.float32), np.empty(_BLOCK, np.int32)
    tiny = np.float32(1e-7)
    for start in starts:
        width = min(_BLOCK, features.shape[1] - start)
        for index in range(len(rows)):  # a loop of its own, so that the cache misses overlap
            source = features[rows[index], start:]
            for column in range(width):
                values[index, column] = source[column]
        flat.fill(0)
        for index in range(len(rows)):
            side, weight = is_positive[rows[index]] * _BLOCK, weights[index]
            for column in range(_BLOCK):
                flat[np.uint64(values[index, column] * 2 * _BLOCK + side + column)] += weight
        for at in range(len(flat) - 2 * _BLOCK):
            flat[at + 2 * _BLOCK] += flat[at]
        bad, good = histograms[-1, 0, 0], histograms[-1, 1, 0]
        gains.fill(-1)
        for level in range(level_count):
            for column in range(_BLOCK):
                bad_below, good_below = histograms[level, 0, column], histograms[level, 1, column]
                lead, below = good_below - bad_below, good_below + bad_below
                lead_above, above = good - bad - lead, abs(good + bad - below)
                squared = lead * lead / (below + tiny) + lead_above * lead_above / (above + np.float32(1e3) * tiny)
                gain = squared if squared_error else abs(lead) + abs(lead_above)
                levels[column] = level if gain > gains[column] else levels[column]
                gains[column] = gain if gain > gains[column] else gains[column]
        for column in range(width):
            if gains[column] > best[0]:
                best = float(gains[column]), start + column, int(levels[column])
    return best


@kernel
def _drop_rows(
    features: Uint8_2D,
    split_features: Int64_1D,
    levels: Int64_1D,
    is_positive: Uint8_1D,
    weights: Float64_1D,
    leaves: Uint8_1D,
    shares: Float64_2D,
) -> None:
    """Find each row's leaf, and add its weight there. A layer at a time, so that no read waits for another."""
    leaves.fill(0)
    first = 0
    while first < len(levels):
        for row in range(len(features)):
            node = np.uint64(first + leaves[row])
            leaves[row] = 2 * leaves[row] + (features[row, np.uint64(split_features[node])] > levels[node])
        first = 2 * first + 1
    for row in range(len(features)):
        shares[leaves[row], is_positive[row]] += weights[row]


@kernel
def _reweigh(
    leaves: Uint8_1D,
    is_positive: Uint8_1D,
    votes: Float64_1D,
    factors: Float64_2D,
    weights: Float64_1D,
    margins: Float64_1D,
) -> None:
    for row in range(len(leaves)):
        margins[row] += votes[leaves[row]]
        weights[row] = max(weights[row] * factors[leaves[row], is_positive[row]], 1e-30)  # denormals are slow
