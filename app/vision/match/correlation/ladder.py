"""The rungs that candidates descend: for each level below the scan, samples of the template and the floor there."""

import math
from typing import NamedTuple

import numpy as np

from app.vision.core.arrays import Float32_2D, Float64_2D, Float64_3D
from app.vision.core.kernel import inlined, kernel
from app.vision.match.correlation.gauge import coarse_floor
from app.vision.match.correlation.patches import Template, patch_at
from app.vision.match.correlation.samples import (
    BIAS,
    CHANGES,
    LANES,
    MOST_SAMPLES,
    Samples,
    room_for,
    samples_of,
    sketch_size,
    write_solver,
)
from app.vision.match.pose.rivals import Floor

_SCANNED, _COARSE, _SKETCH, _LAST = range(4)
_START, _END, _COUNT, _SPACING, _RADIUS, _WIDTH, _STEP_PX, _SLOPE, _OFFSET, _ROLE, _COLUMNS = range(11)
_FEWEST_SAMPLES = 20


class Ladder(NamedTuple):
    rungs: Float64_2D
    """A row of numbers for each, which `rung_of` reads."""
    groups: Float32_2D
    """All their samples, end to end."""
    solvers: Float64_3D
    most_samples: int
    has_sketch: bool
    """The last rung's samples are many, so a few of them make a rung before it."""


def ladder_below(
    template: Template, spacing: float, scale: float, coarsest_loss: float, moves: tuple[bool, bool], is_vague: bool
) -> Ladder:
    """For a scan of the patch of this `spacing`, or 0 at full size. `moves` says whether poses turn, and zoom."""
    plan: list[tuple[float, float, float]] = [(_SCANNED, spacing * scale, spacing)] if spacing > 1 else []
    step_px = 2.0 ** math.floor(math.log2(max(spacing * scale, 1) / 1.4))
    while step_px >= max(2, 1.5 * scale):
        plan.append((_COARSE, step_px, step_px / scale))
        step_px /= 2
    step_px = 2.0 ** max(math.floor(math.log2(scale / 1.5)), 0)  # an enlarged copy has no finer detail
    plan += [(_SKETCH, step_px, 1 / scale), (_LAST, step_px, 1 / scale)]
    return _built(template, np.array(plan), coarsest_loss, *moves, is_vague)


@kernel
def _built(
    template: Template, plan: Float64_2D, coarsest_loss: float, turns: bool, zooms: bool, is_vague: bool
) -> Ladder:
    room = min(template.whole.count, MOST_SAMPLES) // LANES + 1  # most of it is never touched
    groups, solvers = room_for(len(plan) * room), np.empty((len(plan), BIAS, CHANGES))
    rungs, count, start, most_samples, has_sketch = np.empty((len(plan), _COLUMNS)), 0, 0, 0, False
    for row in range(len(plan)):
        role, step_px, spacing = plan[row, 0], plan[row, 1], plan[row, 2]
        patch = patch_at(template, spacing, role >= _SKETCH)
        most = min(patch.count, MOST_SAMPLES) if role == _LAST else sketch_size(patch)
        if (role == _COARSE and patch.count < _FEWEST_SAMPLES) or (role == _SKETCH and most == patch.count):
            continue
        samples = samples_of(patch, min(most, room * LANES), groups[start:])
        write_solver(samples, turns, zooms, is_vague and role < _SKETCH, solvers[count])
        floor = coarse_floor(template, patch, coarsest_loss)
        slope, offset = Floor(1.0, 0.0) if role == _LAST else floor
        end = start + len(samples.groups)
        shape = float(start), float(end), float(samples.count), samples.spacing, samples.radius, float(samples.width)
        for column, number in enumerate((*shape, step_px, slope, offset, role)):
            rungs[count, column] = number
        count, start, most_samples = count + 1, end, max(most_samples, samples.count)
        has_sketch |= role == _SKETCH
    return Ladder(rungs[:count], groups, solvers, most_samples, has_sketch)


@inlined
def rung_of(ladder: Ladder, number: int) -> tuple[Samples, float, Floor, bool]:
    """Its samples, its level's step, its floor, and whether that level is the scanned one."""
    row = ladder.rungs[number]
    groups = ladder.groups[int(row[_START]) : int(row[_END])]
    samples = Samples(groups, int(row[_COUNT]), row[_SPACING], row[_RADIUS], int(row[_WIDTH]))
    return samples, row[_STEP_PX], Floor(row[_SLOPE], row[_OFFSET]), row[_ROLE] == _SCANNED
