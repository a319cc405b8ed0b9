"""The first step of the pose search: score a grid of all positions, angles and scales, and keep its peaks."""

import math
from typing import NamedTuple

import numpy as np

from app.vision.core.arrays import Float64_1D, Float64_2D, Int64_1D
from app.vision.core.cpu import spread
from app.vision.core.errors import LimitError
from app.vision.match.pose.candidates import PoseGrid, best_first, peaks
from app.vision.match.pose.poses import SCALE
from app.vision.match.pose.scorers import GRID_TRAVEL, Scanner, Scorer

_MOST_WORK = 5e11  # multiplications: some twenty seconds of one core
_WORK_PER_MAP, _WORK_PER_SCORE = 1e6, 40  # what they cost however small the template is
_BAND_PIXELS = 40_000  # a band's sums stay in the cache
_ANGLES_PER_SWEEP, _MOST_SCORES = 16, 4_000_000
_MOST_CANDIDATES, _LEAST_PER_SWEEP = 400_000, 100


class _Sweep(NamedTuple):
    """A piece of the scan. The pieces don't depend on the number of cores, so neither does the answer."""

    scanner: Scanner
    rows: range
    angles: Float64_1D


class Scan:
    def __init__(self, scorer: Scorer, fineness: int) -> None:
        self._range = scorer.range
        self.scanners = [scorer.scanner(self._range.max_scale, fineness)]
        if self._range.zooms:
            scales = self._range.scales(GRID_TRAVEL / self.scanners[0].radius)
            self.scanners = [scorer.scanner(scale, fineness) for scale in scales.tolist()]
        self.image_pixels = math.prod(self.scanners[0].shape) * self.scanners[0].step_px ** 2
        self.is_finest = all(scanner.step_px == 1 for scanner in self.scanners)
        self._grids = [(each, _bands(each), self._range.angles(GRID_TRAVEL / each.radius)) for each in self.scanners]
        self.work = 0.0
        for scanner, bands, angles in self._grids:
            border = scanner.radius if self._range.turns else 0  # it dwarfs a thin image
            pixels = math.prod(side + border for side in scanner.shape)
            self.work += len(angles) * (pixels * (scanner.work + _WORK_PER_SCORE) + len(bands) * _WORK_PER_MAP)

    def candidates(self, least_score: float) -> Float64_2D:
        """The poses that may be refined to `least_score`, best first, and each map's best in case it is a near miss."""
        if self.work > _MOST_WORK:
            raise LimitError(
                f"This search needs {self.work:.1e} operations for one template, and the limit is {_MOST_WORK:.0e}; "
                "narrow the angles or scales, set `roi`, or use the pyramid search with a template that is larger "
                "and has some background round it."
            )
        sweeps = [
            _Sweep(scanner, rows, angles[run.start : run.stop])
            for scanner, bands, angles in self._grids
            for run in _parts(len(angles), min(_ANGLES_PER_SWEEP, _MOST_SCORES / len(bands[0]) / scanner.shape[1]))
            for rows in bands
        ]
        most = max(_MOST_CANDIDATES // len(sweeps), _LEAST_PER_SWEEP)
        found = spread(lambda sweep: _peaks_of(sweep, least_score, most), sweeps)
        return best_first(np.concatenate(found)) if len(found) > 1 else found[0]

    def owners(self, candidates: Float64_2D) -> Int64_1D | int:
        """Which of `scanners` found each."""
        scales = [scanner.scale for scanner in self.scanners]
        return np.searchsorted(scales, candidates[:, SCALE]) if len(scales) > 1 else 0

    def shared_out(self, candidates: Float64_2D) -> list[tuple[Scanner, Float64_2D]]:
        if len(self.scanners) == 1:
            return [(self.scanners[0], candidates)]
        owners = np.asarray(self.owners(candidates))
        return [(self.scanners[owner], candidates[owners == owner]) for owner in sorted(set(owners.tolist()))]


def _bands(scanner: Scanner) -> list[range]:
    height, width = scanner.shape
    return _parts(height, max(_BAND_PIXELS / width, 6 * scanner.radius))


def _parts(length: int, longest: float) -> list[range]:
    count = min(math.ceil(length / longest), length)
    return [range(length * part // count, length * (part + 1) // count) for part in range(count)]


def _peaks_of(sweep: _Sweep, least_score: float, most: int) -> Float64_2D:
    scanner, rows, angles = sweep
    floor = max(scanner.floor.at(least_score), 1e-3)
    start = scanner.phase[0], scanner.phase[1] + rows.start
    grid = PoseGrid(start, scanner.step_px, angles, scanner.scale)
    found = peaks(scanner.maps(rows, angles, floor), grid, floor, scanner.tie)
    return found[:most].copy() if len(found) > most else found
