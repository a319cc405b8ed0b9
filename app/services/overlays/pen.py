"""Lines and captions that suit the canvas's size, in whole-image coordinates."""

import zlib
from collections.abc import Iterable

import cv2
import numpy as np

from app.vision.core.arrays import Array, Uint8_3D
from app.vision.core.geometry import Box, Point
from app.vision.core.paths import Paths

Colour = tuple[int, int, int]

GREEN, RED, YELLOW = (0, 214, 110), (255, 72, 72), (255, 208, 0)
PALETTE: tuple[Colour, ...] = (GREEN, (0, 176, 255), YELLOW, (255, 110, 220), (255, 140, 40), (170, 140, 255))

_FRACTION_BITS = 4  # OpenCV draws between pixels when coordinates are in fixed point
_FONT = cv2.FontFace("sans")
_LONGEST_CAPTION = 60
_ARMS = np.array([(-5, 0), (5, 0), (0, -5), (0, 5)])


def colour_of(label: str) -> Colour:
    """The same label always gets the same colour."""
    return PALETTE[zlib.crc32(label.encode(errors="replace")) % len(PALETTE)]


class Pen:
    def __init__(self, canvas: Uint8_3D, colour: Colour = GREEN, weight: float = 1) -> None:
        self.canvas, self.colour = canvas, colour
        self._unit_px = max(1.0, max(canvas.shape[:2]) / 900)
        self._thickness = max(1, round(2 * weight * self._unit_px))

    def path(self, points: Array | Iterable[Point], closed: bool = False) -> None:
        rows = points if isinstance(points, np.ndarray) else np.array([(point.x, point.y) for point in points])
        cv2.polylines(self.canvas, [_fixed(rows)], closed, self.colour, self._thickness, cv2.LINE_AA, _FRACTION_BITS)

    def paths(self, paths: Iterable[Array], closed: bool = False, origin: tuple[int, int] = (0, 0)) -> None:
        points, starts = Paths.of(list(paths))
        fixed = Paths(_fixed(points + origin), starts).split()
        cv2.polylines(self.canvas, fixed, closed, self.colour, self._thickness, cv2.LINE_AA, _FRACTION_BITS)

    def box(self, box: Box, caption: str = "") -> None:
        right, bottom = box.x + box.width - 1, box.y + box.height - 1
        self.path(np.array([(box.x, box.y), (right, box.y), (right, bottom), (box.x, bottom)]), closed=True)
        if caption:
            self.caption(box.x, box.y, caption)

    def circle(self, x: float, y: float, radius_px: float) -> None:
        *centre, radius = _fixed(np.array([x, y, radius_px])).tolist()
        cv2.circle(self.canvas, centre, radius, self.colour, self._thickness, cv2.LINE_AA, _FRACTION_BITS)

    def cross(self, x: float, y: float) -> None:
        self.crosses(np.array([(x, y)]))

    def crosses(self, places: Array) -> None:
        self.paths((places[:, None] + _ARMS * self._unit_px).reshape(-1, 2, 2))

    def caption(self, x: float, y: float, text: str) -> None:
        """A tag that stands on (x, y), moved into the canvas if it would stick out."""
        text = "".join(letter if letter.isprintable() else " " for letter in text[:_LONGEST_CAPTION])
        size_px = round(13 * self._unit_px)
        margin, height = size_px // 4, size_px * 4 // 3
        width = cv2.getTextSize((0, 0), text, (0, 0), _FONT, size_px)[2] + 2 * margin
        left, top = max(0, min(round(x), self.canvas.shape[1] - width)), max(0, round(y) - height)
        cv2.rectangle(self.canvas, (left, top, width, height), self.colour, cv2.FILLED)
        cv2.putText(self.canvas, text, (left + margin, top + size_px), (0, 0, 0), _FONT, size_px)


def _fixed(values: Array) -> Array:
    return np.asarray(np.rint(values.clip(-1e6, 1e6) * 2**_FRACTION_BITS), np.int32)
