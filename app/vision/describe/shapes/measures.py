"""Measuring all of an image's silhouettes at once."""

from typing import NamedTuple

import numpy as np

from app.vision.core.arrays import Array
from app.vision.core.distances import STEPS_PER_PX, distances
from app.vision.core.extents import extents
from app.vision.describe.shapes.borders import Borders
from app.vision.describe.shapes.moments import axes, central_moments, hu_moments, normalised_moments
from app.vision.describe.shapes.silhouettes import Silhouettes


class Measures(NamedTuple):
    """Each has a row for each silhouette."""

    numbers: dict[str, Array]
    borders: Borders
    central: Array
    normalised: Array
    hu: Array


def measure(found: Silhouettes) -> Measures:
    """Of at least one silhouette."""
    borders, central = Borders.of(found.borders), central_moments(found.runs, found.centroids)
    normalised, (holes, hole_area) = normalised_moments(central, found.areas), _holes(found)
    perimeter, hull_perimeter, hull_area = borders.perimeters, borders.hull_perimeters, borders.hull_areas
    across, down, clockwise_deg = borders.rectangles[:, 2:].T
    length, width = np.maximum(across, down) + 1, np.minimum(across, down) + 1
    period_deg = np.where(length - width < 1, 90, 180)  # a square has no longer side to go by
    angle_deg = (90 * (down > across) - clockwise_deg).round(4)
    major, minor, orientation_deg = axes(central, found.areas)
    thickness = 2 / STEPS_PER_PX * found.runs.maxima(distances(found.runs, framed=True))[1:]
    by_name = {
        "area": found.areas,
        "perimeter": perimeter,
        "circularity": np.minimum(4 * np.pi * found.areas / perimeter**2, 1),
        "thickness": thickness,
        "elongatedness": found.areas / thickness**2,
        "orientation": orientation_deg,
        "major_axis": major,
        "minor_axis": minor,
        "eccentricity": np.sqrt(1 - (minor**2 + 1e-12) / (major**2 + 1e-12)),
        "length": length,
        "width": width,
        "aspect": length / width,
        "rectangularity": np.minimum(found.areas / (length * width), 1),
        "hull_area": hull_area,
        "hull_perimeter": hull_perimeter,
        "solidity": np.minimum(found.areas / hull_area, 1),
        "convexity": hull_perimeter / perimeter,
        "holes": holes,
        "hole_area": hole_area,
        "rectangle_angle": period_deg / 2 - (period_deg / 2 - angle_deg) % period_deg,
    }
    return Measures(by_name, borders, central, normalised, hu_moments(normalised))


def _holes(found: Silhouettes) -> tuple[Array, Array]:
    """How many each has, and their area. The run before a hole's first belongs to the region round it."""
    gaps = extents(found.runs.gaps())
    owners = found.runs.labels[gaps.first_runs - 1] * (gaps.frame_lengths == 0)
    counts, areas = (np.bincount(owners, weights, found.total + 1)[1:] for weights in (None, gaps.areas))
    return counts, areas.astype(np.int64)
