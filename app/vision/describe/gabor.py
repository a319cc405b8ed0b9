"""The energy of Gabor filters (Daugman, 1985), on a coarse grid.

A round Gabor filter is separable, so its response at just the places wanted is two small matrix products.
"""

from functools import lru_cache

import numpy as np

from app.vision.core.arrays import Array, Float32_2D, Float32_3D

ORIENTATIONS = 8


def gabor_energy(image: Float32_2D, wavelength_px: float, sigma_px: float, grid: tuple[int, int]) -> Float32_3D:
    """Shape (orientations, *grid), where `grid` is rows and columns. The image's local mean must be about zero.

    Orientation 0 answers to vertical stripes, and each next one to stripes turned 22.5° counter-clockwise.
    """
    down = _filters(image.shape[0], grid[0], wavelength_px, sigma_px, vertical=True)
    across = _filters(image.shape[1], grid[1], wavelength_px, sigma_px, vertical=False)
    halfway = (down.reshape(len(image), -1).view(np.float32).T @ image).reshape(ORIENTATIONS, grid[0], 2, -1)
    return np.asarray(np.abs((halfway[:, :, 0] + np.complex64(1j) * halfway[:, :, 1]) @ across.swapaxes(0, 1)))


@lru_cache(64)
def _filters(length: int, samples: int, wavelength_px: float, sigma_px: float, vertical: bool) -> Array:
    """Shape (length, orientations, samples). What would reach past an end is reflected back."""
    angles = np.arange(ORIENTATIONS) * np.pi / ORIENTATIONS
    frequencies = 2 * np.pi / wavelength_px * (-np.sin(angles) if vertical else np.cos(angles))
    offsets = np.arange(-length, 2 * length)[:, None, None] + 0.5 - (np.arange(samples) + 0.5) * length / samples
    envelope = np.exp(-np.square(offsets / sigma_px) / 2) * (np.abs(offsets) < 4 * sigma_px)
    before, inside, after = np.split(envelope / envelope.sum(axis=0) * np.exp(1j * frequencies[:, None] * offsets), 3)
    return np.ascontiguousarray(inside + before[::-1] + after[::-1], np.complex64)
