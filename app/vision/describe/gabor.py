"""The energy of Gabor filters (Daugman, 1985), on a coarse grid.

A round Gabor filter is separable, and is applied at just the places wanted. The real and imaginary parts of the eight
orientations are the sixteen lanes of a vector.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from app.vision.core.arrays import Float32_2D, Float32_3D, Int64_1D
from app.vision.core.kernel import kernel
from app.vision.core.vectors import filled, load, part, square_root, store

ORIENTATIONS = 8
_REACH_SIGMAS = 4


class _Filters(NamedTuple):
    """Along one axis, for each place that is sampled."""

    firsts: Int64_1D
    """The pixel under the first tap."""
    taps: Float32_3D
    """Real parts, imaginary parts and real parts again, so that they can be loaded in either order."""


def gabor_energy(image: Float32_2D, wavelength_px: float, sigma_px: float, cells: int, each: int) -> Float32_3D:
    """Shape (orientations, cells, cells): the mean over `each` by `each` places in a cell.

    The image's local mean must be about zero, and its width a multiple of 4. Orientation 0 answers to vertical
    stripes, and each next one to stripes turned 22.5° counter-clockwise.
    """
    assert image.shape[1] % 4 == 0
    down = _filters(image.shape[0], cells * each, wavelength_px, sigma_px, vertical=True)
    across = _filters(image.shape[1], cells * each, wavelength_px, sigma_px, vertical=False)
    return _pooled_energy(image, *down, *across, each)


@lru_cache(64)
def _filters(length: int, samples: int, wavelength_px: float, sigma_px: float, vertical: bool) -> _Filters:
    """What would reach past an end is reflected back."""
    angles = np.arange(ORIENTATIONS) * np.pi / ORIENTATIONS
    frequencies = 2 * np.pi / wavelength_px * (-np.sin(angles) if vertical else np.cos(angles))
    centres, reach_px = (np.arange(samples) + 0.5) * length / samples - 0.5, _REACH_SIGMAS * sigma_px
    offsets = np.arange(-length, 2 * length)[:, None, None] - centres[:, None]
    envelope = np.exp(-np.square(offsets / sigma_px) / 2) * (np.abs(offsets) < reach_px)
    before, inside, after = np.split(envelope / envelope.sum(axis=0) * np.exp(1j * frequencies * offsets), 3)
    count = min(int(2 * reach_px) + 1, length)
    firsts = np.ceil(centres - reach_px).astype(np.int64).clip(0, length - count)
    taps = (inside + before[::-1] + after[::-1])[firsts[:, None] + np.arange(count), np.arange(samples)[:, None]]
    return _Filters(firsts, np.dstack([taps.real, taps.imag, taps.real]).astype(np.float32, order="C"))


@kernel
def _pooled_energy(
    image: Float32_2D, tops: Int64_1D, down: Float32_3D, lefts: Int64_1D, across: Float32_3D, each: int
) -> Float32_3D:
    energies = np.zeros((ORIENTATIONS, len(tops) // each, len(lefts) // each), np.float32)
    line, energy = np.empty((image.shape[1], 16), np.float32), np.empty(ORIENTATIONS, np.float32)
    nothing = filled(np.float32(0), 16)
    for row in range(len(tops)):
        for x in range(0, len(line), 4):  # four sums at once, since each must wait for its last step
            first = second = third = fourth = nothing
            for tap in range(down.shape[1]):
                weights = load(down, (row * down.shape[1] + tap) * 24, 16)
                y, at = np.uint64(tops[row] + tap), np.uint64(x)
                first += weights * image[y, at]
                second += weights * image[y, at + np.uint64(1)]
                third += weights * image[y, at + np.uint64(2)]
                fourth += weights * image[y, at + np.uint64(3)]
            for step, sums in enumerate((first, second, third, fourth)):
                store(line, (x + step) * 16, sums)
        for column in range(len(lefts)):
            alike = crossed = nothing
            for tap in range(across.shape[1]):
                values, start = load(line, (lefts[column] + tap) * 16, 16), (column * across.shape[1] + tap) * 24
                alike += values * load(across, start, 16)
                crossed += values * load(across, start + 8, 16)
            real, imaginary = part(alike, 0, 1) - part(alike, 8, 1), part(crossed, 0, 1) + part(crossed, 8, 1)
            store(energy, 0, square_root(real * real + imaginary * imaginary) / each**2)
            for orientation in range(ORIENTATIONS):
                energies[orientation, row // each, column // each] += energy[orientation]
    return energies
