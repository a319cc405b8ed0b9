"""Textured pictures, and photos of them with a known homography."""

import cv2
import numpy as np


def poster(seed, width=240, height=200):
    """Grey shapes of many sizes, different for each seed."""
    rng = np.random.default_rng(seed)
    picture = np.full((height, width), 128, np.uint8)
    for size in np.geomspace(40, 5, width * height // 150):
        points = rng.uniform(0, (width, height)) + rng.uniform(-size, size, (4, 2))
        cv2.fillPoly(picture, [points.astype(np.int32)], int(rng.integers(256)), cv2.LINE_AA)
    return cv2.GaussianBlur(picture, (0, 0), 0.7)


def corners(picture):
    height, width = picture.shape[:2]
    return np.float32([(0, 0), (width - 1, 0), (width - 1, height - 1), (0, height - 1)])


def photographed(*placed, size=(480, 360)):
    """Each (picture, its corners) pasted over clutter, dimmed and made noisy."""
    photo = poster(999, *size)
    for picture, outline in placed:
        homography = cv2.getPerspectiveTransform(corners(picture), np.float32(outline))
        cv2.warpPerspective(picture, homography, size, photo, borderMode=cv2.BORDER_TRANSPARENT)
    return np.random.default_rng(0).normal(0.8 * photo + 15, 2).clip(0, 255).astype(np.uint8)


def corner_error(match, outline):
    """Of a match as JSON."""
    return np.abs(np.subtract([(corner["x"], corner["y"]) for corner in match["corners"]], outline)).max()
