"""Regularised least squares, one class against the rest (Rifkin and Lippert, "Notes on Regularized Least Squares").

The penalty is the one with the least leave-one-out error, which one eigendecomposition gives for all of them.
A small class answers new examples faintly, however its own are weighted. So each output is centred on examples left
out, and the normals are brought to one length (Kang et al., "Decoupling Representation and Classifier", 2020).
"""

from typing import Literal

import numpy as np

from app.vision.core.arrays import Array, Float32_1D, Float32_2D, Int64_1D
from app.vision.learn.classifiers.rule import Rule, RuleOptions, Samples, squared_norms

_PENALTIES = (0.03, 0.1, 0.3, 1, 3)  # of a sample's mean squared distance from the centre
_MOST_TO_DECOMPOSE, _MOST_LEFT_OUT = 1500, 400
_GIVEN_BACK = 0.3  # of a lone example's miss: its class is then gone altogether, which overstates how weak it is
_LEAST_LENGTH = 0.25  # of the normals' mean: a class amid the others has a short one, which is mostly noise


class Linear(Rule):
    name: Literal["linear"] = "linear"
    weights: Float32_2D
    biases: Float32_1D

    def evidence(self, vectors: Float32_2D) -> Array:
        return np.asarray(vectors @ self.weights.T + self.biases)


def fit_linear(samples: Samples, options: RuleOptions) -> Linear:
    weights = samples.weights.astype(np.float32)
    centre, chance, roots = weights @ samples.vectors / len(weights), 1 / len(samples.counts), np.sqrt(weights)[:, None]
    vectors, targets = samples.vectors - centre, (samples.targets - chance) * roots
    vectors *= roots
    rows = _some_of_each(samples)
    normals, leverages = _ridge(vectors, targets, rows)
    leverages += weights[rows] / len(weights)  # the intercept's

    # What these examples would have scored had each been left out, and with a little of that loss given back.
    counts = samples.counts[samples.classes[rows]]
    growth = (1 - _GIVEN_BACK / counts) / (1 - leverages).clip(1e-6)
    misses = (targets[rows] - vectors[rows] @ normals.T) * growth[:, None]
    shares = 1 / np.bincount(samples.classes[rows])[samples.classes[rows]]
    middles = np.average((targets[rows] - misses) / roots[rows], axis=0, weights=shares).astype(np.float32)
    lengths = np.linalg.norm(normals, axis=1)
    gains = lengths.mean() / lengths.clip(_LEAST_LENGTH * lengths.mean() + 1e-12)
    return Linear(weights=normals * gains[:, None], biases=chance - (normals @ centre + middles) * gains)


def _some_of_each(samples: Samples) -> Int64_1D:
    each = max(2, _MOST_LEFT_OUT // len(samples.counts))
    by_class = (np.flatnonzero(samples.classes == index) for index in range(len(samples.counts)))
    return np.concatenate([rows[:: -(-len(rows) // each)] for rows in by_class])


def _ridge(vectors: Float32_2D, targets: Array, rows: Int64_1D) -> tuple[Float32_2D, Array]:
    """A normal for each class, and the share that each of `rows` has in its own output."""
    some, classes = slice(None, None, -(-len(vectors) // _MOST_TO_DECOMPOSE)), targets.shape[1]
    few_samples = len(vectors) <= vectors.shape[1]
    scatter = (vectors @ vectors.T if few_samples else vectors.T @ vectors).astype(np.float64)
    gram = scatter[some, some] if few_samples else (vectors[some] @ vectors[some].T).astype(np.float64)
    penalty = _best_penalty(gram, targets[some], squared_norms(vectors).mean() or 1)
    scatter[np.diag_indices_from(scatter)] += penalty
    if few_samples:
        picks = np.equal.outer(np.arange(len(vectors)), rows)
        duals, inverse = np.hsplit(np.linalg.solve(scatter, np.hstack([targets, picks])), [classes])
        return duals.T.astype(np.float32) @ vectors, 1 - penalty * inverse[rows].diagonal()
    normals, inverse = np.hsplit(np.linalg.solve(scatter, np.hstack([vectors.T @ targets, vectors[rows].T])), [classes])
    return normals.T.astype(np.float32), (vectors[rows] * inverse.T).sum(axis=1)


def _best_penalty(gram: Array, targets: Array, energy: float) -> float:
    # The constant stands for the intercept: without it, centred samples would give away the one left out.
    values, axes = np.linalg.eigh(gram + energy)
    projected = axes.T @ targets

    def left_out_error(penalty: float) -> float:
        scaled = axes / (values.clip(0) + penalty)
        return float(np.square(scaled @ projected / (scaled * axes).sum(axis=1)[:, None]).sum())

    return min((share * energy for share in _PENALTIES), key=left_out_error)
