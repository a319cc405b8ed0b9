"""One octave of Lowe's (2004) Gaussian scale space, in fixed point, and the extrema of its differences."""

import numpy as np

from app.vision.core.arrays import Float32_2D, Uint16_1D, Uint16_2D, Uint16_3D
from app.vision.core.kernel import borrowing, inlined, kernel
from app.vision.core.vectors import aligned_empty, converted, load, store
from app.vision.describe.extrema import REACH, empty_responses, find_extrema
from app.vision.describe.fixed_blur import RUN, blur, gaussian, repeat_last
from app.vision.describe.keypoints import Y

LAYERS = 3
BASE_SIGMA = 1.6
BLURRED, SHARP, TO_DOUBLE = range(3)
"""What an octave starts from: a level of the one below, the image, or the image at half the octave's size."""

_STRIP_VALUES = 40_000
"""Of each layer of differences, at a time, so that they stay in the cache."""
_VARIANCES = BASE_SIGMA**2 * 4 ** (np.arange(LAYERS + 3) / LAYERS)
# A camera is taken to blur by half a pixel, and doubling does most of the blurring itself.
_FILTERS = np.stack([gaussian(variance) for variance in (*np.diff(_VARIANCES), BASE_SIGMA**2 - 0.5**2, 0.3)])


@kernel
def octave(
    base: Uint16_2D, start: int, window: tuple[int, int, int, int], least: float, edge_ratio: float
) -> tuple[Uint16_3D, Float32_2D]:
    """The levels, whose rows are padded, and what `find_extrema` gives for their differences."""
    (height, width), zoom = base.shape, 2 if start == TO_DOUBLE else 1
    levels = _empty_planes(LAYERS + 3, height * zoom, width * zoom)
    small = _empty_planes(2, height, width)
    first = levels[0] if start == BLURRED else small[0]
    for y in range(height):
        for x in range(width):
            first[y, x] = base[y, x]
        repeat_last(first[y], width)
    for level in range(0 if start == BLURRED else -1, LAYERS + 2):
        if level < 0:
            source, weights, target = first, _FILTERS[LAYERS + 1 + start], small[1] if zoom == 2 else levels[0]
        else:
            source, weights, target = levels[level], _FILTERS[level], levels[level + 1]
        blur(source, width * (1 if level < 0 else zoom), weights, target)
        if level < 0 and zoom == 2:
            _double(target, width, levels[0])
    return levels, _extrema(levels, window, least, edge_ratio)


@inlined
def _empty_planes(count: int, height: int, width: int) -> Uint16_3D:
    pitch = -(-width // RUN) * RUN
    return aligned_empty(count * height * pitch, np.uint16).reshape(count, height, pitch)


@inlined
def _double(source: Uint16_2D, width: int, doubled: Uint16_2D) -> None:
    """By a cubic B-spline. Even pixels lie on the source's."""
    line, last = np.empty(width + 2, np.int32), len(source) - 1
    for y in range(len(doubled)):
        above, middle, below = source[max((y - 1) // 2, 0)], source[y // 2], source[min(y // 2 + 1, last)]
        outer = np.int32(4 if y % 2 else 1)
        for x in range(width):
            line[x + 1] = outer * (above[x] + below[x]) + (8 - 2 * outer) * middle[x]
        line[0], line[width + 1] = line[1], line[width]
        _double_line(line, doubled[y])


@borrowing
def _double_line(line: Uint16_1D, row: Uint16_1D) -> None:
    for x in range(len(line) - 2):
        row[2 * x] = np.int32(line[x] + 6 * line[x + 1] + line[x + 2] + 32) >> 6
        row[2 * x + 1] = np.int32(line[x + 1] + line[x + 2] + 8) >> 4
    repeat_last(row, 2 * (len(line) - 2))


@inlined
def _extrema(levels: Uint16_3D, window: tuple[int, int, int, int], least: float, edge_ratio: float) -> Float32_2D:
    (_, height, pitch), (left, top, right, bottom) = levels.shape, window
    strip, parts, count = max(_STRIP_VALUES // pitch, 4 * REACH), [], 0
    for own in range(top, bottom, strip):
        first, stop = max(own - REACH, 0), min(own + strip + REACH, height)
        differences = empty_responses(LAYERS + 2, stop - first, pitch)
        size = (stop - first) * pitch
        for at in range(0, size, RUN):
            finer = load(levels, first * pitch + at, RUN)
            for layer in range(LAYERS + 2):
                coarser = load(levels, ((layer + 1) * height + first) * pitch + at, RUN)
                store(differences, layer * size + at, converted(coarser - finer, np.int16))
                finer = coarser
        peaks = find_extrema(
            differences, (left, own - first, right, min(own + strip, bottom) - first), least, edge_ratio
        )
        parts.append((first, peaks))
        count += len(peaks)
    found, count = np.empty((count, 5), np.float32), 0
    for first, peaks in parts:
        for peak in peaks:
            for field in range(5):
                found[count, field] = peak[field] + (first if field == Y else 0)
            count += 1
    return found
