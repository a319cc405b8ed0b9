"""Small things done to images everywhere."""

from typing import NamedTuple

import cv2

from app.vision.core.arrays import Pixels, Uint8_2D, Uint8_3D


class Cutout(NamedTuple):
    """An uploaded pattern, named after its file. Its mask is its alpha, or None if it is opaque."""

    name: str
    pixels: Pixels
    mask: Uint8_2D | None = None


def as_grey(image: Pixels) -> Uint8_2D:
    return image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)


def as_rgb(image: Pixels) -> Uint8_3D:
    return image if image.ndim == 3 else cv2.cvtColor(image, cv2.COLOR_GRAY2RGB)


def resized(image: Pixels, width: int, height: int) -> Pixels:
    """Without aliasing. OpenCV's area filter is fast only when halving, so halve first and interpolate the rest."""
    while image.shape[1] >= 2 * width or image.shape[0] >= 2 * height:
        rows, columns = image.shape[:2]
        halved = (columns // 2 if columns >= 2 * width else columns, rows // 2 if rows >= 2 * height else rows)
        image = cv2.resize(image, halved, interpolation=cv2.INTER_LINEAR)
    if image.shape[:2] == (height, width):
        return image
    return cv2.resize(image, (width, height), interpolation=cv2.INTER_LINEAR)


def shrunk_to(image: Pixels, longest_px: int) -> Pixels:
    """The image with its longer side at most `longest_px`."""
    height, width = image.shape[:2]
    scale = min(1, longest_px / max(height, width))
    return resized(image, max(1, round(width * scale)), max(1, round(height * scale)))
