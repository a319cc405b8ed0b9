"""Bags of visual words (Csurka et al., 2004), in a spatial pyramid (Lazebnik, Schmid and Ponce, 2006).

Counts are square-rooted, which makes Euclidean distance the Hellinger distance between histograms.
"""

from collections.abc import Sequence
from typing import Annotated, Literal, NamedTuple, Self

import cv2
import numpy as np
from pydantic import Field, model_validator

from app.vision.core.arrays import Array, Float32_1D, Float32_2D, Int32_1D, Pixels, Uint8_3D
from app.vision.core.errors import InputError
from app.vision.core.images import as_grey, resized
from app.vision.core.model import Progress
from app.vision.core.mosaic import mosaic, stretched
from app.vision.core.options import Seed
from app.vision.core.photos import Photo
from app.vision.core.records import Record
from app.vision.describe.whole.encoder import Encoder, from_each, some_of, unit
from app.vision.describe.whole.local import SIDE_PX, Local, Sampling, sized
from app.vision.learn.kmeans import kmeans, nearest

MOST_WORDS = 4096
_MOST_PHOTOS, _LEAST_SAMPLE, _SAMPLE_PER_WORD = 1000, 30_000, 40
_LOOK_PX, _PATCHES_PER_LOOK = 16, 12

Pyramid = Annotated[
    int, Field(ge=0, le=3, description="Times the image is quartered for counting words; raise it if layout matters.")
]


class WordsOptions(Sampling):
    words: int = Field(200, ge=2, le=MOST_WORDS)
    """Size of the codebook, K; raise it to tell finer things apart, given more examples."""
    seed: Seed = 0


class Words(Record):
    sampling: Sampling
    centres: Float32_2D
    looks: Uint8_3D
    """For each word, the mean of the patches nearest to it."""

    @model_validator(mode="after")
    def _fit_the_descriptor(self) -> Self:
        if not 1 <= len(self.centres) <= MOST_WORDS or self.centres.shape[1] != self.sampling.dimensions:
            raise ValueError(f"a codebook needs from 1 to {MOST_WORDS} words, each as long as its descriptor")
        if self.looks.shape != (len(self.centres), _LOOK_PX, _LOOK_PX):
            raise ValueError("each word needs its picture")
        return self

    def read(self, image: Pixels) -> tuple[Int32_1D, Float32_2D]:
        """The word and the place of each patch."""
        descriptors, places = self.sampling.describe(image)
        return nearest(descriptors, self.centres), places

    def counts(self, words: Int32_1D, places: Float32_2D, pyramid: int) -> Array:
        """Shape (regions, words): the whole image, then its quarters in reading order, then its sixteenths."""
        levels = []
        for across in 2 ** np.arange(pyramid + 1):
            regions = (places[:, :2] * across).astype(int).clip(0, across - 1) @ (1, across)
            levels.append(np.bincount(regions * len(self.centres) + words, minlength=across**2 * len(self.centres)))
        return np.concatenate(levels).reshape(-1, len(self.centres))

    def picture(self) -> Pixels:
        return mosaic(self.looks, 32)


class BagOfWords(Encoder):
    name: Literal["bow"] = "bow"
    words: Words
    pyramid: Pyramid

    def encode(self, image: Pixels) -> Float32_1D:
        return unit(np.sqrt(self.words.counts(*self.words.read(image), self.pyramid)))

    def picture(self) -> Pixels:
        return self.words.picture()


class Drawn(NamedTuple):
    """A sample of one photo's descriptors."""

    grey: Pixels
    local: Local


def draw(photos: Sequence[Photo], options: WordsOptions, progress: Progress) -> list[Drawn]:
    photos = some_of(photos, _MOST_PHOTOS)
    each = -(-max(_LEAST_SAMPLE, _SAMPLE_PER_WORD * options.words) // len(photos))

    def sample(image: Pixels) -> Drawn:
        return Drawn(sized(as_grey(image), SIDE_PX), thinned(options.describe(image), each, options.seed))

    drawn = from_each(photos, False, sample, progress)
    if not any(len(each.local.places) for each in drawn):
        raise InputError("No image has a keypoint; set `sampling=dense`.")
    return drawn


def thinned(local: Local, most: int, seed: int) -> Local:
    """Seeded by the descriptors too, or images of one size would all give the same places."""
    rng = np.random.default_rng([seed, int(1000 * local.descriptors.sum())])
    rows = rng.permutation(len(local.places))[:most]
    return Local(local.descriptors[rows], local.places[rows])


def fit_words(drawn: Sequence[Drawn], options: WordsOptions) -> Words:
    descriptors = np.concatenate([each.local.descriptors for each in drawn])
    patches = [(each.grey, place) for each in drawn for place in each.local.places]
    centres, words, _ = kmeans(descriptors, options.words, options.seed)
    nearest_first = np.square(descriptors - centres[words]).sum(axis=1).argsort()
    looks = [
        np.mean([_patch(*patches[row]) for row in nearest_first[words[nearest_first] == word][:_PATCHES_PER_LOOK]], 0)
        for word in range(len(centres))
    ]
    sampling = Sampling(descriptor=options.descriptor, sampling=options.sampling)
    return Words(sampling=sampling, centres=centres, looks=stretched(np.array(looks)))


def _patch(grey: Pixels, place: Float32_1D) -> Pixels:
    x, y, width, height = (place * np.tile(grey.shape[::-1], 2)).tolist()
    return resized(cv2.getRectSubPix(grey, (round(width), round(height)), (x - 0.5, y - 0.5)), _LOOK_PX, _LOOK_PX)
