"""Coarse-to-fine search over position, angle and scale, for any way of scoring a pose.

After Tanimoto, "Template matching in pyramids" (1981). We depart from it in three ways. The coarsest level is no power
of two, but whatever suits the template at each scale. Candidates descend best first, so that the matches found raise
the bar for the rest. And if a level leaves so many candidates that scanning a finer one is cheaper, we do that.
"""

from itertools import count
from typing import NamedTuple

import numpy as np

from app.vision.core.arrays import Float64_2D
from app.vision.core.cpu import spread
from app.vision.match.pose.poses import NO_POSES, PERFECT, SCORE, PoseOptions
from app.vision.match.pose.rivals import Rivals, merged
from app.vision.match.pose.scanning import Scan
from app.vision.match.pose.scorers import Scorer

_TRIES_PER_MATCH, _FIRST_BATCH, _LARGEST_BATCH, _POSES_PER_TASK = 4, 24, 2048, 128
_WORK_PER_CANDIDATE = 1.2e5  # in the scan's multiplications
_CAUTIOUS_WORK_PER_PIXEL = 3000  # about one exhaustive upright search
_FEW_CANDIDATES = 100
_WEAK = 0.5
_NEAR_MISS_SHARE, _NEAR_MISS_TRIES = 0.4, 16


class Found(NamedTuple):
    poses: Float64_2D
    """Best first, each object once."""
    near_miss: Float64_2D
    """With no poses, at most one that came close."""


def search(scorer: Scorer, options: PoseOptions) -> Found:
    """Every pose that reaches the threshold, up to the limit."""
    leaders, scan = _Leaders(scorer, options.threshold, options.limit, options.max_overlap), Scan(scorer, 0)
    first = min(_TRIES_PER_MATCH * options.limit, _FIRST_BATCH)
    for fineness in count(1):
        candidates = _affordable(scan.candidates(leaders.rivals.bar), options.limit)
        leaders.follow(scan, candidates[:first])
        waiting = leaders.contenders(scan, candidates[first:])
        may_miss = any(scanner.may_miss(leaders.rivals.bar) for scanner in scan.scanners)
        if scan.is_finest or (len(waiting) < _FEW_CANDIDATES and not may_miss):
            break
        finer = Scan(scorer, fineness)
        if finer.work > len(waiting) * _WORK_PER_CANDIDATE + may_miss * _CAUTIOUS_WORK_PER_PIXEL * scan.image_pixels:
            break
        scan = finer
    leaders.follow(scan, waiting)
    if len(leaders.rivals.poses):
        return Found(leaders.rivals.poses, NO_POSES)
    closest = _Leaders(scorer, options.threshold * _NEAR_MISS_SHARE, 1, options.max_overlap)
    closest.follow(scan, candidates[:_NEAR_MISS_TRIES])
    poses = closest.rivals.poses
    return Found(poses, NO_POSES) if len(poses) and poses[0, SCORE] >= options.threshold else Found(NO_POSES, poses)


def _affordable(candidates: Float64_2D, limit: int) -> Float64_2D:
    """Weak candidates abound in any image, and strong ones if the template is as common as a straight edge."""
    most_weak = 500 + 10 * limit
    strong = np.count_nonzero(candidates[:, SCORE] >= _WEAK) if len(candidates) > most_weak else 0
    return candidates[: min(strong + most_weak, 20_000 + 200 * limit)]


class _Leaders:
    """The best matches so far. Once there are `limit` of them, a candidate has to beat the worst."""

    def __init__(self, scorer: Scorer, threshold: float, limit: int, max_overlap: float) -> None:
        size = float(scorer.size[0]), float(scorer.size[1])
        self.rivals, self._arrived = Rivals(NO_POSES, float(threshold), size, float(max_overlap), limit), NO_POSES

    def contenders(self, scan: Scan, candidates: Float64_2D) -> Float64_2D:
        """Those that may yet reach the bar."""
        bar = self.rivals.bar
        if not len(candidates) or (len(self.rivals.poses) == self.rivals.limit and bar >= PERFECT):
            return NO_POSES
        floors = np.array([scanner.floor.at(bar) for scanner in scan.scanners])
        return candidates.compress(candidates[:, SCORE] >= floors[scan.owners(candidates)], axis=0)

    def follow(self, scan: Scan, candidates: Float64_2D) -> None:
        """Take candidates down to the finest level, best first, in growing batches."""
        size = _FIRST_BATCH
        while len(candidates):
            batch, candidates, bar = candidates[:size], candidates[size:], self.rivals.bar
            tasks = [
                (scanner, poses[at : at + _POSES_PER_TASK])
                for scanner, poses in scan.shared_out(batch)
                for at in range(0, len(poses), _POSES_PER_TASK)
            ]
            self._admit(np.concatenate(spread(lambda task: task[0].descend(task[1], self.rivals), tasks)))
            if self.rivals.bar > bar:
                candidates = self.contenders(scan, candidates)
            size = min(3 * size, _LARGEST_BATCH)

    def _admit(self, poses: Float64_2D) -> None:
        if len(poses):
            self._arrived, matches = merged(self._arrived, poses, self.rivals)
            bar = float(matches[-1, SCORE]) if len(matches) == self.rivals.limit else self.rivals.bar
            self.rivals = self.rivals._replace(poses=matches, bar=bar)
