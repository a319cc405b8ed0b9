"""The usual picture of HOG: in each cell, a stroke along each edge direction, as bright as that direction is strong."""

import math

import cv2
import numpy as np

from app.vision.core.arrays import Array, Uint8_2D

_LARGEST_GLYPH_PX, _LEAST_GLYPH_PX = 21, 3
_PICTURE_PX = 16_000_000


def glyph_picture(strengths: Array, gradient_angles_deg: Array) -> Uint8_2D:
    """`strengths` has shape (rows, columns, angles). What is below zero is not drawn."""
    rows, columns, _ = strengths.shape
    side = int(np.clip(math.sqrt(_PICTURE_PX / (rows * columns)), _LEAST_GLYPH_PX, _LARGEST_GLYPH_PX))
    down, right = np.indices((side, side)).reshape(2, -1) - (side - 1) / 2
    angles = np.radians(gradient_angles_deg)[:, None]
    strokes = (1 - np.abs(right * np.cos(angles) - down * np.sin(angles))).clip(0) * (np.hypot(right, down) < side / 2)
    strengths = strengths.clip(0)
    brightest = max(float(np.quantile(strengths.max(axis=2), 0.99)), float(strengths.max()) / 4, 1e-12)
    glyphs = cv2.convertScaleAbs(strengths.reshape(rows * columns, -1) @ (strokes * 255 / brightest).astype(np.float32))
    return np.asarray(glyphs.reshape(rows, columns, side, side).swapaxes(1, 2).reshape(rows * side, columns * side))
