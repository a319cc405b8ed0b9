"""Coarse-to-fine search over position, angle and scale, for any way of scoring a pose.

After Tanimoto, "Template matching in pyramids" (1981). We depart from it in three ways. The coarsest level is no power
of two, but whatever suits the template at each scale. Candidates descend best first, so that the matches found raise
the bar for the rest. And if a level leaves so many candidates that scanning a finer one is cheaper, we do that.
"""

from itertools import count
from typing import NamedTuple

import numpy as np

from app.vision.core.arrays import Float64_1D, Float64_2D
from app.vision.core.cpu import spread
from app.vision.match.pose.candidates import best_first, distinct, scores_to_beat, uncovered
from app.vision.match.pose.poses import NO_POSES, PERFECT, SCALE, SCORE, PoseOptions
from app.vision.match.pose.scanning import Scan
from app.vision.match.pose.scorers import Scanner, Scorer

_FIRST_BATCH, _LARGEST_BATCH, _POSES_PER_TASK = 4, 2048, 128
_WORK_PER_CANDIDATE = 1.2e5  # in the scan's multiplications
_CAUTIOUS_WORK_PER_PIXEL = 3000  # about one exhaustive upright search
_FEW_CANDIDATES = 100
_WEAK = 0.5
_ROUGH_OVERLAP = 0.15  # how far the overlap of a pose on the grid may be from its final one
_NEAR_MISS_SHARE, _NEAR_MISS_TRIES = 0.4, 16


class Found(NamedTuple):
    poses: Float64_2D
    """Best first, each object once."""
    near_miss: Float64_2D
    """With no poses, at most one that came close."""


def search(scorer: Scorer, options: PoseOptions) -> Found:
    """Every pose that reaches the threshold, up to the limit."""
    leaders, scan = _Leaders(scorer, options.threshold, options.limit, options.max_overlap), Scan(scorer, 0)
    for fineness in count(1):
        candidates = _affordable(scan.candidates(leaders.bar), options.limit)
        leaders.follow(scan, candidates[:_FIRST_BATCH])
        waiting = leaders.contenders(scan, candidates[_FIRST_BATCH:])
        may_miss = any(scanner.may_miss(leaders.bar) for scanner in scan.scanners)
        if scan.is_finest or (len(waiting) < _FEW_CANDIDATES and not may_miss):
            break
        finer = Scan(scorer, fineness)
        if finer.work > len(waiting) * _WORK_PER_CANDIDATE + may_miss * _CAUTIOUS_WORK_PER_PIXEL * scan.image_pixels:
            break
        scan = finer
    leaders.follow(scan, waiting)
    if len(leaders.poses):
        return Found(leaders.poses, NO_POSES)
    closest = _Leaders(scorer, options.threshold * _NEAR_MISS_SHARE, 1, options.max_overlap)
    closest.follow(scan, candidates[:_NEAR_MISS_TRIES])
    is_match = closest.poses[:, SCORE] >= options.threshold
    return Found(closest.poses[is_match], closest.poses[~is_match])


def _affordable(candidates: Float64_2D, limit: int) -> Float64_2D:
    """Weak candidates abound in any image, and strong ones if the template is as common as a straight edge."""
    strong = np.count_nonzero(candidates[:, SCORE] >= _WEAK)
    return candidates[: min(strong + 500 + 10 * limit, 20_000 + 200 * limit)]


class _Leaders:
    """The best matches so far. Once there are `limit` of them, a candidate has to beat the worst."""

    def __init__(self, scorer: Scorer, threshold: float, limit: int, max_overlap: float) -> None:
        self._scorer, self._threshold, self._limit, self._max_overlap = scorer, threshold, limit, float(max_overlap)
        self._arrived = self.poses = NO_POSES

    @property
    def bar(self) -> float:
        return float(self.poses[-1, SCORE]) if len(self.poses) == self._limit else self._threshold

    def contenders(self, scan: Scan, candidates: Float64_2D) -> Float64_2D:
        """Those that may yet reach the bar."""
        if len(self.poses) == self._limit and self.bar >= PERFECT:
            return NO_POSES
        hopeful = np.zeros(len(candidates), np.bool)
        for scanner in scan.scanners:
            hopeful |= (candidates[:, SCALE] == scanner.scale) & (candidates[:, SCORE] >= scanner.floor(self.bar))
        return candidates[hopeful]

    def follow(self, scan: Scan, candidates: Float64_2D) -> None:
        """Take candidates down to the finest level, best first, in growing batches."""
        size = 4 * _FIRST_BATCH
        while len(candidates):
            batch, candidates, bar = candidates[:size], candidates[size:], self.bar
            tasks = []
            for scanner in scan.scanners:
                poses = batch[batch[:, SCALE] == scanner.scale]
                tasks += [(scanner, poses[at : at + _POSES_PER_TASK]) for at in range(0, len(poses), _POSES_PER_TASK)]
            arrived = np.concatenate(spread(lambda task: self._descend(*task), tasks))
            if len(arrived):
                self._arrived = best_first(np.concatenate([self._arrived[self._arrived[:, SCORE] >= bar], arrived]))
                kept = uncovered(self._arrived, self._sizes(len(self._arrived)), self._max_overlap, self._limit)
                self.poses = self._arrived[kept]
            if len(candidates) and self.bar > bar:
                candidates = self.contenders(scan, candidates)
            size = min(3 * size, _LARGEST_BATCH)

    def _descend(self, scanner: Scanner, poses: Float64_2D) -> Float64_2D:
        bars = self._bars(poses)
        hopeful = np.flatnonzero((poses[:, SCORE] >= scanner.floor(bars)) & (bars <= max(PERFECT, self._threshold)))
        for stage in scanner.stages:
            if not len(hopeful):
                return NO_POSES
            bars = bars[hopeful]
            floors = np.maximum(stage.floor(bars), 1e-3)
            poses = stage.refine(poses[hopeful], floors)
            hopeful = np.flatnonzero(poses[:, SCORE] >= floors)
            hopeful = hopeful[distinct(poses[hopeful], stage.step_px / 2, scanner.radius * scanner.step_px)]
        return poses[hopeful]

    def _bars(self, poses: Float64_2D) -> Float64_1D:
        """A pose that lies on a match has to beat that too."""
        overlap = self._max_overlap + _ROUGH_OVERLAP
        return np.maximum(scores_to_beat(poses, self.poses, self._sizes(len(self.poses) + 1), overlap), self.bar)

    def _sizes(self, rows: int) -> Float64_2D:
        return np.full((rows, 2), self._scorer.size, np.float64)
