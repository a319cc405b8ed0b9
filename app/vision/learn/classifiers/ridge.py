"""Weighted ridge regression with an intercept, in time and memory that grow with the number of samples alone.

Short vectors are solved for directly. For long ones, the dual is solved by conjugate gradients, preconditioned by the
exact solution for each block of samples, which takes one step if they all fit in a block. The penalty is the one with
the least leave-one-out error in the first block, which one eigendecomposition gives for all of them (Rifkin and
Lippert, "Notes on Regularized Least Squares", 2007).
"""

from typing import NamedTuple

import numpy as np

from app.vision.core.arrays import Array, Float32_1D, Float32_2D, Int64_1D
from app.vision.core.cpu import spread

_PENALTIES = (0.03, 0.1, 0.3, 1, 3)  # of a sample's mean squared distance from the centre
_BLOCK_ROWS, _ROWS_PER_OUTPUT, _MOST_BLOCK_ROWS = 640, 20, 8000
_MOST_DIRECT_DIMENSIONS = 6000
_MOST_ITERATIONS, _TOLERANCE = 60, 0.02


class Ridge(NamedTuple):
    normals: Float32_2D
    """A row for each output."""
    biases: Float32_1D
    leverages: Array
    """The share that each sample asked about has in its own output. With several blocks, it is an upper bound."""


class _Problem(NamedTuple):
    vectors: Float32_2D
    centre: Float32_1D
    roots: Float32_2D
    """Of the weights, as a column."""
    targets: Float32_2D
    """Centred and weighted."""

    def centred(self, rows: Int64_1D) -> Float32_2D:
        block = self.vectors[rows]
        block -= self.centre
        block *= self.roots[rows]
        return block

    def gram(self, rows: Int64_1D) -> Array:
        block = self.centred(rows)
        return np.asarray(block @ block.T, np.float64)


def fit_ridge(vectors: Float32_2D, targets: Float32_2D, weights: Array, asked: Int64_1D) -> Ridge:
    """`weights` have a mean of 1. The rows `asked` about share blocks with their neighbours in that list."""
    weights = weights.astype(np.float32)
    roots, usual = np.sqrt(weights)[:, None], weights @ targets / len(weights)
    problem = _Problem(vectors, weights @ vectors / len(weights), roots, (targets - usual) * roots)
    others = np.random.default_rng(0).permutation(np.setdiff1d(np.arange(len(vectors)), asked))
    is_direct = vectors.shape[1] < min(len(vectors), _MOST_DIRECT_DIMENSIONS)
    # An iteration costs more with each output, so larger blocks, which need fewer, then pay.
    block_rows = _BLOCK_ROWS if is_direct else min(max(_BLOCK_ROWS, _ROWS_PER_OUTPUT * len(usual)), _MOST_BLOCK_ROWS)
    blocks = np.array_split(np.concatenate([asked, others]), -(-len(vectors) // block_rows))
    grams = spread(problem.gram, blocks[:1] if is_direct else blocks)
    energy = float(grams[0].trace() / weights[blocks[0]].sum()) or 1
    for gram, rows in zip(grams, blocks, strict=False):
        gram += energy * roots[rows] * roots[rows].T  # the intercept: without it, centring gives away the one left out
    penalty = _best_penalty(grams[0][:_BLOCK_ROWS, :_BLOCK_ROWS], problem.targets[blocks[0][:_BLOCK_ROWS]], energy)
    if is_direct:
        normals, leverages = _directly(problem, blocks, penalty, asked)
    else:
        inverses = [np.linalg.inv(gram + penalty * np.eye(len(gram))) for gram in grams]
        normals = _by_conjugate_gradients(problem, blocks, inverses, penalty, energy)
        leverages = 1 - penalty * np.concatenate([inverse.diagonal() for inverse in inverses])[: len(asked)]
    return Ridge(normals, usual - normals @ problem.centre, leverages)


def _best_penalty(gram: Array, targets: Array, energy: float) -> float:
    values, axes = np.linalg.eigh(gram)
    projected = axes.T @ targets

    def left_out_error(penalty: float) -> float:
        scaled = axes / (values.clip(0) + penalty)
        return float(np.square(scaled @ projected / (scaled * axes).sum(axis=1)[:, None]).sum())

    return min((share * energy for share in _PENALTIES), key=left_out_error)


def _directly(problem: _Problem, blocks: list[Int64_1D], penalty: float, asked: Int64_1D) -> tuple[Float32_2D, Array]:
    dimensions, outputs = problem.vectors.shape[1], problem.targets.shape[1]
    scatter, products = penalty * np.eye(dimensions), np.zeros((dimensions, outputs))
    for rows in blocks:
        block = problem.centred(rows)
        scatter += block.T @ block
        products += block.T @ problem.targets[rows]
    block = problem.centred(asked)
    normals, solved = np.hsplit(np.linalg.solve(scatter, np.hstack([products, block.T])), [outputs])
    intercepts = np.square(problem.roots[asked, 0]) / len(problem.roots)
    return np.ascontiguousarray(normals.T, np.float32), (block * solved.T).sum(axis=1) + intercepts


def _by_conjugate_gradients(
    problem: _Problem, blocks: list[Int64_1D], inverses: list[Array], penalty: float, energy: float
) -> Float32_2D:
    vectors, centre, roots, residuals = problem
    normals = np.zeros((residuals.shape[1], vectors.shape[1]), np.float32)
    direction, last = np.zeros_like(residuals), np.ones_like(residuals[0])
    for iteration in range(_MOST_ITERATIONS):
        guess = np.empty_like(residuals)
        for rows, inverse in zip(blocks, inverses, strict=True):
            guess[rows] = inverse @ residuals[rows]
        remaining = (guess * residuals).sum(axis=0)
        if not iteration:
            enough = _TOLERANCE**2 * remaining
        elif (remaining <= enough).all():
            break
        direction, last = guess + direction * (remaining / last.clip(1e-30)), remaining
        totals = (direction * roots).sum(axis=0)
        change = (direction * roots).T @ vectors - np.outer(totals, centre)
        if len(blocks) == 1:
            return np.asarray(change)
        outputs = (vectors @ change.T - change @ centre + energy * totals) * roots + penalty * direction
        steps = remaining / (direction * outputs).sum(axis=0).clip(1e-30)
        normals += steps[:, None] * change
        residuals = residuals - steps * outputs
    return normals
