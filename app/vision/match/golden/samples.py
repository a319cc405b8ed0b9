"""What is typical of an image is judged from a few thousand of its pixels."""

import math

import cv2
import numpy as np

from app.vision.core.arrays import Float32_1D, Pixels, Uint8_2D
from app.vision.core.kernel import inlined, kernel

MEDIAN_TO_DEVIATION = 1.4826

_NOISE_SAMPLES = 2000
_HALVINGS = 20


@inlined
def scattered(number: int, count: int, shape: tuple[int, ...]) -> tuple[int, int]:
    """The row and column of one of `count` pixels. Rows run in order, and columns follow no pattern."""
    mixed = (number + 1) * 0x9E3779B1 & 0xFFFFFFFF
    mixed = (mixed ^ mixed >> 15) * 0x2C1B3C6D & 0xFFFFFFFF
    return int((number + 0.5) * (shape[0] / count)), mixed * shape[1] >> 32


@kernel
def quantile(values: Float32_1D, share: float) -> float:
    """The value of that rank, or 0 of none. Counting vectorises, so halving the range is quicker than sorting."""
    low, high, rank = np.float32(np.inf), np.float32(-np.inf), int(share * len(values))
    for value in values:
        low, high = value if value < low else low, value if value > high else high
    for _ in range(_HALVINGS if len(values) else 0):
        middle, below = (low + high) * np.float32(0.5), np.int32(0)
        for at in range(len(values)):
            below = np.int32(below + (values[at] <= middle))
        low, high = (low, middle) if below > rank else (middle, high)
    return float(high) if len(values) else 0.0


def smoothed(image: Pixels) -> Pixels:
    """Enough to lift a scratch one pixel wide furthest out of the noise."""
    return cv2.GaussianBlur(image, (3, 3), 0)


@kernel
def pixel_noise(grey: Uint8_2D) -> float:
    steps = np.empty(_NOISE_SAMPLES, np.float32)
    for number in range(len(steps)):
        y, x = scattered(number, len(steps), grey.shape)
        steps[number] = abs(np.float32(grey[y, x]) - np.float32(grey[y, max(x - 1, 0)]))
    return quantile(steps, 0.5) * MEDIAN_TO_DEVIATION / math.sqrt(2)
