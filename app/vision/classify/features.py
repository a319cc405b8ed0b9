"""Choosing and fitting the features of a classifier or a clustering, and describing its photos with them."""

from collections.abc import Sequence
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from app.vision.core.arrays import Float32_2D
from app.vision.core.errors import InputError, LimitError
from app.vision.core.model import Progress
from app.vision.core.photos import Photo
from app.vision.describe.whole.blend import Blend, Fisher
from app.vision.describe.whole.codebook import Codebook
from app.vision.describe.whole.eigen import Eigenimages, fit_eigenimages
from app.vision.describe.whole.encoder import part_of, rows_from
from app.vision.describe.whole.fragments import Fragments, fit_fragments
from app.vision.describe.whole.gist import Gist
from app.vision.describe.whole.plain import ColourHistogram, HogGrid
from app.vision.describe.whole.words import BagOfWords, Pyramid, WordsOptions, draw, fit_words
from app.vision.learn.classifiers.rule import Components

AnyEncoder = Annotated[
    Blend | Fisher | BagOfWords | Gist | HogGrid | Eigenimages | ColourHistogram | Fragments,
    Field(discriminator="name"),
]

_MOST_VALUES = 400_000_000
_PCA_SIDE_PX = 32


class FeatureOptions(WordsOptions):
    features: Literal["auto", "bow", "fisher", "gist", "hog", "pca", "colour", "fragments"] = "auto"
    """What to measure in each image. `auto` blends Fisher vectors of texture and of colour with HOG."""
    codebook: str | None = None
    """A stored codebook, whose own `descriptor`, `sampling` and `words` then hold. Default: the shipped one for `auto`
    and `fisher`; `bow` learns its words from the dataset."""
    pyramid: Pyramid = 1
    components: Components = 20

    @property
    def needs_codebook(self) -> bool:
        return self.features in ("auto", "fisher")


def encoded(
    photos: Sequence[Photo], options: FeatureOptions, codebook: Codebook | None, progress: Progress
) -> tuple[AnyEncoder, Float32_2D]:
    """The fitted encoder, and a row for each photo."""
    encoder = _encoder(photos, options, codebook, part_of(progress, 0, 0.3))
    dimensions = len(encoder.encode(np.zeros((1, 1), np.uint8)))
    if dimensions * len(photos) > _MOST_VALUES:
        most = _MOST_VALUES // dimensions
        raise LimitError(
            f"These features allow {most:,} images, not {len(photos):,}; send fewer, or use `gist` or `hog`."
        )
    vectors = rows_from(photos, encoder.uses_colour, encoder.encode, part_of(progress, 0.3, 1))
    if isinstance(encoder, Blend) and photos[0].label:
        encoder = encoder.regained(vectors, [photo.label for photo in photos])
    return encoder, vectors


def _encoder(
    photos: Sequence[Photo], options: FeatureOptions, codebook: Codebook | None, progress: Progress
) -> AnyEncoder:
    if codebook and any(getattr(options, name) != usual for name, usual in WordsOptions() if name != "seed"):
        raise InputError(
            "A stored codebook has its own `descriptor`, `sampling` and `words`. Set them in `train/codebook`, or "
            "choose `features=bow` with no `codebook`."
        )
    match options.features:
        case "auto" | "fisher":
            assert codebook
            return Blend(fisher=Fisher(codebook=codebook)) if options.features == "auto" else Fisher(codebook=codebook)
        case "bow":
            words = codebook.words if codebook else fit_words(draw(photos, options, progress), options)
            return BagOfWords(words=words, pyramid=options.pyramid)
        case "pca":
            return fit_eigenimages(photos, _PCA_SIDE_PX, options.components, progress)
        case "fragments":
            if not photos[0].label:
                raise InputError("Fragments are chosen by what they say of the labels, and there are none; use `hog`.")
            return fit_fragments(photos, options.seed, progress)
        case "gist":
            return Gist()
        case "hog":
            return HogGrid()
        case "colour":
            return ColourHistogram()
