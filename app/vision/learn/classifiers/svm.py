"""Support vector machines with a Gaussian kernel, one class against the rest (Cortes and Vapnik, 1995).

The loss is the squared hinge, solved by coordinate descent on the dual (Hsieh et al., 2008). There is no intercept:
every output rests at -1 far from the examples, so that what resembles nothing belongs to no class.
"""

from typing import Literal

import numpy as np
from pydantic import Field

from app.vision.core.arrays import Array, Float32_1D, Float32_2D, Int64_1D
from app.vision.core.cpu import spread
from app.vision.core.kernel import kernel
from app.vision.core.lazy import lazy
from app.vision.learn.classifiers.rule import Rule, RuleOptions, Samples, squared_distances, squared_norms

MOST_SAMPLES = 10_000
_COST = 10
_MOST_PASSES, _TOLERANCE = 200, 2e-3


class Svm(Rule):
    name: Literal["svm"] = "svm"
    supports: Float32_2D
    coefficients: Float32_2D
    """Shape (classes, supports)."""
    gamma: float = Field(gt=0)

    @lazy
    def _norms(self) -> Array:
        return squared_norms(self.supports)

    def evidence(self, vectors: Float32_2D) -> Array:
        likeness = np.exp(-self.gamma * squared_distances(vectors, self.supports, self._norms))
        return np.asarray(likeness @ self.coefficients.T - 1)


def fit_svm(samples: Samples, options: RuleOptions) -> Svm:
    gram = squared_distances(samples.vectors, samples.vectors)
    gamma = 1 / max(float(gram.mean()), 1e-12)
    gram *= -gamma
    np.exp(gram, out=gram)
    slack = (1 / (2 * _COST * samples.weights)).astype(np.float32)
    order = np.random.default_rng(options.seed).permutation(len(gram))  # sorted by class, the descent zigzags
    coefficients = np.stack(spread(lambda own: _descend(gram, 2 * own - 1, slack, order), samples.targets.T))
    used = coefficients.any(axis=0)
    return Svm(supports=samples.vectors[used], coefficients=coefficients[:, used], gamma=gamma)


@kernel
def _descend(gram: Float32_2D, signs: Float32_1D, slack: Float32_1D, order: Int64_1D) -> Float32_1D:
    """Each sample's dual variable times its sign."""
    coefficients, outputs = np.zeros(len(signs), np.float32), np.full(len(signs), -1, np.float32)
    for _ in range(_MOST_PASSES):
        largest_step = 0.0
        for sample in order:
            sign, old, row = signs[sample], coefficients[sample], gram[sample]
            new = old + (sign - outputs[sample] - slack[sample] * old) / (row[sample] + slack[sample])
            step = np.float32(sign * max(sign * new, 0) - old)
            if step != 0:
                coefficients[sample] += step
                largest_step = max(largest_step, abs(float(step)))
                for other in range(len(signs)):
                    outputs[other] += step * row[other]
        if largest_step < _TOLERANCE:
            break
    return coefficients
