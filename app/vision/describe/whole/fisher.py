"""Improved Fisher vectors (Perronnin, Sánchez and Mensink, 2010).

In place of a spatial pyramid, each descriptor carries its position (Sánchez, Perronnin and de Campos, 2012).
"""

from collections.abc import Sequence
from typing import Self

import numpy as np
from pydantic import model_validator

from app.vision.core.arrays import Float32_1D, Float32_2D
from app.vision.core.kernel import kernel
from app.vision.core.lazy import lazy
from app.vision.core.records import Record
from app.vision.describe.whole.local import Local
from app.vision.learn.affine import affine_matrix, apply_affine
from app.vision.learn.mixture import Mixture, fit_mixture, moments
from app.vision.learn.pca import Pca, fit_pca


class Vocabulary(Record):
    """How descriptors are usually spread."""

    space: Pca
    mixture: Mixture

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        if self.mixture.means.shape[1] != len(self.space.axes) + 2:
            raise ValueError("a vocabulary's Gaussians must span its principal components and a position")
        return self

    def fisher_vector(self, local: Local) -> Float32_1D:
        """How each Gaussian's mean and spread would have to move to fit these descriptors."""
        mixture = self.mixture
        return _fisher_vector(
            *local, self._projection, mixture.log_densities, mixture.weights, mixture.means, mixture.variances
        )

    @lazy
    def _projection(self) -> Float32_2D:
        """With two more outputs, to which the position is added."""
        axes, mean = self.space.axes, self.space.mean
        return affine_matrix(np.pad(axes.T, ((0, 0), (0, 2))), np.append(-axes @ mean, (-0.5, -0.5)))


def fit_vocabulary(drawn: Sequence[Local], components: int, gaussians: int, seed: int) -> Vocabulary:
    descriptors, places = map(np.concatenate, zip(*drawn, strict=True))
    space = fit_pca(descriptors, components)
    reduced = np.hstack([space.project(descriptors), places[:, :2] - 0.5])
    return Vocabulary(space=space, mixture=fit_mixture(reduced, gaussians, seed))


@kernel
def _fisher_vector(
    descriptors: Float32_2D,
    places: Float32_2D,
    projection: Float32_2D,
    log_densities: Float32_2D,
    weights: Float32_1D,
    means: Float32_2D,
    variances: Float32_2D,
) -> Float32_1D:
    gaussians, dimensions = means.shape
    reduced = np.empty((len(descriptors), projection.shape[1]), np.float32)
    apply_affine(descriptors, projection, reduced)
    for row in range(len(reduced)):
        reduced[row, dimensions - 2] += places[row, 0]
        reduced[row, dimensions - 1] += places[row, 1]
    masses, slopes = moments(reduced, log_densities, gaussians)
    for gaussian in range(gaussians):
        sums, squares = slopes[gaussian, :dimensions], slopes[gaussian, dimensions:]
        mass, weight = masses[gaussian], weights[gaussian]
        for axis in range(dimensions):
            mean, variance = means[gaussian, axis], variances[gaussian, axis]
            shift = sums[axis] - mass * mean
            squares[axis] = ((squares[axis] - mean * (sums[axis] + shift)) / variance - mass) / np.sqrt(weight + weight)
            sums[axis] = shift / np.sqrt(variance * weight)
    vector, total = slopes.ravel(), np.float32(1e-24)
    for index in range(len(vector)):
        total += abs(vector[index])
    for index in range(len(vector)):
        vector[index] = np.copysign(np.sqrt(abs(vector[index]) / total), vector[index])
    return vector
