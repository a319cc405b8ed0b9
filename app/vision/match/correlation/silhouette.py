"""A transparent template of one colour, such as an icon. Its shape is all there is, so that is what is correlated.

On a plain background, a pixel's distance from the colour is in proportion to its transparency. So are their square
roots, in which a busy background varies far less.
"""

from functools import partial

import cv2
import numpy as np

from app.vision.core.arrays import Float64_2D, Uint8_1D, Uint8_2D
from app.vision.match.correlation.metrics import Metric
from app.vision.match.correlation.patches import Template
from app.vision.match.correlation.scorer import Pairing
from app.vision.match.pose.levels import Levels
from app.vision.match.pose.poses import ANGLE, SCALE, SCORE, PoseRange, X, Y

MARGIN_PX = 2

_ROOTS: Uint8_1D = np.sqrt(255 * np.arange(256)).round().astype(np.uint8)
_PROBES, _NOISE_LEVELS = 100, 3
_FORGIVEN = 0.2  # JPEG takes this much of the colour out of a thin stroke


def silhouette_pairing(distances: Uint8_2D, alpha: Uint8_2D, allowed: PoseRange) -> Pairing:
    """The shape is given a margin, and so is the image: poses are `MARGIN_PX` too far right and down."""
    distances, alpha = np.pad(distances, MARGIN_PX, "edge"), np.pad(alpha, MARGIN_PX)
    shape, middle = _ROOTS[~alpha], (np.array(alpha.shape) - 1) / 2
    is_ink = alpha >= 0.8 * alpha.max()
    ink, paper = (each[:: len(each) // _PROBES + 1] - middle for each in map(np.argwhere, (is_ink, alpha == 0)))
    rescore = partial(_lower_scores, distances, ink, paper, 1 - float(alpha[is_ink].mean()) / 255)
    metric = Metric.of("correlation", shape.ravel())
    return Pairing(Levels.of(cv2.LUT(distances, _ROOTS)), Template.of(shape, None), metric, allowed, rescore)


def _lower_scores(
    distances: Uint8_2D, ink: Float64_2D, paper: Float64_2D, transparency: float, poses: Float64_2D
) -> None:
    """The same shape in a paler colour correlates just as well, so it costs to be paler than the template."""
    cos, sin = poses[:, [SCALE]] * np.cos(poses[:, [ANGLE]]), poses[:, [SCALE]] * np.sin(poses[:, [ANGLE]])

    def distance_at(probes: Float64_2D) -> Float64_2D:
        v, u = probes.T
        x = np.rint(poses[:, [X]] + cos * u + sin * v).astype(int).clip(0, distances.shape[1] - 1)
        y = np.rint(poses[:, [Y]] - sin * u + cos * v).astype(int).clip(0, distances.shape[0] - 1)
        return np.asarray(distances[y, x].mean(axis=1) + _NOISE_LEVELS)

    paleness = distance_at(ink) / distance_at(paper) - transparency
    poses[:, SCORE] *= 1 - (paleness - _FORGIVEN).clip(0, 1)
