"""Moments of regions up to the third order, and Hu's invariants.

Hu, "Visual pattern recognition by moment invariants" (1962). Each pixel is a point mass at its centre.
"""

import numpy as np

from app.vision.core.arrays import Array, Float64_2D
from app.vision.core.kernel import kernel
from app.vision.core.regions import Runs

ORDERS = ((2, 0), (1, 1), (0, 2), (3, 0), (2, 1), (1, 2), (0, 3))
"""The powers of x and y in each column of central or normalised moments."""


@kernel
def central_moments(runs: Runs, centroids: Float64_2D) -> Float64_2D:
    """A run's sums have closed forms about its own middle, and nothing large is subtracted."""
    sums = np.zeros((len(centroids), 7))
    for run in range(len(runs.labels)):
        region = runs.labels[run] - 1
        if region >= 0:
            row, column = divmod(runs.starts[run], runs.width)
            length = float(runs.starts[run + 1] - runs.starts[run])
            x, y = column + (length - 1) / 2 - centroids[region, 0], row - centroids[region, 1]
            variance = (length**2 - 1) / 12
            xx, xxx = x * x + variance, x * (x * x + 3 * variance)
            for column, mean in enumerate((xx, x * y, y * y, xxx, xx * y, x * y * y, y * y * y)):
                sums[region, column] += length * mean
    return sums


def raw_moments(areas: Array, centroids: Array, central: Float64_2D) -> Float64_2D:
    """About the image's origin: the area, the sums of x and of y, and then as in `ORDERS`."""
    (x, y), (xx, xy, yy, xxx, xxy, xyy, yyy) = centroids.T, central.T
    second = xx + areas * x * x, xy + areas * x * y, yy + areas * y * y
    third = (
        xxx + 3 * x * xx + areas * x**3,
        xxy + y * xx + 2 * x * xy + areas * x * x * y,
        xyy + x * yy + 2 * y * xy + areas * x * y * y,
        yyy + 3 * y * yy + areas * y**3,
    )
    return np.column_stack([areas, areas * x, areas * y, *second, *third])


def normalised_moments(central: Float64_2D, areas: Array) -> Float64_2D:
    return np.asarray(central / areas[:, None] ** (1 + np.sum(ORDERS, axis=1) / 2))


def hu_moments(normalised: Float64_2D) -> Float64_2D:
    """Written with Flusser's complex moments, in which a turn is only a phase."""
    xx, xy, yy, xxx, xxy, xyy, yyy = normalised.T
    c20, c21, c30 = xx - yy + 2j * xy, xxx + xyy + 1j * (xxy + yyy), xxx - 3 * xyy + 1j * (3 * xxy - yyy)
    skew, mixed = c30 * c21.conj() ** 3, c20 * c21.conj() ** 2
    return np.column_stack([xx + yy, abs(c20) ** 2, abs(c30) ** 2, abs(c21) ** 2, skew.real, mixed.real, skew.imag])


def axes(central: Float64_2D, areas: Array) -> tuple[Array, Array, Array]:
    """The lengths of the axes of the ellipse with the same moments, and the longer one's angle, in (-90, 90].

    A square or a disc has no longer axis, and its angle is 0, not whatever its ragged border would make it.
    """
    xx, xy, yy = central[:, :3].T / areas
    mean, excess = (xx + yy) / 2, np.hypot((xx - yy) / 2, xy)
    angles_deg = 90 - (90 - np.degrees(np.arctan2(-2 * xy, xx - yy) / 2).round(6)) % 180
    is_round = excess <= mean * np.minimum(0.004 + 3 * areas**-0.75, 0.1)
    return 4 * np.sqrt(mean + excess), 4 * np.sqrt((mean - excess).clip(0)), np.where(is_round, 0, angles_deg)
