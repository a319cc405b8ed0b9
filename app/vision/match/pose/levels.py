"""An image at any coarser resolution, blurred so that it looks the same wherever its pixels happen to fall.

It is Burt and Adelson's Gaussian pyramid. At a step of s, pixel k lies on the image's pixel k·s.
"""

import math
from typing import NamedTuple

import numpy as np

from app.vision.core.arrays import Array, Float32_1D, Uint8_1D, Uint8_2D, Uint32_1D
from app.vision.core.cpu import spread
from app.vision.core.kernel import borrowing, inlined, kernel
from app.vision.core.vectors import Lanes, converted

_OCTAVES = 16
_PIXELS_PER_TASK = 3_000_000


class Levels(NamedTuple):
    image: Uint8_2D
    halvings: Uint8_1D
    """The image at steps of 2, 4, 8 and so on, end to end."""

    @classmethod
    def of(cls, image: Uint8_2D) -> "Levels":
        image, (height, width) = plain(image), image.shape
        levels = cls(image, np.empty(image.size // 3 + height + width + _OCTAVES, np.uint8))  # sides round up
        if image.size < 2 * _PIXELS_PER_TASK:
            _halve(levels, 1, _OCTAVES, 0, height)
        else:
            rows = _PIXELS_PER_TASK // width // 8 + 1
            spread(lambda top: _halve(levels, 1, 2, top, top + rows), range(0, (height + 1) // 2, rows))
            _halve(levels, 2, _OCTAVES, 0, height)
        return levels

    @property
    def size(self) -> tuple[int, int]:
        return self.image.shape[1], self.image.shape[0]

    def shape_at(self, step_px: float) -> tuple[int, int]:
        height, width = self.image.shape
        return int((height - 1) / step_px) + 1, int((width - 1) / step_px) + 1

    def at(self, step_px: float) -> Uint8_2D:
        """The whole image, with a pixel every `step_px`."""
        return self.image if step_px == 1 else level_at(self, float(step_px), (0.0, 0.0), self.shape_at(step_px))


def plain(pixels: Array) -> Array:
    """As kernels take them."""
    return pixels if pixels.flags.c_contiguous and pixels.flags.writeable else pixels.copy()


@inlined
def between(first: Lanes, second: Lanes, share: Lanes) -> Lanes:
    start = converted(first, np.float32)
    return start + (converted(second, np.float32) - start) * share


@inlined
def octave(levels: Levels, step_px: float) -> Uint8_2D:
    """The level at the greatest power of two that is no more than `step_px`."""
    (height, width), start, end = levels.image.shape, 0, 0
    while step_px >= 2:
        height, width, step_px = (height + 1) // 2, (width + 1) // 2, step_px / 2
        start, end = end, end + height * width
    return levels.halvings[start:end].reshape(height, width) if end else levels.image


@kernel
def level_at(levels: Levels, step_px: float, start: tuple[float, float], shape: tuple[int, int]) -> Uint8_2D:
    """Samples `step_px` apart, the first at `start`: the octave below is blurred some more, and interpolated."""
    octave_px = 2.0 ** math.floor(math.log2(step_px))
    stride, start = step_px / octave_px, (start[0] / octave_px, start[1] / octave_px)
    variance = (stride**2 - 1) / 3  # every octave has a blur of variance 1/3, in its own pixels
    return blurred(octave(levels, step_px), variance, stride, start, shape)


@kernel
def blurred(
    pixels: Uint8_2D, variance: float, stride: float, start: tuple[float, float], shape: tuple[int, int]
) -> Uint8_2D:
    """By a Gaussian of five taps, and then sampled every `stride` from `start`. The edge is repeated."""
    (height, width), near = pixels.shape, math.exp(-0.5 / max(variance, 0.03))
    middle = 1 / (1 + 2 * near + 2 * near**4)
    bell = np.float32(middle), np.float32(middle * near), np.float32(middle * near**4)
    lefts, shares = np.empty(shape[1], np.uint32), np.empty(shape[1], np.float32)
    for column in range(shape[1]):
        x = min(max(start[0] + column * stride, 0), width - 1)
        lefts[column], shares[column] = int(x), x - int(x)
    samples, mixed, smooth = np.empty(shape, np.uint8), np.empty(width + 5, np.float32), np.empty(width + 1, np.float32)
    for row in range(shape[0]):
        _mix_rows(pixels, min(max(start[1] + row * stride, 0), height - 1), bell, mixed)
        for x in range(width + 1):
            sides = bell[1] * (mixed[x + 1] + mixed[x + 3]) + bell[2] * (mixed[x] + mixed[x + 4])
            smooth[x] = bell[0] * mixed[x + 2] + sides + np.float32(0.5)
        for column in range(shape[1]):
            left, right = smooth[lefts[column]], smooth[lefts[column] + np.uint32(1)]
            samples[row, column] = np.int32(left + shares[column] * (right - left))
    return samples


@borrowing
def _mix_rows(pixels: Uint8_2D, y: float, bell: tuple[np.float32, ...], mixed: Float32_1D) -> None:
    """Blur down the columns and interpolate at `y`. The row's ends are repeated, twice before it and thrice after."""
    (height, width), top, share = pixels.shape, int(y), np.float32(y - int(y))
    (middle, near, far), rest = bell, np.float32(1) - share
    a, b, c = pixels[max(top - 2, 0)], pixels[max(top - 1, 0)], pixels[top]
    d, e, f = pixels[min(top + 1, height - 1)], pixels[min(top + 2, height - 1)], pixels[min(top + 3, height - 1)]
    above = rest * far, rest * near + share * far, rest * middle + share * near
    below = share * middle + rest * near, share * near + rest * far, share * far
    for x in range(width):
        upper = above[0] * np.float32(a[x]) + above[1] * np.float32(b[x]) + above[2] * np.float32(c[x])
        mixed[x + 2] = upper + below[0] * np.float32(d[x]) + below[1] * np.float32(e[x]) + below[2] * np.float32(f[x])
    mixed[0] = mixed[1] = mixed[2]
    mixed[width + 2] = mixed[width + 3] = mixed[width + 4] = mixed[width + 1]


@kernel
def _halve(levels: Levels, first_octave: int, end_octave: int, top: int, bottom: int) -> None:
    """Fill some rows of some octaves. It is `cv2.pyrDown` with the border replicated, in a quarter of the time."""
    pairs: Uint32_1D = np.zeros(levels.image.shape[1] // 2 + 3, np.uint32)
    padded = pairs.view(np.uint16)
    columns = padded[2:]
    for number in range(first_octave, end_octave):
        whole, half = octave(levels, 2.0 ** (number - 1)), octave(levels, 2.0**number)
        height, width = whole.shape
        for y in range(top, min(bottom, len(half))):
            highest, upper, middle = whole[max(2 * y - 2, 0)], whole[max(2 * y - 1, 0)], whole[2 * y]
            lower, lowest, row = whole[min(2 * y + 1, height - 1)], whole[min(2 * y + 2, height - 1)], half[y]
            for x in range(width):
                columns[x] = highest[x] + lowest[x] + 4 * (upper[x] + lower[x]) + 6 * middle[x]
            padded[0] = padded[1] = columns[0]
            columns[width] = columns[width + 1] = columns[width - 1]
            for x in range(len(row)):  # reading two columns as one number keeps the loads contiguous
                left, centre, right = pairs[x], pairs[x + 1], pairs[x + 2]
                row[x] = np.uint16(left + 6 * centre + right + 4 * ((left >> 16) + (centre >> 16)) + 128) >> 8
