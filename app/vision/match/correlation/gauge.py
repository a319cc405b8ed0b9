"""How far a score may drop at a coarse level is not a constant, so each template is tried against itself."""

import math
from typing import NamedTuple

import numpy as np

from app.vision.core.kernel import inlined, kernel
from app.vision.match.correlation.comparison import Comparison, compare, scratch_for
from app.vision.match.correlation.metrics import Metric
from app.vision.match.correlation.patches import Patch, Template, measured
from app.vision.match.correlation.samples import CHANGES, LANES, room_for, samples_of, sketch_size, write_solver
from app.vision.match.pose.rivals import Floor
from app.vision.match.pose.scorers import GRID_TRAVEL

_WARY, _SHOWN = False, 1  # converted where they are passed, or Numba would compile a kernel for each value
_MOST_WEIGHT = 1.6
_CROWDED_SHARE = 0.7  # neighbours may lie where a patch takes the background to go on
_SKETCH_ERROR = 0.3  # of what a score lacks of 1


class Gauge(NamedTuple):
    grid_loss: float
    """What a patch loses against itself, halfway between the scan's positions, angles and scales."""
    is_vague: bool
    """Some move hardly changes it."""
    covered: float
    """The share of the template's sum of squared deviations that is not in the margin that the patch leaves out."""
    floor: Floor
    """For poses that have been refined on the patch."""


@kernel
def gauge(template: Template, patch: Patch, metric: Metric, turns: bool, zooms: bool, coarsest_loss: float) -> Gauge:
    """`coarsest_loss` is the `grid_loss` of the coarsest patch, or NaN if this is that patch."""
    most, (height, width) = sketch_size(patch), patch.values.shape
    samples = samples_of(patch, most, room_for(most // LANES + 1))
    itself = Comparison(samples, patch.values, patch.spacing, _extent_px(patch), metric, 0.0, scratch_for(most))
    half, least = GRID_TRAVEL / samples.radius / 2, 1.0
    for side in range(-1, 2, 2):
        x, y = width / 2 * patch.spacing, (height - 1 + side) / 2 * patch.spacing
        least = min(least, compare(itself, (x, y, side * half * turns, (1 + half * zooms) ** side))[0])
    is_vague = write_solver(samples, turns, zooms, bool(_WARY), np.empty((CHANGES, CHANGES)))
    covered = _covered(template.whole, patch) if template.whole.variance and patch.spacing > 1 else 1.0
    floor = coarse_floor(template, patch, 1 - least if math.isnan(coarsest_loss) else coarsest_loss)
    return Gauge(1 - least, is_vague, covered, floor)


@inlined
def coarse_floor(template: Template, patch: Patch, coarsest_loss: float) -> Floor:
    """Blur takes contrast from the template, but maybe not from what spoils the match, which then weighs more."""
    whole, is_blurred = template.whole, patch.spacing > 1
    contrast_kept = min(max(patch.variance / whole.variance, 1e-3), 1) if whole.variance else 1
    weight = min(1 / math.sqrt(contrast_kept), _MOST_WEIGHT) + _SKETCH_ERROR
    perfect = 0.99 - (coarsest_loss / 4 if is_blurred else 0)  # even an exact copy is sampled and rounded differently
    share = _CROWDED_SHARE if template.background_px and is_blurred else 1.0
    return Floor(weight * share, (perfect - weight) * share)


@inlined
def _extent_px(patch: Patch) -> tuple[int, int]:
    height, width = patch.values.shape
    return math.ceil((width - 1) * patch.spacing) + 1, math.ceil((height - 1) * patch.spacing) + 1


@inlined
def _covered(whole: Patch, patch: Patch) -> float:
    (height, width), (rows, columns) = whole.values.shape, patch.values.shape
    top, left = max(round((height - rows * patch.spacing) / 2), 0), max(round((width - columns * patch.spacing) / 2), 0)
    under, line, last_row = np.zeros((height, width), np.uint8), np.zeros(width, np.uint8), -1
    for y in range(top, height - top):
        row = (y - top) * rows // (height - 2 * top)
        for x in range(left, width - left if row != last_row else 0):
            line[x] = patch.shown[row, int((x - left) * (columns / (width - 2 * left)))]
        for x in range(width):
            under[y, x] = line[x] & whole.shown[y, x]
        last_row = row
    covered = measured(whole.values, under, int(_SHOWN), whole.spacing)
    return covered.variance * covered.count / (whole.variance * whole.count)
