"""Gaussian mixtures with diagonal covariances, fitted by EM from k-means (Dempster, Laird and Rubin, 1977)."""

from typing import NamedTuple, Self

import numpy as np
from pydantic import model_validator

from app.vision.core.arrays import Array, Float32_1D, Float32_2D
from app.vision.core.cpu import check_deadline
from app.vision.core.kernel import kernel
from app.vision.core.lazy import lazy
from app.vision.core.records import Record
from app.vision.core.vectors import as_bits, count_bits, load, store
from app.vision.learn.kmeans import kmeans

_ROUNDS = 10
_VARIANCE_FLOOR = 0.01  # of the samples' own
_NEGLIGIBLE_LOG_ODDS = 6
_BLOCK_ROWS = 512
_LANES = 16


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

    @lazy
    def _log_densities(self) -> Float32_2D:
        """The matrix that gives them from a sample, its squares and 1; padded to whole vectors with impossible ones."""
        constants = np.log(self.weights) - (np.square(self.means) / self.variances + np.log(self.variances)).sum(1) / 2
        matrix = np.vstack([(self.means / self.variances).T, -0.5 / self.variances.T, constants])
        matrix = np.pad(matrix, ((0, 0), (0, -len(constants) % _LANES)))
        matrix[-1, len(constants) :] = -1e30
        return matrix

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
    gaussians, padded = len(totals), log_densities.shape[1]
    likely, odds, by_lane = np.empty(padded, np.uint32), np.empty(padded, np.float32), np.empty(_LANES, np.float32)
    for sample in range(len(powers)):
        highest = load(log_densities, sample * padded, _LANES)
        for first in range(_LANES, padded, _LANES):
            highest = max(highest, load(log_densities, sample * padded + first, _LANES))
        store(by_lane, 0, highest)
        best = by_lane[0]
        for lane in range(1, _LANES):
            best = max(best, by_lane[lane])
        count, least = 0, best - np.float32(_NEGLIGIBLE_LOG_ODDS)
        for first in range(0, padded, _LANES):
            bits = as_bits(load(log_densities, sample * padded + first, _LANES) >= least)
            while bits:
                likely[count] = min(first + count_bits((bits & -bits) - 1), gaussians - 1)  # the lowest bit's place
                count, bits = count + 1, bits & (bits - 1)
        total = np.float32(0)
        for rank in range(count):
            odds[rank] = np.exp(log_densities[sample, likely[rank]] - best)
            total += odds[rank]
        for rank in range(count):
            chosen, chance = likely[rank], odds[rank] / total
            for axis in range(powers.shape[1]):
                totals[chosen, axis] += chance * powers[sample, axis]
