"""Gaussian mixtures with diagonal covariances, fitted by EM from k-means (Dempster, Laird and Rubin, 1977)."""

from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from pydantic import model_validator

from app.vision.core.arrays import Array, Float32_1D, Float32_2D
from app.vision.core.cpu import check_deadline
from app.vision.core.kernel import kernel
from app.vision.core.records import Record
from app.vision.learn.kmeans import kmeans

_ROUNDS = 10
_VARIANCE_FLOOR = 0.01  # of the samples' own
_NEGLIGIBLE_LOG_ODDS = 6
_BLOCK_ROWS = 512


class Moments(NamedTuple):
    """For each Gaussian, sums over the samples, which count by the chance that it made them."""

    masses: Float32_2D
    """A column."""
    sums: Float32_2D
    squares: Float32_2D


class Mixture(Record):
    weights: Float32_1D
    means: Float32_2D
    variances: Float32_2D

    @model_validator(mode="after")
    def _is_a_density(self) -> Self:
        if not self.means.size or self.means.shape != self.variances.shape or len(self.means) != len(self.weights):
            raise ValueError("a mixture needs a weight, a mean and variances for each Gaussian")
        if min(self.weights.min(), self.variances.min()) <= 0:
            raise ValueError("a mixture's weights and variances must be positive")
        return self

    @cached_property
    def _log_densities(self) -> Float32_2D:
        """The matrix that gives them from a sample, its squares and 1."""
        constants = np.log(self.weights) - (np.square(self.means) / self.variances + np.log(self.variances)).sum(1) / 2
        return np.vstack([(self.means / self.variances).T, -0.5 / self.variances.T, constants])

    def moments(self, samples: Array) -> Moments:
        dimensions = self.means.shape[1]
        totals = np.zeros((len(self.weights), 2 * dimensions + 1), np.float32)
        for start in range(0, len(samples), _BLOCK_ROWS):
            block = samples[start : start + _BLOCK_ROWS]
            powers = np.hstack([block, block * block, np.ones((len(block), 1), np.float32)], dtype=np.float32)
            _add_by_chance(powers, powers @ self._log_densities, totals)
        return Moments(totals[:, -1:], totals[:, :dimensions], totals[:, dimensions:-1])


def fit_mixture(samples: Float32_2D, gaussians: int, seed: int) -> Mixture:
    """There are fewer than `gaussians` if the samples have fewer distinct values."""
    clusters, floor = kmeans(samples, gaussians, seed), _VARIANCE_FLOOR * samples.var(axis=0) + 1e-6
    spreads = np.ones_like(clusters.centres) * (clusters.distortion / samples.shape[1] + floor)
    mixture = Mixture(weights=np.ones(len(spreads), np.float32), means=clusters.centres, variances=spreads)
    for _ in range(_ROUNDS):
        check_deadline()
        masses, sums, squares = mixture.moments(samples)
        masses = masses + 1e-3
        variances = (squares / masses - np.square(sums / masses)).clip(0) + floor
        mixture = Mixture(weights=masses[:, 0] / masses.sum(), means=sums / masses, variances=variances)
    return mixture


@kernel
def _add_by_chance(powers: Float32_2D, log_densities: Float32_2D, totals: Float32_2D) -> None:
    """Only a few Gaussians are likely to have made a sample, and the rest are skipped."""
    gaussians = len(totals)
    likely, odds = np.empty(gaussians, np.uint32), np.empty(gaussians, np.float32)
    for sample in range(len(powers)):
        best = np.float32(-np.inf)
        for gaussian in range(gaussians):
            best = max(best, log_densities[sample, gaussian])
        count, least = 0, best - np.float32(_NEGLIGIBLE_LOG_ODDS)
        for gaussian in range(gaussians):
            likely[count] = gaussian
            count += log_densities[sample, gaussian] >= least
        total = np.float32(0)
        for rank in range(count):
            odds[rank] = np.exp(log_densities[sample, likely[rank]] - best)
            total += odds[rank]
        for rank in range(count):
            chosen, chance = likely[rank], odds[rank] / total
            for axis in range(powers.shape[1]):
                totals[chosen, axis] += chance * powers[sample, axis]
