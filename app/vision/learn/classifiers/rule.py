"""What every decision rule is given, and what it promises."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import Field

from app.vision.core.arrays import Array, Float32_2D, Int64_1D
from app.vision.core.options import Options, Seed
from app.vision.core.records import Record
from app.vision.learn.pca import Pca, fit_pca

RuleName = Literal[
    "nearest", "min-distance", "bayes", "linear", "svm", "mlp", "manifold", "local-pca", "principal-curve"
]

Components = Annotated[
    int, Field(ge=1, le=500, description="Kept by `pca` features, `manifold` and `principal-curve`; raise for detail.")
]

_MOST_PCA_SAMPLES = 2000


class RuleOptions(Options):
    classifier: Literal["auto", RuleName] = "auto"
    """How to decide from the features. `auto` is `linear`, or on a small dataset `svm` if that does clearly better."""
    neighbours: int = Field(1, ge=1, le=100)
    """`nearest`: how many of a class's examples to average the distance to; raise it if some labels are wrong."""
    components: Components = 20
    closed: bool = True
    """`manifold`: whether each class's last view leads back to its first, as on a turntable."""
    clusters: int = Field(3, ge=1, le=64)
    """`local-pca`: most subspaces for each class; raise it for classes with many different looks."""
    local_components: int = Field(4, ge=1, le=64)
    """`local-pca`: dimensions of each subspace; raise it if there are many examples."""
    reassign: bool = True
    """`local-pca`: move each example to the subspace that reconstructs it best, and refit, until none moves."""
    hidden_units: int = Field(64, ge=2, le=1024)
    """`mlp`: width of the hidden layer; raise it for many classes."""
    priors: str | None = Field(None, max_length=10_000)
    """How common each class is in use, as `good:99,bad:1`. Classes left out count as 1. Default: all equal."""
    costs: str | None = Field(None, max_length=10_000)
    """What mistakes cost, as `bad>good:50` for calling a bad one good. Others cost 1. `label` is the cheapest bet."""
    null_rate: float = Field(0.05, ge=0, le=0.5)
    """Share of the classes' own images that may be given `label: null`; raise it to turn more strangers away."""
    seed: Seed = 0


class Samples(NamedTuple):
    """Vectors and their classes, which are numbered from 0. No class is empty."""

    vectors: Float32_2D
    classes: Int64_1D

    @property
    def counts(self) -> Int64_1D:
        return np.bincount(self.classes)

    @property
    def weights(self) -> Array:
        """With a mean of 1, and the same total for each class."""
        counts = self.counts
        return np.asarray(len(self.classes) / (len(counts) * counts[self.classes]))

    @property
    def targets(self) -> Array:
        """One-hot, of shape (samples, classes)."""
        return np.equal.outer(self.classes, np.arange(len(self.counts))).astype(np.float32)

    def by_class(self) -> Iterator[Float32_2D]:
        return (self.vectors[rows] for rows in members(self.classes))

    def means(self) -> Float32_2D:
        return np.stack([vectors.mean(axis=0) for vectors in self.by_class()])


class Rule(Record):
    @abstractmethod
    def evidence(self, vectors: Float32_2D) -> Array:
        """Shape (vectors, classes): the higher, the more like that class, on any scale that all classes share."""


def members(classes: Array) -> list[Int64_1D]:
    """The rows of each class, in order."""
    return np.split(np.argsort(classes, kind="stable"), np.bincount(classes).cumsum()[:-1])


def squared_norms(vectors: Array) -> Array:
    return np.asarray(np.einsum("...i,...i->...", vectors, vectors))


def squared_distances(first: Array, second: Array, second_norms: Array | None = None) -> Array:
    """From each row of `first` to each of `second`."""
    second_norms = squared_norms(second) if second_norms is None else second_norms
    distances: Array = first @ second.T  # and then in place, since it may be the largest array that there is
    distances *= -2
    distances += second_norms
    distances += squared_norms(first)[:, None]
    return np.maximum(distances, 0, out=distances)


def residuals(pca: Pca, vectors: Array, weights: Array) -> Array:
    """The squared distances from a subspace of `vectors`, which project to `weights`."""
    return np.asarray((squared_norms(vectors - pca.mean) - squared_norms(weights)).clip(0))


def sampled_pca(vectors: Array, components: int) -> Pca:
    """Of evenly spaced rows if there are many, since its time grows with the square of their number."""
    return fit_pca(vectors[:: -(-len(vectors) // _MOST_PCA_SAMPLES)], components)


def softmax(logits: Array) -> Array:
    odds = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=-1, keepdims=True))
