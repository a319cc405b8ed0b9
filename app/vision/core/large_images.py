"""Two ways to get through a large image: a band of rows at a time, or at a fraction of its size."""

import math
from collections.abc import Callable

import numpy as np

from app.vision.core.arrays import Array, Pixels
from app.vision.core.cpu import spread
from app.vision.core.images import resized

_BAND_PIXELS = 1 << 19


def bands(image: Array, min_rows: int = 16) -> list[tuple[int, int]]:
    """Each band's first row, and the row after its last. A band fits the processor's cache."""
    height, width = image.shape[:2]
    rows = max(_BAND_PIXELS // width, min_rows)
    return [(top, min(top + rows, height)) for top in range(0, height, rows)]


def filtered_in_bands(function: Callable[[Array], Array], image: Array, reach_px: int) -> Array:
    """`function(image)` for a filter that looks `reach_px` rows up and down, on idle cores and within the deadline."""

    def filter_band(band: tuple[int, int]) -> Array:
        top, bottom = band
        above = min(reach_px, top)
        return function(image[top - above : bottom + reach_px])[above : above + bottom - top]

    parts = spread(filter_band, bands(image, 16 + 16 * reach_px))
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def reduction(ratio: float) -> int:
    """The greatest power of two that is not above `ratio`, and at least 1."""
    return 1 << math.floor(math.log2(max(ratio, 1)))


def reduced(image: Pixels, factor: int) -> Pixels:
    """Exactly `factor` times smaller, for a power of two: rows and columns that are left over are dropped."""
    height, width = (max(side // factor, 1) for side in image.shape[:2])
    return image if factor == 1 else resized(image[: height * factor, : width * factor], width, height)
