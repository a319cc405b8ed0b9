"""Edge points placed between pixels, with their directions, and asking whether one lies where a shape expects it."""

from typing import Any, NamedTuple

import numpy as np

from app.vision.core.arrays import Array, Float32_2D, Int16_2D, Int32_1D, Int32_2D
from app.vision.core.edges import Edges
from app.vision.core.errors import LimitError
from app.vision.core.kernel import borrowing, kernel
from app.vision.core.pixel_lists import places_of

_MOST_EDGELS = 4_000_000


class Edgels(NamedTuple):
    rows: Float32_2D
    """x, y, and the x and y of the unit normal, which points from dark to light."""
    at: Int32_2D
    """For each pixel, its row, or -1."""


def edgels_of(edges: Edges, pixels: Int32_2D | None = None) -> Edgels:
    """Of all the edge pixels, or of those given as rows of x and y."""
    places = places_of(edges.mask) if pixels is None else pixels[:, 1] * edges.mask.shape[1] + pixels[:, 0]
    if len(places) > _MOST_EDGELS:
        raise LimitError(f"The image has over {_MOST_EDGELS:,} edge pixels; raise `contrast` or set `roi`.")
    edgels = Edgels(np.empty((len(places), 4), np.float32), np.full(edges.mask.shape, -1, np.int32))
    _locate(edges.slopes.dx, edges.slopes.dy, places, edgels)
    return edgels


def supporters(edgels: Edgels, places: Array, normals: Array, reach_px: float, max_turn_deg: float) -> Array:
    """`supporter` for arrays of any shape, whose places and unit normals are complex numbers: x + iy."""
    probes = np.stack(np.broadcast_arrays(places, normals), axis=-1).astype(np.complex64, order="C")
    found = np.empty(probes.shape[:-1], np.int32)
    least_cosine = float(np.cos(np.radians(max_turn_deg)))
    _probe(edgels, probes.view(np.float32).reshape(-1, 4), float(reach_px), least_cosine, found.ravel())
    return found


@borrowing
def supporter(
    edgels: Edgels, x: float, y: float, normal_x: float, normal_y: float, reach_px: float, least_cosine: float
) -> int:
    """The edgel nearest to (x, y) along the normal that runs the same way, whichever side is the darker; or -1."""
    rows, at = edgels
    height, width = at.shape
    if not (-0.5 < x < width - 0.5 and -0.5 < y < height - 0.5):
        return -1
    # An edge has a pixel in every row or every column that it crosses, so one row or column is enough to search.
    is_steep = abs(normal_x) > abs(normal_y)
    middle, side = (x, width) if is_steep else (y, height)
    span = reach_px / max(abs(normal_x), abs(normal_y))
    best, best_distance = -1, reach_px
    for step in range(max(int(middle - span + 0.5), 0), min(int(middle + span + 1.5), side)):
        row = at[int(y + 0.5), step] if is_steep else at[step, int(x + 0.5)]
        if row >= 0 and abs(rows[row, 2] * normal_x + rows[row, 3] * normal_y) >= least_cosine:
            distance = abs((rows[row, 0] - x) * normal_x + (rows[row, 1] - y) * normal_y)
            if distance <= best_distance:
                best, best_distance = row, distance
    return best


@kernel
def _probe(edgels: Edgels, probes: Float32_2D, reach_px: float, least_cosine: float, found: Int32_1D) -> None:
    for each in range(len(probes)):
        x, y, normal_x, normal_y = probes[each, 0], probes[each, 1], probes[each, 2], probes[each, 3]
        found[each] = supporter(edgels, float(x), float(y), float(normal_x), float(normal_y), reach_px, least_cosine)


@kernel
def _locate(dx: Int16_2D, dy: Int16_2D, places: Int32_1D, edgels: Edgels) -> None:
    """At the top of a parabola through the gradient's length, along a row or a column (Devernay, 1995)."""
    rows, at = edgels
    height, width = at.shape
    for row in range(len(places)):
        y, x = divmod(np.uint32(places[row]), np.uint32(width))
        across = int(abs(dx[y, x]) > abs(dy[y, x]))
        down = 1 - across
        here = _length(dx, dy, x, y)
        before = _length(dx, dy, max(x - across, 0), max(y - down, 0))
        after = _length(dx, dy, min(x + across, width - 1), min(y + down, height - 1))
        shift = min(max((after - before) / max(4 * here - 2 * (before + after), 1e-3), -0.5), 0.5)
        rows[row, 0], rows[row, 1] = x + across * shift, y + down * shift
        rows[row, 2], rows[row, 3] = dx[y, x] / here, dy[y, x] / here
        at[y, x] = row


@borrowing
def _length(dx: Int16_2D, dy: Int16_2D, x: Any, y: Any) -> float:
    pixel = np.uint32(y), np.uint32(x)
    return float(np.sqrt(np.float32(dx[pixel]) ** 2 + np.float32(dy[pixel]) ** 2))
