"""Measuring all of an image's silhouettes at once."""

from typing import NamedTuple

import cv2
import numpy as np

from app.vision.core.arrays import Array, Float32_1D, Float32_2D, Float64_1D
from app.vision.core.kernel import kernel
from app.vision.core.regions import Runs
from app.vision.describe.shapes.borders import Border
from app.vision.describe.shapes.moments import axes, central_moments, hu_moments, normalised_moments
from app.vision.describe.shapes.silhouettes import Silhouettes


class Measures(NamedTuple):
    """Each has a row for each silhouette."""

    numbers: dict[str, Array]
    rectangle_centres: Array
    borders: list[Border]
    central: Array
    normalised: Array
    hu: Array


def measure(found: Silhouettes) -> Measures:
    """Of at least one silhouette."""
    borders, central = [Border.of(outline) for outline in found.outlines], central_moments(found.runs, found.centroids)
    normalised, (holes, hole_area) = normalised_moments(central, found.areas), _holes(found)
    numbers = np.reshape([border.numbers for border in borders], (-1, 8)).T
    perimeter, hull_perimeter, hull_area, x, y, across, down, clockwise_deg = numbers
    length, width = np.maximum(across, down) + 1, np.minimum(across, down) + 1
    period_deg = np.where(length - width < 1, 90, 180)  # a square has no longer side to go by
    angle_deg = (90 * (down > across) - clockwise_deg).round(4)
    major, minor, orientation_deg = axes(central, found.areas)
    thickness = _thicknesses(found)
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
        "hull_area": hull_area.astype(np.int64),
        "hull_perimeter": hull_perimeter,
        "solidity": np.minimum(found.areas / hull_area, 1),
        "convexity": hull_perimeter / perimeter,
        "holes": holes,
        "hole_area": hole_area,
        "rectangle_angle": period_deg / 2 - (period_deg / 2 - angle_deg) % period_deg,
    }
    return Measures(by_name, np.column_stack([x, y]), borders, central, normalised, hu_moments(normalised))


def _holes(found: Silhouettes) -> tuple[Array, Array]:
    """How many each has, and their area. The run before a hole's first belongs to the region round it."""
    gaps = found.runs._replace(labels=(found.runs.labels == 0).astype(np.int32)).pieces(diagonal=False)
    is_hole = np.ones(gaps.labels.max() + 1, bool)
    is_hole[gaps.labels[gaps.frame_lengths() > 0]] = False
    owners = found.runs.labels[gaps.first_runs() - 1] * is_hole[1:]
    counts, areas = (np.bincount(owners, weights, found.total + 1)[1:] for weights in (None, gaps.areas()[1:]))
    return counts, areas.astype(np.int64)


def _thicknesses(found: Silhouettes) -> Float64_1D:
    """Twice the radius of the disc that erodes each region away: the peak of its distance transform."""
    mask = found.runs.painted((np.arange(found.total + 1) > 0).astype(np.uint8))
    x, y, width, height = cv2.boundingRect(mask)
    padded = np.pad(mask[y : y + height, x : x + width], 1)
    distances = cv2.distanceTransform(padded, cv2.DIST_L2, cv2.DIST_MASK_5)
    return 2 * _peaks(found.runs, distances, x - 1, y - 1, found.total).astype(np.float64)


@kernel
def _peaks(runs: Runs, values: Float32_2D, left: int, top: int, count: int) -> Float32_1D:
    peaks = np.zeros(count + 1, np.float32)
    for run in range(len(runs.labels)):
        label = runs.labels[run]
        if label:
            y, x = divmod(runs.starts[run], runs.width)
            for column in range(x - left, x - left + runs.starts[run + 1] - runs.starts[run]):
                peaks[label] = max(peaks[label], values[y - top, column])
    return peaks[1:]
