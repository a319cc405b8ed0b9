"""Other looks at an image: scaled, mirrored, tilted or straightened. Each knows the way back."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from app.vision.core.arrays import Float64_2D, Uint8_2D
from app.vision.core.images import resized
from app.vision.match.keypoints.verification import corners_of, projected, stretches

_MOST_TILTED_ELONGATION = 8  # a turned strip would need a canvas far larger than itself, so it is only squeezed


def scaling(along_x: float, along_y: float) -> Float64_2D:
    """The matrix of a resize, in which the outer edges of the pixels keep their places."""
    return np.array([(along_x, 0, (along_x - 1) / 2), (0, along_y, (along_y - 1) / 2), (0, 0, 1)])


def shift(x: float, y: float) -> Float64_2D:
    return np.array([(1.0, 0, x), (0, 1, y), (0, 0, 1)])


class Warp(NamedTuple):
    pixels: Uint8_2D
    to_image: Float64_2D = np.eye(3)

    def scaled(self, along_x: float, along_y: float | None = None) -> "Warp":
        height, width = self.pixels.shape
        columns, rows = max(1, round(width * along_x)), max(1, round(height * (along_y or along_x)))
        return Warp(resized(self.pixels, columns, rows), self.to_image @ scaling(width / columns, height / rows))

    def mirrored(self) -> "Warp":
        return Warp(cv2.flip(self.pixels, 1), self.to_image @ shift(self.pixels.shape[1] - 1, 0) @ np.diag([-1, 1, 1]))

    def tilted(self, tilt: float, direction_deg: float) -> "Warp":
        """Squeezed `tilt` times along one direction, as by a slanted camera (Morel and Yu's ASIFT, 2009)."""
        if max(self.pixels.shape) > _MOST_TILTED_ELONGATION * min(self.pixels.shape):
            return self.scaled(*((1 / tilt, 1) if 45 < (direction_deg + 90) % 180 <= 135 else (1, 1 / tilt)))
        # Sampled twice as finely as wanted and then halved, or it would alias. The canvas's corners are left blank.
        squeeze = np.diag([2 / tilt, 1, 1]) @ np.vstack([cv2.getRotationMatrix2D((0, 0), direction_deg, 1), (0, 0, 1)])
        corners = projected(squeeze, corners_of(*self.pixels.shape[::-1]))
        half_columns, rows = (np.ptp(corners, axis=0) // (2, 1) + 1).astype(int)
        to_canvas = shift(*-corners.min(axis=0)) @ squeeze
        pixels = cv2.warpAffine(self.pixels, to_canvas[:2], (2 * half_columns, rows), borderValue=cv2.mean(self.pixels))
        return Warp(pixels, self.to_image @ np.linalg.inv(to_canvas)).scaled(0.5, 1)

    def straightened(self, homography: Float64_2D, width: int, height: int, most_scale: float) -> "Warp":
        """The picture that `homography` places in the image, seen from the front, at up to `most_scale` of its size."""
        homography = np.linalg.inv(self.to_image) @ homography
        outline = projected(homography, corners_of(width, height))
        last = np.subtract(self.pixels.shape[::-1], 1)
        (left, top), (right, bottom) = np.clip([outline.min(axis=0) - 2, outline.max(axis=0) + 2], 0, last).astype(int)
        source = Warp(self.pixels[top : bottom + 1, left : right + 1], self.to_image @ shift(left, top))
        stretch = math.sqrt(math.prod(stretches(homography, width, height)))
        scale = min(most_scale, 2 * stretch)
        source = source.scaled(min(1, 1.25 * scale / stretch))  # or the warp would alias
        homography = np.linalg.inv(source.to_image) @ self.to_image @ homography @ scaling(1 / scale, 1 / scale)
        size, flags = (math.ceil(width * scale), math.ceil(height * scale)), cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        pixels = cv2.warpPerspective(source.pixels, homography, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
        return Warp(pixels, source.to_image @ homography)
