"""SURF (Bay, Ess, Tuytelaars and Van Gool, 2008).

As Agrawal, Konolige and Blas (2008) advise, a sample is shared between neighbouring cells and the outer cells are not
faded out, so that a small shift changes the descriptor little. Descriptors therefore can't be matched with those of
other programs.
"""

import math

import numpy as np
from pydantic import Field

from app.vision.core.arrays import Float32_2D, Float32_3D, Int32_2D, Uint8_2D
from app.vision.core.cpu import spread
from app.vision.core.gradients import turns
from app.vision.core.integral import integral as integral_of
from app.vision.core.kernel import borrowing, kernel
from app.vision.describe.box_hessian import find_blobs
from app.vision.describe.keypoints import (
    ANGLE,
    SIZE,
    Described,
    Features,
    KeypointOptions,
    X,
    Y,
    batches,
    strongest,
    unit_rows,
)

_SCALE_PER_SIZE = 1.2 / 9
_RADIUS = 6
_SECTORS, _WINDOW_SECTORS = 48, 8  # the window is a sixth of a turn
_SIDE, _CELLS = 20, 4

_SQUARE = np.mgrid[-_RADIUS:_RADIUS, -_RADIUS:_RADIUS].reshape(2, -1).T
_DISC = np.array(
    [(x, y, math.exp(-(x * x + y * y) / (2 * 2.5**2))) for y, x in _SQUARE if x * x + y * y < _RADIUS**2], np.float32
)
"""Where the direction is sampled, in units of the keypoint's scale, and each sample's weight."""
_OFFSETS = (np.arange(_SIDE) - (_SIDE - 1) / 2) * _CELLS / _SIDE
_NEARNESS = 1 - np.abs(_OFFSETS[:, None] - (np.arange(_CELLS) - (_CELLS - 1) / 2))
_LINE_SHARES = _NEARNESS.clip(0) * np.exp(-2 * (_OFFSETS[:, None] / _CELLS) ** 2)
_SHARES = np.kron(_LINE_SHARES, _LINE_SHARES).astype(np.float32)
"""How much each sample gives to each cell."""


class SurfOptions(KeypointOptions):
    contrast: float = Field(4, ge=0.1, le=64)
    """Least root of the Hessian's determinant, in grey levels; lower it for more keypoints."""
    octaves: int = Field(4, ge=1, le=6)
    """How many doublings of size to search; raise it to find larger features."""
    extended: bool = False
    """Give 128 values for each keypoint instead of 64."""
    upright: bool = False
    """Take every angle as 0, which is faster and more distinctive when the camera does not turn."""


def describe_surf(image: Uint8_2D, options: SurfOptions) -> Described:
    """Find blobs with box filters and describe them by Haar wavelets. A US patent may cover this method."""
    return Described.of(surf(image, options))


def surf(grey: Uint8_2D, options: SurfOptions) -> Features:
    integral = integral_of(grey, False)
    blobs = find_blobs(integral, options.octaves, options.contrast)
    order = strongest(blobs, options.limit)
    keypoints = blobs[np.sort(order)]  # in the order found, neighbours share what is in the cache

    def describe(batch: Float32_2D) -> Float32_2D:
        if not options.upright:
            _orient(integral, batch, _DISC)
        channels = _wavelets(integral, batch)
        if options.extended:  # each channel is split by the sign of the response at right angles to it
            negative = channels * (channels[:, (1, 0, 1, 0)] < 0)
            channels = np.hstack([negative, channels - negative])
        cells = (channels.reshape(-1, _SIDE**2) @ _SHARES).reshape(*channels.shape[:2], _CELLS**2)
        return unit_rows(cells.transpose(0, 2, 1).reshape(len(batch), channels.shape[1] * _CELLS**2))

    descriptors = np.concatenate(spread(describe, batches(keypoints)))
    return Features(keypoints, descriptors).chosen(np.argsort(np.argsort(order)))


@kernel
def _orient(integral: Int32_2D, keypoints: Float32_2D, disc: Float32_2D) -> None:
    """Set each angle to that of the longest sum of wavelet responses within a sliding sector."""
    responses, sectors = np.empty((2, len(disc)), np.float32), np.empty(len(disc), np.uint32)
    sums = np.empty((2, _SECTORS + _WINDOW_SECTORS), np.float32)
    for k in range(len(keypoints)):
        x, y, scale = keypoints[k, X], keypoints[k, Y], keypoints[k, SIZE] * _SCALE_PER_SIZE
        for at in range(len(disc)):
            right, up = _haar(integral, x + disc[at, 0] * scale, y + disc[at, 1] * scale, int(2 * scale + 0.5))
            responses[0, at], responses[1, at] = disc[at, 2] * right, disc[at, 2] * up
        for at in range(len(disc)):  # apart from the loops round it, so that it vectorises
            sectors[at] = np.int32(turns(responses[0, at], responses[1, at]) * np.float32(_SECTORS - 0.001))
        sums.fill(0)
        for axis in range(2):
            for at in range(len(disc)):
                sums[axis, sectors[at]] += responses[axis, at]
            for at in range(_WINDOW_SECTORS):
                sums[axis, _SECTORS + at] = sums[axis, at]
        best = best_right = best_up = np.float32(0)
        for first in range(_SECTORS):
            right = up = np.float32(0)
            for at in range(_WINDOW_SECTORS):
                right, up = right + sums[0, first + at], up + sums[1, first + at]
            if right * right + up * up > best:
                best, best_right, best_up = right * right + up * up, right, up
        angle_deg = math.degrees(math.atan2(best_up, best_right))
        keypoints[k, ANGLE] = angle_deg if angle_deg > -179.999 else 180


@kernel
def _wavelets(integral: Int32_2D, keypoints: Float32_2D) -> Float32_3D:
    """Of shape (keypoints, channels, samples): the responses along and across each keypoint, and their sizes."""
    channels = np.empty((len(keypoints), 4, _SIDE**2), np.float32)
    for k in range(len(keypoints)):
        scale, angle = keypoints[k, SIZE] * _SCALE_PER_SIZE, math.radians(keypoints[k, ANGLE])
        cosine, sine, half = np.float32(math.cos(angle)), np.float32(math.sin(angle)), int(scale + 0.5)
        step_x, step_y = scale * cosine, scale * sine
        for row in range(_SIDE):
            x = keypoints[k, X] - (_SIDE - 1) / 2 * step_x + (row - (_SIDE - 1) / 2) * step_y
            y = keypoints[k, Y] + (_SIDE - 1) / 2 * step_y + (row - (_SIDE - 1) / 2) * step_x
            for at in range(row * _SIDE, (row + 1) * _SIDE):
                channels[k, 0, np.uint64(at)], channels[k, 1, np.uint64(at)] = _haar(integral, x, y, half)
                x, y = x + step_x, y - step_y
        for at in range(_SIDE**2):
            right, up = channels[k, 0, at], channels[k, 1, at]
            along, across = cosine * right + sine * up, cosine * up - sine * right
            channels[k, 0, at], channels[k, 1, at], channels[k, 2, at], channels[k, 3, at] = (
                along,
                across,
                abs(along),
                abs(across),
            )
    return channels


@borrowing
def _haar(integral: Int32_2D, x: float, y: float, half: int) -> tuple[np.float32, np.float32]:
    """How much brighter a square round (x, y) is to the right, and upward. It is moved to lie inside the image."""
    column = min(max(int(x + 1), half), integral.shape[1] - half - 1)
    row = min(max(int(y + 1), half), integral.shape[0] - half - 1)
    west, middle, east = np.uint64(column - half), np.uint64(column), np.uint64(column + half)
    north, level, south = np.uint64(row - half), np.uint64(row), np.uint64(row + half)
    falling, rising = integral[south, east] - integral[north, west], integral[south, west] - integral[north, east]
    right = falling + rising - 2 * (integral[south, middle] - integral[north, middle])
    up = rising - falling + 2 * (integral[level, east] - integral[level, west])
    return np.float32(np.int32(right)), np.float32(np.int32(up))
