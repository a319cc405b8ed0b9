"""Rules that measure the distance to each class: to its examples, to its mean, or in units of its spread."""

from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from app.vision.core.arrays import Array, Float32_2D, Int64_1D
from app.vision.core.lazy import lazy
from app.vision.learn.classifiers.rule import Rule, RuleOptions, Samples, members, squared_distances, squared_norms

_POOLED_EXAMPLES = 4
_VARIANCE_FLOOR = 0.1


class Nearest(Rule):
    """Nearest neighbours (Cover and Hart, 1967).

    In place of votes, which tie and favour large classes, a class has the mean distance to its own nearest examples.
    """

    name: Literal["nearest"] = "nearest"
    examples: Float32_2D
    owners: Int64_1D
    neighbours: int = Field(ge=1)

    @model_validator(mode="after")
    def _each_example_has_a_class(self) -> Self:
        classes = np.unique(self.owners)
        if len(self.owners) != len(self.examples) or (classes != np.arange(len(classes))).any():
            raise ValueError("each example needs a class, and classes are numbered from 0")
        if not np.isfinite(self._norms).all():
            raise ValueError("an example is too long to measure")
        return self

    @lazy
    def _norms(self) -> Array:
        return squared_norms(self.examples)

    @lazy
    def _members(self) -> list[Array]:
        return members(self.owners)

    def distances(self, vectors: Float32_2D) -> Array:
        """To each example, in the order of training."""
        return np.sqrt(squared_distances(vectors, self.examples, self._norms))

    def evidence(self, vectors: Float32_2D) -> Array:
        return self.evidence_at(self.distances(vectors))

    def evidence_at(self, distances: Array) -> Array:
        return -np.stack([np.sort(distances[:, own])[:, : self.neighbours].mean(axis=1) for own in self._members], 1)


class MinDistance(Rule):
    """The nearest class mean."""

    name: Literal["min-distance"] = "min-distance"
    means: Float32_2D

    @lazy
    def _norms(self) -> Array:
        return squared_norms(self.means)

    def evidence(self, vectors: Float32_2D) -> Array:
        return -np.sqrt(squared_distances(vectors, self.means, self._norms))


class Bayes(Rule):
    """The log-likelihood under a Gaussian for each class, with features taken as independent."""

    name: Literal["bayes"] = "bayes"
    means: Float32_2D
    variances: Float32_2D

    @lazy
    def _log_volumes(self) -> Array:
        return np.asarray(np.log(2 * np.pi * self.variances).sum(axis=1, dtype=np.float64))

    def evidence(self, vectors: Float32_2D) -> Array:
        classes = zip(self.means, self.variances, strict=True)
        deviations = np.stack([np.square(vectors - mean) @ (1 / variance) for mean, variance in classes], axis=1)
        return np.asarray(-(deviations + self._log_volumes) / 2)


def fit_nearest(samples: Samples, options: RuleOptions) -> Nearest:
    return Nearest(examples=samples.vectors, owners=samples.classes, neighbours=options.neighbours)


def fit_min_distance(samples: Samples, options: RuleOptions) -> MinDistance:
    return MinDistance(means=samples.means())


def fit_bayes(samples: Samples, options: RuleOptions) -> Bayes:
    """Variances lean on those of all classes together, and have a floor: one word never seen must not veto a class."""
    counts, means = samples.counts[:, None], samples.means()
    scatters = counts * np.stack([vectors.var(axis=0) for vectors in samples.by_class()])
    pooled = scatters.sum(axis=0) / max(1, (counts - 1).sum())
    variances = (scatters + _POOLED_EXAMPLES * pooled) / (counts - 1 + _POOLED_EXAMPLES)
    between = counts * np.square(means - np.average(means, axis=0, weights=samples.counts))
    floor = _VARIANCE_FLOOR * (scatters + between).mean(axis=1).sum() / counts.sum() + 1e-12
    return Bayes(means=means, variances=(variances + floor).astype(np.float32))
