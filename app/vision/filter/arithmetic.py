"""Steps that take a second image. If earlier steps changed the size, it is resized to suit."""

from collections.abc import Callable
from typing import Literal

import cv2
from pydantic import Field

from app.vision.core.arrays import Pixels
from app.vision.core.errors import InputError
from app.vision.core.images import as_rgb
from app.vision.filter.sampling import fitted
from app.vision.filter.step import Sources, Step

_OPERATIONS: dict[str, Callable[[Pixels, Pixels], Pixels]] = {
    "add": cv2.add,
    "subtract": cv2.subtract,
    "difference": cv2.absdiff,
}


class _WithOther(Step):
    other: Literal["reference", "original"] = "reference"

    def pair(self, image: Pixels, sources: Sources) -> tuple[Pixels, Pixels]:
        other = sources.original if self.other == "original" else sources.reference
        if other is None:
            raise InputError('A step needs a second image; send `reference`, or give the step "other": "original".')
        other = fitted(other, *image.shape[1::-1])
        return (image, other) if image.ndim == other.ndim else (as_rgb(image), as_rgb(other))


class Arithmetic(_WithOther):
    """Add the `other` image, subtract it, or take the absolute difference."""

    op: Literal["add", "subtract", "difference"]

    def apply(self, image: Pixels, sources: Sources) -> Pixels:
        return _OPERATIONS[self.op](*self.pair(image, sources))


class Blend(_WithOther):
    """(1 - `weight`) × this image + `weight` × the `other`. A weight above 1 pushes past it."""

    op: Literal["blend"]
    weight: float = Field(0.5, ge=-100, le=100)

    def apply(self, image: Pixels, sources: Sources) -> Pixels:
        image, other = self.pair(image, sources)
        return cv2.addWeighted(image, 1 - self.weight, other, self.weight, 0)


class Mask(Step):
    """Keep the image where the `mask` file is white, and fade to black where it is black."""

    op: Literal["mask"]

    def apply(self, image: Pixels, sources: Sources) -> Pixels:
        if sources.mask is None:
            raise InputError("The step `mask` needs a `mask` file; send one of the image's size.")
        mask = fitted(sources.mask, *image.shape[1::-1])
        return cv2.multiply(image, mask if image.ndim == 2 else as_rgb(mask), scale=1 / 255)
