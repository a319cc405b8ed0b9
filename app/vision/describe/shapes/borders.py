"""What regions' outlines say: their lengths, convex hulls, concavities and least rectangles."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from app.vision.core.arrays import Array, Float64_2D, Int32_1D, Int32_2D, Int64_1D
from app.vision.core.kernel import kernel
from app.vision.core.paths import Paths
from app.vision.core.pixel_lists import places_of

_JAGGEDNESS_PX = 0.99
_LEAST_DEPTH_PX = 1.5


class Borders(NamedTuple):
    polygons: Paths
    """The outlines, to within a pixel."""
    perimeters: Array
    hulls: Paths
    hull_perimeters: Array
    hull_areas: Int64_1D
    rectangles: Float64_2D
    """Rows of the centre's x and y, the two sides, and the clockwise angle."""
    concavities: Float64_2D
    """Rows of depth, area, and the x and y of the deepest point; each region's deepest first."""
    concavity_starts: Array

    @classmethod
    def of(cls, outlines: Paths) -> "Borders":
        rows, starts = _hull_corners(outlines)
        hulls = Paths(outlines.points.take(rows, axis=0), starts)
        rectangles = np.array([(*centre, *sides, turn) for centre, sides, turn in map(cv2.minAreaRect, hulls.split())])

        bays, hull_areas = np.empty((len(rows), 4)), np.empty(len(hulls.sizes), np.int64)
        _measure_hulls(*outlines, rows, starts, hull_areas, bays)
        deep = np.flatnonzero(bays[:, 0] >= _LEAST_DEPTH_PX)
        concavities = bays[deep[np.lexsort((-bays[deep, 0], starts.searchsorted(deep, side="right")))]]

        # Counting steps would make a slanting side up to 8% too long, so measure a polygon that irons them out.
        # Both polygons run through the pixels' centres: half a pixel further out, they are longer by pi.
        polygons, hull_px = outlines.simplified(_JAGGEDNESS_PX), hulls.perimeters() + math.pi
        perimeters = np.maximum(polygons.perimeters() + math.pi, hull_px)
        return cls(polygons, perimeters, hulls, hull_px, hull_areas, rectangles, concavities, deep.searchsorted(starts))


def _hull_corners(outlines: Paths) -> tuple[Int32_1D, Int32_1D]:
    """Their rows among the outlines' points, in order; and where each hull's start.

    An outline passes the bend of a thin line twice. Only the outer pass is offered, or a hull would cross itself.
    """
    onward, (dx, dy) = outlines.successors(), outlines.steps().T.astype(np.int64)
    is_convex = np.empty(len(onward), np.bool)
    is_convex[onward] = dx * dy[onward] >= dy * dx[onward]
    is_convex[outlines.starts[:-1]] = True
    rows = places_of(is_convex)
    convex = Paths(outlines.points.take(rows, axis=0), rows.searchsorted(outlines.starts))
    corners = Paths.of([cv2.convexHull(points, returnPoints=False).ravel() for points in convex.split()])
    return rows[np.sort(corners.points + convex.starts[:-1].repeat(corners.sizes))], corners.starts


@kernel
def resampled(outline: Int32_2D, count: int) -> Float64_2D:
    """`count` points at equal steps round an outline."""
    along = np.zeros(len(outline) + 1)
    for corner in range(len(outline)):
        onward = (corner + 1) % len(outline)
        dx, dy = outline[onward, 0] - outline[corner, 0], outline[onward, 1] - outline[corner, 1]
        along[corner + 1] = along[corner] + math.sqrt(dx * dx + dy * dy)
    points, corner = np.empty((count, 2)), 0
    for point in range(count):
        distance = point * along[-1] / count
        while along[corner + 1] < distance:
            corner += 1
        share = (distance - along[corner]) / max(along[corner + 1] - along[corner], 1.0)
        onward = corner + 1 if corner + 1 < len(outline) else 0
        for axis in range(2):
            points[point, axis] = outline[corner, axis] + share * (outline[onward, axis] - outline[corner, axis])
    return points


@kernel
def _measure_hulls(
    points: Int32_2D, starts: Int32_1D, corners: Int32_1D, corner_starts: Int32_1D, areas: Int64_1D, bays: Float64_2D
) -> None:
    """An area is the count of pixels in the hull, by Pick's theorem, so a convex region fills it exactly.

    There is a bay behind each side of a hull, as a row of `Borders.concavities`.
    """
    for region in range(len(areas)):
        twice_area = on_hull = 0
        for side in range(corner_starts[region], corner_starts[region + 1]):
            here, last = (
                corners[side],
                corners[side + 1 if side + 1 < corner_starts[region + 1] else corner_starts[region]],
            )
            x, y = np.int64(points[here, 0]), np.int64(points[here, 1])
            dx, dy = points[last, 0] - x, points[last, 1] - y
            twice_area += x * dy - y * dx
            on_hull += math.gcd(dx, dy)
            deepest, most, twice_bay = here, 0, 0
            while here != last:
                onward = here + 1 if here + 1 < starts[region + 1] else starts[region]
                right, down = points[here, 0] - x, points[here, 1] - y
                twice_bay += right * (points[onward, 1] - y) - down * (points[onward, 0] - x)
                if abs(dx * down - dy * right) > most:
                    deepest, most = here, abs(dx * down - dy * right)
                here = onward
            bays[side, 0], bays[side, 1] = most / max(math.hypot(dx, dy), 1), abs(twice_bay) / 2
            bays[side, 2], bays[side, 3] = points[deepest, 0], points[deepest, 1]
        areas[region] = (abs(twice_area) + on_hull) // 2 + 1
