"""ORB (Rublee, Rabaud, Konolige and Bradski, 2011), by OpenCV."""

from collections.abc import Sequence

import cv2
import numpy as np
from pydantic import Field

from app.vision.core.arrays import Array, Float32_2D, Uint8_2D
from app.vision.core.cpu import check_deadline
from app.vision.core.resampling import resampled, resizing
from app.vision.describe.keypoints import (
    ANGLE,
    MOST_KEYPOINTS,
    SCORE,
    SIZE,
    Described,
    Features,
    KeypointOptions,
    joined,
    strongest,
)

_BORDER_PX = 19
_SCALE_FACTOR = 1.2
_HALF_SCORE = 1e-3  # of Harris's measure


class OrbOptions(KeypointOptions):
    contrast: int = Field(20, ge=1, le=254)
    """Least difference between a corner and its ring, in grey levels; lower it for more keypoints."""
    levels: int = Field(8, ge=1, le=16)
    """How many sizes to search, each 1.2 times the last; raise it to find larger features."""


def describe_orb(image: Uint8_2D, options: OrbOptions) -> Described:
    """Find corners, and describe each by 256 bits in 32 bytes, to be compared by Hamming distance."""
    return Described.of(orb(image, options))


def orb(grey: Uint8_2D, options: OrbOptions) -> Features:
    """OpenCV is given one level at a time, since its own pyramid is slow to build."""
    scales = _SCALE_FACTOR ** np.arange(options.levels)
    # Each size has a share of the quota, so "all" must be far more than there can be.
    quota = options.limit or min(grey.size, 3 * MOST_KEYPOINTS)
    quotas = np.diff(np.rint(quota * (1 / scales).cumsum() / (1 / scales).sum()), prepend=0).astype(int)
    parts, level = [Features(np.empty((0, 5), np.float32), np.empty((0, 32), np.uint8))], grey
    for scale, own_quota in zip(scales.tolist(), quotas.tolist(), strict=True):
        check_deadline()
        height, width = (round(side / scale) for side in grey.shape)
        if min(height, width) <= 2 * _BORDER_PX:
            break
        level = grey if scale == 1 else resampled(resizing(level, width, height), width, height)
        detector = cv2.ORB.create(own_quota, nlevels=1, edgeThreshold=_BORDER_PX, fastThreshold=options.contrast)
        found, descriptors = detector.detectAndCompute(level, None)
        if found:
            parts.append(Features(_rows(found, np.divide(grey.shape, level.shape)[::-1], scale), descriptors))
    features = joined(parts)
    return features.chosen(strongest(features.keypoints, options.limit))


def _rows(found: Sequence[cv2.KeyPoint], pixel: Array, scale: float) -> Float32_2D:
    keypoints = np.empty((len(found), 5), np.float32)
    keypoints[:, :SIZE] = (np.asarray(cv2.KeyPoint.convert(found)) + 0.5) * pixel - 0.5
    keypoints[:, SIZE] = found[0].size * scale
    keypoints[:, ANGLE] = [point.angle for point in found]
    keypoints[:, ANGLE] = 180 - (180 + keypoints[:, ANGLE]) % 360
    keypoints[:, SCORE] = [1 - _HALF_SCORE / (max(point.response, 0) + _HALF_SCORE) for point in found]
    return keypoints
