"""Features that learn nothing: a grid of HOG cells, and a colour histogram."""

from typing import ClassVar, Literal

import cv2
import numpy as np

from app.vision.core.arrays import Float32_1D, Pixels
from app.vision.core.images import as_grey, as_rgb, resized
from app.vision.describe.hog_cells import CHANNELS, hog_cells
from app.vision.describe.whole.encoder import Encoder, unit

_CELL_PX, _GRIDS = 8, (8, 4)
_LEVELS = 6


class HogGrid(Encoder):
    """The image squeezed into 8×8 cells, and into 4×4."""

    name: Literal["hog"] = "hog"
    LENGTH: ClassVar[int] = CHANNELS * sum(cells**2 for cells in _GRIDS)

    def encode(self, image: Pixels) -> Float32_1D:
        grey = as_grey(image)
        grids = [hog_cells(resized(grey, cells * _CELL_PX, cells * _CELL_PX), _CELL_PX) for cells in _GRIDS]
        return unit(np.concatenate([unit(grid) for grid in grids]))


class ColourHistogram(Encoder):
    """Swain and Ballard (1991), in RGB. A pixel is shared among the bins round it, so no colour falls off an edge."""

    name: Literal["colour"] = "colour"
    uses_colour: ClassVar[bool] = True

    def encode(self, image: Pixels) -> Float32_1D:
        pixels = as_rgb(cv2.resize(image, (64, 64), interpolation=cv2.INTER_NEAREST_EXACT)).reshape(-1, 3)
        steps = pixels.T[:, None] * np.float32((_LEVELS - 1) / 255) - np.arange(_LEVELS, dtype=np.float32)[:, None]
        red, green, blue = (1 - np.abs(steps)).clip(0)
        return unit(np.sqrt((red[:, None] * green).reshape(_LEVELS**2, -1) @ blue.T))
