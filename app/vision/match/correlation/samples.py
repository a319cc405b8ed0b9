"""A patch as a list of samples, which can be laid on the image at any pose, and what they say of a small move."""

import math
from typing import NamedTuple

import numpy as np

from app.vision.core.arrays import Float32_1D, Float32_2D, Float64_1D, Float64_2D
from app.vision.core.equations import solve
from app.vision.core.kernel import borrowing, inlined, kernel
from app.vision.core.vectors import Lanes, aligned_empty, filled, load, store, total
from app.vision.match.correlation.metrics import MID_GREY
from app.vision.match.correlation.patches import Patch

LANES = 16
ACROSS, DOWN, VALUE, SLOPE_X, SLOPE_Y, FIELDS = range(6)
SHIFT_X, SHIFT_Y, TURN, ZOOM, BIAS, GAIN, CHANGES = range(7)
"""The ways in which a copy may differ from the template."""

MOST_SAMPLES = 1 << 16
NOWHERE = 1e9
"""Where the samples lie that fill the last group."""

_SAMPLES_PER_KURTOSIS = 256
_VAGUE = 0.08  # stiffness along the weakest move, over that along the strongest
_DAMPING, _VAGUE_DAMPING = 1e-4, 0.1


class Samples(NamedTuple):
    groups: Float32_2D
    """A row for each `LANES` samples: all their values of one field, then of the next."""
    count: int  # type: ignore[assignment]
    spacing: float
    radius: float
    width: int
    """If they are every pixel of the patch, in reading order, its width; otherwise 0."""


@inlined
def room_for(groups: int) -> Float32_2D:
    return aligned_empty(groups * FIELDS * LANES, np.float32).reshape(groups, FIELDS * LANES)


@inlined
def field(groups: Float32_2D, group: int, name: int) -> Lanes:
    return load(groups, (group * FIELDS + name) * LANES, LANES)


@inlined
def sketch_size(patch: Patch) -> int:
    """As many samples as tell the score to a few hundredths. Sparse detail, such as text, needs more."""
    most = int(_SAMPLES_PER_KURTOSIS * max(patch.kurtosis, 2))
    return min(most if patch.variance and 2 * most < patch.count else patch.count, MOST_SAMPLES)


@kernel
def samples_of(patch: Patch, most: int, groups: Float32_2D) -> Samples:
    """Every shown value, or an even scatter of no more than `most`, written to the start of `groups`."""
    values, shown, (height, width) = patch.values, patch.shown, patch.values.shape
    stride = max(math.ceil(patch.count / max(most, 1)), 1)
    while math.gcd(stride, width) > 1:  # or whole columns would be missed
        stride += 1
    is_solid = patch.count == values.size
    skip, wait, count, x = stride if is_solid else 1, 0, 0, 0
    for y in range(height):
        while x < width:
            if is_solid or shown[y, x]:
                if wait <= 0:
                    _describe(patch, is_solid, x, y, groups[count // LANES], count % LANES)
                    count, wait = count + 1, stride
                wait -= skip
            x += skip
        x -= width
    for lane in range(count % LANES or LANES, LANES):
        for name in range(FIELDS):
            groups[count // LANES, name * LANES + lane] = NOWHERE if name == ACROSS else 0
    radius = max(math.hypot(width - 1, height - 1) / 2, 1.0)
    return Samples(groups[: -(-count // LANES)], count, patch.spacing, radius, width if count == values.size else 0)


@borrowing
def _describe(patch: Patch, is_solid: bool, x: int, y: int, group: Float32_1D, lane: int) -> None:
    """Slopes are one-sided beside an edge or a hidden pixel."""
    values, shown, (height, width) = patch.values.flat, patch.shown.flat, patch.values.shape
    here, one, row = np.uint64(y * width + x), np.uint64(1), np.uint64(width)
    left = here - one if x > 0 and (is_solid or shown[here - one]) else here
    right = here + one if x + 1 < width and (is_solid or shown[here + one]) else here
    up = here - row if y > 0 and (is_solid or shown[here - row]) else here
    down = here + row if y + 1 < height and (is_solid or shown[here + row]) else here
    slope_x = (np.float32(values[right]) - np.float32(values[left])) * np.float32(0.5 if left < here < right else 1)
    slope_y = (np.float32(values[down]) - np.float32(values[up])) * np.float32(0.5 if up < here < down else 1)
    group[ACROSS * LANES + lane], group[DOWN * LANES + lane] = x - (width - 1) / 2, y - (height - 1) / 2
    group[SLOPE_X * LANES + lane], group[SLOPE_Y * LANES + lane] = slope_x, slope_y
    group[VALUE * LANES + lane] = np.float32(values[here]) - MID_GREY


@borrowing
def multiply(samples: Samples, residual: Float32_1D, products: Float64_1D) -> None:
    """A residual's product with the effect of each change. It must be 0 beyond the samples' count."""
    groups = samples.groups
    shift_x = shift_y = turn = zoom = bias = gain = filled(np.float32(0), LANES)
    for group in range(len(groups)):
        errors, u, v = load(residual, group * LANES, LANES), field(groups, group, ACROSS), field(groups, group, DOWN)
        along_x, along_y = errors * field(groups, group, SLOPE_X), errors * field(groups, group, SLOPE_Y)
        shift_x, shift_y = shift_x + along_x, shift_y + along_y
        turn, zoom = turn + (along_x * v - along_y * u), zoom + (along_x * u + along_y * v)
        bias, gain = bias + errors, gain + errors * field(groups, group, VALUE)
    products[SHIFT_X], products[SHIFT_Y] = total(shift_x), total(shift_y)
    products[TURN], products[ZOOM] = total(turn) / samples.radius, total(zoom) / samples.radius
    products[BIAS], products[GAIN] = total(bias), total(gain)


@kernel
def write_solver(samples: Samples, turns: bool, zooms: bool, is_wary: bool, solver: Float64_2D) -> bool:
    """The matrix that turns a residual's products into a Gauss-Newton step. Returns whether some move hardly changes
    the samples: a shift along a straight edge, or a turn of a ring.

    If `is_wary`, such moves are left to a finer patch: a gear blurred to a ring must not turn to another tooth.
    """
    groups, free = samples.groups, (True, True, turns, zooms, True, True)
    effects = np.empty(len(groups) * LANES, np.float32)
    gram, system = np.zeros((CHANGES, CHANGES)), np.empty((CHANGES, CHANGES + 1))
    for change in range(CHANGES):
        if free[change]:
            for group in range(len(groups)):
                store(effects, group * LANES, _effect(samples, group, change))
            multiply(samples, effects, gram[change])
    gram[BIAS, BIAS] = samples.count
    is_vague = _is_vague(gram, turns)
    damping = (_VAGUE_DAMPING if is_wary and is_vague else _DAMPING) * (gram[0, 0] + gram[1, 1])
    for axis in range(BIAS):
        for row in range(CHANGES):
            for column in range(CHANGES):
                system[row, column] = gram[row, column] * free[column]
            system[row, row] += 1e-3 + 1e-5 * gram[row, row] + damping * (row < BIAS)
            system[row, CHANGES] = row == axis and free[axis]
        solve(system)
        for row in range(CHANGES):
            solver[axis, row] = system[row, CHANGES]
    return is_vague


@borrowing
def _effect(samples: Samples, group: int, change: int) -> Lanes:
    groups = samples.groups
    u, v = field(groups, group, ACROSS) / samples.radius, field(groups, group, DOWN) / samples.radius
    slope_x, slope_y = field(groups, group, SLOPE_X), field(groups, group, SLOPE_Y)
    if change in (SHIFT_X, SHIFT_Y):
        return slope_x if change == SHIFT_X else slope_y
    if change in (TURN, ZOOM):
        return slope_x * v - slope_y * u if change == TURN else slope_x * u + slope_y * v
    return field(groups, group, VALUE) if change == GAIN else filled(np.float32(1), LANES)


@borrowing
def _is_vague(gram: Float64_2D, turns: bool) -> bool:
    """By the eigenvalues for the shifts and the turn, in closed form (Smith, 1961)."""
    a, b, c = gram[0, 0], gram[1, 1], gram[TURN, TURN] if turns else (gram[0, 0] + gram[1, 1]) / 2
    mean, ab, ac, bc = (a + b + c) / 3, gram[0, 1], gram[TURN, 0], gram[TURN, 1]
    a, b, c = a - mean, b - mean, c - mean
    spread = math.sqrt((a * a + b * b + c * c) / 6 + (ab * ab + ac * ac + bc * bc) / 3)
    determinant = a * (b * c - bc * bc) - ab * (ab * c - bc * ac) + ac * (ab * bc - b * ac)
    angle = math.acos(min(max(determinant / (2 * spread**3 + 1e-30), -1), 1)) / 3
    weakest, strongest = mean + 2 * spread * math.cos(angle + math.tau / 3), mean + 2 * spread * math.cos(angle)
    return bool(weakest <= _VAGUE * strongest)
