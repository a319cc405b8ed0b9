"""k-means for colours: Lloyd's iterations (1982) from greedy k-means++ seeds (Arthur and Vassilvitskii, 2007).

With only three axes, it is several times faster to work without the matrix products of `learn.kmeans`.
"""

from typing import Any, NamedTuple

import numpy as np

from app.vision.core.arrays import Array, Float32_1D, Float32_2D, Float64_2D, Int32_1D, Uint8_1D, Uint8_2D
from app.vision.core.kernel import borrowing, kernel

_TOLERANCE = 1e-3  # of the distortion; an iteration that gains less is the last
_BLOCK_PX = 512


class Palette(NamedTuple):
    distortion: float
    centres: Float32_2D
    labels: Int32_1D


def fit_palette(colours: Array, weights: Array, clusters: int, iterations: int, rng: np.random.Generator) -> Palette:
    """Of at least one row of three. There are fewer centres if there are fewer distinct colours."""
    planes, weights = np.ascontiguousarray(colours.T, np.float32), weights.astype(np.float32)
    centres, labels = np.empty((clusters, 3), np.float32), np.empty(len(colours), np.int32)
    centres = centres[: _seed(planes, weights, rng.random((clusters, 2 + int(np.log(clusters)))), centres)]
    return Palette(_iterate(planes, weights, iterations, centres, labels), centres, labels)


@kernel
def label_pixels(pixels: Uint8_2D, steps: Float32_1D, centres: Float32_2D, labels: Uint8_1D) -> None:
    """With the nearest centre. `steps` scale the three bytes."""
    block = np.zeros((3, _BLOCK_PX), np.float32)
    least, nearest = np.empty(_BLOCK_PX, np.float32), np.empty(_BLOCK_PX, np.int32)
    first, second, third = steps[0], steps[1], steps[2]
    for start in range(0, len(labels), _BLOCK_PX):
        source, target = pixels[start : start + _BLOCK_PX].ravel(), labels[start : start + _BLOCK_PX]
        for at in range(len(target)):
            block[0, at], block[1, at] = first * source[3 * at], second * source[3 * at + 1]
            block[2, at] = third * source[3 * at + 2]
        _assign(block, centres, least, nearest)
        for at in range(len(target)):
            target[at] = nearest[at]


@borrowing
def _squared_distance(planes: Float32_2D, at: int, colour: tuple[Any, Any, Any]) -> Any:
    first, second, third = planes[0, at] - colour[0], planes[1, at] - colour[1], planes[2, at] - colour[2]
    return first * first + second * second + third * third


@borrowing
def _assign(planes: Float32_2D, centres: Float32_2D, least: Float32_1D, nearest: Int32_1D) -> None:
    for at in range(len(least)):
        least[at] = np.inf
    for centre in range(len(centres)):
        colour = centres[centre, 0], centres[centre, 1], centres[centre, 2]
        for at in range(len(least)):
            distance = _squared_distance(planes, at, colour)
            nearest[at] = np.int32(centre) if distance < least[at] else nearest[at]
            least[at] = min(distance, least[at])


@kernel
def _seed(planes: Float32_2D, weights: Float32_1D, draws: Float64_2D, centres: Float32_2D) -> int:
    """Each seed is the best of a few, drawn by their squared distance from the seeds so far. Gives their number."""
    gaps, odds = np.full(len(weights), 1e6, np.float32), np.empty(len(weights))
    for seed in range(len(centres)):
        total = 0.0
        for at in range(len(weights)):
            total += weights[at] * gaps[at]
            odds[at] = total
        if total == 0:
            return seed
        least = np.float32(np.inf)
        for draw in draws[seed]:
            drawn, count = 0, len(odds)
            while count > 1:
                half = count >> 1
                drawn, count = drawn + half * (odds[drawn + half - 1] <= draw * total), count - half
            colour, remaining = (planes[0, drawn], planes[1, drawn], planes[2, drawn]), np.float32(0)
            for at in range(len(weights)):
                remaining += weights[at] * min(gaps[at], _squared_distance(planes, at, colour))
            if remaining < least:
                least, (centres[seed, 0], centres[seed, 1], centres[seed, 2]) = remaining, colour
        colour = centres[seed, 0], centres[seed, 1], centres[seed, 2]
        for at in range(len(weights)):
            gaps[at] = min(gaps[at], _squared_distance(planes, at, colour))
    return len(centres)


@kernel
def _iterate(planes: Float32_2D, weights: Float32_1D, iterations: int, centres: Float32_2D, labels: Int32_1D) -> float:
    """Gives the weighted sum of the squared distances."""
    least, sums, distortion = np.empty(len(labels), np.float32), np.empty((len(centres), 4)), np.inf
    for _iteration in range(iterations):
        _assign(planes, centres, least, labels)
        sums.fill(0)
        before, distortion = distortion, 0.0
        for at in range(len(labels)):
            label, weight = np.uint32(labels[at]), weights[at]
            for axis in range(3):
                sums[label, axis] += weight * planes[axis, at]
            sums[label, 3] += weight
            distortion += weight * least[at]
        for centre in range(len(centres)):
            for axis in range(3 if sums[centre, 3] else 0):
                centres[centre, axis] = sums[centre, axis] / sums[centre, 3]
        if distortion >= before * (1 - _TOLERANCE):
            break
    return distortion
