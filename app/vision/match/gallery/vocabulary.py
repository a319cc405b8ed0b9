"""Visual words for galleries.

A RootSIFT descriptor is shortened by PCA and cut in two, and its word is the pair of nearest centres (Babenko and
Lempitsky's multi-index, 2012): 65,536 words for the price of 512 comparisons. Its signature says on which side of those
centres it lies along each axis (Jégou, Douze and Schmid's Hamming embedding, 2008).
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from pydantic import model_validator

from app.vision.core.arrays import Float32_1D, Float32_2D, Float32_3D, Uint8_2D, Uint16_2D, Uint64_2D
from app.vision.core.errors import InputError
from app.vision.core.kernel import kernel
from app.vision.core.model import Model, Progress, Trained
from app.vision.core.options import Options, Seed
from app.vision.core.photos import Photo
from app.vision.describe.keypoints import unit_rows
from app.vision.describe.sampling import sample_descriptors
from app.vision.learn.kmeans import kmeans, nearest
from app.vision.learn.pca import fit_pca
from app.vision.match.keypoints.template import root_sift

DIMENSIONS = 64
PACKED_BYTES = DIMENSIONS // 2
CENTRES = 256
WORDS = CENTRES**2

_HALF = DIMENSIONS // 2
_BLOCK = 1024
_SAMPLES = 200_000
_LEVEL_STEP = 0.335 / DIMENSIONS**0.5  # the best even step for 16 levels of a Gaussian (Max, 1960)
_LEVEL_PAIRS = np.column_stack(np.divmod(np.arange(256, dtype=np.float32), 16)) - np.float32(7.5)


class Codes(NamedTuple):
    """A row for each descriptor, its nearest word first."""

    words: Uint16_2D
    signatures: Uint64_2D


class Vocabulary(Model):
    mean: Float32_1D
    projection: Float32_2D
    centres: Float32_3D
    """For each half of a shortened descriptor."""

    @model_validator(mode="after")
    def _shapes_are_fixed(self) -> Self:
        if (self.mean.shape, self.projection.shape, self.centres.shape) != (
            (128,),
            (128, DIMENSIONS),
            (2, CENTRES, _HALF),
        ):
            raise ValueError("the vocabulary's arrays have the wrong shapes")
        if max(np.abs(array).max() for array in (self.mean / 255, self.projection, self.centres)) > 1:
            raise ValueError("the vocabulary's values are out of range")
        return self

    def shortened(self, descriptors: Uint8_2D) -> Float32_2D:
        return unit_rows((descriptors - self.mean) @ self.projection)

    def codes(self, shortened: Float32_2D, depth: int) -> Codes:
        """For each pair of centres whose ranks in nearness, counted from 0, add up to less than `depth`."""
        ranked = np.empty((2, len(shortened), depth), np.uint16)
        sides = np.empty((2, len(shortened), depth), np.uint64)
        for half, centres in enumerate(self.centres):
            for start in range(0, len(shortened), _BLOCK):
                rows = slice(start, start + _BLOCK)
                values = np.ascontiguousarray(shortened[rows, half * _HALF : (half + 1) * _HALF])
                _rank(values, centres, values @ centres.T, ranked[half, rows], sides[half, rows])
        first, second = np.nonzero(np.add.outer(range(depth), range(depth)) < depth)
        words = ranked[0].take(first, axis=1) * CENTRES + ranked[1].take(second, axis=1)
        return Codes(words, sides[0].take(first, axis=1) << _HALF | sides[1].take(second, axis=1))


@kernel
def _rank(values: Float32_2D, centres: Float32_2D, products: Float32_2D, ranked: Uint16_2D, sides: Uint64_2D) -> None:
    """Each row's nearest centres in turn, and a bit for each axis along which it lies beyond that centre."""
    handicaps, keys = np.zeros(CENTRES, np.float32), np.empty(CENTRES, np.int32)
    for centre in range(CENTRES):
        for axis in range(_HALF):
            handicaps[centre] += centres[centre, axis] ** 2 / 2
    for row in range(len(values)):
        for centre in range(CENTRES):  # with the centre's number in the low byte, a maximum names it
            keys[centre] = np.int32((products[row, centre] - handicaps[centre]) * np.float32(2**18)) * CENTRES + centre
        for rank in range(ranked.shape[1]):
            best = keys[0]
            for centre in range(CENTRES):
                best = max(best, keys[centre])
            ranked[row, rank] = chosen = best % CENTRES
            keys[chosen] = -(2**31)
            bits = 0
            for axis in range(_HALF):
                bits |= (values[row, axis] > centres[chosen, axis]) << (axis ^ 7)  # each byte from its highest bit down
            sides[row, rank] = bits


def packed(shortened: Float32_2D) -> Uint8_2D:
    """Four bits a value, which errs far less than two views of one keypoint differ."""
    levels = (shortened / _LEVEL_STEP + 8).clip(0, 15).astype(np.uint8)
    return np.asarray(levels[:, ::2] * 16 + levels[:, 1::2], np.uint8)


def unpacked(descriptors: Uint8_2D) -> Float32_2D:
    return unit_rows(_LEVEL_PAIRS.take(descriptors, axis=0).reshape(-1, DIMENSIONS))


class VocabularyOptions(Options):
    seed: Seed = 0


def train_vocabulary(photos: Sequence[Photo], options: VocabularyOptions, progress: Progress) -> Trained:
    """Learn visual words for `train/gallery`. The shipped ones suit photos and print; try this for other imagery."""
    samples = sample_descriptors(
        photos, lambda grey: root_sift(grey, 2000).descriptors, _SAMPLES, 4 * CENTRES, options.seed, progress
    )
    progress(0.8, "Clustering")
    held_out, samples = np.split(samples, [len(samples) // 10])
    pca, too_plain = fit_pca(samples, DIMENSIONS), "The images repeat the same few patterns; add more varied ones."
    if len(pca.axes) < DIMENSIONS:
        raise InputError(too_plain)
    # The halves take the axes in turn, and each is rotated at random, so that every bit of a signature says as much.
    rotations = np.linalg.qr(np.random.default_rng(options.seed).normal(size=(2, _HALF, _HALF))).Q
    projection = np.hstack([pca.axes[half::2].T @ rotations[half] for half in (0, 1)], dtype=np.float32)
    halves = np.hsplit(unit_rows((samples - pca.mean) @ projection), 2)
    centres = [kmeans(half, CENTRES, options.seed).centres for half in halves]
    if min(map(len, centres)) < CENTRES:
        raise InputError(too_plain)
    vocabulary = Vocabulary(mean=pca.mean, projection=projection, centres=np.stack(centres))
    unseen = np.hsplit(vocabulary.shortened(held_out), 2)
    error = sum(np.square(half - own[nearest(half, own)]).sum() for half, own in zip(unseen, centres, strict=True))
    return Trained(vocabulary, quality={"variance_kept": round(1 - float(error) / len(held_out), 3)})
