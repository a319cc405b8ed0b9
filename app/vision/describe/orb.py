"""ORB (Rublee, Rabaud, Konolige and Bradski, 2011). The descriptors are OpenCV's, with the tests that it learned."""

import cv2
import numpy as np
from pydantic import Field

from app.vision.core.arrays import Uint8_2D
from app.vision.core.cpu import check_deadline
from app.vision.core.resampling import resampled, resizing
from app.vision.describe.fast_corners import BORDER_PX, fast_corners
from app.vision.describe.keypoints import (
    ANGLE,
    MOST_KEYPOINTS,
    SCORE,
    Described,
    Features,
    KeypointOptions,
    check_count,
    joined,
    strongest,
)

_CLOCKWISE = np.array([1, 1, 1, -1])
_TO_EDGE = np.array([0.5, 0.5, 0])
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
    scales = _SCALE_FACTOR ** np.arange(options.levels)
    shares = (1 / scales).cumsum() / (1 / scales).sum()
    quotas = (
        np.diff(np.rint(options.limit * shares), prepend=0)
        if options.limit
        else np.full(len(scales), MOST_KEYPOINTS + 1)
    )
    parts, level = [Features(np.empty((0, 5), np.float32), np.empty((0, 32), np.uint8))], grey
    pixels, describer = [(1.0, 1.0, 1.0)], cv2.ORB.create(nlevels=1, edgeThreshold=BORDER_PX)
    for scale, own_quota in zip(scales.tolist(), quotas.astype(int).tolist(), strict=True):
        check_deadline()
        height, width = (round(side / scale) for side in grey.shape)
        if min(height, width) <= 2 * BORDER_PX:
            break
        level = grey if scale == 1 else resampled(resizing(level, width, height), width, height)
        corners = fast_corners(level, options.contrast, 2 * own_quota)
        corners = corners[np.argsort(-corners[:, SCORE], kind="stable")[:own_quota]]
        check_count(len(corners) + sum(len(part.keypoints) for part in parts), options.limit)
        if len(corners):
            points = list(map(cv2.KeyPoint, *(corners[:, :SCORE] * _CLOCKWISE).T.tolist()))
            parts.append(Features(corners, describer.compute(level, points)[1]))
            pixels.append((grey.shape[1] / width, grey.shape[0] / height, scale))
    keypoints, descriptors = joined(parts)
    sizes = np.repeat(pixels, [len(part.keypoints) for part in parts], axis=0)
    keypoints[:, :ANGLE] = (keypoints[:, :ANGLE] + _TO_EDGE) * sizes - _TO_EDGE
    keypoints[:, SCORE] = 1 - _HALF_SCORE / (keypoints[:, SCORE].clip(0) + _HALF_SCORE)
    return Features(keypoints, descriptors).chosen(strongest(keypoints, options.limit))
