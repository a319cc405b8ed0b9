"""What every kind of whole-image features promises."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from itertools import count
from typing import ClassVar, TypeVar

import numpy as np

from app.vision.core.arrays import Array, Float32_1D, Float32_2D, Pixels
from app.vision.core.cpu import spread
from app.vision.core.kernel import kernel
from app.vision.core.model import Progress
from app.vision.core.photos import Photo
from app.vision.core.records import Record

Outcome = TypeVar("Outcome")

ENOUGH_PX = 320
"""No encoder looks at more detail than an image with this longer side has."""
_BATCH = 200


class Encoder(Record):
    uses_colour: ClassVar[bool] = False

    @abstractmethod
    def encode(self, image: Pixels) -> Float32_1D:
        """From grey or RGB of any size. Like images give vectors that are near by Euclidean distance."""

    def backgrounds(self) -> Float32_2D | None:
        """Vectors of things in general, if it knows any."""
        return None

    def picture(self) -> Pixels | None:
        """What it has learned, if anything."""
        return None


def unit(values: Array) -> Float32_1D:
    """Flat, and of length 1 unless all are zero."""
    return _normalised(values.astype(np.float32, order="C", copy=False).ravel())


@kernel
def _normalised(values: Float32_1D) -> Float32_1D:
    energy, scaled = np.float32(1e-24), np.empty_like(values)
    for value in values:
        energy += value * value
    gain = np.float32(1) / np.sqrt(energy)
    for index in range(len(values)):
        scaled[index] = values[index] * gain
    return scaled


def from_each(
    photos: Sequence[Photo], colour: bool, function: Callable[[Pixels], Outcome], progress: Progress
) -> list[Outcome]:
    """`function` of each photo, decoded no larger than encoders need."""
    done = count(1)

    def look(photo: Photo) -> Outcome:
        progress(next(done) / len(photos), f"Describing {len(photos)} images")
        return function(photo.read(colour, ENOUGH_PX / max(photo.width, photo.height)))

    return spread(look, photos)


def rows_from(
    photos: Sequence[Photo], colour: bool, function: Callable[[Pixels], Float32_1D], progress: Progress
) -> Float32_2D:
    """`from_each` as one array, which is filled a batch at a time so that it never exists twice."""
    rows = np.empty((len(photos), len(function(np.zeros((1, 1), np.uint8)))), np.float32)
    for start in range(0, len(photos), _BATCH):
        progress(start / len(photos), f"Describing {len(photos)} images")
        np.stack(
            from_each(photos[start : start + _BATCH], colour, function, lambda *_: None), out=rows[start:][:_BATCH]
        )
    return rows


def part_of(progress: Progress, start: float, end: float) -> Progress:
    return lambda share, message: progress(start + share * (end - start), message)


def some_of(photos: Sequence[Photo], most: int) -> Sequence[Photo]:
    """Evenly spaced, so that every folder has its share."""
    return photos[:: -(-len(photos) // most)]
