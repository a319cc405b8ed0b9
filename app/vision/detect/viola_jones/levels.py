"""The sizes at which a cascade looks at an image.

To give OpenCV's very boxes, this rounds where OpenCV rounds, in single precision where it does.
"""

import math
from functools import lru_cache
from itertools import pairwise
from operator import le
from typing import NamedTuple

import numpy as np

from app.vision.core.arrays import Float64_2D
from app.vision.core.errors import LimitError

_MOST_ENLARGED_PIXELS = 100_000_000
_BAND_PIXELS, _BATCH_PIXELS = 1 << 17, 200_000


class Level(NamedTuple):
    scale: np.float32
    """The size of its pixels, in the image's."""
    width: int
    height: int
    step: int
    """Pixels between windows."""
    rows: int
    """How many rows of windows are tested."""


class Band(NamedTuple):
    """Rows of a level, few enough for their integral images to stay in the CPU's cache."""

    scale: float
    step_across: float
    step_down: float
    """In the image, from one of the level's pixels to the next."""
    width: int
    top: int
    height: int
    step: int


@lru_cache(16)
def batches_for(
    image: tuple[int, int], window: tuple[int, int], scale_factor: float, min_size: int, max_size: int
) -> list[Float64_2D]:
    """Every level's bands, gathered so that each batch is worth a call and a core."""
    batches: list[list[Band]] = []
    batch_px = _BATCH_PIXELS
    for scale, width, height, step, rows in levels_for(image, window, scale_factor, min_size, max_size):
        count = -(-rows * step // max(_BAND_PIXELS // width, 4 * window[1]))
        steps = 1 / (width / image[0]), 1 / (height / image[1])  # as OpenCV rounds them
        for first, stop in pairwise(rows * part // count for part in range(count + 1)):
            if batch_px >= _BATCH_PIXELS:
                batches.append([])
                batch_px = 0
            batches[-1].append(
                Band(float(scale), *steps, width, first * step, (stop - 1 - first) * step + window[1], step)
            )
            batch_px += width * batches[-1][-1].height
    return [np.array(batch, np.float64) for batch in batches]


def levels_for(
    image: tuple[int, int], window: tuple[int, int], scale_factor: float, min_size: int, max_size: int
) -> list[Level]:
    """Largest first. `image` and `window` are widths and heights."""
    scales = _scales(image, window, scale_factor, min_size, max_size)
    if not scales:
        return []
    sizes = [(round(np.float32(image[0]) / scale), round(np.float32(image[1]) / scale)) for scale in scales]
    if scales[0] < 1 and math.prod(sizes[0]) > _MOST_ENLARGED_PIXELS:
        raise LimitError(
            f"`min_size` {min_size} would enlarge the image to {sizes[0][0]}×{sizes[0][1]}, over the limit of "
            f"{_MOST_ENLARGED_PIXELS // 10**6} megapixels; raise `min_size` or set `roi`."
        )
    # OpenCV shares rows out among stripes, and its rounding sometimes leaves the last row to none of them.
    stripes = max(math.ceil((sizes[0][0] + 1 - window[0]) / 32), 1)
    levels = []
    for scale, (width, height) in zip(scales, sizes, strict=True):
        step, places = 1 if scale >= 2 else 2, height + 1 - window[1]
        rows = min(math.ceil(places / step), stripes * max(math.ceil(places // step / stripes), 1))
        if rows > 0 and width >= window[0]:
            levels.append(Level(scale, width, height, step, rows))
    return levels


def box_size(window: tuple[int, int], scale: float | np.float32) -> tuple[int, int]:
    return round(window[0] * scale), round(window[1] * scale)


def _scales(
    image: tuple[int, int], window: tuple[int, int], scale_factor: float, min_size: int, max_size: int
) -> list[np.float32]:
    """The powers of `scale_factor` that give boxes of the wanted sizes; failing any, the one nearest to `min_size`."""
    factors = [1.0]
    while min_size < min(window) and min(box_size(window, factors[0] / scale_factor)) >= min_size:
        factors.insert(0, factors[0] / scale_factor)
    while min(window) * factors[-1] <= min(image):
        factors.append(factors[-1] * scale_factor)
    fitting = [np.float32(factor) for factor in factors if all(map(le, box_size(window, factor), image))]
    sizes = {scale: box_size(window, scale) for scale in fitting}
    wanted = [scale for scale, size in sizes.items() if min(size) >= min_size and max(size) <= max_size]
    if wanted or not fitting or min_size > min(*image, max_size):
        return wanted
    return [min(fitting, key=lambda scale: math.dist(sizes[scale], (min_size, min_size)))]
