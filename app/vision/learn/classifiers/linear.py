"""Regularised least squares, one class against the rest (Rifkin and Lippert, "Notes on Regularized Least Squares").

The penalty is the one with the least leave-one-out error, which one eigendecomposition gives for all of them.
"""

from typing import Literal

import numpy as np

from app.vision.core.arrays import Array, Float32_1D, Float32_2D
from app.vision.learn.classifiers.rule import Rule, RuleOptions, Samples, squared_norms

_PENALTIES = (0.03, 0.1, 0.3, 1, 3)  # of a sample's mean squared distance from the centre
_MOST_TO_DECOMPOSE = 1500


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
    some = slice(None, None, -(-len(vectors) // _MOST_TO_DECOMPOSE))
    few_samples = len(vectors) <= vectors.shape[1]
    scatter = (vectors @ vectors.T if few_samples else vectors.T @ vectors).astype(np.float64)
    gram = scatter[some, some] if few_samples else (vectors[some] @ vectors[some].T).astype(np.float64)
    scatter[np.diag_indices_from(scatter)] += _best_penalty(gram, targets[some], squared_norms(vectors).mean() or 1)
    if few_samples:
        normals = np.linalg.solve(scatter, targets).T.astype(np.float32) @ vectors
    else:
        normals = np.linalg.solve(scatter, vectors.T @ targets).T.astype(np.float32)
    return Linear(weights=normals, biases=chance - normals @ centre)


def _best_penalty(gram: Array, targets: Array, energy: float) -> float:
    # The constant stands for the intercept: without it, centred samples would give away the one left out.
    values, axes = np.linalg.eigh(gram + energy)
    projected = axes.T @ targets

    def left_out_error(penalty: float) -> float:
        scaled = axes / (values.clip(0) + penalty)
        return float(np.square(scaled @ projected / (scaled * axes).sum(axis=1)[:, None]).sum())

    return min((share * energy for share in _PENALTIES), key=left_out_error)
