"""Gaussian mixtures with diagonal covariances, fitted by EM from k-means (Dempster, Laird and Rubin, 1977)."""

from typing import Self

import numpy as np
from pydantic import model_validator

from app.vision.core.arrays import Float32_1D, Float32_2D, Uint32_1D
from app.vision.core.cpu import check_deadline
from app.vision.core.kernel import borrowing, kernel
from app.vision.core.lazy import lazy
from app.vision.core.records import Record
from app.vision.core.vectors import as_bits, load, lowest_bit, part, store
from app.vision.learn.affine import LANES, affine_matrix, apply_affine
from app.vision.learn.kmeans import kmeans

_ROUNDS = 10
_VARIANCE_FLOOR = 0.01  # of the samples' own
_NEGLIGIBLE_LOG_ODDS = 6
_BLOCK_ROWS = 48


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
    def log_densities(self) -> Float32_2D:
        """The affine map that gives them from a sample and its squares; padded with impossible ones."""
        constants = np.log(self.weights) - (np.square(self.means) / self.variances + np.log(self.variances)).sum(1) / 2
        return affine_matrix(np.vstack([(self.means / self.variances).T, -0.5 / self.variances.T]), constants, -1e30)


def fit_mixture(samples: Float32_2D, gaussians: int, seed: int) -> Mixture:
    """There are fewer than `gaussians` if the samples have fewer distinct values."""
    samples = np.ascontiguousarray(samples, np.float32)
    clusters, floor = kmeans(samples, gaussians, seed), _VARIANCE_FLOOR * samples.var(axis=0) + 1e-6
    spreads = np.ones_like(clusters.centres) * (clusters.distortion / samples.shape[1] + floor)
    mixture = Mixture(weights=np.ones(len(spreads), np.float32), means=clusters.centres, variances=spreads)
    for _ in range(_ROUNDS):
        check_deadline()
        masses, totals = moments(samples, mixture.log_densities, len(spreads))
        masses, (sums, squares) = masses[:, None] + 1e-3, np.hsplit(totals, 2)
        variances = (squares / masses - np.square(sums / masses)).clip(0) + floor
        mixture = Mixture(weights=masses[:, 0] / masses.sum(), means=sums / masses, variances=variances)
    return mixture


@kernel
def moments(samples: Float32_2D, log_densities: Float32_2D, gaussians: int) -> tuple[Float32_1D, Float32_2D]:
    """For each Gaussian, how many samples it made, and their sums followed by the sums of their squares.

    Samples count by chance. Columns beyond the mixture's dimensions are ignored.
    """
    width, padded = len(log_densities) - 1, log_densities.shape[1]
    masses, totals = np.zeros(gaussians, np.float32), np.zeros((gaussians, width), np.float32)
    powers, logs = np.empty((_BLOCK_ROWS, width), np.float32), np.empty((_BLOCK_ROWS, padded), np.float32)
    likely, odds = np.empty(padded, np.uint32), np.empty(padded, np.float32)
    for start in range(0, len(samples), _BLOCK_ROWS):
        block = samples[start : start + _BLOCK_ROWS]
        for row in range(len(block)):
            squares = powers[row, width // 2 :]
            for axis in range(width // 2):
                powers[row, axis], squares[axis] = block[row, axis], block[row, axis] * block[row, axis]
        apply_affine(powers[: len(block)], log_densities, logs)
        for row in range(len(block)):
            count, total = _likeliest(logs, row, gaussians, likely, odds)
            for rank in range(count):
                chosen, chance = likely[rank], odds[rank] / total
                masses[chosen] += chance
                for axis in range(0, width - LANES + 1, LANES):
                    at = np.int64(chosen) * width + axis
                    store(totals, at, load(totals, at, LANES) + load(powers, row * width + axis, LANES) * chance)
                for axis in range(width - width % LANES, width):
                    totals[chosen, axis] += chance * powers[row, axis]
    return masses, totals


@borrowing
def _likeliest(
    logs: Float32_2D, row: int, gaussians: int, likely: Uint32_1D, odds: Float32_1D
) -> tuple[int, np.float32]:
    """List the few Gaussians that may have made a sample, with their odds. Gives their number, and the odds' sum."""
    padded = logs.shape[1]
    highest = load(logs, row * padded, LANES)
    for first in range(LANES, padded, LANES):
        highest = max(highest, load(logs, row * padded + first, LANES))
    eight = max(part(highest, 0, 1), part(highest, 8, 1))
    four = max(part(eight, 0, 1), part(eight, 4, 1))
    store(odds, 0, four)
    best = max(odds[0], odds[1], odds[2], odds[3])
    count, total = 0, np.float32(0)
    for word in range(0, padded, 64):
        bits = 0
        for first in range(word, min(word + 64, padded), LANES):
            is_likely = load(logs, row * padded + first, LANES) >= best - np.float32(_NEGLIGIBLE_LOG_ODDS)
            bits |= as_bits(is_likely) << (first - word)
        while bits:
            likely[count] = min(word + lowest_bit(bits), gaussians - 1)
            odds[count] = np.exp(logs[row, likely[count]] - best)
            count, total, bits = count + 1, total + odds[count], bits & (bits - 1)
    return count, total
