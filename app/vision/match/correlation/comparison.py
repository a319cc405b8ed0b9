"""Scoring a template's samples at any pose."""

import math
from typing import NamedTuple

import numpy as np

from app.vision.core.arrays import Float32_1D, Int32_1D, Uint8_1D, Uint8_2D
from app.vision.core.kernel import borrowing, inlined
from app.vision.core.vectors import aligned_empty, converted, filled, load, part, store, total, where
from app.vision.match.correlation.metrics import ABSOLUTE_DIFFERENCE, MID_GREY, Metric, score_of
from app.vision.match.correlation.samples import ACROSS, DOWN, LANES, NOWHERE, VALUE, Samples, field
from app.vision.match.pose.levels import between
from app.vision.match.pose.poses import ANGLE, SCALE, X, Y

_GROUPS = 32  # of samples that are fetched at once, and summed in single precision
_BLOCK, _PAIRS = _GROUPS * LANES, 2 * LANES
_ZERO, _ONE = np.float32(0), np.float32(1)

Pose = tuple[float, float, float, float]


class Scratch(NamedTuple):
    pixels: Float32_1D
    """The image's value under each sample."""
    inside: Float32_1D
    """1 for each sample that is inside the frame, else 0."""
    fractions: Float32_1D
    cells: Int32_1D
    corners: Uint8_1D


class Comparison(NamedTuple):
    """Some samples, and the level of the image that they are compared with."""

    samples: Samples
    level: Uint8_2D
    step_px: float
    image_size: tuple[int, int]
    metric: Metric
    min_visible: float
    scratch: Scratch


@inlined
def scratch_for(count: int) -> Scratch:
    pixels, inside = aligned_empty(count + LANES, np.float32), aligned_empty(count + LANES, np.float32)
    pixels.fill(0)
    return Scratch(
        pixels,
        inside,
        aligned_empty(2 * _BLOCK, np.float32),
        np.empty(_BLOCK, np.int32),
        np.empty(4 * _BLOCK, np.uint8),
    )


@borrowing
def compare(comparison: Comparison, pose: Pose) -> tuple[float, float, float, float]:
    """The score; the gain and bias that liken the image to the template; the template's sum of squared deviations."""
    groups, metric, scratch = comparison.samples.groups, comparison.metric, comparison.scratch
    if not _sample_rows(comparison, pose):
        _sample_anywhere(comparison, pose)
    count = template_total = template_square = joint = image_total = image_square = np.float64(0)
    for first in range(0, len(groups), _GROUPS):
        seen = sum_t = sum_tt = sum_ti = sum_i = sum_ii = filled(_ZERO, LANES)
        for group in range(first, min(first + _GROUPS, len(groups))):
            inside = load(scratch.inside, group * LANES, LANES)
            value, pixel = field(groups, group, VALUE) * inside, load(scratch.pixels, group * LANES, LANES) * inside
            seen, sum_t, sum_tt = seen + inside, sum_t + value, sum_tt + value * value
            sum_ti += max(value - pixel, pixel - value) if metric.kind == ABSOLUTE_DIFFERENCE else value * pixel
            sum_i, sum_ii = sum_i + pixel, sum_ii + pixel * pixel
        count, template_total = count + total(seen), template_total + total(sum_t)
        template_square, joint = template_square + total(sum_tt), joint + total(sum_ti)
        image_total, image_square = image_total + total(sum_i), image_square + total(sum_ii)
    if count < max(comparison.min_visible * comparison.samples.count, 1):
        return -1.0, 0.0, 0.0, 1.0
    variation = max(float(template_square - template_total**2 / count), 1e-3)
    gain = math.sqrt(variation / max(image_square - image_total**2 / count, 1))
    score = score_of(metric, (count, template_total, template_square), (joint, image_total, image_square))
    return score, gain, (template_total - gain * image_total) / count, variation


@borrowing
def _sample_rows(comparison: Comparison, pose: Pose) -> bool:
    """If the samples lie as the level's pixels do, and well inside it, interpolate whole rows at once."""
    samples, level, step_px, _, _, _, scratch = comparison
    width, stride = samples.width, level.shape[1]
    if width < LANES or pose[ANGLE] != 0 or abs(pose[SCALE] * samples.spacing - step_px) > 1e-9:
        return False
    height = samples.count // width
    x, y = pose[X] / step_px - (width - 1) / 2, pose[Y] / step_px - (height - 1) / 2
    if not (0 <= x < stride - width and 0 <= y < len(level) - height):
        return False
    across, down = np.float32(x - int(x)), np.float32(y - int(y))
    for row in range(height):
        for start in range(0, width, LANES):
            column = min(start, width - LANES)
            at = (int(y) + row) * stride + int(x) + column
            above = between(load(level, at, LANES), load(level, at + 1, LANES), across)
            below = between(load(level, at + stride, LANES), load(level, at + stride + 1, LANES), across)
            store(scratch.pixels, row * width + column, between(above, below, down) - MID_GREY)
    for group in range(len(samples.groups)):
        store(scratch.inside, group * LANES, where(field(samples.groups, group, ACROSS) < NOWHERE, _ONE, _ZERO))
    return True


@borrowing
def _sample_anywhere(comparison: Comparison, pose: Pose) -> None:
    """A block at a time, in three loops, so that all but the fetching of pixels is done in lanes."""
    samples, level, step_px, (image_width, image_height), _, _, scratch = comparison
    (height, width), groups, zoom = level.shape, samples.groups, pose[SCALE] * samples.spacing / step_px
    cos, sin = zoom * math.cos(pose[ANGLE]), zoom * math.sin(pose[ANGLE])
    last_x, last_y = max(width - 2, 0), max(height - 2, 0)
    # Coordinates are measured from a pixel just beyond the samples, where single precision is enough.
    left = min(max(int(pose[X] / step_px - zoom * samples.radius), 0), last_x)
    top = min(max(int(pose[Y] / step_px - zoom * samples.radius), 0), last_y)
    right, bottom = (image_width - 1) / step_px - left, (image_height - 1) / step_px - top
    for first in range(0, len(groups), _GROUPS):
        count = min(_GROUPS, len(groups) - first)
        for group in range(count):
            u, v, at = field(groups, first + group, ACROSS), field(groups, first + group, DOWN), group * LANES
            x, y = u * cos + v * sin + (pose[X] / step_px - left), v * cos - u * sin + (pose[Y] / step_px - top)
            beyond = max(max(x - right, x * -1 - left), max(y - bottom, y * -1 - top))
            store(scratch.inside, first * LANES + at, where(beyond < 0.75, _ONE, _ZERO))
            x, y = min(max(x, 0), width - 1 - left), min(max(y, 0), height - 1 - top)
            column, row = min(converted(x, np.int32), last_x - left), min(converted(y, np.int32), last_y - top)
            store(scratch.fractions, at, x - column)
            store(scratch.fractions, _BLOCK + at, y - row)
            store(scratch.cells, at, row * width + column + (top * width + left))
        _fetch(level, count * LANES, scratch)
        for at in range(0, count * LANES, LANES):
            upper, lower = load(scratch.corners, 2 * at, _PAIRS), load(scratch.corners, 2 * (_BLOCK + at), _PAIRS)
            across, down = load(scratch.fractions, at, LANES), load(scratch.fractions, _BLOCK + at, LANES)
            above = between(part(upper, 0, 2), part(upper, 1, 2), across)
            below = between(part(lower, 0, 2), part(lower, 1, 2), across)
            store(scratch.pixels, first * LANES + at, between(above, below, down) - MID_GREY)


@borrowing
def _fetch(level: Uint8_2D, count: int, scratch: Scratch) -> None:
    """The pair of pixels at each cell, and the pair below."""
    width, below = level.shape[1], level.shape[1] if len(level) > 1 else 0
    for at in range(count):
        cell = scratch.cells[np.uint64(at)]
        store(scratch.corners, 2 * at, load(level, cell, 2) if width > 1 else filled(level[cell, 0], 2))
        lower = load(level, cell + below, 2) if width > 1 else filled(level[cell + below, 0], 2)
        store(scratch.corners, 2 * (_BLOCK + at), lower)
