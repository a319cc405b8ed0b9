"""A few flat subspaces for each class (Kambhatla and Leen, "Dimension Reduction by Local PCA", 1997)."""

from typing import Literal

import numpy as np

from app.vision.core.arrays import Array, Float32_2D
from app.vision.core.cpu import spread
from app.vision.learn.classifiers.rule import Rule, RuleOptions, Samples, residuals, sampled_pca
from app.vision.learn.kmeans import kmeans
from app.vision.learn.pca import Pca

_MOST_ROUNDS = 20


class LocalPca(Rule):
    name: Literal["local-pca"] = "local-pca"
    subspaces: list[list[Pca]]
    """For each class."""

    def evidence(self, vectors: Float32_2D) -> Array:
        return np.stack([-np.sqrt(_errors(own, vectors).min(axis=0)) for own in self.subspaces], axis=1)


def fit_local_pca(samples: Samples, options: RuleOptions) -> LocalPca:
    return LocalPca(subspaces=spread(lambda vectors: _subspaces(vectors, options), samples.by_class()))


def _subspaces(vectors: Float32_2D, options: RuleOptions) -> list[Pca]:
    clusters = max(1, min(options.clusters, len(vectors) // (options.local_components + 1)))
    owners = kmeans(vectors, clusters, options.seed).labels
    for _ in range(_MOST_ROUNDS if options.reassign else 1):
        subspaces = [sampled_pca(vectors[owners == owner], options.local_components) for owner in np.unique(owners)]
        previous, owners = owners, _errors(subspaces, vectors).argmin(axis=0)
        if np.array_equal(previous, owners):
            break
    return subspaces


def _errors(subspaces: list[Pca], vectors: Float32_2D) -> Array:
    return np.stack([residuals(subspace, vectors, subspace.project(vectors)) for subspace in subspaces])
