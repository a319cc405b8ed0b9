"""The gradients along one line of an image, for kernels to call."""

from typing import Literal, NamedTuple

import numpy as np

from app.vision.core.arrays import Float32_1D, Float32_2D, Int64_2D
from app.vision.core.kernel import borrowing, inlined

Mask = Literal["centred", "uncentred", "cubic", "sobel", "diagonal"]

MASK_REACH_PX = 2


class Differences(NamedTuple):
    """A derivative along x, as weighted differences between pairs of pixels. It is the change over two pixels."""

    places: Int64_2D
    """Right and down to the pixel that is added, and to the one that is subtracted."""
    weights: Float32_1D


def _differences(*pairs: tuple[int, int, int, int, float]) -> Differences:
    return Differences(np.array([pair[:4] for pair in pairs]), np.array([pair[4] for pair in pairs], np.float32))


MASKS: dict[Mask, Differences] = {
    "centred": _differences((1, 0, -1, 0, 1)),
    "uncentred": _differences((1, 0, 0, 0, 2)),
    "cubic": _differences((1, 0, -1, 0, 8 / 6), (2, 0, -2, 0, -1 / 6)),
    "sobel": _differences((1, -1, -1, -1, 1 / 4), (1, 0, -1, 0, 1 / 2), (1, 1, -1, 1, 1 / 4)),
    "diagonal": _differences((1, 0, 0, 0, 1), (1, 1, 0, 1, 1)),  # Roberts' two differences, turned onto the axes
}


@borrowing
def line_slopes(values: Float32_1D, first: int, pixel: int, line: int, mask: Differences, slopes: Float32_2D) -> None:
    """Fill the rightward and the upward row of `slopes`, from the value at `first` on.

    `pixel` and `line` are the steps between values. Each channel has its own slopes.
    """
    for axis, (along, aside, sign) in enumerate(((pixel, line, 1), (line, pixel, -1))):
        for pair in range(len(mask.weights)):
            added = first + mask.places[pair, 0] * along + mask.places[pair, 1] * aside
            taken = first + mask.places[pair, 2] * along + mask.places[pair, 3] * aside
            weight = np.float32(sign * mask.weights[pair])
            for x in range(slopes.shape[1]):
                change = weight * (values[np.uint64(added + x)] - values[np.uint64(taken + x)])
                slopes[axis, x] = slopes[axis, x] + change if pair else change


@borrowing
def strongest_of_three(slopes: Float32_2D, pixel: int) -> tuple[np.float32, np.float32]:
    """The gradient of the channel that changes most."""
    right, up = slopes[0, 3 * pixel], slopes[1, 3 * pixel]
    for channel in range(1, 3):
        other_right, other_up = slopes[0, 3 * pixel + channel], slopes[1, 3 * pixel + channel]
        stronger = other_right * other_right + other_up * other_up > right * right + up * up
        right, up = (other_right if stronger else right), (other_up if stronger else up)
    return right, up


@inlined
def turns(x: np.float32, y: np.float32) -> np.float32:
    """The direction of (x, y), from 0 to 1, within a tenth of a degree. Unlike `atan2`, it vectorises."""
    slope = min(abs(x), abs(y)) / max(abs(x), abs(y), np.float32(1e-9))
    turn = slope * (np.float32(0.125) + (np.float32(1) - slope) * (np.float32(0.03895) + np.float32(0.01055) * slope))
    turn = np.float32(0.25) - turn if abs(y) > abs(x) else turn
    turn = np.float32(0.5) - turn if x < 0 else turn
    return np.float32(1) - turn if y < 0 else turn
