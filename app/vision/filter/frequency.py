"""Butterworth filters in the frequency domain.

They use the cosine transform, which is Fourier's of the mirrored image, so one side does not bleed into the other.
"""

from abc import abstractmethod
from typing import Annotated, ClassVar, Literal, Self

import cv2
import numpy as np
from pydantic import Field, model_validator

from app.vision.core.arrays import Float32_2D, Pixels, Uint8_2D
from app.vision.core.cpu import spread
from app.vision.core.errors import LimitError
from app.vision.filter.step import MID_GREY, Sources, Step

_MOST_MEGAPIXELS = 32

_Frequency = Annotated[float, Field(ge=1e-4, le=0.75)]
"""In cycles a pixel."""


def check_transformable(image: Pixels) -> None:
    if image.shape[0] * image.shape[1] > _MOST_MEGAPIXELS * 1e6:
        raise LimitError(f"A frequency transform takes at most {_MOST_MEGAPIXELS} megapixels; set `roi` or shrink it.")


class _Pass(Step):
    order: int = Field(2, ge=1, le=50)
    """Higher cuts more sharply, and rings more."""
    zero_level: ClassVar[int] = MID_GREY

    @abstractmethod
    def gains(self, squared_frequencies: Float32_2D) -> Float32_2D: ...

    def below(self, cutoff: float, squared_frequencies: Float32_2D) -> Float32_2D:
        """1 / (1 + (frequency / cutoff) ^ (2 order)), but for a cap that keeps it within a float's range."""
        gains = squared_frequencies / cutoff**2
        gains.clip(1e-12 ** (1 / self.order), 1e12 ** (1 / self.order), out=gains)
        cv2.pow(gains, self.order, gains)
        gains += 1
        return np.divide(1, gains, out=gains)

    def apply(self, image: Pixels, sources: Sources) -> Pixels:
        from scipy import fft  # slow to import, but unlike OpenCV's it is fast at any size

        check_transformable(image)
        down, across = (np.arange(side, dtype=np.float32) / (2 * side) for side in image.shape[:2])
        gains = self.gains(down[:, None] ** 2 + across**2)

        def filtered(plane: Uint8_2D) -> Uint8_2D:
            spectrum = fft.dctn(plane.astype(np.float32), overwrite_x=True)
            spectrum *= gains
            levels: Float32_2D = fft.idctn(spectrum, overwrite_x=True)
            return cv2.addWeighted(levels, 1, levels, 0, self.zero_level, dtype=cv2.CV_8U)

        return cv2.merge(spread(filtered, cv2.split(image)))


class LowPass(_Pass):
    """Keep what is below `cutoff` cycles a pixel."""

    op: Literal["low-pass"]
    cutoff: _Frequency = 0.05
    zero_level: ClassVar[int] = 0

    def gains(self, squared_frequencies: Float32_2D) -> Float32_2D:
        return self.below(self.cutoff, squared_frequencies)


class HighPass(_Pass):
    """Keep what is above `cutoff` cycles a pixel. Zero shows as mid grey."""

    op: Literal["high-pass"]
    cutoff: _Frequency = 0.05

    def gains(self, squared_frequencies: Float32_2D) -> Float32_2D:
        return 1 - self.below(self.cutoff, squared_frequencies)


class BandPass(_Pass):
    """Keep what is between `low` and `high` cycles a pixel. Zero shows as mid grey."""

    op: Literal["band-pass"]
    low: _Frequency = 0.02
    high: _Frequency = 0.1

    @model_validator(mode="after")
    def _runs_upward(self) -> Self:
        if self.low >= self.high:
            raise ValueError(f"`low` ({self.low:g}) must be below `high` ({self.high:g})")
        return self

    def gains(self, squared_frequencies: Float32_2D) -> Float32_2D:
        return np.asarray(self.below(self.high, squared_frequencies) - self.below(self.low, squared_frequencies))
