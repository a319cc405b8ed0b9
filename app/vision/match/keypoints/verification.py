"""From pairs of keypoints, most of them wrong, to the places where a flat object lies.

Each peak of the pose votes is cleaned by RANSAC (Fischler and Bolles, 1981) and then grown over all the pairs by robust
least squares. A pair counts only if its keypoints' sizes and angles agree with the transform too.
"""

import math
from collections.abc import Iterator
from typing import Literal, NamedTuple

import cv2
import numpy as np

from app.vision.core.arrays import Array, Float32_2D, Float64_1D, Float64_2D
from app.vision.core.cpu import check_deadline
from app.vision.core.kernel import inlined, kernel
from app.vision.describe.keypoints import ANGLE, SIZE, X, Y
from app.vision.match.keypoints.pairing import Pairs
from app.vision.match.keypoints.pose_votes import pose_votes

Transform = Literal["similarity", "affine", "homography"]

LEAST_PAIRS = 5

_FREEDOMS: dict[Transform, Array] = {
    "similarity": np.array([[1, 0, 0, 0, 1, 0, 0, 0], [0, -1, 0, 1, 0, 0, 0, 0], np.eye(8)[2], np.eye(8)[5]]),
    "affine": np.eye(8)[:6],
    "homography": np.eye(8),
}
"""The directions in which the first eight entries of a homography may move."""
_FLATNESS = np.diag([0, 0, 0, 0, 0, 0, 25, 25])
"""A weak belief in no perspective, so that a few pairs close together give an affine transform and not a wild one."""
_DAMPING = 1e-10 * np.eye(8)  # collinear pairs leave some directions free
_TOLERANCES_PX = (12.0, 12.0, 8.0, 6.0, 4.0, 3.0, 2.5, 2.5)
_SCATTER_MEDIANS = 3  # the fit's tolerance stays this wide, or it would cling to one part of a bent or moving object
_SLACK_SIZE_PX = 24  # a keypoint of this size is placed half as well as a tiny one
_MOST_TURN_DEG, _MOST_SIZE_RATIO = 35, 2
_SAME_POINT_PX = 3
_MOST_FAILURES = 3
_LEAST_SIDE_PX, _MOST_STRETCH, _MOST_DEPTH_RATIO = 16, 8, 8


class Placement(NamedTuple):
    homography: Float64_2D
    """From the stored picture to the image."""
    inliers: Pairs
    """One to one."""


def placements(pairs: Pairs, width: int, height: int, transform: Transform, seed: int) -> Iterator[Placement]:
    """Of a `width` by `height` picture, most voted first. No pair serves twice."""
    if len(pairs.seen) < LEAST_PAIRS:
        return
    pairs = pairs.chosen(np.random.default_rng(seed).permutation(len(pairs.seen)))  # OpenCV's RANSAC takes no seed
    votes, failures = pose_votes(pairs, width, height), 0
    while failures < _MOST_FAILURES and len(votes) >= LEAST_PAIRS:
        check_deadline()
        spent = (votes == np.bincount(votes.ravel()).argmax()).any(axis=1)
        if spent.sum() < LEAST_PAIRS:
            return
        failures += 1
        if (rough := _consensus(pairs.chosen(spent), max(width, height), transform)) is not None:
            homography, errors = _fitted(pairs, rough, width, height, transform)
            inliers = _one_to_one(pairs, errors)
            if len(inliers.seen) >= LEAST_PAIRS and is_plausible(homography, width, height):
                yield Placement(homography, inliers)
                spent, failures = errors < _TOLERANCES_PX[0], 0
        pairs, votes = pairs.chosen(~spent), votes[~spent]


def projected(homography: Float64_2D, points: Array) -> Float64_2D:
    mapped = points[:, :SIZE] @ homography[:, :2].T + homography[:, 2]
    return np.asarray(mapped[:, :2] / mapped[:, 2:])


def corners_of(width: float, height: float) -> Float64_2D:
    return np.array([(0, 0), (width - 1, 0), (width - 1, height - 1), (0, height - 1)], np.float64)


def stretches(homography: Float64_2D, width: int, height: int) -> Float64_1D:
    """The most and the least that lengths are scaled in the middle of the picture."""
    *middle, depth = homography @ ((width - 1) / 2, (height - 1) / 2, 1)
    return np.linalg.svd((homography[:2, :2] - np.outer(middle, homography[2, :2]) / depth) / depth, compute_uv=False)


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


def _fitted(
    pairs: Pairs, rough: Float64_2D, width: int, height: int, transform: Transform
) -> tuple[Float64_2D, Float64_1D]:
    """Gauss-Newton steps under a shrinking tolerance, in coordinates that run from -1 to 1 across the picture."""
    half = max(width, height) / 2
    from_unit = np.array([(half, 0, width / 2), (0, half, height / 2), (0, 0, 1)])
    stored = pairs.stored.copy()
    stored[:, :SIZE] -= from_unit[:2, 2]
    stored[:, :ANGLE] /= half
    entries, freedoms, errors = (rough @ from_unit).ravel(), _FREEDOMS[transform], np.empty(len(stored))
    scatter_px = 0.0
    for tolerance_px in _TOLERANCES_PX:
        normal, gradient = _linearise(stored, pairs.seen, entries, max(tolerance_px, scatter_px), errors)
        near = np.sort(errors[errors < math.inf])
        scatter_px = min(_SCATTER_MEDIANS * near[len(near) // 2], _TOLERANCES_PX[0]) if len(near) else 0.0
        pull = freedoms @ (gradient - _FLATNESS @ entries[:8])
        normal += _FLATNESS + _DAMPING * (1 + normal.trace())
        entries[:8] += np.linalg.solve(freedoms @ normal @ freedoms.T, pull) @ freedoms
    return entries.reshape(3, 3) @ np.linalg.inv(from_unit), errors


def _one_to_one(pairs: Pairs, errors: Float64_1D) -> Pairs:
    """The pairs that fit; of those that share a place on either side, only the best."""
    rows = np.flatnonzero(errors < _TOLERANCES_PX[-1])
    rows = rows[np.argsort(errors[rows], kind="stable")]
    for side, cell_px in ((pairs.stored, 1), (pairs.seen, _SAME_POINT_PX)):
        places = np.floor(side[rows, :SIZE] / cell_px) @ (1, 1 << 24)
        rows = rows[np.sort(np.unique(places, return_index=True)[1])]
    return pairs.chosen(rows)


@kernel
def _linearise(
    stored: Float32_2D, seen: Float32_2D, h: Float64_1D, tolerance_px: float, errors: Float64_1D
) -> tuple[Float64_2D, Float64_1D]:
    """The normal equations for a step in the homography's entries `h`, under Tukey's weights. It fills `errors`."""
    normal, gradient = np.zeros((8, 8)), np.zeros(8)
    for pair in range(len(stored)):
        x, y = np.float64(stored[pair, X]), np.float64(stored[pair, Y])
        nearness = 1 / (h[6] * x + h[7] * y + 1)
        u, v = (h[0] * x + h[1] * y + h[2]) * nearness, (h[3] * x + h[4] * y + h[5]) * nearness
        miss_u, miss_v, slack = seen[pair, X] - u, seen[pair, Y] - v, 1 + seen[pair, SIZE] / _SLACK_SIZE_PX
        error = math.sqrt(miss_u**2 + miss_v**2) / slack
        jacobian = h[0] - u * h[6], h[1] - u * h[7], h[3] - v * h[6], h[4] - v * h[7]  # but for `nearness`
        scale = seen[pair, SIZE] / stored[pair, SIZE] / nearness
        errors[pair] = math.inf
        if error < _TOLERANCES_PX[0] and _agrees(jacobian, stored[pair, ANGLE], seen[pair, ANGLE], scale):
            errors[pair] = error
            weight = (max(1 - (error / tolerance_px) ** 2, 0) * nearness / slack) ** 2
            of_u, of_v = (x, y, 1.0, 0.0, 0.0, 0.0, -u * x, -u * y), (0.0, 0.0, 0.0, x, y, 1.0, -v * x, -v * y)
            for row in range(8):
                gradient[row] += weight * (of_u[row] * miss_u + of_v[row] * miss_v) / nearness
                for column in range(8):
                    normal[row, column] += weight * (of_u[row] * of_u[column] + of_v[row] * of_v[column])
    return normal, gradient


@inlined
def _agrees(jacobian: tuple[float, float, float, float], stored_deg: float, seen_deg: float, scale: float) -> bool:
    """Whether a keypoint's size and angle change as the transform says. A gradient maps by the inverse transpose."""
    ux, uy, vx, vy = jacobian
    right, up = math.cos(math.radians(stored_deg)), math.sin(math.radians(stored_deg))
    turn_deg = math.degrees(math.atan2(uy * right + ux * up, vy * right + vx * up)) - seen_deg
    area_ratio = (ux * vy - uy * vx) / scale**2
    sizes_agree = 1 / _MOST_SIZE_RATIO**2 < area_ratio < _MOST_SIZE_RATIO**2
    return sizes_agree and abs((turn_deg + 180) % 360 - 180) < _MOST_TURN_DEG
