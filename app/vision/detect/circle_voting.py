"""The Hough transform for circles, and checking its peaks against the edges.

Kimme, Ballard and Sklansky (1975) have each edgel vote along its whole normal. Here three edgels of one chain cast a
single vote, as in Xu, Oja and Kultanen's randomised transform (1990), so the time does not depend on the radii.
"""

import math

import cv2
import numpy as np

from app.vision.core.arrays import Bool_1D, Float32_2D, Float64_2D, Int32_1D, Uint8_2D
from app.vision.core.cpu import check_deadline
from app.vision.core.edgels import Edgels, edgels_of, supporter
from app.vision.core.edges import canny, link
from app.vision.core.kernel import borrowing, kernel

_SPANS = (4, 10, 25, 62, 156)  # edgels from the middle one of three to the others
_LEAST_COSINE = math.cos(math.radians(15))
_LEAST_VOTES = 3
_MOST_PROBES = 160
_DOUBT_PX = 6
# A tight fit and a loose one: the reach as a share of the radius and at most in pixels, the least cosine, the worth.
_FITS = ((0.03, 1.5, _LEAST_COSINE, 1.0), (0.12, 4.0, math.cos(math.radians(20)), 0.8))
_LEAST_GAIN = 0.05
_VOTES_AT_ONCE = 4096


def circles_in(
    grey: Uint8_2D, contrast: float | None, min_radius_px: float, max_radius_px: float
) -> tuple[Float64_2D, Float32_2D]:
    """Rows of x, y, radius and score; and the votes for centres, in cells of two pixels."""
    edges = canny(grey, contrast=contrast)
    chains = link(edges.mask, 4)
    edgels = edgels_of(edges, chains.points)
    cells = np.zeros(((grey.shape[0] + 1) // 2, (grey.shape[1] + 1) // 2), np.float32)
    votes = np.empty((len(_SPANS) * len(chains.points), 4), np.float32)
    votes = votes[: _vote(edgels.rows, chains.starts, 0.8 * min_radius_px, 1.25 * max_radius_px, votes, cells)]

    cells = cv2.boxFilter(cells, -1, (3, 3), normalize=False)
    backing = cells[votes[:, 1].astype(np.intp) // 2, votes[:, 0].astype(np.intp) // 2]
    votes = votes[np.argsort(-backing, kind="stable")[: np.count_nonzero(backing >= _LEAST_VOTES)]]

    tried = np.zeros(len(chains.points), np.bool)
    found, room = [np.empty((0, 4))], np.empty((_VOTES_AT_ONCE, 4))
    for first in range(0, len(votes), _VOTES_AT_ONCE):
        check_deadline()
        found.append(room[: _verify(edgels, votes[first : first + _VOTES_AT_ONCE], tried, room)].copy())
    return np.concatenate(found), cells


@kernel
def _vote(
    rows: Float32_2D, starts: Int32_1D, min_radius: float, max_radius: float, votes: Float32_2D, cells: Float32_2D
) -> int:
    """Fill `votes` with rows of x, y, radius and the middle edgel, and give their number."""
    count = 0
    for chain in range(len(starts) - 1):
        for span in _SPANS:
            for middle in range(starts[chain] + span, starts[chain + 1] - span, max(span // 8, 1)):
                x, y = rows[middle, 0], rows[middle, 1]
                back_x, back_y = rows[middle - span, 0] - x, rows[middle - span, 1] - y
                on_x, on_y = rows[middle + span, 0] - x, rows[middle + span, 1] - y
                back, on, area = back_x**2 + back_y**2, on_x**2 + on_y**2, 2 * (back_x * on_y - back_y * on_x)
                to_x, to_y = (back * on_y - on * back_y) / area, (on * back_x - back * on_x) / area
                radius = math.sqrt(to_x**2 + to_y**2)
                if not min_radius <= radius <= min(max_radius, 5 * span):  # a flatter arc says little of its centre
                    continue
                x, y = x + to_x, y + to_y
                fits = 0 <= x < 2 * cells.shape[1] and 0 <= y < 2 * cells.shape[0]
                for row in (middle - span, middle, middle + span):
                    outward = rows[row, 2] * (rows[row, 0] - x) + rows[row, 3] * (rows[row, 1] - y)
                    fits &= abs(outward) >= _LEAST_COSINE * radius
                if fits:
                    votes[count, 0], votes[count, 1], votes[count, 2], votes[count, 3] = x, y, radius, middle
                    cells[int(y) // 2, int(x) // 2] += 1
                    count += 1
    return count


@kernel
def _verify(edgels: Edgels, votes: Float32_2D, tried: Bool_1D, found: Float64_2D) -> int:
    """Fit a circle to the edgels near each vote, which then start no other.

    A poor one is fitted again loosely, since on a slight oval a tight fit settles on one end.
    """
    members, total = np.empty(_MOST_PROBES, np.int32), 0
    for vote in range(len(votes)):
        if tried[int(votes[vote, 3])]:
            continue
        x, y, radius = float(votes[vote, 0]), float(votes[vote, 1]), float(votes[vote, 2])
        best = 0.0
        for slack, most_px, cosine, weight in _FITS:
            probes, count = min(int(math.tau * radius) + 1, _MOST_PROBES), 0
            for _fit in range(8):
                reach_px = min(0.4 + slack * radius, most_px)
                before, count = count, _gather(edgels, x, y, radius, reach_px, cosine, probes, members)
                if count < max(probes // 6, 6):
                    break
                fitted = _fitted(edgels.rows, members, count, x, y)
                if not radius / 1.5 < fitted[2] < radius * 1.5:
                    break
                x, y, radius = fitted
                if count <= before:
                    break
            between = int(math.pi * radius / probes + 1)
            for member in members[:count]:  # and their neighbours in the chain, which the probes stepped over
                for row in range(max(member - between, 0), min(member + between + 1, len(tried))):
                    tried[row] = True
            score = weight * count / probes * radius / (radius + _DOUBT_PX / math.tau)
            if score > best + _LEAST_GAIN:
                found[total, 0], found[total, 1], found[total, 2], found[total, 3] = x, y, radius, score
                best = score
            if not 0.3 < best < 0.75:
                break
        total += best > 0
    return total


@borrowing
def _gather(
    edgels: Edgels, x: float, y: float, radius: float, reach_px: float, cosine: float, probes: int, members: Int32_1D
) -> int:
    outward, turn, count = 1 + 0j, complex(math.cos(math.tau / probes), math.sin(math.tau / probes)), 0
    for _probe in range(probes):
        at_x, at_y = x + radius * outward.real, y + radius * outward.imag
        members[count] = supporter(edgels, at_x, at_y, outward.real, outward.imag, reach_px, cosine)
        count += members[count] >= 0
        outward *= turn
    return count


@borrowing
def _fitted(
    rows: Float32_2D, members: Int32_1D, count: int, near_x: float, near_y: float
) -> tuple[float, float, float]:
    """Kåsa's least-squares circle: the plane that best fits x² + y² over x and y."""
    x = y = z = xx = xy = yy = xz = yz = 0.0
    for each in range(count):
        at_x, at_y = rows[members[each], 0] - near_x, rows[members[each], 1] - near_y
        at_z = at_x * at_x + at_y * at_y
        x, y, z, xz, yz = x + at_x, y + at_y, z + at_z, xz + at_x * at_z, yz + at_y * at_z
        xx, xy, yy = xx + at_x * at_x, xy + at_x * at_y, yy + at_y * at_y
    xx, xy, yy = xx - x * x / count, xy - x * y / count, yy - y * y / count
    xz, yz = xz - x * z / count, yz - y * z / count
    determinant = 2 * (xx * yy - xy * xy)
    to_x, to_y = (xz * yy - yz * xy) / determinant, (yz * xx - xz * xy) / determinant
    return near_x + to_x, near_y + to_y, math.sqrt((z - 2 * (to_x * x + to_y * y)) / count + to_x**2 + to_y**2)
