"""Laying the reference over the image: a turn, a shift and a slight zoom, then a smooth local shift.

Lucas and Kanade's method ("An iterative image registration technique", 1981) down a pyramid. We depart from it by
using only a few pixels across each edge, and by weighting out those that disagree, since they may be the defects.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from app.vision.core.arrays import Array, Float64_2D, Pixels, Uint8_2D
from app.vision.core.cpu import spread
from app.vision.match.golden.bending import fit_bend
from app.vision.match.golden.landmarks import Landmarks, moved
from app.vision.match.golden.samples import pixel_noise, smoothed

_COARSEST_PX, _NARROWEST_PX = 100, 16
_STEPS, _SETTLED_PX = 12, 0.03
_GOOD_AGREEMENT = 0.9
_TRIAL_TURN_DEG, _TRIALS_FOLLOWED = 4, 3
_BAND_ROWS = 128
_STRAIGHT = np.zeros((2, 2, 2))


class Alignment(NamedTuple):
    to_image: Float64_2D
    """The 3×3 matrix from the reference to the image."""
    agreement: float = 1
    """The correlation across the reference's edges, or 1 if it has none."""
    bend: Array = _STRAIGHT
    """How much further the reference moves, in x and y, at a grid of knots from corner to corner of the image."""
    is_exact: bool = False
    """Most edges have the very same pixels, as only a rendered image's do."""

    def laid_over(self, reference: Pixels, shape: tuple[int, ...]) -> tuple[Pixels, Uint8_2D]:
        """The reference as the image should show it, and a mask of what lies beyond it, where its edge is repeated."""
        rows, columns = self.bend.shape[:2]
        knots = np.indices((columns, rows)).T * ((shape[1] - 1) / (columns - 1), (shape[0] - 1) / (rows - 1))
        sources = moved(knots - self.bend, np.linalg.inv(self.to_image)).astype(np.float32)
        down, across = _tents(shape[0], rows), _tents(shape[1], columns)
        source_x, source_y = sources[..., 0] @ across.T, sources[..., 1] @ across.T
        laid, beyond = np.empty((*shape[:2], *reference.shape[2:]), np.uint8), np.empty(shape[:2], np.bool)
        right, bottom = reference.shape[1] - 1 + _SETTLED_PX, reference.shape[0] - 1 + _SETTLED_PX

        def lay(top: int) -> None:
            band = slice(top, top + _BAND_ROWS)
            x, y = down[band] @ source_x, down[band] @ source_y
            cv2.remap(reference, x, y, cv2.INTER_LINEAR, laid[band], cv2.BORDER_REPLICATE)
            beyond[band] = (x < -_SETTLED_PX) | (x > right) | (y < -_SETTLED_PX) | (y > bottom)

        spread(lay, range(0, shape[0], _BAND_ROWS))
        return laid, beyond.view(np.uint8) * np.uint8(255)


def align(
    image: Uint8_2D, reference: Uint8_2D, ignored: Uint8_2D | None, guess: Float64_2D, max_turn_deg: float
) -> Alignment:
    """Starting from `guess`, and searching more widely only if that fails: a repeating pattern fits in many places."""
    levels = _levels(image, reference, ignored)
    if not levels:
        return Alignment(guess)
    if levels[-1].are_exact(guess):
        return Alignment(guess, is_exact=True)
    best = _descend(levels, guess)
    if best.agreement < _GOOD_AGREEMENT:
        for trial in _trials(levels[0], max_turn_deg):
            if (other := _descend(levels, trial)).agreement > best.agreement + 0.02:
                best = other
    whole_pixels = best.to_image.round()
    if levels[-1].are_exact(whole_pixels):
        return Alignment(whole_pixels, is_exact=True)
    return best._replace(bend=fit_bend(levels[-2:], best.to_image, image.shape))


def _levels(image: Uint8_2D, reference: Uint8_2D, ignored: Uint8_2D | None) -> list[Landmarks]:
    """Those with enough edges to go by, coarsest first."""
    noise = pixel_noise(reference)
    levels = [Landmarks(smoothed(image), smoothed(reference), ignored, 1, noise)]
    while max(image.shape) > _COARSEST_PX and min(image.shape) >= 2 * _NARROWEST_PX:
        image, reference = cv2.pyrDown(image), cv2.pyrDown(reference)
        levels.append(Landmarks(image, reference, ignored, 2 * levels[-1].step_px, noise))
    return [level for level in reversed(levels) if level.are_enough]


def _descend(levels: list[Landmarks], to_image: Float64_2D) -> Alignment:
    agreements = []
    for level in levels:
        middle = level.points.mean(axis=0)
        radius_px = max(level.reference.shape) * level.step_px / 2
        (x, y), (dx, dy) = ((level.points - middle) / radius_px).T, level.slopes.T
        effects = np.array([dx, dy, dx * x + dy * y, dy * x - dx * y])  # of a shift in x and y, a zoom and a turn
        for _ in range(_STEPS):
            errors, weights, agreement = level.compare(moved(level.points, to_image))
            normal = (effects * weights) @ effects.T
            damping = np.eye(4) * (1e-3 * normal.trace() + 1e-9)  # a circle says nothing of the turn
            step = -np.linalg.solve(normal + damping, effects @ (weights * errors))
            zoom, turn = (step[2:] / radius_px).clip(-0.1, 0.1)
            change = np.array([[1 + zoom, -turn, 0], [turn, 1 + zoom, 0], [0, 0, 1]])
            change[:2, 2] = middle + step[:2] - change[:2, :2] @ middle
            to_image = to_image @ change
            if np.abs(step).max() < _SETTLED_PX * level.step_px:
                break
        agreements.append(agreement)
    return Alignment(to_image, max(agreements[-3:]))  # the finest levels also see noise and ragged edges


def _trials(level: Landmarks, max_turn_deg: float) -> list[Float64_2D]:
    """The best places for the middle of the image in the reference, over a range of turns."""
    rows, columns = level.image.shape
    size = max(1, columns * 3 // 5), max(1, rows * 3 // 5)
    middle, start = np.array([columns - 1, rows - 1]) / 2, np.subtract((columns, rows), size) // 2

    def trial(turn_deg: float) -> tuple[float, Float64_2D]:
        to_patch = np.vstack([cv2.getRotationMatrix2D(middle.tolist(), turn_deg, 1), (0, 0, 1)])
        to_patch[:2, 2] -= start
        patch = cv2.warpAffine(level.image, to_patch[:2], size, borderMode=cv2.BORDER_REPLICATE)
        _, score, _, place = cv2.minMaxLoc(cv2.matchTemplate(level.reference, patch, cv2.TM_CCOEFF_NORMED))
        to_patch[:2, 2] = (to_patch[:2, 2] + place) * level.step_px
        return score, np.linalg.inv(to_patch)

    count = math.ceil(max_turn_deg / _TRIAL_TURN_DEG)
    trials = spread(trial, np.linspace(-max_turn_deg, max_turn_deg, 2 * count + 1).tolist())
    return [matrix for _, matrix in sorted(trials, key=lambda each: -each[0])[:_TRIALS_FOLLOWED]]


@lru_cache(16)
def _tents(length: int, knots: int) -> Array:
    """For each pixel, the weights that interpolate between knots spread from the first pixel to the last."""
    in_knots = np.linspace(0, knots - 1, length, dtype=np.float32)
    return np.asarray(np.maximum(1 - np.abs(in_knots - np.arange(knots, dtype=np.float32)[:, None]), 0).T)
