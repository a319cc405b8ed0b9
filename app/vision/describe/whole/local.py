"""The local descriptors that words are made of. Every image is first brought to the same number of pixels.

Dense SIFT is VLFeat's fast form, with no Gaussian window, and square-rooted (Arandjelović and Zisserman, 2012).
"""

import math
from functools import lru_cache
from typing import Literal, NamedTuple, cast

import cv2
import numpy as np

from app.vision.core.arrays import Float32_2D, Float32_3D, Pixels, Uint8_2D, Uint8_3D
from app.vision.core.images import as_grey, as_rgb, resized
from app.vision.core.kernel import inlined, kernel
from app.vision.core.options import Options
from app.vision.core.vectors import filled, load, part, square_root, store, total
from app.vision.describe.hog_cells import DIRECTIONS, UNITS, cell_histograms, hog_cells
from app.vision.describe.keypoints import unit_rows
from app.vision.describe.sift import SiftOptions, sift

SIDE_PX = 256
_MOST_ASPECT = 4
_SIFT_LEVELS = ((256, 4, 2), (256, 6, 2), (256, 8, 1), (176, 8, 1), (128, 8, 1))
"""The image's side, the cell's side, and the step between descriptors in cells."""
_SiftImages = tuple[Uint8_2D, Uint8_2D, Uint8_2D, Uint8_2D, Uint8_2D]
_HOG_SIDES_PX, _HOG_CELL_PX = (256, 176, 128), 8
_FLAT = 1.6  # so that the noise of a flat patch is not amplified to full length
_GREY_CHANNELS = 28
_KEYPOINTS = SiftOptions(limit=1000, root=True, contrast=1.5)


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
    lab = cv2.cvtColor(as_rgb(sized(image, SIDE_PX // 4)), cv2.COLOR_RGB2Lab)
    return Local(_blocks(lab, 4, 2, 1 / 255), _places(((*lab.shape[:2], 2),), 4))


def sized(image: Pixels, side_px: int) -> Pixels:
    """With as many pixels as a square of that side. A long thin image is squeezed."""
    stretch = math.sqrt(min(max(image.shape[1] / image.shape[0], 1 / _MOST_ASPECT), _MOST_ASPECT))
    return resized(image, round(side_px * stretch), round(side_px / stretch))


def _dense_sift(grey: Uint8_2D) -> Local:
    images = tuple(_at_side(grey, side) for side, _, _ in _SIFT_LEVELS)
    levels = zip(images, _SIFT_LEVELS, strict=True)
    places = _places(tuple((len(image) // cell, image.shape[1] // cell, step) for image, (_, cell, step) in levels), 4)
    return Local(_sift_descriptors(cast(_SiftImages, images), len(places)), places)


def _dense_hog(grey: Uint8_2D) -> Local:
    levels = [hog_cells(_at_side(grey, side), _HOG_CELL_PX)[..., :_GREY_CHANNELS].copy() for side in _HOG_SIDES_PX]
    descriptors = np.concatenate([_blocks(cells, 2, 1, 1 / (2 * UNITS)) for cells in levels])
    return Local(descriptors, _places(tuple((*cells.shape[:2], 1) for cells in levels), 2))


def _at_side(grey: Uint8_2D, side_px: int) -> Uint8_2D:
    return grey if side_px == SIDE_PX else sized(grey, side_px)


@lru_cache(128)
def _places(grids: tuple[tuple[int, int, int], ...], span: int) -> Float32_2D:
    """Of the blocks of `span` by `span` cells, from each grid's rows, columns and step."""
    places = []
    for rows, columns, step in grids:
        y, x = np.mgrid[: rows - span + 1 : step, : columns - span + 1 : step].reshape(2, -1) + span / 2
        sides = np.full_like(x, span)
        places.append(np.stack([x, y, sides, sides], axis=1) / [columns, rows, columns, rows])
    return np.concatenate(places, dtype=np.float32)


def _nearest(dense: Local, places: Float32_2D) -> Local:
    """The grid's patches that are nearest in place and size."""
    rows = (np.square(dense.places).sum(axis=1) - 2 * places @ dense.places.T).argmin(axis=1)
    return Local(dense.descriptors[rows], dense.places[rows])


@kernel
def _blocks(cells: Uint8_3D, span: int, step: int, gain: float) -> Float32_2D:
    """A row for each block of `span` by `span` cells."""
    rows, columns, run = (len(cells) - span) // step + 1, (cells.shape[1] - span) // step + 1, span * cells.shape[2]
    blocks, flat = np.empty((rows * columns, span * run), np.float32), cells.ravel()
    for block in range(len(blocks)):
        for line in range(span):
            cell = (block // columns * step + line) * cells.shape[1] + block % columns * step
            source, target = flat[cell * cells.shape[2] :], blocks[block, line * run :]
            for index in range(run):
                target[index] = source[index] * np.float32(gain)
    return blocks


@kernel
def _sift_descriptors(images: _SiftImages, count: int) -> Float32_2D:
    descriptors, done = np.empty((count, 128), np.float32), 0
    for level in range(len(images)):
        _, cell_px, step = _SIFT_LEVELS[level]
        done += _sift_blocks(cell_histograms(images[level], cell_px), cell_px, step, descriptors[done:])
    return descriptors


@inlined
def _sift_blocks(votes: Float32_3D, cell_px: int, step: int, descriptors: Float32_2D) -> int:
    """Write a descriptor for each block of 4×4 cells, and say how many there are."""
    rows, columns = votes.shape[:2]
    roots, before = np.empty((rows, columns, 8), np.float32), np.empty(9, np.float32)
    for cell in range(rows * columns):
        sixteen = load(votes, cell * DIRECTIONS, DIRECTIONS)
        store(before, 1, part(sixteen, 1, 2))  # each odd direction is shared between the even ones beside it
        before[0] = before[8]
        eight = part(sixteen, 0, 2) + (part(sixteen, 1, 2) + load(before, 0, 8)) * 0.5
        store(roots, cell * 8, square_root(max(eight, 0) / cell_px**2))
    count = 0
    for row in range(0, rows - 3, step):
        for column in range(0, columns - 3, step):
            energy = filled(np.float32(0), 32)
            for line in range(4):
                cells = load(roots, ((row + line) * columns + column) * 8, 32)
                energy += cells * cells
            gain = np.float32(1) / np.sqrt(total(energy) + np.float32(_FLAT))
            for line in range(4):
                cells = load(roots, ((row + line) * columns + column) * 8, 32)
                store(descriptors, count * 128 + line * 32, cells * gain)
            count += 1
    return count
