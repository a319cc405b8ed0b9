"""A stored codebook: words to count, and the Gaussians of Fisher vectors."""

from collections.abc import Sequence
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from app.vision.core.arrays import Float32_1D, Float32_2D, Int8_2D, Int32_1D, Int64_2D, Pixels
from app.vision.core.errors import InputError
from app.vision.core.geometry import mapped_points
from app.vision.core.images import as_grey
from app.vision.core.model import Model, Progress, Trained
from app.vision.core.options import Options
from app.vision.core.photos import Photo
from app.vision.core.records import Frame, Record
from app.vision.core.results import Hidden
from app.vision.describe.whole.encoder import from_each, part_of, rows_from, some_of, unit
from app.vision.describe.whole.fisher import Vocabulary, fit_vocabulary
from app.vision.describe.whole.local import Local, colour_patches
from app.vision.describe.whole.plain import HogGrid
from app.vision.describe.whole.words import Pyramid, Words, WordsOptions, draw, fit_words, thinned
from app.vision.learn.classifiers.rule import Samples
from app.vision.learn.kmeans import kmeans
from app.vision.learn.pca import fit_pca

_SHAPE_COMPONENTS, _COLOUR_COMPONENTS, _COLOUR_GAUSSIANS = 46, 14, 32
_COLOUR_PHOTOS, _COLOUR_SAMPLE = 1000, 30_000
_EVERYDAY_PHOTOS, _EVERYDAY_GROUPS = 2000, 32


class Everyday(Record):
    """The mean vector of each of a few groups of photos. They show a classifier what is none of its classes."""

    levels: Int8_2D
    step: float = Field(gt=0, le=1)

    @classmethod
    def of(cls, vectors: Float32_2D, seed: int) -> Self:
        if not (points := fit_pca(vectors, 2 * _EVERYDAY_GROUPS).project(vectors)).size:
            raise InputError("`everyday` needs many images that differ; send more, or unset it.")
        groups = kmeans(points, _EVERYDAY_GROUPS, seed).labels
        means = Samples(vectors, groups).means()
        step = float(np.abs(means).max()) / 127
        return cls(levels=np.rint(means / step).astype(np.int8), step=step)

    def vectors(self) -> Float32_2D:
        return self.levels * np.float32(self.step)


class Codebook(Model):
    words: Words
    shapes: Vocabulary
    """Of the same descriptors as the words."""
    colours: Vocabulary
    everyday: Everyday | None = None

    @model_validator(mode="after")
    def _vocabularies_fit(self) -> Self:
        lengths = len(self.shapes.space.mean), len(self.colours.space.mean)
        if lengths != (self.words.sampling.dimensions, colour_patches(np.zeros((1, 1), np.uint8))[0].shape[1]):
            raise ValueError("a vocabulary is for descriptors of another length")
        if self.everyday and (not self.everyday.levels.size or self.everyday.levels.shape[1] != sum(self.lengths)):
            raise ValueError("the everyday vectors are of another length")
        return self

    @property
    def lengths(self) -> tuple[int, int, int]:
        """Of the parts of `everything_in`."""
        return 2 * self.shapes.mixture.means.size, 2 * self.colours.mixture.means.size, HogGrid.LENGTH

    def everything_in(self, image: Pixels) -> Float32_1D:
        """Fisher vectors of texture and of colour, then HOG, each of length 1."""
        grey = as_grey(image)
        texture = self.shapes.fisher_vector(self.words.sampling.describe(grey))
        return np.concatenate([texture, self.colours.fisher_vector(colour_patches(image)), HogGrid().encode(grey)])

    def picture(self) -> Pixels:
        return self.words.picture()


class CodebookOptions(WordsOptions):
    gaussians: int = Field(128, ge=2, le=256)
    """Size of the mixture for Fisher vectors; lower it for smaller and faster classifiers."""
    everyday: bool = False
    """Set it if the images show all sorts of things: they then show classifiers what is none of their classes."""


def train_codebook(photos: Sequence[Photo], options: CodebookOptions, progress: Progress) -> Trained:
    """Learn visual words from unlabelled images, for `describe/bow` and the `codebook` option of classifiers."""
    drawn, tinted = draw(photos, options, part_of(progress, 0, 0.4)), some_of(photos, _COLOUR_PHOTOS)

    def colour_sample(image: Pixels) -> Local:
        return thinned(colour_patches(image), -(-_COLOUR_SAMPLE // len(tinted)), options.seed)

    colours = from_each(tinted, True, colour_sample, part_of(progress, 0.4, 0.6))
    progress(0.6, "Clustering descriptors")
    codebook = Codebook(
        words=fit_words(drawn, options),
        shapes=fit_vocabulary([each.local for each in drawn], _SHAPE_COMPONENTS, options.gaussians, options.seed),
        colours=fit_vocabulary(colours, _COLOUR_COMPONENTS, _COLOUR_GAUSSIANS, options.seed),
    )
    if options.everyday:
        vectors = rows_from(some_of(photos, _EVERYDAY_PHOTOS), True, codebook.everything_in, part_of(progress, 0.8, 1))
        codebook = codebook.model_copy(update={"everyday": Everyday.of(vectors, options.seed)})
    found = len(codebook.words.centres)
    return Trained(codebook, notes=[f"The images have only {found} distinct patches."] if found < options.words else [])


class BowOptions(Options):
    pyramid: Pyramid = 0


class Bag(Record):
    counts: Int64_2D
    """Patches of each word: a row for the whole image, then for each quarter in reading order, and so on."""
    vector: Float32_1D
    """The counts' square roots, scaled to length 1: compare two by their dot product."""
    words: Annotated[Int32_1D, Hidden]
    points: Annotated[Float32_2D, Hidden]

    def mapped(self, frame: Frame) -> Self:
        return self.model_copy(update={"points": mapped_points(self.points, frame)})


def describe_bow(image: Pixels, model: Codebook, options: BowOptions) -> Bag:
    """Count the image's patches by their nearest visual word."""
    words, places = model.words.read(image)
    counts = model.words.counts(words, places, options.pyramid)
    points = (places[:, :2] * image.shape[1::-1] - 0.5).astype(np.float32)
    return Bag(counts=counts, vector=unit(np.sqrt(counts)), words=words, points=points)
