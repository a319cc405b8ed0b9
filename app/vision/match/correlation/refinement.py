"""Scoring a template at any pose, and moving the pose to the best one nearby.

The steps are inverse compositional Gauss-Newton with gain and bias (Baker and Matthews, "Lucas-Kanade 20 years on",
2004). That maximises the correlation coefficient, so the other metrics go on with a compass search on their own score.
"""

import math
from typing import NamedTuple

import numpy as np

from app.vision.core.arrays import Float32_1D, Float32_2D, Float64_1D, Float64_2D, Uint8_2D, Uint32_2D
from app.vision.core.kernel import inlined, kernel
from app.vision.match.correlation.metrics import ABSOLUTE_DIFFERENCE, MID_GREY, Metric, score_of
from app.vision.match.correlation.patch import ACROSS, CONSTANT, DOWN, VALUE
from app.vision.match.pose.poses import ANGLE, SCALE, SCORE, PoseRange, X, Y

_MOST_STEPS, _MOST_MOVES = 10, 24
_HOPE, _LEEWAY = 3, 0.02  # a pose is given up if thrice its last gain, or the next one, would leave it short
_BLOCK = 1024  # samples summed in single precision
_ROUNDING_BIAS = 0.005  # interpolation blurs, which moves the score's peak a little off the true pose

# Moves for `climb`, in samples.
ANY_MOVES = np.kron(np.eye(4), [[-1], [1]])
NO_MOVES, SHIFTS = ANY_MOVES[:0], ANY_MOVES[:4]
SHIFTS_AND_DIAGONALS = np.vstack([SHIFTS, SHIFTS[[0, 0, 1, 1]] + SHIFTS[[2, 3, 2, 3]]])

NO_FENCE = (-math.inf, -math.inf)
_FENCE_GIVE_PX = 0.4

Pose = tuple[float, float, float, float]


class Comparison(NamedTuple):
    """A patch, and the level of the image that it is compared with."""

    level: Uint8_2D
    step_px: float
    image_size: tuple[int, int]
    samples: Float32_2D
    spacing: float
    radius: float
    metric: Metric
    allowed: PoseRange
    fence: tuple[float, float] = NO_FENCE
    """How far the template's middle must stay from the frame, across and down, at a scale of 1."""


class Scratch(NamedTuple):
    pixels: Float32_1D
    """The image's value under each sample."""
    inside: Float32_1D
    """1 for each sample that is inside the frame, else 0."""
    fractions: Float32_2D
    words: Uint32_2D


@inlined
def _scratch(comparison: Comparison) -> Scratch:
    count = comparison.samples.shape[1]
    pixels, inside = np.empty(count, np.float32), np.empty(count, np.float32)
    return Scratch(pixels, inside, np.empty((2, _BLOCK), np.float32), np.empty((2, _BLOCK), np.uint32))


@kernel
def refine(comparison: Comparison, solver: Float64_2D, poses: Float64_2D, floors: Float64_1D, precision: float) -> None:
    """Move and score `poses` in place, until their steps are under `precision` samples."""
    scratch, products, step = _scratch(comparison), np.empty(ACROSS), np.empty(CONSTANT)
    for index in range(len(poses)):
        row, floor = poses[index], floors[index]
        pose = best = _fenced(comparison, (row[X], row[Y], row[ANGLE], row[SCALE]))
        best_score = -np.inf
        for _ in range(_MOST_STEPS):
            score, gain, bias, variation = _compare(comparison, pose, scratch)
            progress = score - best_score
            if progress > 0:
                best, best_score = pose, score
            if progress < -_ROUNDING_BIAS or score + _HOPE * max(progress, 0) < floor:
                break
            _multiply_residual(comparison.samples, scratch, gain, bias, products)
            length = hope = 0.0
            for axis in range(CONSTANT):
                step[axis] = 0
                for change in range(ACROSS):
                    step[axis] -= solver[axis, change] * products[change]
                length += step[axis] ** 2
                hope += abs(step[axis] * products[axis]) / (2 * variation)  # what the step should add to the score
            length = math.sqrt(length)
            if score + _HOPE * hope + _LEEWAY < floor or not math.isfinite(length):
                break
            trusted = 1 / max(length, 1)  # the slopes hold for about one sample
            pose = _moved(comparison, pose, (step[0], step[1], step[2], step[3]), trusted)
            if length < precision:
                best, best_score = pose, score
                break
        row[X], row[Y], row[ANGLE], row[SCALE] = best
        row[SCORE] = best_score


@kernel
def climb(comparison: Comparison, poses: Float64_2D, moves: Float64_2D) -> None:
    """Score `poses` in place, after making whichever of `moves` helps most, for as long as one does."""
    scratch = _scratch(comparison)
    for row in poses:
        pose = best = _fenced(comparison, (row[X], row[Y], row[ANGLE], row[SCALE]))
        best_score = _compare(comparison, pose, scratch)[0]
        for _ in range(_MOST_MOVES):
            for move in moves:
                tried = _moved(comparison, pose, (move[X], move[Y], move[ANGLE], move[SCALE]), 1.0)
                score = _compare(comparison, tried, scratch)[0] if tried != pose else best_score
                if score > best_score:
                    best, best_score = tried, score
            if best == pose:
                break
            pose = best
        row[X], row[Y], row[ANGLE], row[SCALE] = best
        row[SCORE] = best_score


@inlined
def _moved(comparison: Comparison, pose: Pose, step: Pose, times: float) -> Pose:
    """A step is in the template's frame: how many samples it shifts, and how many its rim turns and grows."""
    x, y, angle, scale = pose
    reach_px = times * scale * comparison.spacing
    cos, sin = reach_px * math.cos(angle), reach_px * math.sin(angle)
    x, y = x + cos * step[X] + sin * step[Y], y - sin * step[X] + cos * step[Y]
    angle, scale = (
        angle + times * step[ANGLE] / comparison.radius,
        scale * (1 + times * step[SCALE] / comparison.radius),
    )
    return _fenced(comparison, (x, y, angle, scale))


@inlined
def _fenced(comparison: Comparison, pose: Pose) -> Pose:
    """The nearest pose that is allowed."""
    (width, height), allowed = comparison.image_size, comparison.allowed
    scale = min(max(pose[SCALE], allowed.min_scale), allowed.max_scale)
    left, top = scale * comparison.fence[0] - 0.5 - _FENCE_GIVE_PX, scale * comparison.fence[1] - 0.5 - _FENCE_GIVE_PX
    x, y = min(max(pose[X], left), width - 1 - left), min(max(pose[Y], top), height - 1 - top)
    return x, y, min(max(pose[ANGLE], allowed.min_angle), allowed.max_angle), scale


@kernel
def _compare(comparison: Comparison, pose: Pose, scratch: Scratch) -> tuple[float, float, float, float]:
    """The score; the gain and bias that liken the image to the template; the template's sum of squared deviations."""
    samples, metric = comparison.samples, comparison.metric
    count = total = square = joint = image_total = image_square = np.float64(0)
    absolute = metric.kind == ABSOLUTE_DIFFERENCE
    for start in range(0, samples.shape[1], _BLOCK):
        _sample(comparison, pose, start, scratch)
        values, pixels, inside = samples[VALUE, start : start + _BLOCK], scratch.pixels[start:], scratch.inside[start:]
        seen = sum_t = sum_tt = sum_ti = sum_i = sum_ii = np.float32(0)
        for at in range(len(values)):
            value, pixel = values[at] * inside[at], pixels[at] * inside[at]
            seen, sum_t, sum_tt = seen + inside[at], sum_t + value, sum_tt + value * value
            sum_ti += abs(value - pixel) if absolute else value * pixel
            sum_i, sum_ii = sum_i + pixel, sum_ii + pixel * pixel
        count, total, square = count + seen, total + sum_t, square + sum_tt
        joint, image_total, image_square = joint + sum_ti, image_total + sum_i, image_square + sum_ii
    if count < comparison.allowed.min_visible * samples.shape[1]:
        return -1.0, 0.0, 0.0, 1.0
    variation = max(float(square - total**2 / count), 1e-3)
    gain = math.sqrt(variation / max(image_square - image_total**2 / count, 1))
    score = score_of(metric, (count, total, square), (joint, image_total, image_square))
    return score, gain, (total - gain * image_total) / count, variation


@inlined
def _sample(comparison: Comparison, pose: Pose, start: int, scratch: Scratch) -> None:
    """Interpolate a block of samples. In three loops, so that all but the fetching of pixels is vectorised."""
    level, step_px, (image_width, image_height), samples, spacing, _, _, _, _ = comparison
    (height, width), zoom = level.shape, pose[SCALE] * spacing / step_px
    cos, sin = np.float32(zoom * math.cos(pose[ANGLE])), np.float32(zoom * math.sin(pose[ANGLE]))
    # Coordinates are measured from a pixel near the pose, where single precision is enough.
    near_x, near_y = int(pose[X] / step_px), int(pose[Y] / step_px)
    x, y = np.float32(pose[X] / step_px - near_x), np.float32(pose[Y] / step_px - near_y)
    first_x, last_x = np.float32(-near_x), np.float32(width - 1 - near_x)
    first_y, last_y = np.float32(-near_y), np.float32(height - 1 - near_y)
    left, right = np.float32(-0.75 - near_x), np.float32((image_width - 1) / step_px + 0.75 - near_x)
    top, bottom = np.float32(-0.75 - near_y), np.float32((image_height - 1) / step_px + 0.75 - near_y)
    next_x, next_y = np.uint64(width > 1), np.uint64(width if height > 1 else 0)
    last_cell_x, last_cell_y = last_x - np.float32(width > 1), last_y - np.float32(height > 1)

    us, vs, inside = samples[ACROSS, start : start + _BLOCK], samples[DOWN, start:], scratch.inside[start:]
    across, down, cells, quads = scratch.fractions[0], scratch.fractions[1], scratch.words[0], scratch.words[1]
    for at in range(len(us)):
        column, row = x + cos * us[at] + sin * vs[at], y - sin * us[at] + cos * vs[at]
        inside[at] = (column > left) & (column < right) & (row > top) & (row < bottom)
        column, row = min(max(column, first_x), last_x), min(max(row, first_y), last_y)
        cell_x, cell_y = min(np.floor(column), last_cell_x), min(np.floor(row), last_cell_y)
        across[at], down[at] = column - cell_x, row - cell_y
        cells[at] = (np.int32(cell_y) + near_y) * width + np.int32(cell_x) + near_x

    flat = level.reshape(-1)
    for at in range(len(us)):
        upper, lower = np.uint64(cells[at]), cells[at] + next_y
        quads[at] = flat[upper] | flat[upper + next_x] << 8 | flat[lower] << 16 | flat[lower + next_x] << 24

    pixels = scratch.pixels[start:]
    for at in range(len(us)):
        quad = quads[at]
        above, below = np.float32(np.uint8(quad)), np.float32(np.uint8(quad >> 16))
        above += across[at] * (np.float32(np.uint8(quad >> 8)) - above)
        below += across[at] * (np.float32(np.uint8(quad >> 24)) - below)
        pixels[at] = above + down[at] * (below - above) - MID_GREY


@inlined
def _multiply_residual(samples: Float32_2D, scratch: Scratch, gain: float, bias: float, products: Float64_1D) -> None:
    """Its products with the first six rows of `samples`. It overwrites the pixels."""
    values, residual, inside = samples[VALUE], scratch.pixels, scratch.inside
    for at in range(len(values)):
        residual[at] = inside[at] * (np.float32(gain) * residual[at] + np.float32(bias) - values[at])
    for change in range(ACROSS):
        changes, product = samples[change], np.float32(0)
        for at in range(len(values)):
            product += changes[at] * residual[at]
        products[change] = product
