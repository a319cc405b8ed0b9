"""Principal component analysis, with Turk and Pentland's (1991) small matrix when samples are fewer than dimensions."""

from typing import Self

import numpy as np
from pydantic import model_validator

from app.vision.core.arrays import Array, Float32_1D, Float32_2D
from app.vision.core.lazy import lazy
from app.vision.core.records import Record

_NEGLIGIBLE = 1e-6  # of the largest variance: below it, an axis is rounding noise
_SPARE_AXES, _ITERATIONS = 30, 8


class Pca(Record):
    """The directions in which some samples vary most. A model can hold one as a field."""

    mean: Float32_1D
    axes: Float32_2D
    """Orthonormal rows, the strongest first."""
    variances: Float32_1D
    """Of the samples along each axis."""
    total_variance: float
    """Along all directions, kept or not."""

    @model_validator(mode="after")
    def _shapes_agree(self) -> Self:
        if self.axes.shape != (len(self.variances), len(self.mean)) or (self.variances <= 0).any():
            raise ValueError("a PCA needs one positive variance for each axis, and axes as long as its mean")
        return self

    @lazy
    def _mean_weights(self) -> Float32_1D:
        return self.axes @ self.mean

    def project(self, samples: Array, whiten: bool = False) -> Array:
        """From shape (..., dimensions) to (..., axes), as float32. Whitened, each axis has unit variance."""
        weights = np.asarray(samples, np.float32) @ self.axes.T - self._mean_weights
        return np.asarray(weights / np.sqrt(self.variances) if whiten else weights)

    def reconstruct(self, weights: Array) -> Array:
        """The samples that `project`, without whitening, takes to `weights`."""
        return np.asarray(weights @ self.axes + self.mean)


def fit_pca(samples: Array, components: int) -> Pca:
    """From the rows of `samples`. There are fewer than `components` axes, even none, if they span fewer directions."""
    mean = samples.mean(axis=0, dtype=np.float64).astype(np.float32)
    centred = np.subtract(samples, mean, dtype=np.float32)
    few_samples = len(centred) < len(mean)
    scatter = (centred @ centred.T if few_samples else centred.T @ centred).astype(np.float64)
    values, vectors = _leading(scatter, components)
    kept = np.flatnonzero(values > _NEGLIGIBLE * values[-1])[::-1][:components]
    axes = np.ascontiguousarray(vectors[:, kept].T, np.float32)
    if few_samples:
        axes = axes @ centred
        axes /= np.linalg.norm(axes, axis=1, keepdims=True)
    # An axis's sign is arbitrary, and differs between LAPACK builds.
    axes *= np.sign(axes[np.arange(len(axes)), np.abs(axes).argmax(axis=1)])[:, None]
    freedom = max(len(centred) - 1, 1)
    variances = (values[kept] / freedom).astype(np.float32)
    return Pca(mean=mean, axes=axes, variances=variances, total_variance=float(scatter.trace() / freedom))


def _leading(scatter: Array, count: int) -> tuple[Array, Array]:
    """Eigenvalues and vectors, the greatest last; a few of many by subspace iteration (Halko et al., 2011)."""
    width = count + count // 2 + _SPARE_AXES
    if len(scatter) < 6 * width:
        return np.linalg.eigh(scatter)
    basis = np.random.default_rng(0).standard_normal((len(scatter), width))
    for _ in range(_ITERATIONS):
        basis = np.linalg.qr(scatter @ basis).Q
    values, turns = np.linalg.eigh(basis.T @ scatter @ basis)
    return values, basis @ turns
