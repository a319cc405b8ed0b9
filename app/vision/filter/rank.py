"""Rank filters and morphology, on each channel."""

from typing import Literal

import cv2
import numpy as np
from pydantic import Field

from app.vision.core.arrays import Pixels, Uint8_2D
from app.vision.core.kernel import kernel
from app.vision.filter.step import LocalStep, Size

_OPERATIONS = {"erode": cv2.MORPH_ERODE, "dilate": cv2.MORPH_DILATE, "open": cv2.MORPH_OPEN, "close": cv2.MORPH_CLOSE}


class Median(LocalStep):
    """The median of a square, which removes specks and keeps edges."""

    op: Literal["median"]
    size: Size = 3

    @property
    def reach_px(self) -> int:
        return self.size // 2

    def filtered(self, band: Pixels) -> Pixels:
        return cv2.medianBlur(band, self.size)


class Rank(LocalStep):
    """Any `percentile` of a square: 0 is its darkest level, and 100 its lightest."""

    op: Literal["rank"]
    size: Size = 3
    percentile: float = Field(50, ge=0, le=100)

    @property
    def reach_px(self) -> int:
        return self.size // 2

    def filtered(self, band: Pixels) -> Pixels:
        rank = min(int(self.size**2 * self.percentile / 100), self.size**2 - 1)
        padded = cv2.copyMakeBorder(band, *(self.reach_px,) * 4, cv2.BORDER_REPLICATE)
        planes = cv2.split(padded)
        ranked = [np.empty(band.shape[:2], np.uint8) for _ in planes]
        for plane, answer in zip(planes, ranked, strict=True):
            _select(plane, self.size, rank, answer)
        return cv2.merge(ranked)


class Morphology(LocalStep):
    """The least (`erode`) or greatest (`dilate`) level under a shape; `open` and `close` do one and then the other."""

    op: Literal["erode", "dilate", "open", "close"]
    size: Size = 3
    shape: Literal["square", "disc", "cross"] = "square"

    @property
    def reach_px(self) -> int:
        return self.size

    def filtered(self, band: Pixels) -> Pixels:
        radius = self.size // 2
        y, x = np.abs(np.indices((self.size, self.size)) - radius)
        inside = {"square": np.maximum(x, y) <= radius, "disc": np.hypot(x, y) <= radius, "cross": x * y == 0}[
            self.shape
        ]
        return cv2.morphologyEx(band, _OPERATIONS[self.op], inside.astype(np.uint8))


@kernel
def _select(padded: Uint8_2D, size: int, rank: int, ranked: Uint8_2D) -> None:
    """Huang's sliding histogram (1979), which follows the answer from each window to the next."""
    counts = np.empty(256, np.int32)
    for y in range(len(ranked)):
        for level in range(256):
            counts[level] = 0
        level = darker = 0
        for x in range(padded.shape[1]):
            for row in range(size):
                entering = padded[y + row, x]
                counts[entering] += 1
                darker += entering < level
            if x < size - 1:
                continue
            while darker > rank:
                level -= 1
                darker -= counts[level]
            while darker + counts[level] <= rank:
                darker += counts[level]
                level += 1
            left = np.uint64(x - size + 1)
            ranked[y, left] = level
            for row in range(size):
                leaving = padded[y + row, left]
                counts[leaving] -= 1
                darker -= leaving < level
