"""An image at any scale, without aliasing. Only its halvings are kept: every other view is made when asked for."""

import math
import threading

import cv2
import numpy as np

from app.vision.core.arrays import Array, Bool_1D, Float64_2D, Pixels, Uint8_2D, Uint8_3D
from app.vision.core.images import as_grey
from app.vision.core.kernel import kernel
from app.vision.core.lazy import lazy
from app.vision.core.records import Frame
from app.vision.core.resampling import Axis, Sampling, resampled


class Pyramid:
    """Views may reach outside the image, where its edge is repeated. Threads may share one."""

    def __init__(self, image: Pixels, size: tuple[int, int] | None = None) -> None:
        """`size` is the width and height that coordinates refer to, if `image` was decoded smaller than that."""
        self.width, self.height = size or image.shape[1::-1]
        self.has_colour = image.ndim == 3
        self._halvings = [np.require(image, requirements=["C", "W"])]
        self._pixel_size = self.width / image.shape[1], self.height / image.shape[0]
        self._lock = threading.Lock()

    @lazy
    def grey(self) -> "Pyramid":
        return Pyramid(as_grey(self._halvings[0]), (self.width, self.height))

    def view(self, frame: Frame, width: int, height: int) -> Pixels:
        """`width` by `height` pixels, lying in the image as `frame` says."""
        image, across, down = self.source(frame.scale)
        axes = Axis(frame.x / across, frame.scale / across), Axis(frame.y / down, frame.scale / down)
        sampling = Sampling(image.reshape(len(image), -1), 3 if self.has_colour else 1, *axes)
        view = resampled(sampling, int(width), int(height))
        return view.reshape(height, width, 3) if self.has_colour else view

    def views(self, boxes: Float64_2D, width: int, height: int) -> Array:
        """What lies in each box, stretched to `width` by `height`: (boxes, height, width[, 3])."""
        channels = 3 if self.has_colour else 1
        views = np.empty((len(boxes), height, width * channels), np.uint8)
        steps = boxes[:, 2:] / (width, height)
        octaves = np.floor(np.log2(steps.prod(axis=1) / self._pixel_size[0] ** 2) / 2 + 1e-6).clip(0)
        for octave in set(octaves.tolist()):
            image, *pixel_size = self.source(self._pixel_size[0] * 2**octave)
            axes = np.hstack([boxes[:, :2], steps]) / (pixel_size * 2)
            _resample_some(image.reshape(len(image), -1), channels, axes, octaves == octave, views)
        return views.reshape(-1, height, width, 3) if self.has_colour else views

    def warped(self, to_image: Array, width: int, height: int) -> Pixels:
        """The view that a 2×3 matrix maps into the image. Both count from the top-left pixel's outer corner."""
        (xx, xy, x), (yx, yy, y) = to_image.tolist()
        image, across, down = self.source(math.sqrt(abs(xx * yy - xy * yx)))
        between_centres = [
            [xx / across, xy / across, (x + (xx + xy) / 2) / across - 0.5],
            [yx / down, yy / down, (y + (yx + yy) / 2) / down - 0.5],
        ]
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(image, np.array(between_centres), (width, height), None, flags, cv2.BORDER_REPLICATE)

    def source(self, scale: float) -> tuple[Pixels, float, float]:
        """The smallest halving that is fine enough for `scale`, and the width and height of its pixels."""
        across, down = self._pixel_size
        times = max(math.floor(math.log2(scale / across) + 1e-6), 0)
        if times >= len(self._halvings):
            with self._lock:
                while len(self._halvings) <= times and min(self._halvings[-1].shape[:2]) >= 2:
                    last = self._halvings[-1]
                    rows, columns = last.shape[0] // 2, last.shape[1] // 2
                    self._halvings.append(cv2.resize(last[: 2 * rows, : 2 * columns], (columns, rows)))
            times = min(times, len(self._halvings) - 1)
        return self._halvings[times], across * 2**times, down * 2**times


@kernel
def _resample_some(source: Uint8_2D, channels: int, axes: Float64_2D, chosen: Bool_1D, views: Uint8_3D) -> None:
    """A row of `axes` is the origins across and down, and then the steps."""
    for row in range(len(views)):
        if chosen[row]:
            across, down = Axis(axes[row, 0], axes[row, 2], 0), Axis(axes[row, 1], axes[row, 3], 0)
            view = resampled(Sampling(source, channels, across, down), views.shape[2] // channels, views.shape[1])
            for y in range(len(view)):
                for x in range(view.shape[1]):
                    views[row, y, x] = view[y, x]


def scales_between(first: float, last: float, factor: float) -> list[float]:
    """`first`, and each `factor` times the one before, up to `last`."""
    return [first * factor**step for step in range(math.floor(math.log(last / first, factor) + 1e-6) + 1)]
