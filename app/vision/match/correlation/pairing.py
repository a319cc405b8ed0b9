"""A template and the image that it is sought in.

How far a score may drop at a coarse level is not a constant: each template is tried against itself, as far from the
grid as a pose can be.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from app.vision.core.arrays import Float64_2D
from app.vision.match.correlation.metrics import Metric
from app.vision.match.correlation.patch import Patch
from app.vision.match.correlation.patches import Patches
from app.vision.match.correlation.refinement import NO_MOVES, Comparison, climb
from app.vision.match.pose.levels import Levels
from app.vision.match.pose.poses import SCORE, PoseRange
from app.vision.match.pose.scorers import GRID_TRAVEL, Scores

CLOSE_COPY = 0.98
"""A match that scores this looks like the template at every level. One that scores less may be only a likeness."""

_MOST_WEIGHT = 1.6
_CROWDED_SHARE = 0.7  # neighbours may lie where a patch takes the background to go on
_SKETCH_ERROR = 0.3  # of what a score lacks of 1
_ANYWHERE = PoseRange(-math.inf, math.inf, 0.0, math.inf, 1e-9)


@dataclass(frozen=True)
class Pairing:
    image: Levels
    template: Patches
    metric: Metric
    range: PoseRange
    rescore: Callable[[Float64_2D], None] | None
    """Lowers final scores in place."""
    _losses: dict[Patch, float] = field(default_factory=dict, init=False)

    def grid_loss(self, patch: Patch) -> float:
        """What the patch loses against itself, halfway between the scan's positions, angles and scales."""
        if patch not in self._losses:
            values, _, (x, y) = patch.grid
            itself = Comparison(values, 1.0, values.shape[::-1], patch.sketch.samples, 1.0, 1.0, self.metric, _ANYWHERE)
            half = GRID_TRAVEL / patch.radius / 2
            turn, zoom = half * self.range.turns, 1 + half * self.range.zooms
            poses = np.array([[x + 0.5, y + 0.5, turn, zoom, 0], [x + 0.5, y - 0.5, -turn, 1 / zoom, 0]])
            climb(itself, poses, NO_MOVES)
            self._losses[patch] = 1 - float(poses[:, SCORE].min())
        return self._losses[patch]

    def coarse_floor(self, patch: Patch, score: Scores) -> Scores:
        """Blur takes contrast from the template, but maybe not from what spoils the match, which then weighs more."""
        weight: float = min(1 / math.sqrt(max(self.template.contrast_kept(patch), 1e-3)), _MOST_WEIGHT) + _SKETCH_ERROR
        # Even an exact copy is sampled and rounded differently.
        perfect = 0.99 - (self.grid_loss(self.template.coarsest) / 4 if patch.spacing > 1 else 0)
        share = _CROWDED_SHARE if self.template.background_px and patch.spacing > 1 else 1.0
        return (weight * score + (perfect - weight)) * share
