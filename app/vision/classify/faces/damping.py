"""Cosines in which some directions count for little.

Whitening by the covariance of the rows of X, plus a floor λ, makes the product of a and b into
a·b - (Xa)·inv(XXᵀ + λ)·(Xb), by Woodbury's identity. So nothing needs to be decomposed, and a row is easily left out.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from app.vision.core.arrays import Array, Bool_1D, Float32_1D, Float32_2D, Int8_2D
from app.vision.core.kernel import kernel
from app.vision.learn.classifiers.rule import squared_norms

_MOST_ONE_BY_ONE = 8


@dataclass(frozen=True)
class Damping:
    directions: Int8_2D
    """Bytes, since reading them is most of the time that naming a face takes."""
    gains: Float32_1D
    """What each row must be multiplied by to be X."""
    inverse: Float32_2D

    @classmethod
    def of(cls, directions: Float32_2D, floor: float) -> Self:
        """`floor` is λ, as a share of the rows' mean squared length."""
        gains = np.abs(directions).max(axis=1) / 127 + np.float32(1e-12)
        levels = np.rint(directions / gains[:, None])
        gram = levels @ levels.T * np.outer(gains, gains)
        gram[np.diag_indices_from(gram)] += floor * gram.trace() / max(len(gram), 1) + 1e-12
        return cls(levels.astype(np.int8), gains, np.linalg.inv(gram))

    def without(self, rows: Bool_1D) -> "Damping":
        """Schur's complement leaves those rows and columns of the inverse zero."""
        left_out = self.inverse[rows]
        return replace(self, inverse=self.inverse - left_out.T @ np.linalg.solve(left_out[:, rows], left_out))

    def lifted(self, vectors: Float32_2D) -> tuple[Float32_2D, Float32_2D, Float32_1D]:
        """For each vector: Xa, that times the inverse, and its damped length."""
        if len(vectors) <= _MOST_ONE_BY_ONE:
            along = _products(vectors, self.directions) * self.gains
        else:
            along = vectors @ self.directions.astype(np.float32).T * self.gains
        weighed = along @ self.inverse
        return along, weighed, np.sqrt((squared_norms(vectors) - (along * weighed).sum(axis=1)).clip(1e-6))


class Cosines:
    """With each of some vectors."""

    def __init__(self, vectors: Float32_2D, damping: Damping) -> None:
        self._vectors, self._damping = vectors, damping
        _, self._weighed, self._lengths = damping.lifted(vectors)

    def of(self, others: Float32_2D) -> Array:
        along, _, lengths = self._damping.lifted(others)
        return np.asarray((others @ self._vectors.T - along @ self._weighed.T) / np.outer(lengths, self._lengths))


@kernel
def _products(vectors: Float32_2D, directions: Int8_2D) -> Float32_2D:
    products = np.empty((len(vectors), len(directions)), np.float32)
    for row in range(len(directions)):
        for vector in range(len(vectors)):
            total = np.float32(0)
            for axis in range(vectors.shape[1]):
                total += vectors[vector, axis] * np.float32(directions[row, axis])
            products[vector, row] = total
    return products
