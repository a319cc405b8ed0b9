"""The few pixels of a reference that say where it lies: in each cell of a grid, three across the steepest edge."""

import math

import numpy as np

from app.vision.core.arrays import Array, Float64_1D, Float64_2D, Uint8_2D
from app.vision.core.kernel import kernel

_CELLS, _PROBES_PER_CELL = 2500, 12
_LEAST_SLOPE, _LEAST_POINTS = 3, 24
_OUTLIER_PX = 1.0


class Landmarks:
    """One level of the pyramid. Points and slopes are in full-size pixels."""

    def __init__(
        self, image: Uint8_2D, reference: Uint8_2D, ignored: Uint8_2D | None, step_px: int, noise: float
    ) -> None:
        self.image, self.reference, self.step_px = image, reference, step_px
        least_slope = _LEAST_SLOPE + noise / step_px
        found = _across_edges(reference, max(6, round(math.sqrt(reference.size / _CELLS))), 2 * least_slope)
        if ignored is not None:
            x, y = (found[:, :2].astype(int) * step_px).T
            found = found[ignored[y, x] == 0]
        self.points, self.slopes, self._levels = found[:, :2] * step_px, found[:, 2:4] / step_px, found[:, 4].copy()
        self._steepness = np.hypot(found[:, 2], found[:, 3]) + _LEAST_SLOPE
        self.are_enough = len(found) >= _LEAST_POINTS
        x, y = (found[:, :2] / max(reference.shape) - 0.5).T
        self._light_effects = np.array([np.ones(len(x)), x, y, x * x, x * y, y * y]) * self._levels

    def are_exact(self, to_image: Float64_2D) -> bool:
        return bool(np.mean(_sampled(self.image, moved(self.points, to_image) / self.step_px) == self._levels) > 0.6)

    def compare(self, places: Float64_2D) -> tuple[Float64_1D, Float64_1D, float]:
        """With the points at `places` in the image: their errors after evening the light, weights, and correlation."""
        return _compared(_sampled(self.image, places / self.step_px), self._levels, self._steepness)

    def evenly_lit(self, errors: Float64_1D, weights: Float64_1D) -> Float64_1D:
        """The errors, less what light that varies smoothly would explain: at a soft edge that looks like a shift."""
        effects = self._light_effects
        weighted = effects * weights
        return np.asarray(errors - np.linalg.solve(weighted @ effects.T + np.eye(6), weighted @ errors) @ effects)


def moved(points: Array, matrix: Float64_2D) -> Array:
    return np.asarray(points @ matrix[:2, :2].T + matrix[:2, 2])


@kernel
def _compared(seen: Float64_1D, expected: Float64_1D, steepness: Float64_1D) -> tuple[Float64_1D, Float64_1D, float]:
    errors, weights = np.zeros(len(seen)), np.zeros(len(seen))
    count = seen_sum = expected_sum = seen_squares = expected_squares = joint = 0.0
    for at in range(len(seen)):
        if seen[at] >= 0:
            count, seen_sum, expected_sum = count + 1, seen_sum + seen[at], expected_sum + expected[at]
            seen_squares, expected_squares = seen_squares + seen[at] ** 2, expected_squares + expected[at] ** 2
            joint += seen[at] * expected[at]
    if count < _LEAST_POINTS:
        return errors, weights, 0.0
    seen_norm = math.sqrt(max(seen_squares - seen_sum**2 / count, 1))
    expected_norm = math.sqrt(max(expected_squares - expected_sum**2 / count, 1))
    for at in range(len(seen)):
        if seen[at] >= 0:
            errors[at] = (seen[at] - seen_sum / count) * expected_norm / seen_norm - expected[at] + expected_sum / count
            weights[at] = 1 / (1 + (errors[at] / (_OUTLIER_PX * steepness[at])) ** 2)
    return errors, weights, (joint - seen_sum * expected_sum / count) / (seen_norm * expected_norm)


@kernel
def _sampled(image: Uint8_2D, places: Float64_2D) -> Float64_1D:
    """-1 outside the image."""
    levels = np.empty(len(places))
    for index in range(len(places)):
        x, y = places[index, 0], places[index, 1]
        levels[index] = -1
        if 0 <= x < image.shape[1] - 1 and 0 <= y < image.shape[0] - 1:
            left, top = int(x), int(y)
            above = image[top, left] * (left + 1 - x) + image[top, left + 1] * (x - left)
            below = image[top + 1, left] * (left + 1 - x) + image[top + 1, left + 1] * (x - left)
            levels[index] = above + (below - above) * (y - top)
    return levels


@kernel
def _across_edges(grey: Uint8_2D, cell_px: int, least_rise: float) -> Float64_2D:
    """Rows of x, y, the slopes in x and y, and the grey level."""
    height, width = grey.shape
    found, count = np.empty((3 * (height // cell_px + 1) * (width // cell_px + 1), 5)), 0
    stride = max(1, cell_px // _PROBES_PER_CELL)
    for top in range(2, height - 2, cell_px):
        for left in range(2, width - 2, cell_px):
            steepest, best_x, best_y, is_upright = least_rise, 0, 0, False
            for y in range(top, min(top + cell_px, height - 2), stride):
                for x in range(left, min(left + cell_px, width - 2), stride):
                    dx = abs(float(grey[y, x + 1]) - float(grey[y, x - 1]))
                    dy = abs(float(grey[y + 1, x]) - float(grey[y - 1, x]))
                    if dx + dy > steepest:
                        steepest, best_x, best_y, is_upright = dx + dy, x, y, dx > dy
            for offset in range(-1, 2 if best_x else -1):
                x, y = best_x + offset * is_upright, best_y + offset * (not is_upright)
                found[count, 0], found[count, 1], found[count, 4] = x, y, grey[y, x]
                found[count, 2] = (np.float64(grey[y, x + 1]) - grey[y, x - 1]) / 2
                found[count, 3] = (np.float64(grey[y + 1, x]) - grey[y - 1, x]) / 2
                count += 1
    return found[:count]
