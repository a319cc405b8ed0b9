"""k-means: Lloyd's iterations (1982) from greedy k-means++ seeds (Arthur and Vassilvitskii, 2007).

Seeds are drawn from a sample of the data, so that seeding costs no more than a few iterations.
"""

from typing import NamedTuple

import numpy as np

from app.vision.core.arrays import Array, Float32_1D, Float32_2D, Float64_1D, Float64_2D, Int32_1D
from app.vision.core.cpu import check_deadline, spread
from app.vision.core.kernel import kernel

_BLOCK_VALUES = 1 << 17  # products that stay in the cache between being made and being compared
_LEAST_BLOCK_ROWS = 256
_MOST_ITERATIONS, _LEAST_GAIN = 30, 1e-3  # of the distortion, in an iteration
_LEAST_SEEDING_SAMPLE, _SEEDING_SAMPLE_PER_CLUSTER = 2048, 12


class Clustering(NamedTuple):
    centres: Float32_2D
    labels: Int32_1D
    """Each sample's nearest centre."""
    distortion: float
    """The mean of the squared distances to those centres."""


def kmeans(samples: Array, clusters: int, seed: int = 0) -> Clustering:
    """Cluster the rows of `samples`, of which there is at least one.

    No cluster is empty, so there are fewer than `clusters` when the samples have fewer distinct values.
    """
    samples = np.array(samples, np.float32, order="C")
    origin = samples[:: 1 + len(samples) // 1024].mean(axis=0)
    samples -= origin  # products lose less to rounding near zero
    centres = _seeds(samples, clusters, np.random.default_rng(seed))
    previous = np.inf
    for remaining in reversed(range(_MOST_ITERATIONS + 1)):
        labels = nearest(samples, centres)
        sums, counts = np.zeros(centres.shape), np.zeros(len(centres))
        distortion = _sum_clusters(samples, labels, centres, sums, counts) / len(samples)
        used = counts > 0
        if not remaining or distortion >= previous * (1 - _LEAST_GAIN):
            break
        centres[used], previous = sums[used] / counts[used, None], distortion
    return Clustering(centres[used] + origin, np.cumsum(used, dtype=np.int32)[labels] - 1, float(distortion))


def nearest(samples: Array, centres: Array) -> Int32_1D:
    """For each row of `samples`, of any numeric type, the index of the nearest row of `centres`."""
    centres = np.asarray(centres, np.float32)
    half_norms = np.square(centres).sum(axis=1) / 2
    labels = np.zeros(len(samples), np.int32)
    rows = max(_LEAST_BLOCK_ROWS, _BLOCK_VALUES // max(centres.shape))

    def assign(start: int) -> None:
        block = np.asarray(samples[start : start + rows], np.float32)
        _pick_nearest(centres @ block.T, half_norms, labels[start : start + rows])

    spread(assign, range(0, len(samples), rows))
    return labels


def _seeds(samples: Float32_2D, clusters: int, rng: np.random.Generator) -> Float32_2D:
    """Each seed is the best of a few, drawn by their squared distance from the seeds so far."""
    if len(samples) > (size := max(_LEAST_SEEDING_SAMPLE, _SEEDING_SAMPLE_PER_CLUSTER * clusters)):
        drawn = samples[_draw(np.ones(len(samples)), size, rng)]
        if len(seeds := _seeds(drawn, clusters, rng)) == clusters:
            return seeds  # otherwise the draw may have missed rare values
    norms = np.einsum("ij,ij->i", samples, samples)
    chosen: list[int] = []
    gaps, odds = np.full(len(samples), np.inf, np.float32), np.ones(len(samples))
    while len(chosen) < clusters and odds.any():
        check_deadline()
        trials = _draw(odds, 2 + int(np.log(clusters)), rng)
        both_norms = norms[trials, None] + norms
        distances = both_norms - 2 * (samples[trials] @ samples.T)
        distances[distances < 2e-6 * both_norms] = 0  # copies of a seed, but for rounding
        np.minimum(distances, gaps, out=distances)
        best = np.argmin(distances.sum(axis=1, dtype=np.float64))
        chosen.append(trials[best])
        gaps = distances[best]
        odds = gaps.astype(np.float64)
    return samples[chosen]


def _draw(odds: Float64_1D, count: int, rng: np.random.Generator) -> Array:
    totals = odds.cumsum()
    return np.asarray(totals.searchsorted(np.sort(rng.random(count)) * totals[-1], "right"))


@kernel
def _pick_nearest(products: Float32_2D, half_norms: Float32_1D, labels: Int32_1D) -> None:
    """The inner loop runs along the samples, so it vectorises however few the centres are."""
    least = np.full(len(labels), np.inf, np.float32)
    for centre in range(len(half_norms)):
        half_norm, row, label = half_norms[centre], products[centre], np.int32(centre)
        for sample in range(len(labels)):
            cost = half_norm - row[sample]
            labels[sample] = label if cost < least[sample] else labels[sample]
            least[sample] = min(cost, least[sample])


@kernel
def _sum_clusters(
    samples: Float32_2D, labels: Int32_1D, centres: Float32_2D, sums: Float64_2D, counts: Float64_1D
) -> float:
    """Add up each cluster's samples and count them, and give the sum of squared distances to `centres`."""
    total = 0.0
    for sample in range(len(samples)):
        label = np.uint32(labels[sample])
        counts[label] += 1
        for axis in range(samples.shape[1]):
            value = samples[sample, axis]
            sums[label, axis] += value
            total += (value - centres[label, axis]) ** 2
    return total
