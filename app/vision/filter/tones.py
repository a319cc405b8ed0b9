"""Point operators and equalisation."""

from collections.abc import Callable
from typing import Literal

import cv2
import numpy as np
from pydantic import Field

from app.vision.core.arrays import Array, Pixels, Uint8_2D
from app.vision.core.images import as_grey, as_rgb
from app.vision.filter.step import LocalStep, Sources, Step

_LEVELS = np.arange(256.0)
_SPACES = {
    "hsv": (cv2.COLOR_RGB2HSV_FULL, cv2.COLOR_HSV2RGB_FULL),
    "lab": (cv2.COLOR_RGB2Lab, cv2.COLOR_Lab2RGB),
    "ycrcb": (cv2.COLOR_RGB2YCrCb, cv2.COLOR_YCrCb2RGB),
}


class Gamma(Step):
    """255 (level / 255) ^ `gamma`: below 1 lightens."""

    op: Literal["gamma"]
    gamma: float = Field(0.5, ge=0.01, le=100)

    def apply(self, image: Pixels, sources: Sources) -> Pixels:
        return _looked_up(image, 255 * (_LEVELS / 255) ** self.gamma)


class Log(Step):
    """255 log(1 + level) / log 256, which opens up the shadows."""

    op: Literal["log"]

    def apply(self, image: Pixels, sources: Sources) -> Pixels:
        return _looked_up(image, 255 * np.log1p(_LEVELS) / np.log(256))


class Invert(Step):
    """The negative."""

    op: Literal["invert"]

    def apply(self, image: Pixels, sources: Sources) -> Pixels:
        return ~image


class Linear(Step):
    """`gain` × level + `offset`."""

    op: Literal["linear"]
    gain: float = Field(1, ge=-255, le=255)
    offset: float = Field(0, ge=-65025, le=65025)

    def apply(self, image: Pixels, sources: Sources) -> Pixels:
        return _looked_up(image, self.gain * _LEVELS + self.offset)


class Threshold(Step):
    """255 above `level`, and 0 elsewhere."""

    op: Literal["threshold"]
    level: float = Field(127, ge=0, le=255)

    def apply(self, image: Pixels, sources: Sources) -> Pixels:
        return cv2.threshold(as_grey(image), self.level, 255, cv2.THRESH_BINARY)[1]


class Grey(Step):
    """Brightness alone."""

    op: Literal["grey"]

    def apply(self, image: Pixels, sources: Sources) -> Pixels:
        return as_grey(image)


class Colour(LocalStep):
    """From RGB to another colour space, or `back`. Every channel runs from 0 to 255."""

    op: Literal["colour"]
    space: Literal["hsv", "lab", "ycrcb"] = "hsv"
    back: bool = False

    def filtered(self, band: Pixels) -> Pixels:
        return cv2.cvtColor(as_rgb(band), _SPACES[self.space][self.back])


class Channel(Step):
    """One of the three channels, as a grey image."""

    op: Literal["channel"]
    index: int = Field(0, ge=0, le=2)

    def apply(self, image: Pixels, sources: Sources) -> Pixels:
        return image if image.ndim == 2 else cv2.extractChannel(image, self.index)


class Equalise(Step):
    """Flatten the histogram of brightness, and keep the colours."""

    op: Literal["equalise"]

    def apply(self, image: Pixels, sources: Sources) -> Pixels:
        return _on_brightness(cv2.equalizeHist, image)


class Clahe(Step):
    """Equalise each of `tiles` × `tiles` parts, raising contrast by about `clip` at most (Zuiderveld, 1994)."""

    op: Literal["clahe"]
    clip: float = Field(2, ge=0.1, le=256)
    tiles: int = Field(8, ge=1, le=64)

    def apply(self, image: Pixels, sources: Sources) -> Pixels:
        height, width = image.shape[:2]
        return _on_brightness(
            cv2.createCLAHE(self.clip, (min(self.tiles, width), min(self.tiles, height))).apply, image
        )


def _looked_up(image: Pixels, table: Array) -> Pixels:
    return cv2.LUT(image, np.rint(table).clip(0, 255).astype(np.uint8))


def _on_brightness(function: Callable[[Uint8_2D], Uint8_2D], image: Pixels) -> Pixels:
    if image.ndim == 2:
        return function(image)
    colours = cv2.cvtColor(image, cv2.COLOR_RGB2YCrCb)
    return cv2.cvtColor(cv2.insertChannel(function(cv2.extractChannel(colours, 0)), colours, 0), cv2.COLOR_YCrCb2RGB)
