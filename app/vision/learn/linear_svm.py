"""A linear SVM on many long rows of bytes, which stay bytes: a quarter of the memory, and of the time to read them.

Hsieh, Chang, Lin, Keerthi and Sundararajan, "A Dual Coordinate Descent Method for Large-scale Linear SVM" (2008),
with the squared hinge loss. Rows are centred, so that the bias is all but free and the descent quick.
"""

import numpy as np

from app.vision.core.arrays import Float32_1D, Float64_1D, Int64_1D, Uint8_2D
from app.vision.core.cpu import check_deadline
from app.vision.core.kernel import kernel

_TOLERANCE = 0.02
_MOST_PASSES = 40
_PASSES_OVER_SUPPORT = 5


def fit_linear_svm(
    positives: Uint8_2D, negatives: Uint8_2D, cost: float, random: np.random.Generator
) -> tuple[Float32_1D, float]:
    """Weights and a bias that put positives above 1 and negatives below -1. `cost` is C."""
    centre = np.float32(0.5) * (_sampled_mean(positives) + _sampled_mean(negatives))
    bias_feature = max(1.0, float(np.linalg.norm(positives[0] - centre)) / 2)
    weights, duals = np.zeros(len(centre) + 1, np.float32), np.zeros(len(positives) + len(negatives))
    problem = positives, negatives, centre, bias_feature, 0.5 / cost
    for _ in range(_MOST_PASSES):
        check_deadline()
        if _descend(*problem, random.permutation(len(duals)), duals, weights) < _TOLERANCE:
            break
        for _ in range(_PASSES_OVER_SUPPORT):
            _descend(*problem, random.permutation(np.flatnonzero(duals)), duals, weights)
    return weights[:-1], float(weights[-1] * bias_feature - weights[:-1] @ centre)


def _sampled_mean(rows: Uint8_2D) -> Float32_1D:
    return np.asarray(rows[:: 1 + len(rows) // 200].mean(axis=0), np.float32)


@kernel
def _descend(
    positives: Uint8_2D,
    negatives: Uint8_2D,
    centre: Float32_1D,
    bias_feature: float,
    ridge: float,
    order: Int64_1D,
    duals: Float64_1D,
    weights: Float32_1D,
) -> float:
    """One pass over the rows in `order`, which counts positives first. Returns the steepest slope that it met."""
    steepest = 0.0
    for index in order:
        sign, row = (1, positives[index]) if index < len(positives) else (-1, negatives[index - len(positives)])
        margin = length = np.float32(0)
        for column in range(len(row)):
            value = np.float32(row[column]) - centre[column]
            margin += weights[column] * value
            length += value * value
        slope = sign * (margin + weights[-1] * bias_feature) - 1 + ridge * duals[index]
        if slope < 0 or duals[index] > 0:
            steepest = max(steepest, abs(slope))
            change = max(-duals[index], -slope / (length + bias_feature**2 + ridge))
            duals[index] += change
            step = np.float32(change * sign)
            for column in range(len(row)):
                weights[column] += step * (np.float32(row[column]) - centre[column])
            weights[-1] += step * bias_feature
    return steepest
