"""Making a gallery from a dataset, and scoring one on photos."""

from collections.abc import Callable, Sequence
from itertools import count
from typing import TypeVar

import cv2
import numpy as np
from pydantic import JsonValue

from app.vision.core.arrays import Uint8_2D
from app.vision.core.cpu import spread
from app.vision.core.errors import InputError
from app.vision.core.images import resized
from app.vision.core.model import Example, Progress, Trained
from app.vision.core.options import Options
from app.vision.core.photos import Photo
from app.vision.core.records import Record
from app.vision.match.gallery.gallery import ENOUGH_PX, Gallery, GalleryMatch, GalleryOptions, match_gallery
from app.vision.match.gallery.vocabulary import Vocabulary
from app.vision.match.gallery.word_index import Item
from app.vision.match.keypoints.verification import corners_of

Outcome = TypeVar("Outcome")

_LONGEST_ID = 500
_MOST_LISTED = 20
_TRIALS = 20
_TRIAL_PX = 400


class TrainGalleryOptions(Options):
    vocabulary: str = "visual-words"
    """The visual words to index by, from `train/vocabulary`. The gallery keeps a copy."""


def train_gallery(
    photos: Sequence[Photo], vocabulary: Vocabulary, options: TrainGalleryOptions, progress: Progress
) -> Trained:
    """Enrol one picture of each flat object, such as a cover or a label; or none, and add them later."""
    gallery = Gallery(vocabulary=vocabulary)

    def item_of(photo: Photo) -> Item | None:
        grey = _read(photo)
        try:
            return gallery.item_of(grey, photo.width, photo.height)
        except InputError:
            return None

    items = list(zip(photos, _each(item_of, photos, progress, "Enrolling"), strict=True))
    enrolled = [photo for photo, item in items if item]
    examples = [Example(photo.name[-_LONGEST_ID:], photo.label, item) for photo, item in items if item]
    notes = []
    if plain := [photo.name for photo, item in items if not item]:
        notes.append(
            f"Left out {len(plain)} with too few distinctive keypoints; `match/template` finds plain logos and icons: "
            f"{', '.join(plain[:_MOST_LISTED])}{', ...' * (len(plain) > _MOST_LISTED)}."
        )
        if not examples:
            raise InputError(notes[0])
    gallery = gallery.holding(examples)
    return Trained(gallery, quality=_rehearsed(gallery, enrolled), notes=notes, examples=examples)


class GalleryMistake(Record):
    image: str
    actual: str
    label: str | None
    """Null if nothing was found."""
    score: float | None


class GalleryReport(Record):
    """Of the photos whose label is in the gallery, and of the strangers, whose label is not. Null if there are none."""

    top1: float | None
    """The share whose best match has the right label."""
    wrong: float | None
    missed: float | None
    strangers_named: float | None
    worst_mistakes: list[GalleryMistake]
    """The surest first, and misses last."""


def evaluate_gallery(model: Gallery, photos: Sequence[Photo], progress: Progress) -> GalleryReport:
    if not (labels := set(model.classes)):
        raise InputError("The gallery is empty; add examples first.")
    matches = _each(lambda photo: _best_match(model, _read(photo)), photos, progress, "Matching")
    answers = [(photo, match.label if match else None) for photo, match in zip(photos, matches, strict=True)]
    known = [(photo.label, label) for photo, label in answers if photo.label in labels]
    mistakes = [
        GalleryMistake(image=photo.name, actual=photo.label, label=label, score=match.score if match else None)
        for (photo, label), match in zip(answers, matches, strict=True)
        if label != (photo.label if photo.label in labels else None)
    ]
    return GalleryReport(
        top1=_share([label == actual for actual, label in known]),
        wrong=_share([label not in (actual, None) for actual, label in known]),
        missed=_share([label is None for _, label in known]),
        strangers_named=_share([label is not None for photo, label in answers if photo.label not in labels]),
        worst_mistakes=sorted(mistakes, key=lambda mistake: -(mistake.score or 0))[:_MOST_LISTED],
    )


def _rehearsed(gallery: Gallery, photos: Sequence[Photo]) -> dict[str, JsonValue]:
    """There are no photos of the items yet, so some are imitated: small, slanted, soft and noisy."""
    rng, right = np.random.default_rng(0), []
    for photo in photos[:: 1 + len(photos) // _TRIALS]:
        scale = _TRIAL_PX / max(photo.width, photo.height)
        small = resized(_read(photo), max(2, round(photo.width * scale)), max(2, round(photo.height * scale)))
        corners = corners_of(*small.shape[::-1])
        slanted = corners + rng.uniform(0, 0.25, (4, 2)) * small.shape[::-1]
        homography = cv2.getPerspectiveTransform(corners.astype(np.float32), slanted.astype(np.float32))
        view = cv2.GaussianBlur(cv2.warpPerspective(small, homography, (_TRIAL_PX * 5 // 4,) * 2), (0, 0), 1)
        match = _best_match(gallery, rng.normal(0.8 * view + 20, 4).clip(0, 255).astype(np.uint8))
        right.append(match is not None and match.label == photo.label)
    return {"simulated_top1": _share(right), "simulated_photos": len(right)} if right else {}


def _each(
    function: Callable[[Photo], Outcome], photos: Sequence[Photo], progress: Progress, doing: str
) -> list[Outcome]:
    started = count()

    def step(photo: Photo) -> Outcome:
        progress(next(started) / len(photos), f"{doing} {len(photos)} images")
        return function(photo)

    return spread(step, photos)


def _read(photo: Photo) -> Uint8_2D:
    return photo.read(False, min(1, ENOUGH_PX / max(photo.width, photo.height)))


def _best_match(gallery: Gallery, grey: Uint8_2D) -> GalleryMatch | None:
    return next(iter(match_gallery(grey, gallery, GalleryOptions()).matches), None)


def _share(truths: Sequence[bool]) -> float | None:
    return sum(truths) / len(truths) if truths else None
