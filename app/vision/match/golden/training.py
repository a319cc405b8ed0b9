"""Learning a golden image, and each pixel's tolerance, from good parts."""

from collections.abc import Sequence

import cv2
import numpy as np
from pydantic import Field

from app.vision.core.arrays import Array, Pixels
from app.vision.core.errors import InputError
from app.vision.core.images import as_grey, as_rgb
from app.vision.core.model import Progress, Trained
from app.vision.core.photos import Photo
from app.vision.match.golden.differences import planes_of
from app.vision.match.golden.inspection import GoldenOptions, match_golden
from app.vision.match.golden.model import Golden
from app.vision.match.golden.pairing import IncomparableError, PlacementOptions, paired

_HELD_OUT_EVERY = 4


class TrainGoldenOptions(PlacementOptions):
    deviations: float = Field(3, ge=0.5, le=20)
    """Standard deviations of the good parts by which a pixel may differ; raise it if good parts fail."""


class _Tally:
    """Running sums over the good parts, each laid over the first and relit to match it."""

    def __init__(self, first: Pixels, options: TrainGoldenOptions) -> None:
        self._first, self._options = first, options
        self.count, self._total = 0, np.zeros(first.shape, np.float32)
        self._moments = [np.zeros((2, *plane.shape), np.float32) for plane in planes_of(first)]
        self._first_planes = planes_of(first)

    def add(self, part: Pixels) -> None:
        if part.shape[:2] != self._first.shape[:2]:
            raise IncomparableError("It is not the size of the first image.")
        pair = paired(self._first, part, None, self._options, (0, 0))
        laid = cv2.copyTo(self._first, pair.ignored, pair.expected)
        self.count += 1
        self._total += laid
        for moments, plane, first in zip(self._moments, planes_of(laid), self._first_planes, strict=True):
            difference = plane.astype(np.float32) - first
            moments += difference, difference**2

    def golden(self) -> Golden:
        tolerances = [cv2.resize(self._tolerances(each), self._first.shape[1::-1]) for each in self._moments]
        return Golden(reference=np.rint(self._total / self.count).astype(np.uint8), tolerances=np.stack(tolerances))

    def _tolerances(self, moments: Array) -> Array:
        """A few parts say little about one pixel, so its neighbours have a say too."""
        variance = (moments[1] - moments[0] ** 2 / self.count).clip(0) / max(self.count - 1, 1)
        variance = cv2.max(variance, cv2.blur(variance, (5, 5))) * (1 + 1 / self.count)
        return np.asarray(np.rint(self._options.deviations * np.sqrt(variance)).clip(0, 254), np.uint8)


def train_golden(photos: Sequence[Photo], options: TrainGoldenOptions, progress: Progress) -> Trained:
    """Learn what a good part looks like, and how much each pixel may vary, from images of several."""
    first = photos[0].read(not options.ignore_colour, 1)
    tally = _Tally(first, options)
    notes: list[str] = []

    def read(photo: Photo) -> Pixels:
        return (as_rgb if first.ndim == 3 else as_grey)(photo.read(first.ndim == 3, 1))

    def learn(some: Sequence[Photo]) -> None:
        for photo in some:
            progress((tally.count + len(notes)) / len(photos), f"Aligning {photo.name}")
            try:
                tally.add(read(photo))
            except IncomparableError as error:
                notes.append(f"{photo.name} was left out. {error}")

    held_out = photos[_HELD_OUT_EVERY - 1 :: _HELD_OUT_EVERY]
    learn([photo for position, photo in enumerate(photos, 1) if position % _HELD_OUT_EVERY])
    if not tally.count:
        raise InputError(notes[0])
    trial, checks = tally.golden(), GoldenOptions(**options.model_dump(include=set(PlacementOptions.model_fields)))
    passed = [match_golden(read(photo), None, None, trial, checks).passed for photo in held_out]
    learn(held_out)
    if len(notes) >= len(photos) / 2:
        raise InputError(f"Too few images match {photos[0].name}; all must show the same good part. {notes[0]}")
    quality = {"good_parts_passed": sum(passed) / len(passed), "held_out_parts": len(passed)} if passed else {}
    return Trained(tally.golden(), {**quality}, notes)
