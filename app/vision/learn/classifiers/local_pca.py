"""A few flat subspaces for each class (Kambhatla and Leen, "Dimension Reduction by Local PCA", 1997)."""

from typing import Literal

import numpy as np

from app.vision.core.arrays import Array, Float32_2D
from app.vision.core.cpu import spread
from app.vision.learn.classifiers.rule import Rule, RuleOptions, Samples, members, residuals, sampled_pca
from app.vision.learn.kmeans import kmeans
from app.vision.learn.pca import Pca

_MOST_ROUNDS, _GROUPING_COMPONENTS = 20, 32


class LocalPca(Rule):
    name: Literal["local-pca"] = "local-pca"
    subspaces: list[list[Pca]]
    """For each class."""

    def evidence(self, vectors: Float32_2D) -> Array:
        return np.stack([-np.sqrt(_errors(own, vectors).min(axis=0)) for own in self.subspaces], axis=1)


def fit_local_pca(samples: Samples, options: RuleOptions) -> LocalPca:
    classes = members(samples.classes)
    return LocalPca(subspaces=spread(lambda rows: _subspaces(samples.vectors[rows], options), classes))


def _subspaces(vectors: Float32_2D, options: RuleOptions) -> list[Pca]:
    """Examples are grouped by their leading components, which is far quicker, and each group is then fitted whole."""

    def fitted(points: Float32_2D) -> list[Pca]:
        return [sampled_pca(points[owners == owner], options.local_components) for owner in np.unique(owners)]

    clusters = max(1, min(options.clusters, len(vectors) // (options.local_components + 1)))
    points = sampled_pca(vectors, _GROUPING_COMPONENTS + options.local_components).project(vectors)
    owners = kmeans(points, clusters, options.seed).labels if points.size else np.zeros(len(points))
    for _ in range(_MOST_ROUNDS if options.reassign and points.size else 0):
        previous, owners = owners, _errors(fitted(points), points).argmin(axis=0)
        if np.array_equal(previous, owners):
            break
    return fitted(vectors)


def _errors(subspaces: list[Pca], vectors: Float32_2D) -> Array:
    return np.stack([residuals(subspace, vectors, subspace.project(vectors)) for subspace in subspaces])
