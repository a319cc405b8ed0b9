"""What is typical of an image is judged from a few thousand of its pixels."""

from functools import lru_cache

import cv2
import numpy as np

from app.vision.core.arrays import Array, Pixels, Uint8_2D

MEDIAN_TO_DEVIATION = 1.4826


@lru_cache(16)
def scattered(height: int, width: int, count: int) -> tuple[Array, Array]:
    """Rows and columns, in reading order so that memory is read forwards."""
    flat = np.unique(np.random.default_rng(0).integers(height * width, size=count))
    return flat // width, flat % width


def quantile(values: Array, share: float) -> float:
    """The nearest value, or 0 of none. NumPy's own spends far longer on its options than on so few values."""
    rank = int(share * len(values))
    return float(np.partition(values, rank)[rank]) if len(values) else 0.0


def smoothed(image: Pixels) -> Pixels:
    """Enough to lift a scratch one pixel wide furthest out of the noise."""
    return cv2.GaussianBlur(image, (3, 3), 0)


def pixel_noise(grey: Uint8_2D) -> float:
    rows, columns = scattered(*grey.shape, 2000)
    steps = grey[rows, columns].astype(np.int16) - grey[rows, np.maximum(columns - 1, 0)]
    return quantile(np.abs(steps), 0.5) * MEDIAN_TO_DEVIATION / 2**0.5
