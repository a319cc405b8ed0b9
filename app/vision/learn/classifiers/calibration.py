"""From a rule's evidence to probabilities, and to a doubt that the vector belongs to any class.

Both are fitted to the evidence for examples that the rule had not seen.
"""

from typing import Self

import numpy as np
from pydantic import Field

from app.vision.core.arrays import Array
from app.vision.core.records import Record
from app.vision.learn.classifiers.rule import softmax

_WAY_TO_OTHER_CLASSES = 0.5
_STEEPNESS = 12
_MOST_FOR_SHARPNESS = 1500


class Fence(Record):
    """The least likeness to a class that its own examples have."""

    least: float
    width: float = Field(gt=0)

    @classmethod
    def around(cls, likeness: Array, classes: Array, null_rate: float) -> Self:
        """`likeness` is of each example to each class.

        The fence stands at least half way to the other classes, or near copies would be all that it lets in.
        """
        is_own = np.equal.outer(classes, np.arange(likeness.shape[1]))
        own, others = likeness[is_own], np.where(is_own, -np.inf, likeness).max(axis=1)
        usual = float(np.median(own))
        least = float(np.quantile(likeness.max(axis=1), null_rate))
        least -= 4 * float(own.std()) / len(own)  # a few examples understate how far the next may stray
        least = min(least, usual - _WAY_TO_OTHER_CLASSES * (usual - float(np.quantile(others, 0.9))))
        return cls(least=least, width=max(abs(usual - least) / _STEEPNESS, 1e-9))

    def inside(self, likeness: Array) -> Array:
        """From 0 far outside to 1 well inside, for the likest class."""
        return np.asarray((1 + np.tanh((likeness.max(axis=1) - self.least) / (2 * self.width))) / 2)


def fit_sharpness(evidence: Array, owners: Array) -> tuple[float, float]:
    """The factor on the evidence that gives the least log loss (temperature scaling: Guo et al., 2017), and that loss.

    Targets are softened as Platt's (1999) are, so that a few examples, all right, don't claim certainty.
    """
    step = -(-len(owners) // _MOST_FOR_SHARPNESS)
    evidence, owners = evidence[::step], owners[::step]
    count, classes = evidence.shape
    is_own = np.equal.outer(owners, np.arange(classes))
    targets = np.where(is_own, count + 1, 1 / (classes - 1)) / (count + 2)
    weights = 1 / np.bincount(owners)[owners]

    def loss(sharpness: float) -> float:
        chances = softmax(evidence * sharpness).clip(1e-12)
        return float(np.average(-(targets * np.log(chances)).sum(axis=1), weights=weights))

    best_two = np.sort(evidence)[:, -2:]
    usual_lead = float(np.diff(best_two).mean()) or 1
    sharpness = float(min(np.geomspace(0.05, 200, 60) / usual_lead, key=loss))
    return sharpness, loss(sharpness)
