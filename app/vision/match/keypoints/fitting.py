"""Growing a rough placement over all the pairs of keypoints, by robust least squares.

A pair counts only if its keypoints' sizes and angles agree with the transform too.
"""

import math
from typing import Literal

import numpy as np

from app.vision.core.arrays import Array, Float64_1D, Float64_2D
from app.vision.core.equations import solve
from app.vision.core.kernel import borrowing, inlined, kernel
from app.vision.describe.keypoints import ANGLE, SIZE, X, Y
from app.vision.match.keypoints.pairing import Pairs

Transform = Literal["similarity", "affine", "homography"]

WIDEST_PX, NARROWEST_PX = 12.0, 2.5

_TOLERANCES_PX = (WIDEST_PX, WIDEST_PX, 8.0, 6.0, 4.0, 3.0, NARROWEST_PX, NARROWEST_PX)
_FREEDOMS: dict[Transform, Array] = {
    "similarity": np.array([[1, 0, 0, 0, 1, 0, 0, 0], [0, -1, 0, 1, 0, 0, 0, 0], np.eye(8)[2], np.eye(8)[5]]),
    "affine": np.eye(8)[:6],
    "homography": np.eye(8),
}
"""The directions in which the first eight entries of a homography may move."""
_FLATNESS = 25
"""A weak belief in no perspective, so that a few pairs close together give an affine transform and not a wild one."""
_DAMPING = 1e-10  # collinear pairs leave some directions free
_SCATTER_MEDIANS = 3  # the fit's tolerance stays this wide, or it would cling to one part of a bent or moving object
_SLACK_SIZE_PX = 24  # a keypoint of this size is placed half as well as a tiny one
_MOST_TURN_DEG, _MOST_SIZE_RATIO = 35, 2


def fitted(
    pairs: Pairs, rough: Float64_2D, width: int, height: int, transform: Transform
) -> tuple[Float64_2D, Float64_1D]:
    """The homography, and each pair's error: infinite beyond `WIDEST_PX`. It is fitted in coordinates from -1 to 1."""
    half, middle = max(width, height) / 2, (width / 2, height / 2)
    entries = (rough @ np.array([(half, 0, middle[0]), (0, half, middle[1]), (0, 0, 1)])).ravel()
    errors = _descend(pairs, middle, half, _FREEDOMS[transform], entries)
    to_unit = np.array([(1 / half, 0, -middle[0] / half), (0, 1 / half, -middle[1] / half), (0, 0, 1)])
    return entries.reshape(3, 3) @ to_unit, errors


@kernel
def _descend(pairs: Pairs, middle: tuple[float, float], half: float, freedoms: Float64_2D, h: Float64_1D) -> Float64_1D:
    """Gauss-Newton steps in the homography's entries `h`, under Tukey's weights and a shrinking tolerance."""
    (stored, seen), scatter_px = pairs, 0.0
    errors, system = np.empty(len(stored)), np.empty((8, 9))  # the normal equations, with their right-hand side
    reduced = np.empty((len(freedoms), len(freedoms) + 1))
    for least_px in _TOLERANCES_PX:
        system.fill(0)
        for pair in range(len(stored)):
            x, y = (stored[pair, X] - middle[0]) / half, (stored[pair, Y] - middle[1]) / half
            nearness = 1 / (h[6] * x + h[7] * y + 1)
            u, v = (h[0] * x + h[1] * y + h[2]) * nearness, (h[3] * x + h[4] * y + h[5]) * nearness
            miss_u, miss_v, slack = seen[pair, X] - u, seen[pair, Y] - v, 1 + seen[pair, SIZE] / _SLACK_SIZE_PX
            error = math.sqrt(miss_u**2 + miss_v**2) / slack
            jacobian = h[0] - u * h[6], h[1] - u * h[7], h[3] - v * h[6], h[4] - v * h[7]  # but for `nearness`
            scale = seen[pair, SIZE] * half / stored[pair, SIZE] / nearness
            errors[pair] = math.inf
            if error < WIDEST_PX and _agrees(jacobian, stored[pair, ANGLE], seen[pair, ANGLE], scale):
                errors[pair] = error
                weight = (max(1 - (error / max(least_px, scatter_px)) ** 2, 0) * nearness / slack) ** 2
                of_u = x, y, 1.0, 0.0, 0.0, 0.0, -u * x, -u * y, miss_u / nearness
                of_v = 0.0, 0.0, 0.0, x, y, 1.0, -v * x, -v * y, miss_v / nearness
                for row in range(8):
                    for column in range(9):
                        system[row, column] += weight * (of_u[row] * of_u[column] + of_v[row] * of_v[column])
        scatter_px = min(_SCATTER_MEDIANS * _median(errors), WIDEST_PX)
        _step(system, freedoms, reduced, h)
    return errors


@borrowing
def _step(system: Float64_2D, freedoms: Float64_2D, reduced: Float64_2D, h: Float64_1D) -> None:
    """Solve along the `freedoms`."""
    count, trace = len(freedoms), 1.0
    for entry in range(8):
        trace += system[entry, entry]
    for entry in range(8):
        belief = _FLATNESS if entry >= 6 else 0
        system[entry, entry] += belief + _DAMPING * trace
        system[entry, 8] -= belief * h[entry]
    for row in range(count):
        for column in range(count + 1):
            reduced[row, column] = 0
        for one in range(8):
            reduced[row, count] += freedoms[row, one] * system[one, 8]
            for column in range(count if freedoms[row, one] else 0):
                for other in range(8):
                    reduced[row, column] += freedoms[row, one] * system[one, other] * freedoms[column, other]
    solve(reduced)
    for row in range(count):
        for entry in range(8):
            h[entry] += reduced[row, count] * freedoms[row, entry]


@borrowing
def _median(errors: Float64_1D) -> float:
    """Of the finite ones, by bisection, to a hundredth of a pixel."""
    low, high = 0.0, WIDEST_PX
    for _ in range(10):
        middle, surplus = (low + high) / 2, 0
        for error in errors:
            surplus += 2 * (error < middle) - (error < WIDEST_PX)
        low, high = (low, middle) if surplus > 0 else (middle, high)
    return low


@inlined
def _agrees(jacobian: tuple[float, float, float, float], stored_deg: float, seen_deg: float, scale: float) -> bool:
    """Whether a keypoint's size and angle change as the transform says. A gradient maps by the inverse transpose."""
    ux, uy, vx, vy = jacobian
    right, up = math.cos(math.radians(stored_deg)), math.sin(math.radians(stored_deg))
    turn_deg = math.degrees(math.atan2(uy * right + ux * up, vy * right + vx * up)) - seen_deg
    area_ratio = (ux * vy - uy * vx) / scale**2
    sizes_agree = 1 / _MOST_SIZE_RATIO**2 < area_ratio < _MOST_SIZE_RATIO**2
    return sizes_agree and abs((turn_deg + 180) % 360 - 180) < _MOST_TURN_DEG
