"""The Fourier transform and Haar's wavelet decomposition. Each is computed only if the output needs it."""

import math
from collections.abc import Callable
from typing import Annotated

import cv2
import numpy as np
from pydantic import Field, computed_field

from app.vision.core.arrays import Array, Float32_2D, Float32_3D, Uint8_2D
from app.vision.core.geometry import wrapped_deg
from app.vision.core.kernel import kernel
from app.vision.core.lazy import lazy
from app.vision.core.options import Options
from app.vision.core.records import Record
from app.vision.core.results import Hidden
from app.vision.filter.frequency import check_transformable


class SpectrumOptions(Options):
    limit: int = Field(10, ge=1, le=10_000)
    """Most waves to list, strongest first."""
    levels: int = Field(3, ge=1, le=12)
    """Levels of the wavelet decomposition, each at half the size of the last; fewer if the image is too small."""


class Wave(Record):
    """`amplitude` × cos(360° × (`u` x + `v` y) + `phase`), with x and y counted from the corner of any `roi`."""

    u: float
    """Cycles a pixel, along x."""
    v: float
    period: float
    """In pixels."""
    angle: float
    """The direction across its stripes, in degrees counter-clockwise."""
    amplitude: float
    """In grey levels."""
    phase: float
    """In degrees."""


class WaveletLevel(Record):
    """The root mean square of the coefficients that answer to edges of each direction."""

    horizontal: float
    vertical: float
    diagonal: float


class Spectrum(Record):
    mean: float
    grey: Annotated[Uint8_2D, Hidden]
    options: Annotated[SpectrumOptions, Hidden]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def waves(self) -> list[Wave]:
        """The peaks of the Fourier amplitude."""
        amplitudes = np.abs(self._half)
        height, width = self.grey.shape
        amplitudes[0, 0] = 0
        wrapped = cv2.copyMakeBorder(amplitudes, 1, 1, 0, 0, cv2.BORDER_WRAP)
        is_peak = amplitudes >= cv2.dilate(wrapped, np.ones((3, 3), np.uint8))[1:-1]
        is_peak[height // 2 + 1 :, [0] if width % 2 else [0, -1]] = False  # these columns hold each wave twice
        places = np.flatnonzero(is_peak & (amplitudes > 1e-4 * self.grey.size))
        if len(places) > self.options.limit:
            places = places[np.argpartition(-amplitudes.take(places), self.options.limit)[: self.options.limit]]
        waves = [self._wave(*divmod(place, amplitudes.shape[1])) for place in places.tolist()]
        return sorted(waves, key=lambda wave: -wave.amplitude)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def wavelet(self) -> list[WaveletLevel]:
        """Finest first."""
        rms = [[cv2.norm(band) / math.sqrt(band.size) for band in level] for level in self.haar()[1]]
        return [WaveletLevel(horizontal=each[0], vertical=each[1], diagonal=each[2]) for each in rms]

    def amplitude(self, shown: Callable[[Float32_2D], Array] = np.asarray) -> Array:
        """Of each frequency in grey levels, with zero in the middle. `shown` converts it, before it is mirrored."""
        half = shown(np.abs(self._half) / self.grey.size)
        return self._whole(half, half)

    def phase(self, shown: Callable[[Float32_2D], Array] = np.asarray) -> Array:
        """Likewise, in degrees."""
        half = np.angle(self._half, deg=True)
        return self._whole(shown(half), shown(-half))

    def haar(self) -> tuple[Float32_2D, list[list[Float32_2D]]]:
        return haar_bands(self.grey, self.options.levels)

    @lazy
    def _half(self) -> Array:
        from scipy import fft  # slow to import, but unlike OpenCV's it is fast at any size

        return np.asarray(fft.rfft2(self.grey.astype(np.float32)))

    def _whole(self, half: Array, mirrored: Array) -> Array:
        height, width = self.grey.shape
        rows = np.arange(height) - height // 2
        return np.hstack([mirrored[-rows, width // 2 : 0 : -1], half[rows, : (width + 1) // 2]])

    def _wave(self, row: int, column: int) -> Wave:
        height, width = self.grey.shape
        u, v = column / width, (row if 2 * row <= height else row - height) / height
        is_own_mirror = 2 * column % width == 0 and 2 * row % height == 0
        value = complex(self._half[row, column]) * (1 if is_own_mirror else 2) / self.grey.size
        angle, phase = (wrapped_deg(math.degrees(math.atan2(*each))) for each in ((-v, u), (value.imag, value.real)))
        return Wave(u=u, v=v, period=1 / math.hypot(u, v), angle=angle, amplitude=abs(value), phase=phase)


def describe_spectrum(image: Uint8_2D, options: SpectrumOptions) -> Spectrum:
    """Give the Fourier amplitude and phase, the strongest waves, and the Haar wavelet decomposition."""
    check_transformable(image)
    return Spectrum(mean=cv2.mean(image)[0], grey=image, options=options)


def haar_bands(grey: Uint8_2D, levels: int) -> tuple[Float32_2D, list[list[Float32_2D]]]:
    """The coarsest average, and each level's horizontal, vertical and diagonal detail (Mallat, 1989).

    The transform is orthonormal. An odd side is made even by repeating its last pixel.
    """
    average = grey.astype(np.float32)
    details: list[list[Float32_2D]] = []
    while len(details) < levels and min(average.shape) > 1:
        bands = np.empty((4, *((side + 1) // 2 for side in average.shape)), np.float32)
        _split(average, bands)
        average = bands[0]
        details.append(list(bands[1:]))
    return average, details


@kernel
def _split(image: Float32_2D, bands: Float32_3D) -> None:
    height, width = image.shape
    half = np.float32(0.5)
    for y in range(bands.shape[1]):
        upper, lower = image[2 * y], image[min(2 * y + 1, height - 1)]
        for x in range(bands.shape[2]):
            left, right = np.uint64(2 * x), np.uint64(min(2 * x + 1, width - 1))
            upper_sum, lower_sum = upper[left] + upper[right], lower[left] + lower[right]
            upper_step, lower_step = upper[left] - upper[right], lower[left] - lower[right]
            bands[0, y, x], bands[1, y, x] = half * (upper_sum + lower_sum), half * (upper_sum - lower_sum)
            bands[2, y, x], bands[3, y, x] = half * (upper_step + lower_step), half * (upper_step - lower_step)
