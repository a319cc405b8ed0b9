"""SIFT (Lowe, 2004), and RootSIFT (Arandjelović and Zisserman, 2012).

Gradients are taken on a grid that turns and scales with the keypoint, not at every pixel under it, so each descriptor
costs the same. Its layout and scale are OpenCV's, and the two can be matched with each other.
"""

import numpy as np

from app.vision.core.arrays import Float32_2D, Uint8_2D, Uint16_3D
from app.vision.core.kernel import kernel
from app.vision.describe.keypoints import Described, Features
from app.vision.describe.patches import batches, oriented, polar_gradients, sample_patches
from app.vision.describe.scale_space import ScaleSpaceOptions, scale_space_features

_CELLS, _BINS, _CELL_SIGMAS = 4, 8, 3
_SIDE = 16
_CEILING = 0.2
_LENGTH = 512

_STEP_CELLS = (_CELLS + 1) / (_SIDE - 1)
_OFFSETS = (np.arange(_SIDE - 1) - (_SIDE - 2) / 2) * _STEP_CELLS
_NEARNESS = 1 - np.abs(_OFFSETS - (np.arange(_CELLS)[:, None] - (_CELLS - 1) / 2))
_SHARES = (_NEARNESS.clip(0) * np.exp(-2 * (_OFFSETS / _CELLS) ** 2)).astype(np.float32)
"""How much each row or column of a patch gives to each row or column of cells."""


class SiftOptions(ScaleSpaceOptions):
    root: bool = False
    """Give RootSIFT descriptors, which match better by Euclidean distance."""


def describe_sift(image: Uint8_2D, options: SiftOptions) -> Described:
    """Find blobs at every scale, and describe each by 128 bytes that survive turning, scaling and changes of light."""
    return Described.of(sift(image, options))


def sift(grey: Uint8_2D, options: SiftOptions) -> Features:
    def describe(levels: Uint16_3D, peaks: Float32_2D) -> Features:
        keypoints = oriented(levels, peaks)
        patches = (sample_patches(levels, batch, _SIDE, _STEP_CELLS * _CELL_SIGMAS) for batch in batches(keypoints))
        histograms = (_histograms(*polar_gradients(patch, _BINS), _SHARES) for patch in patches)
        return Features(keypoints, np.concatenate([_as_bytes(batch, options.root) for batch in histograms]))

    return scale_space_features(grey, describe, options)


@kernel
def _histograms(magnitudes: Float32_2D, directions: Float32_2D, shares: Float32_2D) -> Float32_2D:
    """Of shape (128, keypoints). Sharing among cells is separable: first down the rows, then across the columns."""
    side, length = magnitudes.shape
    count = length // side
    histograms = np.zeros((_CELLS * _CELLS * _BINS, count), np.float32)
    votes, strips = np.empty(length, np.float32), np.empty((_CELLS, length), np.float32)
    for direction in range(_BINS):
        strips.fill(0)
        own, half_turn = np.float32(direction), np.float32(_BINS / 2)
        for row in range(side):
            for at in range(length):
                from_opposite = abs(abs(directions[row, at] - own) - half_turn)
                votes[at] = magnitudes[row, at] * max(from_opposite - half_turn + np.float32(1), np.float32(0))
            for strip in range(_CELLS):
                share = shares[strip, row]
                for at in range(length if share else 0):
                    strips[strip, at] += share * votes[at]
        for cell in range(_CELLS * _CELLS):
            for column in range(side):
                share, strip, entry = shares[cell % _CELLS, column], cell // _CELLS, cell * _BINS + direction
                for k in range(count if share else 0):
                    histograms[entry, k] += share * strips[strip, np.uint64(column * count + k)]
    return histograms


@kernel
def _as_bytes(histograms: Float32_2D, root: bool) -> Uint8_2D:
    """Cap each histogram, so that a few strong edges can't rule it, and bring it to a fixed length."""
    entries, count = histograms.shape
    energies, capped_energies = np.zeros(count, np.float32), np.full(count, 1e-12, np.float32)
    for entry in range(entries):
        for k in range(count):
            energies[k] += histograms[entry, k] ** 2
    for entry in range(entries):
        for k in range(count):
            square = min(histograms[entry, k] ** 2, np.float32(_CEILING**2) * energies[k])
            histograms[entry, k] = np.sqrt(square) if root else square
            capped_energies[k] += histograms[entry, k]
    descriptors = np.empty((entries, count), np.uint8)
    for entry in range(entries):
        for k in range(count):
            value = np.float32(_LENGTH) * np.sqrt(histograms[entry, k] / capped_energies[k])
            descriptors[entry, k] = np.int32(min(value + np.float32(0.5), np.float32(255)))
    return descriptors.T.copy()
