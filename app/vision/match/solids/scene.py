"""What an image offers to back a pose: its corners and its edges. Image points are complex numbers, x + iy."""

import math

import cv2
import numpy as np

from app.vision.core.arrays import Array, Uint8_2D
from app.vision.core.corners import find_corners
from app.vision.core.edgels import edgels_of, supporters
from app.vision.core.edges import canny
from app.vision.core.large_images import reduced, reduction
from app.vision.core.lazy import lazy
from app.vision.match.solids.three_points import Evidence

_MOST_PROBES = 4000
_MAX_TURN_DEG = 20
_BETWEEN_CORNERS, _JOINED_SHARE = np.linspace(0.1, 0.9, 12), 0.55
_FAINTEST_CORNER = 0.03
_LONGEST_MAP = 2000
_AROUND = 8  # tolerances
_LEAST_CHANCE = 0.1
_TOLERANCES_A_TRIAL = 4  # the length over which one edge, met by luck, goes on fitting


class AlignmentScene:
    def __init__(self, image: Uint8_2D, tolerance_px: float, corner_count: int) -> None:
        self.image, self.tolerance_px, self._corner_count = image, tolerance_px, corner_count
        self._factor = reduction(tolerance_px / 3)
        self._edgels = edgels_of(canny(reduced(image, self._factor)))

    @lazy
    def corners(self) -> Array:
        apart_px = 5 * self.tolerance_px  # or a patch of texture takes them all
        found = find_corners(self.image, self._corner_count, threshold=_FAINTEST_CORNER, min_distance_px=apart_px)
        return np.asarray(found[:, 0] + 1j * found[:, 1])

    def corner_evidence(self) -> Evidence:
        any_two = ~np.eye(len(self.corners), dtype=np.bool)
        return self._evidence(self.corners, np.zeros((len(self.corners), 2), np.float32), any_two)

    def edge_evidence(self) -> Evidence:
        places = (self._edgels.rows.view(np.complex64)[:, 0] + (0.5 + 0.5j)) * self._factor - (0.5 + 0.5j)
        spans = self.corners - self.corners[:, None]
        between = self.corners[:, None, None] + spans[..., None] * _BETWEEN_CORNERS
        is_joined = np.isfinite(self.misses(between, 1j * np.exp(1j * np.angle(spans[..., None])), 1)).mean(axis=2)
        return self._evidence(places, self._edgels.rows[:, 2:], (is_joined >= _JOINED_SHARE) & (spans != 0))

    def lines_covered(self, ends: Array, aside_px: float = 0) -> float:
        """The share of the lines' length that lies on edgels, the closer the better. Each edgel counts once."""
        ends, reach_px = self._in_reduced(ends), self.tolerance_px / self._factor
        spans = ends[:, 1] - ends[:, 0]
        steps = np.maximum(np.abs(spans.real), np.abs(spans.imag))  # a line has an edgel for each row or column
        reached = steps.cumsum()
        along = np.arange(0.5, reached[-1], max(reached[-1] / _MOST_PROBES, 1))
        line = np.searchsorted(reached, along)
        places = ends[line, 1] - spans[line] * (reached[line] - along) / steps[line]
        normals = 1j * spans[line] / np.abs(spans[line])
        places += normals * aside_px / self._factor
        rows, first = np.unique(supporters(self._edgels, places, normals, reach_px, _MAX_TURN_DEG), return_index=True)
        rows, first = rows[rows >= 0], first[rows >= 0]
        misses = ((self._edgels.rows.view(np.complex64)[rows, 0] - places[first]) / normals[first]).real / reach_px
        return float(np.sum(1 - misses**2 / 2) / max(len(along), 1))

    def misses(self, places: Array, normals: Array, tolerances: float) -> Array:
        """Pixels along each normal to the nearest edge that runs the same way; NaN if none is that near."""
        places, reach_px = self._in_reduced(places), tolerances * self.tolerance_px / self._factor
        rows = supporters(self._edgels, places, normals, reach_px, _MAX_TURN_DEG)
        edgels = np.append(self._edgels.rows.view(np.complex64)[:, 0], np.nan)
        return np.asarray(((edgels[rows] - places) * normals.conj()).real * self._factor)

    def points_covered(self, points: Array) -> float:
        """The share of the points that lie on edges, less the three that fit by construction."""
        ways = np.exp(1j * np.radians([0, 45, 90, 135]))
        found = supporters(self._edgels, self._in_reduced(points)[:, None], ways, self.tolerance_px / self._factor, 90)
        return max(int(np.count_nonzero(found.max(axis=1) >= 0)) - 3, 0) / max(len(points) - 3, 1)

    def surprise_of_lines(self, ends: Array) -> float:
        """How much better the lines lie on edges than they would a little to either side."""
        beside = [self.lines_covered(ends, times * self.tolerance_px) for times in (-4, -2.5, 2.5, 4)]
        trials = np.abs(ends[:, 1] - ends[:, 0]).sum() / (_TOLERANCES_A_TRIAL * self.tolerance_px)
        return _surprise(self.lines_covered(ends), max(float(np.mean(beside)), _LEAST_CHANCE), trials)

    def surprise_of_points(self, points: Array) -> float:
        """How many more of the points, besides three, lie on corners than would if those were strewn at random."""
        distances = np.abs(points[:, None] - self.corners) / self.tolerance_px
        hits = len(set(distances.argmin(axis=1)[distances.min(axis=1) <= 1]))
        chance = np.count_nonzero(distances <= _AROUND) / len(points) / _AROUND**2
        return _surprise((hits - 3) / (len(points) - 3), float(chance), len(points) - 3)

    def _in_reduced(self, points: Array) -> Array:
        return (points + (0.5 + 0.5j)) / self._factor - (0.5 + 0.5j)

    def _evidence(self, places: Array, normals: Array, may_pair: Array) -> Evidence:
        cell_px = float(max(self.tolerance_px / 3, max(self.image.shape) / _LONGEST_MAP))
        rows = np.zeros([int(side / cell_px) + 4 for side in self.image.shape], np.int32)
        y, x = (((part + 0.5) / cell_px + 1).astype(np.intp) for part in (places.imag, places.real))
        rows[y, x] = np.arange(len(places)) + 1
        distances, labels = cv2.distanceTransformWithLabels(
            (rows == 0).view(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
        )
        nearest = np.append(0, rows[rows > 0])[labels] * (distances <= self.tolerance_px / cell_px)
        nearest[[0, -1]] = nearest[:, [0, -1]] = 0
        normals = np.vstack([np.zeros((1, 2), np.float32), normals])
        return Evidence(nearest.astype(np.int32), normals, cell_px, np.ascontiguousarray(np.argwhere(may_pair)))


def _surprise(share: float, chance: float, trials: float) -> float:
    """Minus the logarithm of the probability of doing so well by luck, by Chernoff's bound."""
    share = min(share, 1 - 1e-9)
    if share <= chance:
        return 0
    return trials * (share * math.log(share / chance) + (1 - share) * math.log((1 - share) / (1 - chance)))
