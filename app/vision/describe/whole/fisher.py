"""Improved Fisher vectors (Perronnin, Sánchez and Mensink, 2010).

In place of a spatial pyramid, each descriptor carries its position (Sánchez, Perronnin and de Campos, 2012).
"""

from collections.abc import Sequence
from typing import Self

import numpy as np
from pydantic import model_validator

from app.vision.core.arrays import Float32_1D, Float32_2D
from app.vision.core.records import Record
from app.vision.describe.whole.encoder import unit
from app.vision.describe.whole.local import Local
from app.vision.learn.mixture import Mixture, fit_mixture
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
        masses, sums, squares = self.mixture.moments(_reduced(self.space, local))
        means, variances = self.mixture.means, self.mixture.variances
        shifts = sums - masses * means
        widenings = (squares - means * (sums + shifts)) / variances - masses
        slopes = np.hstack([shifts / np.sqrt(variances), widenings * 0.5**0.5]) / np.sqrt(self.mixture.weights)[:, None]
        return unit(np.copysign(np.sqrt(np.abs(slopes)), slopes))


def fit_vocabulary(drawn: Sequence[Local], components: int, gaussians: int, seed: int) -> Vocabulary:
    local = Local(*map(np.concatenate, zip(*drawn, strict=True)))
    space = fit_pca(local.descriptors, components)
    return Vocabulary(space=space, mixture=fit_mixture(_reduced(space, local), gaussians, seed))


def _reduced(space: Pca, local: Local) -> Float32_2D:
    reduced = np.empty((len(local.places), len(space.axes) + 2), np.float32)
    np.subtract(local.descriptors @ space.axes.T, space.axes @ space.mean, out=reduced[:, :-2])
    reduced[:, -2:] = local.places[:, :2] - 0.5
    return reduced
