"""From pairs of keypoints, most of them wrong, to the places where a flat object lies.

Each peak of the pose votes is cleaned by RANSAC (Fischler and Bolles, 1981) and then grown over all the pairs.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from app.vision.core.arrays import Array, Float64_1D, Float64_2D
from app.vision.core.cpu import check_deadline
from app.vision.describe.keypoints import SIZE
from app.vision.match.keypoints.fitting import NARROWEST_PX, WIDEST_PX, Transform, fitted
from app.vision.match.keypoints.pairing import Pairs
from app.vision.match.keypoints.pose_votes import pose_votes

LEAST_PAIRS = 5

_SAME_POINT_PX = 3
_MOST_FAILURES = 3
_LEAST_SIDE_PX, _MOST_STRETCH, _MOST_DEPTH_RATIO = 16, 8, 8


class Placement(NamedTuple):
    homography: Float64_2D
    """From the stored picture to the image."""
    inliers: Pairs
    """One to one."""

    def of_source(self, to_source: Float64_2D) -> "Placement":
        """For the picture that the stored one was warped from. Only its keypoints' places are moved."""
        stored = self.inliers.stored.copy()
        stored[:, :SIZE] = projected(to_source, stored)
        return Placement(self.homography @ np.linalg.inv(to_source), Pairs(stored, self.inliers.seen))


def placements(pairs: Pairs, width: int, height: int, transform: Transform, seed: int) -> Iterator[Placement]:
    """Of a `width` by `height` picture, most voted first. No pair serves twice."""
    if len(pairs.seen) < LEAST_PAIRS:
        return
    pairs = pairs.chosen(np.random.default_rng(seed).permutation(len(pairs.seen)))  # OpenCV's RANSAC takes no seed
    votes, failures = pose_votes(pairs, int(width), int(height)), 0
    while failures < _MOST_FAILURES and len(votes) >= LEAST_PAIRS:
        check_deadline()
        spent = (votes == np.bincount(votes.ravel()).argmax()).any(axis=1)
        if spent.sum() < LEAST_PAIRS:
            return
        failures += 1
        if (rough := _consensus(pairs.chosen(spent), max(width, height), transform)) is not None:
            homography, errors = fitted(pairs, rough, width, height, transform)
            inliers = _one_to_one(pairs, errors)
            if len(inliers.seen) >= LEAST_PAIRS and is_plausible(homography, width, height):
                yield Placement(homography, inliers)
                spent, failures = errors < WIDEST_PX, 0
        pairs, votes = pairs.chosen(~spent), votes[~spent]


def projected(homography: Float64_2D, points: Array) -> Float64_2D:
    mapped = points[:, :SIZE] @ homography[:, :2].T + homography[:, 2]
    return np.asarray(mapped[:, :2] / mapped[:, 2:])


def corners_of(width: float, height: float) -> Float64_2D:
    return np.array([(0, 0), (width - 1, 0), (width - 1, height - 1), (0, height - 1)], np.float64)


def stretches(homography: Float64_2D, width: int, height: int) -> tuple[float, float]:
    """The most and the least that lengths are scaled in the middle of the picture."""
    (a, b, c), (d, e, f), (g, h, i) = homography.tolist()
    x, y = (width - 1) / 2, (height - 1) / 2
    depth = g * x + h * y + i
    u, v = (a * x + b * y + c) / depth, (d * x + e * y + f) / depth
    ux, uy, vx, vy = a - u * g, b - u * h, d - v * g, e - v * h
    turning, mirroring = math.hypot(ux + vy, vx - uy) / abs(2 * depth), math.hypot(ux - vy, vx + uy) / abs(2 * depth)
    return turning + mirroring, abs(turning - mirroring)


def is_plausible(homography: Float64_2D, width: int, height: int) -> bool:
    """Whether a camera could see the picture so: convex, and neither a speck nor a sliver."""
    depths = corners_of(width, height) @ homography[2, :2] + homography[2, 2]
    if not 0 < depths.max() < _MOST_DEPTH_RATIO * depths.min():
        return False
    most, least = stretches(homography, width, height)
    return bool(most < _MOST_STRETCH * least and most * max(width, height) >= _LEAST_SIDE_PX)


def _consensus(cluster: Pairs, side_px: int, transform: Transform) -> Float64_2D | None:
    """The tolerance grows with the object, to leave room for perspective."""
    tolerance_px = 3 + 0.015 * side_px * float(np.mean(cluster.seen[:, SIZE] / cluster.stored[:, SIZE]))
    estimate = cv2.estimateAffinePartial2D if transform == "similarity" else cv2.estimateAffine2D
    stored, seen = (np.ascontiguousarray(side[:, :SIZE]) for side in cluster)
    affine, agree = estimate(stored, seen, ransacReprojThreshold=tolerance_px, maxIters=300, refineIters=0)
    if affine is None or agree.sum() < LEAST_PAIRS - 1 or not np.isfinite(affine).all():
        return None
    return np.vstack([affine, (0, 0, 1)])


def _one_to_one(pairs: Pairs, errors: Float64_1D) -> Pairs:
    """The pairs that fit; of those that share a place on either side, only the best."""
    rows = np.flatnonzero(errors < NARROWEST_PX)
    rows = rows[np.argsort(errors[rows], kind="stable")]
    for side, cell_px in ((pairs.stored, 1), (pairs.seen, _SAME_POINT_PX)):
        places = np.floor(side[rows, :SIZE] / cell_px) @ (1, 1 << 24)
        rows = rows[np.sort(np.unique(places, return_index=True)[1])]
    return pairs.chosen(rows)
