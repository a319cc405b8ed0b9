"""Fisher vectors, alone and blended with colour and layout: the best features that we know."""

from itertools import product
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from app.vision.core.arrays import Array, Float32_1D, Float32_2D, Pixels
from app.vision.describe.whole.codebook import Codebook
from app.vision.describe.whole.encoder import Encoder
from app.vision.describe.whole.local import colour_patches
from app.vision.describe.whole.plain import HogGrid
from app.vision.learn.classifiers.rule import Samples

_COLOUR_SHARES, _LAYOUT_SHARES = (0.3, 0.03, 3), (0.3, 0.03, 3)
_PENALTY = 0.1
_MOST_TO_COMPARE = 600


class Fisher(Encoder):
    name: Literal["fisher"] = "fisher"
    codebook: Codebook

    def encode(self, image: Pixels) -> Float32_1D:
        return self.codebook.shapes.fisher_vector(self.codebook.words.sampling.describe(image))

    def picture(self) -> Pixels:
        return self.codebook.picture()


class Blend(Encoder):
    name: Literal["blend"] = "blend"
    fisher: Fisher
    gains: tuple[float, ...] = Field((1, 0.5, 0.5), min_length=3, max_length=3)
    """On texture, colour and layout."""
    uses_colour: ClassVar[bool] = True

    def parts(self, image: Pixels) -> list[Float32_1D]:
        colour = self.fisher.codebook.colours.fisher_vector(colour_patches(image))
        return [self.fisher.encode(image), colour, HogGrid().encode(image)]

    def joined(self, parts: list[Float32_1D]) -> Float32_1D:
        return np.concatenate([gain * part for gain, part in zip(self.gains, parts, strict=True)])

    def encode(self, image: Pixels) -> Float32_1D:
        return self.joined(self.parts(image))

    def picture(self) -> Pixels:
        return self.fisher.picture()


def best_gains(parts: list[list[Float32_1D]], labels: list[str]) -> tuple[float, ...]:
    """From each example's parts: the gains at which ridge regression has the least leave-one-out error.

    Colour is everything for some classes, and only misleads for others.
    """
    step = -(-len(parts) // _MOST_TO_COMPARE)
    blocks = [np.stack(block) for block in zip(*parts[::step], strict=True)]
    targets = Samples(blocks[0], np.unique(labels[::step], return_inverse=True)[1]).targets
    grams = np.stack([_centred_gram(block) for block in blocks])

    def left_out_error(shares: tuple[float, ...]) -> float:
        gram = np.tensordot(shares, grams, 1)
        inverse = np.linalg.inv(gram / max(gram.diagonal().mean(), 1e-12) + 1 + _PENALTY * np.eye(len(gram)))
        return float(np.square(inverse @ targets / inverse.diagonal()[:, None]).sum())

    return tuple(np.sqrt(min(product([1], _COLOUR_SHARES, _LAYOUT_SHARES), key=left_out_error)).tolist())


def _centred_gram(vectors: Float32_2D) -> Array:
    centred = vectors - vectors.mean(axis=0)
    return np.asarray(centred @ centred.T, np.float64)
