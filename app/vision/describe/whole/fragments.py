"""How well each of some informative fragments matches (Ullman, Vidal-Naquet and Sali, 2002)."""

from collections.abc import Sequence
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from app.vision.core.arrays import Float32_1D, Pixels, Uint8_2D
from app.vision.core.images import as_grey, resized
from app.vision.core.model import Progress
from app.vision.core.mosaic import mosaic
from app.vision.core.photos import Photo
from app.vision.describe.fragments.matching import Fragment, responses
from app.vision.describe.fragments.selection import random_candidates, select_fragments
from app.vision.describe.whole.encoder import Encoder, from_each

_SIDE_PX, _REACH_PX = 48, 4
_FRAGMENTS, _CANDIDATES, _LEAST_CANDIDATES = 240, 4000, 30
_MOST_FRAGMENTS, _MOST_PATCHES = 5000, 200


class Fragments(Encoder):
    name: Literal["fragments"] = "fragments"
    fragments: list[Fragment] = Field(min_length=1, max_length=_MOST_FRAGMENTS)

    @model_validator(mode="after")
    def _fragments_fit(self) -> Self:
        if not all(all(fragment.places(_SIDE_PX, _SIDE_PX)) for fragment in self.fragments):
            raise ValueError("a fragment lies outside the image")
        return self

    def encode(self, image: Pixels) -> Float32_1D:
        return responses(_window(image)[None], self.fragments)[:, 0]

    def picture(self) -> Pixels:
        return mosaic(np.stack([resized(fragment.pixels, 32, 32) for fragment in self.fragments]), 32)


def fit_fragments(photos: Sequence[Photo], seed: int, progress: Progress) -> Fragments:
    """Each class chooses its share, against the rest."""
    windows = np.stack(from_each(photos, False, _window, progress))
    rng, labels = np.random.default_rng(seed), np.array([photo.label for photo in photos])
    classes, chosen = np.unique(labels), []
    for label in classes:
        own, others = (
            windows[rng.permutation(np.flatnonzero(rows))[:_MOST_PATCHES]]
            for rows in (labels == label, labels != label)
        )
        candidates = random_candidates(own, max(_LEAST_CANDIDATES, _CANDIDATES // len(classes)), rng)
        candidates = [candidate.model_copy(update={"reach_px": _REACH_PX}) for candidate in candidates]
        chosen += select_fragments(candidates, own, others, -(-_FRAGMENTS // len(classes)))
    return Fragments(fragments=[each.fragment for each in chosen[:_MOST_FRAGMENTS]])


def _window(image: Pixels) -> Uint8_2D:
    return resized(as_grey(image), _SIDE_PX, _SIDE_PX)
