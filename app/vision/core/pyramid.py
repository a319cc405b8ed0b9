"""An image at any scale, without aliasing. Only its halvings are kept: every other view is made when asked for."""

import math
import threading

import cv2
import numpy as np

from app.vision.core.arrays import Array, Pixels
from app.vision.core.images import as_grey
from app.vision.core.lazy import lazy
from app.vision.core.records import Frame


class Pyramid:
    """Views may reach outside the image, where its edge is repeated. Threads may share one."""

    def __init__(self, image: Pixels, size: tuple[int, int] | None = None) -> None:
        """`size` is the width and height that coordinates refer to, if `image` was decoded smaller than that."""
        self.width, self.height = size or image.shape[1::-1]
        self.has_colour = image.ndim == 3
        self._halvings = [image]
        self._pixel_size = self.width / image.shape[1], self.height / image.shape[0]
        self._lock = threading.Lock()

    @lazy
    def grey(self) -> "Pyramid":
        return Pyramid(as_grey(self._halvings[0]), (self.width, self.height))

    def view(self, frame: Frame, width: int, height: int) -> Pixels:
        """`width` by `height` pixels, lying in the image as `frame` says."""
        return self.warped(np.array([[frame.scale, 0, frame.x], [0, frame.scale, frame.y]]), width, height)

    def warped(self, to_image: Array, width: int, height: int) -> Pixels:
        """The view that a 2×3 matrix maps into the image. Both count from the top-left pixel's outer corner."""
        (xx, xy, x), (yx, yy, y) = to_image.tolist()
        step = math.sqrt(abs(xx * yy - xy * yx)) / self._pixel_size[0]
        image, octave = self._halved(math.floor(math.log2(step) + 1e-6))
        across, down = (size * 2**octave for size in self._pixel_size)
        between_centres = [
            [xx / across, xy / across, (x + (xx + xy) / 2) / across - 0.5],
            [yx / down, yy / down, (y + (yx + yy) / 2) / down - 0.5],
        ]
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(image, np.array(between_centres), (width, height), None, flags, cv2.BORDER_REPLICATE)

    def _halved(self, times: int) -> tuple[Pixels, int]:
        """The image halved `times` times, or as near to that as it can be, and how many times that is."""
        with self._lock:
            while len(self._halvings) <= times and min(self._halvings[-1].shape[:2]) >= 2:
                last = self._halvings[-1]
                rows, columns = last.shape[0] // 2, last.shape[1] // 2
                self._halvings.append(cv2.resize(last[: 2 * rows, : 2 * columns], (columns, rows)))
            times = min(max(times, 0), len(self._halvings) - 1)
            return self._halvings[times], times


def scales_between(first: float, last: float, factor: float) -> list[float]:
    """`first`, and each `factor` times the one before, up to `last`."""
    return [first * factor**step for step in range(math.floor(math.log(last / first, factor) + 1e-6) + 1)]
