"""Resizing, and pyramids (Burt and Adelson, 1983)."""

from typing import Annotated, Literal, Self

import cv2
from pydantic import Field, model_validator

from app.vision.core.arrays import Pixels
from app.vision.core.errors import LimitError
from app.vision.filter.step import MID_GREY, Sources, Step

_LONGEST_PX, _MOST_MEGAPIXELS = 32_768, 32

_Side = Annotated[int | None, Field(ge=1, le=_LONGEST_PX)]


class Resize(Step):
    """To a `scale`, or to a `width`, a `height` or both. Shrinking averages areas, and enlarging is bicubic."""

    op: Literal["resize"]
    scale: float | None = Field(None, gt=0, le=100)
    width: _Side = None
    height: _Side = None

    @model_validator(mode="after")
    def _has_one_size(self) -> Self:
        if bool(self.scale) == bool(self.width or self.height):
            raise ValueError("give either `scale`, or `width` or `height` or both")
        return self

    def apply(self, image: Pixels, sources: Sources) -> Pixels:
        rows, columns = image.shape[:2]
        scale = self.scale or (self.width or 0) / columns or (self.height or 0) / rows
        width, height = self.width or max(round(columns * scale), 1), self.height or max(round(rows * scale), 1)
        is_too_long = max(width, height) > max(rows, columns, _LONGEST_PX)
        if is_too_long or width * height > max(rows * columns, _MOST_MEGAPIXELS * 1e6):
            raise LimitError(
                f"`resize` would give {width}×{height}; it enlarges to at most {_MOST_MEGAPIXELS} megapixels "
                f"and {_LONGEST_PX} pixels a side."
            )
        return fitted(image, width, height)


class Pyramid(Step):
    """A `level` of the Gaussian pyramid, where 0 is the image; or of the Laplacian one, with zero as mid grey."""

    op: Literal["pyramid"]
    kind: Literal["gaussian", "laplacian"] = "gaussian"
    level: int = Field(1, ge=0, le=16)

    def apply(self, image: Pixels, sources: Sources) -> Pixels:
        for _level in range(self.level):
            image = cv2.pyrDown(image)
        if self.kind == "gaussian":
            return image
        return cv2.addWeighted(image, 1, cv2.pyrUp(cv2.pyrDown(image), dstsize=image.shape[1::-1]), -1, MID_GREY)


def fitted(image: Pixels, width: int, height: int) -> Pixels:
    """One side may shrink while the other grows."""
    shrunk = min(width, image.shape[1]), min(height, image.shape[0])
    for size, interpolation in ((shrunk, cv2.INTER_AREA), ((width, height), cv2.INTER_CUBIC)):
        if size != image.shape[1::-1]:
            image = cv2.resize(image, size, interpolation=interpolation)
    return image
