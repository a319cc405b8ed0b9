"""Laying the reference over the image: a turn, a shift and a slight zoom, then a smooth local shift.

Lucas and Kanade's method ("An iterative image registration technique", 1981) down a pyramid. We depart from it by
using only a few pixels across each edge, and by weighting out those that disagree, since they may be the defects.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np

from app.vision.core.arrays import Float64_2D, Float64_3D, Pixels, Uint8_2D
from app.vision.core.cpu import spread
from app.vision.match.golden.fitting import fit_bend, fit_pose
from app.vision.match.golden.knots import STRAIGHT, knots_for
from app.vision.match.golden.landmarks import LEAST_POINTS, LEVEL, Landmarks, landmarks_of, sampled
from app.vision.match.golden.samples import pixel_noise, smoothed
from app.vision.match.golden.warping import laid_over
from app.vision.match.pose.levels import Levels

_COARSEST_PX, _NARROWEST_PX = 100, 16
_GOOD_AGREEMENT = 0.9
_TRIAL_TURN_DEG, _TRIALS_FOLLOWED = 4, 3
_EXACT_SHARE = 0.6
_NONE_IGNORED = np.empty((0, 0), np.uint8)


class Alignment(NamedTuple):
    to_image: Float64_2D
    """The 3×3 matrix from the reference to the image."""
    agreement: float = 1
    """The correlation across the reference's edges, or 1 if it has none."""
    bend: Float64_3D = STRAIGHT
    """How much further the reference moves, in x and y, at a grid of knots from corner to corner of the image."""
    is_exact: bool = False
    """Most edges have the very same pixels, as only a rendered image's do."""

    def laid_over(self, reference: Pixels, shape: tuple[int, ...]) -> tuple[Pixels, Uint8_2D]:
        """The reference as the image should show it, and a mask of what lies beyond it, where its edge is repeated."""
        return laid_over(reference, self.to_image, self.bend, shape)


def align(
    image: Uint8_2D, reference: Uint8_2D, ignored: Uint8_2D | None, guess: Float64_2D, max_turn_deg: float
) -> Alignment:
    """Starting from `guess`, and searching more widely only if that fails: a repeating pattern fits in many places."""
    levels = _levels(image, reference, ignored)
    if not levels:
        return Alignment(guess)
    if _is_exact(levels[-1], guess):
        return Alignment(guess, is_exact=True)
    best = _descend(levels, guess)
    if best.agreement < _GOOD_AGREEMENT:
        for trial in _trials(levels[0], max_turn_deg):
            if (other := _descend(levels, trial)).agreement > best.agreement + 0.02:
                best = other
    whole_pixels = best.to_image.round()
    if not np.array_equal(whole_pixels, guess) and _is_exact(levels[-1], whole_pixels):
        return Alignment(whole_pixels, is_exact=True)
    bend = knots_for(image.shape)
    for level in levels[-2:]:
        fit_bend(level, best.to_image, image.shape, bend)
    return best._replace(bend=bend)


def _levels(image: Uint8_2D, reference: Uint8_2D, ignored: Uint8_2D | None) -> list[Landmarks]:
    """Those with enough edges to go by, coarsest first."""
    pyramids = [Levels.of(each)._replace(image=smoothed(each)) for each in (image, reference)]
    noise, steps_px = pixel_noise(reference), [1.0]
    while max(image.shape) > _COARSEST_PX * steps_px[0] and min(image.shape) >= 2 * _NARROWEST_PX * steps_px[0]:
        steps_px.insert(0, 2 * steps_px[0])
    mask = _NONE_IGNORED if ignored is None else ignored
    levels = [landmarks_of(pyramids[0], pyramids[1], mask, step_px, noise) for step_px in steps_px]
    return [level for level in levels if level.points.shape[1] >= LEAST_POINTS]


def _is_exact(level: Landmarks, to_image: Float64_2D) -> bool:
    same = sampled(level, to_image, STRAIGHT, level.image.shape) == level.points[LEVEL]
    return bool(np.count_nonzero(same) > _EXACT_SHARE * len(same))


def _descend(levels: list[Landmarks], start: Float64_2D) -> Alignment:
    to_image = start.copy()
    agreements = [fit_pose(level, to_image) for level in levels]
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
