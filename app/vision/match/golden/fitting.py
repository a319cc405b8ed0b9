"""Moving the reference until its landmarks agree with the image: first as a whole, and then at each knot."""

import numpy as np

from app.vision.core.arrays import Float32_1D, Float64_2D, Float64_3D
from app.vision.core.equations import solve
from app.vision.core.kernel import borrowing, inlined, kernel
from app.vision.match.golden.knots import span_of
from app.vision.match.golden.landmarks import LEVEL, SLOPE_X, SLOPE_Y, Landmarks, X, Y, compared, moved, sampled
from app.vision.match.least_squares import normal_equations

_STEPS, _SETTLED_PX, _MOST_TURN = 12, 0.03, 0.1
_ROUNDS, _MOST_BEND_PX = 2, 3.0
_NEIGHBOUR_SHARE = 0.166  # of a knot's equations, along each axis


@kernel
def fit_pose(marks: Landmarks, to_image: Float64_2D) -> float:
    """Shift, turn and zoom `to_image` in place, and return the correlation."""
    points, count, radius_px = marks.points, marks.points.shape[1], max(marks.reference.shape) * marks.step_px / 2
    middle_x = middle_y = agreement = 0.0
    for at in range(count):
        middle_x, middle_y = middle_x + points[X, at] / count, middle_y + points[Y, at] / count
    effects, straight = np.empty((4, count), np.float32), np.zeros((2, 2, 2))
    for at in range(count):
        x, y = (points[X, at] - middle_x) / radius_px, (points[Y, at] - middle_y) / radius_px
        dx, dy = points[SLOPE_X, at], points[SLOPE_Y, at]
        effects[0, at], effects[1, at], effects[2, at], effects[3, at] = dx, dy, dx * x + dy * y, dy * x - dx * y
    for _ in range(_STEPS):
        errors, weights, agreement = compared(marks, sampled(marks, to_image, straight, marks.image.shape))
        system = normal_equations(effects, weights, errors)
        damping = 1e-3 * (system[0, 0] + system[1, 1] + system[2, 2] + system[3, 3]) + 1e-9
        for row in range(4):  # a circle says nothing of the turn
            system[row, row] += damping
        solve(system)
        zoom = 1 - min(max(system[2, 4] / radius_px, -_MOST_TURN), _MOST_TURN)
        turn = -min(max(system[3, 4] / radius_px, -_MOST_TURN), _MOST_TURN)
        x = middle_x - system[0, 4] - zoom * middle_x + turn * middle_y
        y = middle_y - system[1, 4] - turn * middle_x - zoom * middle_y
        for row in range(2):
            along, across = to_image[row, 0], to_image[row, 1]
            to_image[row, 0], to_image[row, 1] = along * zoom + across * turn, across * zoom - along * turn
            to_image[row, 2] += along * x + across * y
        if (
            max(abs(system[0, 4]), abs(system[1, 4]), abs(system[2, 4]), abs(system[3, 4]))
            < _SETTLED_PX * marks.step_px
        ):
            break
    return agreement


@kernel
def fit_bend(marks: Landmarks, to_image: Float64_2D, shape: tuple[int, int], bend: Float64_3D) -> None:
    """In place: how much further than `to_image` says the reference moves at each knot."""
    rows, columns, _ = bend.shape
    for _ in range(_ROUNDS):
        errors, weights, _ = compared(marks, sampled(marks, to_image, bend, shape))
        _light_evenly(marks, weights, errors)
        sums = np.zeros((rows, columns, 5))
        _add_equations(marks, to_image, shape, weights, errors, sums)
        stiffness = 0.0
        for row in range(rows):
            for column in range(columns):
                stiffness += (sums[row, column, 0] + sums[row, column, 2]) / (rows * columns)
        for row in range(rows):
            for column in range(columns):
                xx, xy, yy = _near(sums, row, column, 0), _near(sums, row, column, 1), _near(sums, row, column, 2)
                damping = 0.05 * (xx + yy) + 0.02 * stiffness + 1e-9
                xx, yy, xe, ye = xx + damping, yy + damping, _near(sums, row, column, 3), _near(sums, row, column, 4)
                for axis, step in enumerate((yy * xe - xy * ye, xx * ye - xy * xe)):
                    shift = bend[row, column, axis] - step / (xx * yy - xy * xy)
                    bend[row, column, axis] = min(max(shift, -_MOST_BEND_PX), _MOST_BEND_PX)


@inlined
def _light_evenly(marks: Landmarks, weights: Float32_1D, errors: Float32_1D) -> None:
    """Take from the errors what light that varies smoothly would explain: at a soft edge that looks like a shift."""
    points, per_px = marks.points, np.float32(1 / (max(marks.reference.shape) * marks.step_px))
    effects, half = np.empty((6, len(errors)), np.float32), np.float32(0.5)
    for at in range(len(errors)):
        x, y, level = points[X, at] * per_px - half, points[Y, at] * per_px - half, points[LEVEL, at]
        effects[0, at], effects[1, at], effects[2, at] = level, level * x, level * y
        effects[3, at], effects[4, at], effects[5, at] = level * x * x, level * x * y, level * y * y
    system = normal_equations(effects, weights, errors)
    for term in range(len(effects)):
        system[term, term] += 1
    solve(system)
    for term in range(len(effects)):
        share = np.float32(system[term, -1])
        for at in range(len(errors)):
            errors[at] -= share * effects[term, at]


@borrowing
def _add_equations(
    marks: Landmarks,
    to_image: Float64_2D,
    shape: tuple[int, int],
    weights: Float32_1D,
    errors: Float32_1D,
    sums: Float64_3D,
) -> None:
    """The terms of each knot's normal equations."""
    points = marks.points
    for first in range(0, len(errors), 3):
        xx = xy = yy = xe = ye = 0.0
        for at in range(first, first + 3):
            dx = to_image[0, 0] * points[SLOPE_X, at] + to_image[0, 1] * points[SLOPE_Y, at]
            dy = to_image[1, 0] * points[SLOPE_X, at] + to_image[1, 1] * points[SLOPE_Y, at]
            weight, error = weights[at], weights[at] * errors[at]
            xx, xy, yy = xx + weight * dx * dx, xy + weight * dx * dy, yy + weight * dy * dy
            xe, ye = xe + error * dx, ye + error * dy
        x, y = moved(to_image, points[X, first + 1], points[Y, first + 1])
        (row, down), (column, across) = span_of(y, shape[0], sums.shape[0]), span_of(x, shape[1], sums.shape[1])
        for corner in range(4):
            share = (down if corner // 2 else 1 - down) * (across if corner % 2 else 1 - across)
            for term, product in enumerate((xx, xy, yy, xe, ye)):
                sums[row + corner // 2, column + corner % 2, term] += share * product


@borrowing
def _near(sums: Float64_3D, row: int, column: int, term: int) -> float:
    """Blurred with the neighbouring knots', which are mirrored at the rim."""
    last_row, last_column, total = sums.shape[0] - 1, sums.shape[1] - 1, 0.0
    for near in range(9):
        down, across = near // 3 - 1, near % 3 - 1
        share = (_NEIGHBOUR_SHARE if down else 1 - 2 * _NEIGHBOUR_SHARE) * (
            _NEIGHBOUR_SHARE if across else 1 - 2 * _NEIGHBOUR_SHARE
        )
        y, x = last_row - abs(last_row - abs(row + down)), last_column - abs(last_column - abs(column + across))
        total += share * sums[y, x, term]
    return total
