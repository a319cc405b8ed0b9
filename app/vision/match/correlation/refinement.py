"""Moving a pose to the best one nearby.

The steps are inverse compositional Gauss-Newton with gain and bias (Baker and Matthews, "Lucas-Kanade 20 years on",
2004). That maximises the correlation coefficient, so the other metrics go on with a compass search on their own score.
"""

import math
from typing import NamedTuple

import numpy as np

from app.vision.core.arrays import Float64_1D, Float64_2D
from app.vision.core.kernel import borrowing, kernel
from app.vision.core.vectors import load, store
from app.vision.match.correlation.comparison import Comparison, Pose, compare
from app.vision.match.correlation.samples import BIAS, CHANGES, LANES, VALUE, field, multiply
from app.vision.match.pose.poses import ANGLE, SCALE, PoseRange, X, Y

_MOST_STEPS, _MOST_MOVES = 10, 24
_HOPE, _LEEWAY = 3, 0.02  # a pose is given up if thrice its last gain, or the next one, would leave it short
_ROUNDING_BIAS = 0.005  # interpolation blurs, which moves the score's peak a little off the true pose
_NOISE_SHARE = 1e-3  # of what a score lacks of 1: a step that gains less only fits the noise
_FENCE_GIVE_PX = 0.4

# For `climb`, in samples: turns and zooms, shifts, and diagonal shifts.
_AXES = np.kron(np.eye(4), [[-1], [1]])
_MOVES = np.vstack([_AXES[4:], _AXES[:4], _AXES[[0, 0, 1, 1]] + _AXES[[2, 3, 2, 3]]])


class Moves(NamedTuple):
    """Some rows of `_MOVES`."""

    first: int
    end: int


NO_MOVES, ANY_MOVES, SHIFTS, SHIFTS_AND_DIAGONALS = Moves(0, 0), Moves(0, 8), Moves(4, 8), Moves(4, 12)


class Fence(NamedTuple):
    allowed: PoseRange
    inset: tuple[float, float]
    """How far the template's middle must stay from the frame, across and down, at a scale of 1."""


@borrowing
def refine(
    comparison: Comparison,
    fence: Fence,
    solver: Float64_2D,
    start: Pose,
    floor: float,
    precision: float,
    products: Float64_1D,
) -> tuple[Pose, float]:
    """Until its steps are under `precision` samples, or it plainly won't reach `floor`. `products` is overwritten."""
    groups, scratch = comparison.samples.groups, comparison.scratch
    pose = best = _fenced(comparison, fence, start)
    best_score = -np.inf
    for _ in range(_MOST_STEPS):
        score, gain, bias, variation = compare(comparison, pose)
        progress = score - best_score
        if progress > 0:
            best, best_score = pose, score
        if progress < -_ROUNDING_BIAS or score + _HOPE * max(progress, 0) < floor:
            break
        for group in range(len(groups)):
            residual = load(scratch.pixels, group * LANES, LANES) * gain + bias - field(groups, group, VALUE)
            store(scratch.pixels, group * LANES, residual * load(scratch.inside, group * LANES, LANES))
        multiply(comparison.samples, scratch.pixels, products)
        step = (
            _step(solver[X], products),
            _step(solver[Y], products),
            _step(solver[ANGLE], products),
            _step(solver[SCALE], products),
        )
        length = hope = 0.0
        for axis in range(BIAS):
            length += step[axis] ** 2
            hope += abs(step[axis] * products[axis]) / (2 * variation)  # what the step should add to the score
        length = math.sqrt(length)
        if score + _HOPE * hope + _LEEWAY < floor or not math.isfinite(length):
            break
        pose = _moved(comparison, fence, pose, step, 1 / max(length, 1))  # the slopes hold for about one sample
        if length < precision or hope < _NOISE_SHARE * (1 - score):
            return pose, score
    return best, best_score


@kernel
def climb(comparison: Comparison, fence: Fence, start: Pose, moves: Moves, stride: float) -> tuple[Pose, float]:
    """Make whichever of `moves` helps most, for as long as one does. Returns the pose and its score."""
    pose = best = _fenced(comparison, fence, start)
    best_score = -np.inf
    for made in range(_MOST_MOVES):
        for move in range(moves.first - (made == 0), moves.end):  # the first round also scores the start
            step = _MOVES[move, X], _MOVES[move, Y], _MOVES[move, ANGLE], _MOVES[move, SCALE]
            tried = pose if move < moves.first else _moved(comparison, fence, pose, step, stride)
            score = compare(comparison, tried)[0] if move < moves.first or tried != pose else best_score
            if score > best_score:
                best, best_score = tried, score
        if best == pose:
            break
        pose = best
    return best, best_score


@borrowing
def _step(weights: Float64_1D, products: Float64_1D) -> float:
    step = 0.0
    for change in range(CHANGES):
        step -= weights[change] * products[change]
    return step


@borrowing
def _moved(comparison: Comparison, fence: Fence, pose: Pose, step: Pose, times: float) -> Pose:
    """A step is in the template's frame: how many samples it shifts, and how many its rim turns and grows."""
    (x, y, angle, scale), samples = pose, comparison.samples
    reach_px, share = times * scale * samples.spacing, times / samples.radius
    cos, sin = reach_px * math.cos(angle), reach_px * math.sin(angle)
    x, y = x + cos * step[X] + sin * step[Y], y - sin * step[X] + cos * step[Y]
    return _fenced(comparison, fence, (x, y, angle + share * step[ANGLE], scale * (1 + share * step[SCALE])))


@borrowing
def _fenced(comparison: Comparison, fence: Fence, pose: Pose) -> Pose:
    """The nearest pose that is allowed."""
    (width, height), (allowed, inset) = comparison.image_size, fence
    scale = min(max(pose[SCALE], allowed.min_scale), allowed.max_scale)
    left, top = scale * inset[0] - 0.5 - _FENCE_GIVE_PX, scale * inset[1] - 0.5 - _FENCE_GIVE_PX
    x, y = min(max(pose[X], left), width - 1 - left), min(max(pose[Y], top), height - 1 - top)
    return x, y, min(max(pose[ANGLE], allowed.min_angle), allowed.max_angle), scale
