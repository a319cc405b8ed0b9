"""Weighted least squares, for kernels that fit a pose or a light."""

import numpy as np

from app.vision.core.arrays import Float32_1D, Float32_2D, Float64_2D
from app.vision.core.kernel import kernel


@kernel
def normal_equations(effects: Float32_2D, weights: Float32_1D, errors: Float32_1D) -> Float64_2D:
    """For the mix of the rows of `effects` that best gives `errors`. The last column is the right-hand side."""
    count = len(effects)
    system, weighted = np.empty((count, count + 1)), np.empty(len(weights), np.float32)
    for row in range(count):
        for at in range(len(weights)):
            weighted[at] = effects[row, at] * weights[at]
        for column in range(row, count + 1):
            other, product = errors if column == count else effects[column], np.float32(0)
            for at in range(len(weights)):
                product += weighted[at] * other[at]
            system[row, column] = product
        for column in range(row):
            system[row, column] = system[column, row]
        system[row, row] *= 1 + 1e-5  # more than the rounding, so that it stays definite
    return system
