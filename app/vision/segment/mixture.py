"""GrabCut's colour model: a mixture of Gaussians in RGB, in which each pixel belongs to its likeliest one."""

from typing import Any, NamedTuple

import numpy as np

from app.vision.core.arrays import Float32_1D, Float32_2D, Float32_3D, Float64_3D, Int32_1D, Uint8_2D
from app.vision.core.kernel import borrowing, kernel
from app.vision.segment.palette import fit_palette

_COMPONENTS = 5
_MOST_SAMPLES = 4000
_LEAST_VARIANCE = 4.0  # so that a flat colour, or a grey image, still has some spread


class Mixture(NamedTuple):
    means: Float32_2D
    whitenings: Float32_3D
    """Lower triangular: each turns a difference from its mean into standard deviations."""
    offsets: Float32_1D
    """The cost at each mean."""


class Mixtures(NamedTuple):
    of_object: Mixture
    of_background: Mixture

    def pulls(self, colours: Uint8_2D) -> Float32_1D:
        """The log of how much likelier each colour is in the object than in the background."""
        return np.asarray(_likeliest(colours, self.of_background)[1] - _likeliest(colours, self.of_object)[1])

    def refitted(self, object_colours: Uint8_2D, background_colours: Uint8_2D) -> "Mixtures":
        return Mixtures(_refit(self.of_object, object_colours), _refit(self.of_background, background_colours))


def first_mixtures(inside: Uint8_2D, undecided: Uint8_2D, outside: Uint8_2D, seed: int) -> Mixtures:
    """Of the undecided colours, the third most like the outside's start as background and the least like as object.

    This is from Lempitsky et al., "Image segmentation with a bounding box prior" (2009). If all started as object, the
    background in a loose box would stay.
    """
    rng = np.random.default_rng(seed)
    alike_first = undecided.take(_likeliest(undecided, _start(outside, rng))[1].argsort(), axis=0)
    third = len(undecided) // 3 + 1
    return Mixtures(
        _start(np.concatenate([inside, alike_first[-third:]]), rng),
        _start(np.concatenate([outside, alike_first[:third]]), rng),
    )


def _sample(colours: Uint8_2D) -> Uint8_2D:
    return np.ascontiguousarray(colours[:: 1 + len(colours) // _MOST_SAMPLES])


def _start(colours: Uint8_2D, rng: np.random.Generator) -> Mixture:
    sample = _sample(colours) if len(colours) else np.zeros((1, 3), np.uint8)  # strokes may leave a side no pixels
    return _fit(sample, fit_palette(sample, np.ones(len(sample)), _COMPONENTS, 6, rng).labels)


def _refit(mixture: Mixture, colours: Uint8_2D) -> Mixture:
    sample = _sample(colours)
    return _fit(sample, _likeliest(sample, mixture)[0]) if len(sample) else mixture


def _fit(colours: Uint8_2D, components: Int32_1D) -> Mixture:
    moments = _moments(colours, components)
    moments = moments[moments[:, 3, 3] > 0]
    sizes = moments[:, 3, 3]
    means, products = moments[:, 3, :3] / sizes[:, None], moments[:, :3, :3] / sizes[:, None, None]
    factors = np.linalg.cholesky(products - means[:, None] * means[..., None] + _LEAST_VARIANCE * np.eye(3))
    offsets = np.log(factors.diagonal(axis1=1, axis2=2).prod(axis=1) * len(colours) / sizes)
    return Mixture(*(np.ascontiguousarray(part, np.float32) for part in (means, np.linalg.inv(factors), offsets)))


@kernel
def _moments(colours: Uint8_2D, components: Int32_1D) -> Float64_3D:
    """For each component, the sums of the products of red, green, blue and 1: their lower triangle."""
    sums = np.zeros((_COMPONENTS, 4, 4))
    for pixel in range(len(colours)):
        values = float(colours[pixel, 0]), float(colours[pixel, 1]), float(colours[pixel, 2]), 1.0
        for row in range(4):
            for column in range(row + 1):
                sums[np.uint32(components[pixel]), row, column] += values[row] * values[column]
    return sums


@kernel
def _likeliest(colours: Uint8_2D, mixture: Mixture) -> tuple[Int32_1D, Float32_1D]:
    """Each colour's component, and its cost there: the negative logarithm of its likelihood."""
    components, costs = np.zeros(len(colours), np.int32), np.full(len(colours), np.inf, np.float32)
    planes = np.empty((3, len(colours)), np.float32)
    reds, greens, blues = planes[0], planes[1], planes[2]
    for pixel in range(len(colours)):
        reds[pixel], greens[pixel], blues[pixel] = colours[pixel, 0], colours[pixel, 1], colours[pixel, 2]
    for component in range(len(mixture.offsets)):
        mean, rows, offset = _three(mixture.means[component]), mixture.whitenings[component], mixture.offsets[component]
        whitening = _three(rows[0]), _three(rows[1]), _three(rows[2])
        for pixel in range(len(colours)):
            red, green, blue = reds[pixel] - mean[0], greens[pixel] - mean[1], blues[pixel] - mean[2]
            first, second = whitening[0][0] * red, whitening[1][0] * red + whitening[1][1] * green
            third = whitening[2][0] * red + whitening[2][1] * green + whitening[2][2] * blue
            cost = offset + np.float32(0.5) * (first * first + second * second + third * third)
            components[pixel] = np.int32(component) if cost < costs[pixel] else components[pixel]
            costs[pixel] = min(cost, costs[pixel])
    return components, costs


@borrowing
def _three(values: Float32_1D) -> tuple[Any, Any, Any]:
    """Read before a loop, so that it vectorises."""
    return values[0], values[1], values[2]
