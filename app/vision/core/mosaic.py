"""Many small pictures as one."""

import math

import cv2
import numpy as np

from app.vision.core.arrays import Array, Pixels

_GAP_PX = 2


def mosaic(tiles: Array, least_tile_px: int = 48) -> Pixels:
    """From uint8 tiles of one size, grey or RGB, in reading order. Small ones are enlarged."""
    count, height, width = tiles.shape[:3]
    zoom, columns = math.ceil(least_tile_px / max(height, width)), math.ceil(math.sqrt(count * 1.5))
    down, across = height * zoom + _GAP_PX, width * zoom + _GAP_PX
    shape = (math.ceil(count / columns) * down + _GAP_PX, min(columns, count) * across + _GAP_PX, *tiles.shape[3:])
    sheet = np.full(shape, 255, np.uint8)
    for index, tile in enumerate(tiles):
        y, x = index // columns * down + _GAP_PX, index % columns * across + _GAP_PX
        sheet[y : y + height * zoom, x : x + width * zoom] = cv2.resize(tile, (width * zoom, height * zoom))
    return sheet


def stretched(tiles: Array) -> Array:
    """Each tile from black at its least value to white at its greatest, as uint8."""
    axes = tuple(range(1, tiles.ndim))
    lifted = tiles - tiles.min(axis=axes, keepdims=True)
    return np.asarray(np.rint(lifted * (255 / lifted.max(axis=axes, keepdims=True).clip(1e-12))), np.uint8)
