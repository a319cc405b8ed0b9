"""Taking candidates down the pyramid. Each rung refines them on a finer patch, and drops those that fall short."""

import math
from typing import NamedTuple

import numpy as np

from app.vision.core.arrays import Float64_2D, Uint8_2D
from app.vision.core.kernel import inlined, kernel
from app.vision.match.correlation.comparison import Comparison, Pose, scratch_for
from app.vision.match.correlation.ladder import Ladder, rung_of
from app.vision.match.correlation.metrics import CORRELATION, Metric
from app.vision.match.correlation.refinement import (
    ANY_MOVES,
    NO_MOVES,
    SHIFTS,
    SHIFTS_AND_DIAGONALS,
    Fence,
    Moves,
    climb,
    refine,
)
from app.vision.match.correlation.samples import CHANGES
from app.vision.match.pose.levels import Levels, octave
from app.vision.match.pose.poses import ANGLE, PERFECT, SCALE, SCORE, PoseRange, X, Y
from app.vision.match.pose.rivals import BAR, Floor, Rivals, entrants, least_score, survivors

CLOSE_COPY = 0.98
"""A match that scores this looks like the template at every level. One that scores less may be only a likeness."""
COARSE_OUTSIDE = 0.15
"""A coarse pose is rough, and may leave the frame by this much more."""

_COARSE_PRECISION, _FINAL_PRECISION = 0.1, 0.01  # in samples; the step that gets there is still taken
_PROMISING, _WITHIN_REACH, _CLEAR_WIN = 0.08, 0.1, 0.002  # differences of score


class Descent(NamedTuple):
    """What all the candidates of one scanner share."""

    ladder: Ladder
    image: Levels
    scanned: Uint8_2D
    """The level that the candidates come from."""
    floor: Floor
    """Of the scan."""
    radius_px: float
    metric: Metric
    allowed: PoseRange
    is_vague: bool


@kernel
def descend(descent: Descent, candidates: Float64_2D, rivals: Rivals) -> Float64_2D:
    ladder, image, scanned, scan_floor, radius_px, metric, allowed, is_vague = descent
    poses, (height, width) = entrants(candidates, scan_floor, rivals), image.image.shape
    inset = (rivals.size[0] / 2, rivals.size[1] / 2) if allowed.min_visible == 1 else (-math.inf, -math.inf)
    fence, products = Fence(allowed, inset), np.empty(CHANGES)
    scratch = scratch_for(ladder.most_samples)
    is_fixed = allowed.min_angle == allowed.max_angle and allowed.min_scale == allowed.max_scale
    for number in range(len(ladder.rungs)):
        (samples, step_px, floor, is_scanned), is_last = rung_of(ladder, number), number == len(ladder.rungs) - 1
        level = scanned if is_scanned else octave(image, step_px)
        min_visible = allowed.min_visible - (0 if is_last else COARSE_OUTSIDE)
        comparison = Comparison(samples, level, step_px, (width, height), metric, min_visible, scratch)
        precision, solver = _FINAL_PRECISION if is_last else _COARSE_PRECISION, ladder.solvers[number]
        for row in range(len(poses)):
            pose = poses[row, X], poses[row, Y], poses[row, ANGLE], poses[row, SCALE]
            least = least_score(floor, poses[row, BAR])
            pose, score = refine(comparison, fence, solver, pose, least, precision, products)
            if metric.kind != CORRELATION:
                for stride in (1.0, 0.5):
                    pose, score = climb(comparison, fence, pose, ANY_MOVES, stride)
            elif is_fixed and not is_scanned and not is_last and least + _PROMISING < score < CLOSE_COPY:
                # Gauss-Newton can stall short of a likeness's peak. The scan starts on the peak.
                pose, score = climb(comparison, fence, pose, SHIFTS, 1.0)
            # Thin strokes score nothing a pixel away, and give no slope back, so the last rung's score counts too.
            if is_last and (poses[row, SCORE] >= least or score > least - _WITHIN_REACH):
                has_climbed = metric.kind == CORRELATION and ladder.has_sketch
                moves = SHIFTS_AND_DIAGONALS if is_vague else NO_MOVES if has_climbed else SHIFTS
                pose, score = _snapped(comparison, fence, rivals.size, pose, score, moves)
            poses[row, X], poses[row, Y], poses[row, ANGLE], poses[row, SCALE] = pose
            poses[row, SCORE] = score
        poses = survivors(poses, floor, step_px, radius_px)
    return poses


@inlined
def _snapped(
    comparison: Comparison, fence: Fence, size: tuple[float, float], pose: Pose, score: float, moves: Moves
) -> tuple[Pose, float]:
    """Try a pose that is all but upright on whole pixels too, since interpolation blurs detail of one pixel.

    Short of being perfect or a clear win, such a pose gives its score but not its position.
    """
    allowed, samples = fence.allowed, comparison.samples
    holds_upright = allowed.min_angle <= 0 <= allowed.max_angle and allowed.min_scale <= 1 <= allowed.max_scale
    if not holds_upright or samples.spacing != 1 or math.hypot(pose[ANGLE], pose[SCALE] - 1) * samples.radius >= 1:
        return pose, score
    across, down = (size[0] - 1) / 2, (size[1] - 1) / 2
    whole = np.rint(pose[X] - across) + across, np.rint(pose[Y] - down) + down, 0.0, 1.0
    whole, whole_score = climb(comparison, fence, whole, moves, 1.0)
    wins, score = whole_score >= PERFECT or whole_score > score + _CLEAR_WIN, max(score, whole_score)
    return whole if wins else pose, 1.0 if score >= PERFECT else score  # so that a threshold of 1 finds exact copies
