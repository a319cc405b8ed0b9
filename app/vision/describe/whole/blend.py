"""Fisher vectors, alone and blended with colour and layout: the best features that we know."""

from itertools import product
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from app.vision.core.arrays import Array, Float32_1D, Float32_2D, Pixels
from app.vision.core.lazy import lazy
from app.vision.describe.whole.codebook import Codebook
from app.vision.describe.whole.encoder import Encoder
from app.vision.learn.classifiers.rule import members

_COLOUR_SHARES, _LAYOUT_SHARES = (0.3, 0.03, 3), (0.3, 0.03, 3)
_PENALTY = 0.1
_MOST_TO_COMPARE = 600


class Fisher(Encoder):
    name: Literal["fisher"] = "fisher"
    codebook: Codebook

    def encode(self, image: Pixels) -> Float32_1D:
        return self.codebook.shapes.fisher_vector(self.codebook.words.sampling.describe(image))

    def backgrounds(self) -> Float32_2D | None:
        everyday = self.codebook.everyday
        return everyday.vectors()[:, : self.codebook.lengths[0]] if everyday else None

    def picture(self) -> Pixels:
        return self.codebook.picture()


class Blend(Encoder):
    name: Literal["blend"] = "blend"
    fisher: Fisher
    gains: tuple[float, ...] = Field((1, 0.5, 0.5), min_length=3, max_length=3)
    """On texture, colour and layout."""
    uses_colour: ClassVar[bool] = True

    def encode(self, image: Pixels) -> Float32_1D:
        return self.fisher.codebook.everything_in(image) * self._scales

    def backgrounds(self) -> Float32_2D | None:
        everyday = self.fisher.codebook.everyday
        return everyday.vectors() * self._scales if everyday else None

    def regained(self, vectors: Float32_2D, labels: list[str]) -> "Blend":
        """With the gains that suit these examples, whose `vectors` are changed in place to match."""
        parts = np.hsplit(vectors, np.cumsum(self.fisher.codebook.lengths)[:-1])
        factors = _best_factors(parts, labels, self.gains)
        for part, factor in zip(parts, factors, strict=True):
            part *= factor
        return Blend(fisher=self.fisher, gains=tuple((np.multiply(self.gains, factors)).tolist()))

    @lazy
    def _scales(self) -> Float32_1D:
        return np.repeat(np.array(self.gains, np.float32), self.fisher.codebook.lengths)

    def picture(self) -> Pixels:
        return self.fisher.picture()


def _best_factors(parts: list[Float32_2D], labels: list[str], gains: tuple[float, ...]) -> list[float]:
    """On each part, so that ridge regression has the least leave-one-out error.

    Colour is everything for some classes, and only misleads for others.
    """
    by_class = members(np.unique(labels, return_inverse=True)[1])
    by_class = by_class[:: -(-2 * len(by_class) // _MOST_TO_COMPARE)]
    by_class = [rows[:: -(-len(rows) // (_MOST_TO_COMPARE // len(by_class)))] for rows in by_class]
    rows, targets = np.concatenate(by_class), np.eye(len(by_class)).repeat([len(own) for own in by_class], axis=0)
    grams = np.stack([_centred_gram(part[rows]) / gain**2 for part, gain in zip(parts, gains, strict=True)])

    def left_out_error(shares: tuple[float, ...]) -> float:
        gram = np.tensordot(shares, grams, 1)
        inverse = np.linalg.inv(gram / max(gram.diagonal().mean(), 1e-12) + 1 + _PENALTY * np.eye(len(gram)))
        return float(np.square(inverse @ targets / inverse.diagonal()[:, None]).sum())

    return list((np.sqrt(min(product([1], _COLOUR_SHARES, _LAYOUT_SHARES), key=left_out_error)) / gains).tolist())


def _centred_gram(vectors: Float32_2D) -> Array:
    centred = vectors - vectors.mean(axis=0)
    return np.asarray(centred @ centred.T, np.float64)
