"""Linear filters. The image is mirrored at its border."""

import math
from typing import Annotated, Literal

import cv2
import numpy as np
from pydantic import Field, field_validator

from app.vision.core.arrays import Pixels
from app.vision.filter.step import MID_GREY, LocalStep, Size

_Row = Annotated[list[Annotated[float, Field(ge=-1e6, le=1e6)]], Field(min_length=1, max_length=101)]


class BoxBlur(LocalStep):
    """The mean of a square."""

    op: Literal["box"]
    size: Size = 3

    @property
    def reach_px(self) -> int:
        return self.size // 2

    def filtered(self, band: Pixels) -> Pixels:
        return cv2.blur(band, (self.size, self.size))


class Gaussian(LocalStep):
    """A Gaussian blur of `sigma` pixels."""

    op: Literal["gaussian"]
    sigma: float = Field(1, ge=0.1, le=50)

    @property
    def reach_px(self) -> int:
        return math.ceil(3 * self.sigma)

    def filtered(self, band: Pixels) -> Pixels:
        return cv2.GaussianBlur(band, (2 * self.reach_px + 1,) * 2, self.sigma)


class Gabor(LocalStep):
    """The amplitude of stripes `period` pixels apart, crossed in the direction `angle`; doubled, to fill the range."""

    op: Literal["gabor"]
    period: float = Field(8, ge=2, le=64)
    angle: float = Field(0, ge=-360, le=360)
    sigma: float | None = Field(None, ge=0.5, le=50)
    """Default: a bandwidth of one octave."""

    @property
    def sigma_px(self) -> float:
        return self.sigma or 0.56 * self.period

    @property
    def reach_px(self) -> int:
        return math.ceil(3 * self.sigma_px)

    def filtered(self, band: Pixels) -> Pixels:
        bell = cv2.getGaussianKernel(2 * self.reach_px + 1, self.sigma_px)
        y, x = np.mgrid[-self.reach_px : self.reach_px + 1, -self.reach_px : self.reach_px + 1]
        angle, envelope = math.radians(self.angle), bell * bell.T
        wave = np.exp(1j * math.tau * (x * math.cos(angle) - y * math.sin(angle)) / self.period)
        weights = envelope * (wave - np.sum(envelope * wave))  # so that flat areas give nothing
        even, odd = (cv2.filter2D(band, cv2.CV_32F, part.astype(np.float32)) for part in (weights.real, weights.imag))
        return cv2.convertScaleAbs(cv2.magnitude(even, odd), alpha=4)


class Convolve(LocalStep):
    """Convolve with the rows of `kernel`. By default it is divided by its sum; if that is 0, zero shows as mid grey."""

    op: Literal["convolve"]
    kernel: list[_Row] = Field(min_length=1, max_length=101)
    normalise: bool = True

    @field_validator("kernel")
    @classmethod
    def _is_a_rectangle(cls, kernel: list[list[float]]) -> list[list[float]]:
        if any(len(row) != len(kernel[0]) for row in kernel):
            raise ValueError("its rows must all have the same length")
        return kernel

    @property
    def reach_px(self) -> int:
        return len(self.kernel) // 2

    def filtered(self, band: Pixels) -> Pixels:
        weights, offset = np.flip(self.kernel), 0
        if self.normalise and abs(weights.sum()) <= 1e-6 * np.abs(weights).sum():
            offset = MID_GREY
        elif self.normalise:
            weights = weights / weights.sum()
        middle = (weights.shape[1] - 1) // 2, (len(weights) - 1) // 2
        return cv2.filter2D(band, -1, weights.astype(np.float32), anchor=middle, delta=offset)
