"""Evening out light that varies so much across a plain background that no one grey level can part objects from it.

The background is a cubic surface, fitted to a grid of samples again and again without those that stand out.
Objects stand out one way only, so the samples that stray the other way measure the noise.
"""

import math
from typing import Literal, NamedTuple

import cv2
import numpy as np

from app.vision.core.arrays import Bool_1D, Float64_1D, Uint8_2D

Side = Literal["bright", "dark"]

_SAMPLES_A_SIDE = 32
_FITS = 4
_LEAST_SHARE_OF_RIM, _LEAST_SHARE_CUT = 0.7, 0.01
_MOST_DEVIATION = 12  # grey levels; a rougher one is a scene, and no plain background
_NOISE_DEVIATIONS, _LEAST_SHADING = 3, 8
_Y, _X = (np.indices((_SAMPLES_A_SIDE,) * 2).reshape(2, -1) + 0.5) / _SAMPLES_A_SIDE - 0.5
_IS_RIM = np.maximum(np.abs(_X), np.abs(_Y)) == _X.max()
_TERMS = np.column_stack([_X**across * _Y**down for across in range(4) for down in range(4 - across)])


class Evened(NamedTuple):
    contrasts: Uint8_2D
    """How far each pixel is from the background (0) towards white or black (255)."""
    noise: float
    """What the background itself may reach."""
    side: Side


def evened(grey: Uint8_2D, level: float, side: Side | None) -> Evened | None:
    """None unless the background is plain, holds most of the frame, and `level` would cut through it."""
    if min(grey.shape) < _SAMPLES_A_SIDE:
        return None
    samples = cv2.resize(grey, (_SAMPLES_A_SIDE,) * 2, interpolation=cv2.INTER_NEAREST_EXACT).ravel().astype(float)
    gaps = samples - _surface(samples, samples >= 0)
    side = side or ("dark" if np.vdot(gaps * gaps, gaps) < 0 else "bright")
    if side == "bright":  # from here on, objects are dark
        samples, gaps, level = 255 - samples, -gaps, 255 - level

    deviation = 1.0
    for _ in range(_FITS):
        surface = _surface(samples, gaps > -2 * deviation)
        gaps = samples - surface
        deviation = max(math.sqrt(np.square(gaps.clip(0)).sum() / max(np.count_nonzero(gaps > 0), 1)), 1)

    is_background = np.abs(gaps) <= _NOISE_DEVIATIONS * deviation
    is_plain = deviation <= _MOST_DEVIATION and is_background[_IS_RIM].mean() >= _LEAST_SHARE_OF_RIM
    is_cut = min(np.mean(is_background & (samples <= level)), np.mean(surface > level)) >= _LEAST_SHARE_CUT
    if not (is_plain and is_cut and np.ptp(surface[is_background]) >= _LEAST_SHADING * deviation):
        return None
    coarse = surface.reshape(_SAMPLES_A_SIDE, -1).clip(1, 255).round().astype(np.uint8)
    light = cv2.resize(coarse, grey.shape[::-1])
    contrasts = cv2.divide(cv2.subtract(light, grey if side == "dark" else ~grey), light, scale=255)
    return Evened(contrasts, 255 * _NOISE_DEVIATIONS * deviation / cv2.mean(coarse)[0], side)


def _surface(samples: Float64_1D, is_background: Bool_1D) -> Float64_1D:
    terms = _TERMS.compress(is_background, axis=0)
    weights = cv2.solve(terms.T @ terms, (samples[is_background] @ terms)[:, None], flags=cv2.DECOMP_SVD)[1]
    return np.asarray(_TERMS @ weights[:, 0])
