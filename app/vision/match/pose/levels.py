"""An image at any coarser resolution, blurred so that it looks the same wherever its pixels happen to fall."""

import math
import threading

import cv2
import numpy as np

from app.vision.core.arrays import Uint8_2D
from app.vision.core.kernel import kernel


class Levels:
    """Burt and Adelson's Gaussian pyramid, built on demand. At a step of s, pixel k lies on the image's pixel k·s."""

    def __init__(self, image: Uint8_2D) -> None:
        self.height, self.width = image.shape
        self._octaves = {1.0: np.require(image, requirements=["C", "W"])}
        self._building = threading.RLock()

    def shape_at(self, step_px: float) -> tuple[int, int]:
        return int((self.height - 1) / step_px) + 1, int((self.width - 1) / step_px) + 1

    def at(self, step_px: float) -> Uint8_2D:
        """The whole image, with a pixel every `step_px`. Only powers of two are kept."""
        if not math.log2(step_px).is_integer():
            return self.grid(step_px, (0, 0), self.shape_at(step_px)[::-1])
        with self._building:
            if step_px not in self._octaves:
                self._octaves[step_px] = _halved(self.at(step_px / 2))
            return self._octaves[step_px]

    def grid(self, step_px: float, start: tuple[float, float], size: tuple[int, int]) -> Uint8_2D:
        """`size` columns and rows of samples `step_px` apart, the first of them at `start`."""
        octave = int(math.log2(step_px))
        pixels, stride = self.at(2**octave), step_px / 2**octave
        if stride > 1:  # every octave has a blur of variance 1/3, in its own pixels
            side = 3 if stride < 1.5 else 5
            pixels = cv2.GaussianBlur(pixels, (side, side), math.sqrt((stride**2 - 1) / 3))
        to_octave = np.array([[step_px, 0, start[0]], [0, step_px, start[1]]]) / 2**octave
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(pixels, to_octave, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)


@kernel
def _halved(image: Uint8_2D) -> Uint8_2D:
    """`cv2.pyrDown` with the border replicated, which takes four times as long."""
    height, width = image.shape
    half, pairs = np.empty(((height + 1) // 2, (width + 1) // 2), np.uint8), np.zeros(width // 2 + 3, np.uint32)
    padded = pairs.view(np.uint16)
    columns = padded[2:]
    for y in range(len(half)):
        top, upper, middle = image[max(2 * y - 2, 0)], image[max(2 * y - 1, 0)], image[2 * y]
        lower, bottom, row = image[min(2 * y + 1, height - 1)], image[min(2 * y + 2, height - 1)], half[y]
        for x in range(width):
            columns[x] = top[x] + bottom[x] + 4 * (upper[x] + lower[x]) + 6 * middle[x]
        padded[0] = padded[1] = columns[0]
        columns[width] = columns[width + 1] = columns[width - 1]
        for x in range(len(row)):  # reading two columns as one number keeps the loads contiguous
            left, centre, right = pairs[x], pairs[x + 1], pairs[x + 2]
            row[x] = np.uint16(left + 6 * centre + right + 4 * ((left >> 16) + (centre >> 16)) + 128) >> 8
    return half
