"""Gradients, and their votes for orientations."""

from typing import Literal, NamedTuple

import cv2
import numpy as np

from app.vision.core.arrays import Array, Float32_1D, Float32_2D, Float32_3D
from app.vision.core.kernel import kernel

Mask = Literal["centred", "uncentred", "cubic", "sobel", "diagonal"]

_MASKS: dict[Mask, list[list[float]]] = {
    "centred": [[-1, 0, 1]],
    "uncentred": [[0, -2, 2]],
    "cubic": [[1 / 6, -8 / 6, 0, 8 / 6, -1 / 6]],
    "sobel": [[-1 / 4, 0, 1 / 4], [-1 / 2, 0, 1 / 2], [-1 / 4, 0, 1 / 4]],
    "diagonal": [[0, 0, 0], [0, -1, 1], [0, -1, 1]],  # Roberts' two diagonal differences, turned onto the axes
}
"""For x; all are scaled to give the change over two pixels."""


class Gradients(NamedTuple):
    magnitudes: Float32_2D
    angles_deg: Float32_2D
    """Toward the brighter side, from 0 to 360, counter-clockwise on screen."""


def gradients(image: Array, mask: Mask = "centred") -> Gradients:
    """Of bytes or floats. With three channels, each pixel takes the gradient of the one that changes most."""
    across = np.array(_MASKS[mask], np.float32)
    rightward, upward = (
        cv2.filter2D(image, cv2.CV_32F, taps, borderType=cv2.BORDER_REPLICATE) for taps in (across, -across.T)
    )
    if image.ndim == 3:
        strongest = np.empty((2, *image.shape[:2]), np.float32)
        _keep_strongest(rightward.ravel(), upward.ravel(), *strongest.reshape(2, -1))
        rightward, upward = strongest
    return Gradients(*cv2.cartToPolar(rightward, upward, angleInDegrees=True))


def orientation_votes(slopes: Gradients, bins: int, signed: bool, depth: int = 0) -> Float32_3D:
    """Each pixel's magnitude, shared between the two nearest bins: shape (height, width, `bins`).

    Bins divide 180°, or 360° if `signed`, and the first one starts at 0°. `depth` pads the last axis with zeros.
    """
    votes = np.zeros((*slopes.magnitudes.shape, max(bins, depth)), np.float32)
    _share_votes(*slopes, bins, bins / (360 if signed else 180), votes)
    return votes


@kernel
def _keep_strongest(rightward: Float32_1D, upward: Float32_1D, best_right: Float32_1D, best_up: Float32_1D) -> None:
    for pixel in range(len(best_right)):
        right, up = rightward[3 * pixel], upward[3 * pixel]
        for channel in range(1, 3):
            other_right, other_up = rightward[3 * pixel + channel], upward[3 * pixel + channel]
            stronger = other_right * other_right + other_up * other_up > right * right + up * up
            right, up = (other_right if stronger else right), (other_up if stronger else up)
        best_right[pixel], best_up[pixel] = right, up


@kernel
def _share_votes(
    magnitudes: Float32_2D, angles_deg: Float32_2D, bins: int, bins_per_deg: float, votes: Float32_3D
) -> None:
    wrapped = np.empty(2 * bins + 2, np.uint32)
    for index in range(len(wrapped)):
        wrapped[index] = (index - 1) % bins
    for y in range(len(votes)):
        for x in range(votes.shape[1]):
            place = angles_deg[y, x] * np.float32(bins_per_deg) + np.float32(0.5)
            lower = np.uint32(place)
            to_upper = magnitudes[y, x] * (place - np.float32(lower))
            votes[y, x, wrapped[lower]] = magnitudes[y, x] - to_upper
            votes[y, x, wrapped[lower + np.uint32(1)]] = to_upper
