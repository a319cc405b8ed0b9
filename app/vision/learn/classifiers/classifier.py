"""A fitted rule with calibrated scores: what a model holds in order to name vectors."""

from typing import Annotated, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from app.vision.core.arrays import Array, Float32_2D, Float64_1D, Float64_2D
from app.vision.core.records import Record
from app.vision.learn.classifiers.calibration import Fence
from app.vision.learn.classifiers.curves import Curves
from app.vision.learn.classifiers.distances import Bayes, MinDistance, Nearest
from app.vision.learn.classifiers.linear import Linear
from app.vision.learn.classifiers.local_pca import LocalPca
from app.vision.learn.classifiers.mlp import Mlp
from app.vision.learn.classifiers.rule import softmax
from app.vision.learn.classifiers.stakes import Cost
from app.vision.learn.classifiers.svm import Svm

AnyRule = Annotated[Nearest | MinDistance | Bayes | Linear | Svm | Mlp | Curves | LocalPca, Field(discriminator="name")]


class Readings(NamedTuple):
    """Each of shape (vectors, classes)."""

    evidence: Array
    likeness: Array
    """The contrast with things in general, if that is known; else the evidence again."""
    nearness: Array

    @classmethod
    def of(cls, vectors: Float32_2D, evidence: Array, contrast: Linear | None, centres: MinDistance) -> Self:
        return cls(evidence, contrast.evidence(vectors) if contrast else evidence, centres.evidence(vectors))


class VectorClassifier(Record):
    labels: list[str] = Field(min_length=2)
    rule: AnyRule
    centres: MinDistance
    """A line or a network can be sure of a vector far from every example, so distance is checked too."""
    contrast: Linear | None = None
    """If there is one, `evidence_fence` is round this in place of the rule."""
    sharpness: float = Field(gt=0)
    evidence_fence: Fence
    distance_fence: Fence
    priors: Float64_1D
    costs: list[Cost]
    threshold: float = Field(ge=0, le=1)
    """The least best score at which a vector is one of the classes."""

    @model_validator(mode="after")
    def _gives_a_score_for_each_label(self) -> Self:
        probe, shape = self.centres.means[:1], (1, len(self.labels))
        readings = Readings.of(probe, self.rule.evidence(probe), self.contrast, self.centres)
        if any(each.shape != shape for each in readings):
            raise ValueError("a classifier needs one output for each label")
        if not np.isfinite(readings.evidence).all():
            raise ValueError("a classifier's outputs must be finite")
        if len(self.priors) != len(self.labels) or (self.priors <= 0).any():
            raise ValueError("a classifier needs a positive prior for each label")
        if any(not 0 <= index < len(self.labels) for cost in self.costs for index in (cost.actual, cost.named)):
            raise ValueError("a cost names a class that there is not")
        return self

    @property
    def dimensions(self) -> int:
        return int(self.centres.means.shape[1])

    def scores(self, vectors: Array, evidence: Array | None = None) -> Float64_2D:
        """Shape (vectors, labels): the chance of each. What a row lacks of 1 is the chance that it is none of them.

        A caller that has the rule's `evidence` already may give it.
        """
        vectors = np.asarray(vectors, np.float32)
        evidence = self.rule.evidence(vectors) if evidence is None else evidence
        return self.calibrated(Readings.of(vectors, evidence, self.contrast, self.centres))

    def calibrated(self, readings: Readings) -> Float64_2D:
        chances = softmax(readings.evidence.astype(np.float64) * self.sharpness + np.log(self.priors))
        familiar = np.minimum(
            self.evidence_fence.inside(readings.likeness), self.distance_fence.inside(readings.nearness)
        )
        return np.asarray(np.nan_to_num(chances * familiar.clip(1e-6)[:, None]))  # a stranger's scores keep their order

    def cheapest(self, scores: Array) -> Array:
        """For each row of scores, the class to bet on: the likeliest, unless `costs` say otherwise."""
        savings = scores.copy()
        for cost in self.costs:
            savings[..., cost.named] -= (cost.cost - 1) * scores[..., cost.actual]
        return np.asarray(savings.argmax(axis=-1))
