"""ORB (Rublee, Rabaud, Konolige and Bradski, 2011), by OpenCV."""

import cv2
import numpy as np
from pydantic import Field

from app.vision.core.arrays import Uint8_2D
from app.vision.core.geometry import wrapped_deg
from app.vision.describe.keypoints import (
    MOST_KEYPOINTS,
    SCORE,
    Described,
    Features,
    KeypointOptions,
    check_count,
    strongest,
)

_BORDER_PX = 19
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
    nothing = Features(np.empty((0, 5), np.float32), np.empty((0, 32), np.uint8))
    if min(grey.shape) <= 2 * _BORDER_PX:
        return nothing
    # OpenCV shares its quota among the levels, so "all" must be far more than there can be.
    quota = options.limit or min(grey.size, 3 * MOST_KEYPOINTS)
    detector = cv2.ORB.create(quota, 1.2, options.levels, _BORDER_PX, fastThreshold=options.contrast)
    found, descriptors = detector.detectAndCompute(grey, None)
    if not found:
        return nothing
    check_count(len(found), options.limit)
    keypoints = np.array(
        [(*point.pt, point.size, wrapped_deg(-point.angle), point.response) for point in found], np.float32
    )
    keypoints[:, SCORE] = 1 - _HALF_SCORE / (keypoints[:, SCORE].clip(0) + _HALF_SCORE)
    return Features(keypoints, descriptors).chosen(strongest(keypoints, options.limit))
