"""SIFT (Lowe, 2004), and RootSIFT (Arandjelović and Zisserman, 2012).

Gradients are taken on a grid that turns and scales with the keypoint, not at every pixel under it, so each descriptor
costs the same. Its layout and scale are OpenCV's, and the two can be matched with each other.
"""

import numpy as np

from app.vision.core.arrays import Float32_1D, Float32_2D, Int32_1D, Uint8_2D, Uint16_3D
from app.vision.core.kernel import borrowing, inlined, kernel
from app.vision.core.vectors import Lanes, aligned_empty, filled, load, square_root, store, where
from app.vision.describe.keypoints import Described, Features
from app.vision.describe.patches import LANES, binned_gradients, oriented, sample_patches
from app.vision.describe.scale_space import ScaleSpaceOptions, scale_space_features

_CELLS, _BINS, _CELL_SIGMAS = 4, 8, 3
_ENTRIES = _CELLS**2 * _BINS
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


def smoothest_patterns(count: int) -> Float32_2D:
    """Columns that hold nearly all that tells descriptors apart, since neighbouring cells and bins rise together."""
    cells, bins = (np.abs(np.arange(size)[:, None] - np.arange(size)) for size in (_CELLS, _BINS))
    likeness = np.kron(np.kron(0.5**cells, 0.5**cells), 0.4 ** np.minimum(bins, _BINS - bins))
    return np.ascontiguousarray(np.linalg.eigh(likeness).eigenvectors[:, -count:], np.float32)


def describe_sift(image: Uint8_2D, options: SiftOptions) -> Described:
    """Find blobs at every scale, and describe each by 128 bytes that survive turning, scaling and changes of light."""
    return Described.of(sift(image, options))


def sift(grey: Uint8_2D, options: SiftOptions) -> Features:
    def describe(levels: Uint16_3D, peaks: Float32_2D) -> Features:
        keypoints = oriented(levels, peaks)
        return Features(keypoints, _descriptors(levels, keypoints, options.root))

    return scale_space_features(grey, describe, options)


@kernel
def _descriptors(levels: Uint16_3D, keypoints: Float32_2D, root: bool) -> Uint8_2D:
    descriptors = np.empty((len(keypoints), _ENTRIES), np.uint8)
    histograms, entries = aligned_empty(_ENTRIES * LANES, np.float32), np.empty((_ENTRIES, LANES), np.uint8)
    for first in range(0, len(keypoints), LANES):
        batch = keypoints[first : first + LANES]
        patches = sample_patches(levels, batch, int(_SIDE), _STEP_CELLS * _CELL_SIGMAS)
        _fill_histograms(*binned_gradients(patches, int(_BINS)), histograms)
        _as_bytes(histograms, root, entries)
        for lane in range(len(batch)):
            for entry in range(_ENTRIES):
                descriptors[first + lane, entry] = entries[entry, lane]
    return descriptors


@borrowing
def _fill_histograms(lower: Int32_1D, own: Float32_1D, onward: Float32_1D, histograms: Float32_1D) -> None:
    """Sharing among cells is separable: first across the columns, then down the rows."""
    for at in range(len(histograms)):
        histograms[at] = 0
    nothing = filled(np.float32(0), LANES)
    for row in range(_SIDE - 1):
        for direction in range(_BINS):
            a = b = c = d = nothing
            for column in range(_SIDE - 1):
                at = (row * _SIDE + column) * LANES
                bins = load(lower, at, LANES)
                votes = where(bins == (direction - 1) % _BINS, load(onward, at, LANES), nothing)
                votes = where(bins == direction, load(own, at, LANES), votes)
                a, b = _shared(a, votes, _SHARES[0, column]), _shared(b, votes, _SHARES[1, column])
                c, d = _shared(c, votes, _SHARES[2, column]), _shared(d, votes, _SHARES[3, column])
            for strip in range(_CELLS):
                share = _SHARES[strip, row]
                if share:
                    for cell, sums in enumerate((a, b, c, d)):
                        at = ((strip * _CELLS + cell) * _BINS + direction) * LANES
                        store(histograms, at, load(histograms, at, LANES) + sums * share)


@inlined
def _shared(sums: Lanes, votes: Lanes, share: np.float32) -> Lanes:
    """Most shares are 0, which the compiler sees once it has unrolled the columns."""
    return sums + votes * share if share else sums


@borrowing
def _as_bytes(histograms: Float32_1D, root: bool, entries: Uint8_2D) -> None:
    """Cap each histogram, so that a few strong edges can't rule it, and bring it to a fixed length."""
    energies, capped_energies = filled(np.float32(0), LANES), filled(np.float32(1e-12), LANES)
    for at in range(0, len(histograms), LANES):
        energies += load(histograms, at, LANES) * load(histograms, at, LANES)
    ceilings = square_root(energies) * _CEILING
    for at in range(0, len(histograms), LANES):
        values = min(load(histograms, at, LANES), ceilings)
        capped_energies += values if root else values * values
        store(histograms, at, square_root(values) if root else values)
    gains = filled(np.float32(_LENGTH), LANES) / square_root(capped_energies)
    for at in range(0, len(histograms), LANES):
        store(entries, at, min(load(histograms, at, LANES) * gains + 0.5, 255))
