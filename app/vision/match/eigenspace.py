"""An eigenspace as a template (Turk and Pentland, 1991; Murase and Nayar, 1995).

A few typical looks are matched loosely, and each place found is moved to where the eigenspace explains it best (Black
and Jepson, "EigenTracking", 1998).
"""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from app.vision.core.arrays import Array, Float64_1D, Pixels
from app.vision.core.cpu import spread
from app.vision.core.images import Cutout, as_grey, resized
from app.vision.core.mosaic import stretched
from app.vision.core.pyramid import Pyramid
from app.vision.describe.whole.eigen import Eigenimages, normalised
from app.vision.describe.whole.encoder import unit
from app.vision.match.pose.patterns import Pattern, report
from app.vision.match.pose.poses import ANGLE, SCALE, SCORE, Matches, PoseOptions, PoseRange
from app.vision.match.pose.rivals import uncovered
from app.vision.match.pose.search import Found

Chosen = TypeVar("Chosen", bound=PoseOptions)

_NAME = "eigenspace"
_PROPOSAL_SHARE, _SPARE_PROPOSALS = 0.65, 20
_LIKENESS_SLACK = 0.9
_ROUNDS, _SETTLED_PX = 10, 0.02


def match_eigenspace(
    image: Pixels, basis: Eigenimages, options: Chosen, match: Callable[[Pixels, list[Cutout], Chosen], Matches]
) -> Matches:
    """The score is a place's correlation with its own reconstruction, lowered if it lacks the usual detail.

    `match` finds plain templates.
    """
    grey, size = as_grey(image), basis.usual_size
    allowed = PoseRange.of(options, _NAME, size, (grey.shape[1], grey.shape[0]))
    looks = stretched(basis.space.reconstruct(basis.typical).reshape(-1, basis.height, basis.width))
    templates = [Cutout(_NAME, resized(look, *size)) for look in looks]
    loosely = {"threshold": _PROPOSAL_SHARE * options.threshold, "limit": options.limit + _SPARE_PROPOSALS}
    proposals = match(grey, templates, options.model_copy(update=loosely)).matches

    pyramid = Pyramid(grey)
    starts = [np.array([each.center.x, each.center.y, np.radians(each.angle), each.scale, 0]) for each in proposals]
    poses = np.reshape(spread(lambda pose: _refined(pyramid, basis, pose, allowed), starts), (-1, 5))
    poses = poses[np.argsort(-poses[:, SCORE], kind="stable")]
    poses = poses[uncovered(poses, np.full((len(poses), 2), size, np.float64), options.max_overlap, options.limit)]
    return report([Pattern.of(templates[0])], [Found(poses[poses[:, SCORE] >= options.threshold], poses[:1])], options)


def _refined(image: Pyramid, basis: Eigenimages, pose: Float64_1D, allowed: PoseRange) -> Float64_1D:
    """Gauss-Newton on the part of the view that lies outside the eigenspace, for as long as the score rises."""
    pixel_size = np.divide(basis.usual_size, (basis.width, basis.height))
    y, x = np.indices((basis.height, basis.width)).reshape(2, -1) + 0.5
    x, y = (x - basis.width / 2) * pixel_size[0], (y - basis.height / 2) * pixel_size[1]
    if allowed.min_angle > -np.inf:  # angles are reported in one turn, and the range may be in another
        middle = (allowed.min_angle + allowed.max_angle) / 2
        pose[ANGLE] = middle + (pose[ANGLE] - middle + np.pi) % (2 * np.pi) - np.pi
    best, best_view = pose, np.empty(0, np.float32)
    for _ in range(_ROUNDS):
        cos, sin = pose[SCALE] * np.cos(pose[ANGLE]), pose[SCALE] * np.sin(pose[ANGLE])
        turn = np.array([[cos, sin], [-sin, cos]])
        to_image = np.column_stack([turn * pixel_size, pose[:2] + 0.5 - turn @ basis.usual_size / 2])
        view = normalised(image.warped(to_image, basis.width, basis.height))
        rebuilt = _plausible(basis, view)
        pose[SCORE] = view @ rebuilt
        if pose is not best and pose[SCORE] <= best[SCORE]:
            break
        best, best_view = pose, view
        down, across = np.reshape(np.gradient(view.reshape(basis.height, -1), *pixel_size[::-1]), (2, -1))
        slopes = np.stack(
            [across, down, (across * y - down * x) * allowed.turns, (across * x + down * y) * allowed.zooms]
        )
        slopes -= slopes.mean(axis=1, keepdims=True) + slopes @ basis.space.axes.T @ basis.space.axes
        slopes -= np.outer(slopes @ rebuilt, rebuilt)
        step = np.linalg.lstsq(slopes @ slopes.T, slopes @ (rebuilt - view))[0]
        if np.abs(step * [1, 1, x[-1], x[-1]]).max() < _SETTLED_PX:
            break
        angle = np.clip(pose[ANGLE] + step[ANGLE], allowed.min_angle, allowed.max_angle)
        scale = np.clip(pose[SCALE] * (1 + step[SCALE]), allowed.min_scale, allowed.max_scale)
        pose = np.array([*(pose[:2] + turn @ step[:2]), angle, scale, 0])
    # Many eigenimages can express any smooth patch, but it lacks the detail that the examples share.
    likeness = float(basis.detail_likeness(np.atleast_2d(best_view))[0]) / basis.usual_likeness
    best[SCORE] *= min(1, max(0, likeness) / _LIKENESS_SLACK)
    return best


def _plausible(basis: Eigenimages, view: Array) -> Array:
    """The reconstruction, at length 1, with weights no stranger than the examples': they could express much else."""
    weights, count = basis.space.project(view), len(basis.space.axes)
    strangeness = float(np.square(weights) @ (1 / basis.space.variances)) / (count + 3 * (2 * count) ** 0.5)
    return unit(basis.space.reconstruct(weights / max(1, strangeness) ** 0.5))
