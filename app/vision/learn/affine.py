"""A matrix product for use inside kernels, which can't call BLAS."""

import numpy as np

from app.vision.core.arrays import Array, Float32_2D
from app.vision.core.kernel import kernel
from app.vision.core.vectors import load, store

LANES = 16


def affine_matrix(weights: Array, offsets: Array, filler: float = 0) -> Float32_2D:
    """For `apply_affine`, from weights of shape (inputs, outputs). Outputs of `filler` pad it to whole vectors."""
    matrix = np.pad(np.vstack([weights, offsets]), ((0, 0), (0, -len(offsets) % LANES)))
    matrix[-1, len(offsets) :] = filler
    return np.ascontiguousarray(matrix, np.float32)


@kernel
def apply_affine(rows: Float32_2D, matrix: Float32_2D, outputs: Float32_2D) -> None:
    """Six rows at a time, whose sums just fill the registers of AVX2. The last row makes up a short six."""
    inputs, width, last = len(matrix) - 1, matrix.shape[1], len(rows) - 1
    for a in range(0, len(rows), 6):
        b, c, d, e, f = min(a + 1, last), min(a + 2, last), min(a + 3, last), min(a + 4, last), min(a + 5, last)
        for column in range(0, width, LANES):
            sum_a = sum_b = sum_c = sum_d = sum_e = sum_f = load(matrix, inputs * width + column, LANES)
            for axis in range(inputs):
                weights = load(matrix, axis * width + column, LANES)
                sum_a += weights * rows[a, axis]
                sum_b += weights * rows[b, axis]
                sum_c += weights * rows[c, axis]
                sum_d += weights * rows[d, axis]
                sum_e += weights * rows[e, axis]
                sum_f += weights * rows[f, axis]
            for row, sums in ((a, sum_a), (b, sum_b), (c, sum_c), (d, sum_d), (e, sum_e), (f, sum_f)):
                store(outputs, row * width + column, sums)
