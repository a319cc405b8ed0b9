"""The local descriptors that words are made of. Every image is first brought to the same number of pixels.

Dense SIFT is VLFeat's fast form, with no Gaussian window, and square-rooted (Arandjelović and Zisserman, 2012).
"""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from app.vision.core.arrays import Array, Float32_2D, Pixels, Uint8_2D
from app.vision.core.images import as_grey, as_rgb, resized
from app.vision.core.options import Options
from app.vision.describe.hog_cells import UNITS, cell_histograms, hog_cells
from app.vision.describe.keypoints import unit_rows
from app.vision.describe.sift import SiftOptions, sift

SIDE_PX = 256
_MOST_ASPECT = 4
_SIFT_LEVELS = ((256, 4, 2), (256, 6, 2), (256, 8, 1), (176, 8, 1), (128, 8, 1))
_HOG_LEVELS = ((256, 8, 1), (176, 8, 1), (128, 8, 1))
"""The image's side, the cell's side, and the step between descriptors in cells."""
_FLAT = 1.6  # so that the noise of a flat patch is not amplified to full length
_GREY_CHANNELS = 28
_KEYPOINTS = SiftOptions(limit=1000, root=True, contrast=1.5)

_OFF_CENTRE = (np.arange(16)[:, None] - np.arange(0, 16, 2) + 8) % 16 - 8
_TO_8_DIRECTIONS = (1 - np.abs(_OFF_CENTRE) / 2).clip(0).astype(np.float32)


class Local(NamedTuple):
    descriptors: Float32_2D
    places: Float32_2D
    """Rows of x, y, width and height, as shares of the image; x and y are of the patch's centre."""


class Sampling(Options):
    descriptor: Literal["sift", "hog"] = "sift"
    """What a word is learned from: `sift` has 4×4 cells of 8 directions, `hog` 2×2 cells of 28 channels."""
    sampling: Literal["dense", "keypoints"] = "dense"
    """Describe patches on a grid at several sizes, or only at SIFT keypoints, which is slower and sees less."""

    @property
    def dimensions(self) -> int:
        return 128 if self.descriptor == "sift" else 4 * _GREY_CHANNELS

    def describe(self, image: Pixels) -> Local:
        grey = sized(as_grey(image), SIDE_PX)
        if self.sampling == "dense":
            return _dense_sift(grey) if self.descriptor == "sift" else _dense_hog(grey)
        keypoints, descriptors = sift(grey, _KEYPOINTS)
        places = (np.hstack([keypoints[:, :2] + 0.5, 6 * keypoints[:, [2, 2]]])) / np.tile(grey.shape[::-1], 2)
        places = places.astype(np.float32)
        return (
            Local(unit_rows(descriptors), places) if self.descriptor == "sift" else _nearest(_dense_hog(grey), places)
        )


def colour_patches(image: Pixels) -> Local:
    """4×4 pixels of CIELAB, from the image at a quarter of the usual size."""
    return _grid([(cv2.cvtColor(as_rgb(sized(image, SIDE_PX // 4)), cv2.COLOR_RGB2Lab) / np.float32(255), 2)], 4)


def sized(image: Pixels, side_px: int) -> Pixels:
    """With as many pixels as a square of that side. A long thin image is squeezed."""
    stretch = math.sqrt(min(max(image.shape[1] / image.shape[0], 1 / _MOST_ASPECT), _MOST_ASPECT))
    return resized(image, round(side_px * stretch), round(side_px / stretch))


def _dense_sift(grey: Uint8_2D) -> Local:
    def roots(level: Uint8_2D, cell_px: int) -> Array:
        votes = cell_histograms(level, cell_px)
        means = votes.reshape(-1, 16) @ (_TO_8_DIRECTIONS / cell_px**2)
        return np.asarray(np.sqrt(means.clip(0)).reshape(*votes.shape[:2], 8))

    descriptors, places = _grid(_levels(grey, _SIFT_LEVELS, roots), 4)
    descriptors *= 1 / np.sqrt(np.einsum("ij,ij->i", descriptors, descriptors) + _FLAT)[:, None]
    return Local(descriptors, places)


def _dense_hog(grey: Uint8_2D) -> Local:
    def cells(level: Uint8_2D, cell_px: int) -> Array:
        return hog_cells(level, cell_px)[..., :_GREY_CHANNELS] / np.float32(2 * UNITS)

    return _grid(_levels(grey, _HOG_LEVELS, cells), 2)


def _levels(
    grey: Uint8_2D, levels: Sequence[tuple[int, int, int]], cells: Callable[[Uint8_2D, int], Array]
) -> list[tuple[Array, int]]:
    return [(cells(grey if side == SIDE_PX else sized(grey, side), cell_px), step) for side, cell_px, step in levels]


def _grid(levels: Sequence[tuple[Array, int]], span: int) -> Local:
    """Blocks of `span` by `span` cells, from each level's cells and step."""
    places = np.concatenate([_places(*cells.shape[:2], span, step) for cells, step in levels])
    descriptors, start = np.empty((len(places), span * span * levels[0][0].shape[2]), np.float32), 0
    for cells, step in levels:
        blocks = sliding_window_view(cells, (span, span, cells.shape[2]))[::step, ::step]
        count = blocks.shape[0] * blocks.shape[1]
        descriptors[start : start + count].reshape(blocks.shape)[:] = blocks
        start += count
    return Local(descriptors, places)


@lru_cache(256)
def _places(rows: int, columns: int, span: int, step: int) -> Float32_2D:
    y, x = np.mgrid[: rows - span + 1 : step, : columns - span + 1 : step].reshape(2, -1) + span / 2
    sides = np.full_like(x, span)
    return np.asarray(np.stack([x, y, sides, sides], axis=1) / [columns, rows, columns, rows], np.float32)


def _nearest(dense: Local, places: Float32_2D) -> Local:
    """The grid's patches that are nearest in place and size."""
    rows = (np.square(dense.places).sum(axis=1) - 2 * places @ dense.places.T).argmin(axis=1)
    return Local(dense.descriptors[rows], dense.places[rows])
