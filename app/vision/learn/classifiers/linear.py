"""Regularised least squares, one class against the rest.

A small class answers new examples faintly, however its own are weighted. So each output is centred on examples left
out, and the normals are brought to one length (Kang et al., "Decoupling Representation and Classifier", 2020).
"""

from typing import Literal

import numpy as np

from app.vision.core.arrays import Array, Float32_1D, Float32_2D, Int64_1D
from app.vision.learn.classifiers.ridge import fit_ridge
from app.vision.learn.classifiers.rule import Rule, RuleOptions, Samples, members, squared_norms

_MOST_LEFT_OUT = 400
_MEAN_PENALTY, _BACKGROUND_PENALTY = 0.3, 0.03  # of a vector's squared length
_GIVEN_BACK = 0.3  # of a lone example's miss: its class is then gone altogether, which overstates how weak it is
_LEAST_LENGTH = 0.25  # of the normals' mean: a class amid the others has a short one, which is mostly noise


class Linear(Rule):
    name: Literal["linear"] = "linear"
    weights: Float32_2D
    biases: Float32_1D

    def evidence(self, vectors: Float32_2D) -> Array:
        return np.asarray(vectors @ self.weights.T + self.biases)


def fit_linear(samples: Samples, options: RuleOptions) -> Linear:
    rows, targets, chance = _some_of_each(samples), samples.targets, 1 / len(samples.counts)
    normals, biases, leverages = fit_ridge(samples.vectors, targets, samples.weights, rows)

    # What these examples would have scored had each been left out, and with a little of that loss given back.
    classes = samples.classes[rows]
    growth = (1 - _GIVEN_BACK / samples.counts[classes]) / (1 - leverages).clip(1e-6)
    misses = (targets[rows] - samples.vectors[rows] @ normals.T - biases) * growth[:, None]
    middles = np.average(targets[rows] - misses, axis=0, weights=1 / np.bincount(classes)[classes]).astype(np.float32)
    lengths = np.linalg.norm(normals, axis=1)
    gains = lengths.mean() / lengths.clip(_LEAST_LENGTH * lengths.mean() + 1e-12)
    return Linear(weights=normals * gains[:, None], biases=chance + (biases - middles) * gains)


def fit_contrast(means: Float32_2D, counts: Int64_1D, backgrounds: Float32_2D) -> Linear:
    """How much more a vector is like each class than like things in general (outlier exposure: Hendrycks et al., 2019).

    A ridge regression on the classes' means, for which `backgrounds` are of no class. To each output is added the sum
    of them all, which says whether the vector is of any.
    """
    points = np.vstack([means, backgrounds])
    centre, energy = points.mean(axis=0), float(squared_norms(points).max()) or 1
    points -= centre
    penalties = energy * np.append(_MEAN_PENALTY / counts, np.full(len(backgrounds), _BACKGROUND_PENALTY))
    targets = np.eye(len(points), len(means))
    targets += targets.sum(axis=1, keepdims=True)
    duals = np.linalg.solve(points @ points.T + np.diag(penalties), targets - targets.mean(axis=0))
    normals = duals.T.astype(np.float32) @ points
    return Linear(weights=normals, biases=-normals @ centre)


def _some_of_each(samples: Samples) -> Int64_1D:
    each = max(2, _MOST_LEFT_OUT // len(samples.counts))
    return np.concatenate([rows[:: -(-len(rows) // each)] for rows in members(samples.classes)])
