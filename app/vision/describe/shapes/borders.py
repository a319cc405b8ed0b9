"""What a region's outline says: its length, its convex hull, its concavities and its least rectangle."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from app.vision.core.arrays import Array, Float64_2D, Int32_1D, Int32_2D
from app.vision.core.kernel import kernel

_JAGGEDNESS_PX = 0.99
_LEAST_DEPTH_PX = 1.5


class Border(NamedTuple):
    polygon: Int32_2D
    """The outline, to within a pixel."""
    hull: Int32_2D
    concavities: Float64_2D
    """Rows of depth, area, and the x and y of the deepest point."""
    numbers: tuple[float, ...]
    """The perimeter; the hull's perimeter and area; the rectangle's x, y, sides and clockwise angle."""

    @classmethod
    def of(cls, outline: Int32_2D) -> "Border":
        corners: Int32_1D = cv2.convexHull(outline, returnPoints=False).ravel()
        corners.sort()
        hull = outline.take(corners, axis=0)
        hull_area, concavities = _hull_area_and_concavities(outline, corners)
        centre, sides, angle_deg = cv2.minAreaRect(hull)
        # Counting steps would make a slanting side up to 8% too long, so measure a polygon that irons them out.
        # Both polygons run through the pixels' centres: half a pixel further out, they are longer by pi.
        hull_px = cv2.arcLength(hull, closed=True)
        polygon = cv2.approxPolyDP(outline, _JAGGEDNESS_PX, closed=True).reshape(-1, 2)
        length_px = max(cv2.arcLength(polygon, closed=True), hull_px)
        numbers = length_px + math.pi, hull_px + math.pi, hull_area, *centre, *sides, angle_deg
        return cls(polygon, hull, concavities, numbers)


def resampled(outline: Array, count: int) -> Float64_2D:
    """`count` points at equal steps round an outline."""
    loop = np.vstack([outline, outline[:1]]).astype(np.float64)
    along = np.concatenate([[0], np.hypot(*np.diff(loop, axis=0).T).cumsum()])
    steps = np.arange(count) * (along[-1] / count)
    return np.column_stack([np.interp(steps, along, loop[:, 0]), np.interp(steps, along, loop[:, 1])])


@kernel
def _hull_area_and_concavities(outline: Int32_2D, corners: Int32_1D) -> tuple[float, Float64_2D]:
    """The area is the count of pixels in the hull, by Pick's theorem, so a convex region fills it exactly."""
    concavities, count = np.empty((len(corners), 4)), 0
    twice_area, on_hull = 0, 0
    for side in range(len(corners)):
        first, last = corners[side], corners[(side + 1) % len(corners)]
        x, y = np.int64(outline[first, 0]), np.int64(outline[first, 1])
        dx, dy = outline[last, 0] - x, outline[last, 1] - y
        twice_area += x * dy - y * dx
        on_hull += math.gcd(dx, dy)
        deepest, most, twice_pocket = first, 0, 0
        for step in range((last - first) % len(outline)):
            here, onward = (first + step) % len(outline), (first + step + 1) % len(outline)
            here_x, here_y = outline[here, 0] - x, outline[here, 1] - y
            twice_pocket += here_x * (outline[onward, 1] - y) - here_y * (outline[onward, 0] - x)
            if abs(dx * here_y - dy * here_x) > most:
                deepest, most = here, abs(dx * here_y - dy * here_x)
        depth = most / max(math.hypot(dx, dy), 1)
        if depth >= _LEAST_DEPTH_PX:
            concavities[count, 0], concavities[count, 1] = depth, abs(twice_pocket) / 2
            concavities[count, 2], concavities[count, 3] = outline[deepest, 0], outline[deepest, 1]
            count += 1
    return (abs(twice_area) + on_hull) / 2 + 1, concavities[:count]
