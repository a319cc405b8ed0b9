"""ORB's keypoints: FAST-9 corners (Rosten and Drummond, 2006), ranked by Harris's measure, facing their centroid."""

import math

import numpy as np

from app.vision.core.arrays import Float32_2D, Int64_1D, Uint8_2D
from app.vision.core.kernel import borrowing, kernel
from app.vision.core.vectors import Lanes, as_bits, converted, filled, load, lowest_bit, store, total

BORDER_PX = 19
"""No corner is nearer the edge, which leaves room for every load that overshoots."""
PATCH_PX = 31

_RUN, _PATCH_RUN, _BLOCK_RUN = 64, 32, 8
_RING = np.array([0, 1, 2, 3, 3, 3, 2, 1, 0, -1, -2, -3, -3, -3, -2, -1])
"""The x of each pixel of the ring; its y is the x of a quarter turn later."""
_FIRST_STEP, _STEPS = 7, 30
_RADIUS = PATCH_PX // 2
_OFFSETS = np.arange(_PATCH_RUN, dtype=np.int32) - _RADIUS
_DISC = np.array(np.hypot(_OFFSETS[:PATCH_PX, None], _OFFSETS) < _RADIUS + 0.5, np.int16)
_BLOCK = np.array([1, 1, 1, 1, 1, 1, 1, 0], np.float32) / np.float32(4 * 7 * 255)
"""Harris's window is seven pixels square, and its gradients are scaled as OpenCV's are."""


@kernel
def fast_corners(grey: Uint8_2D, contrast: int, wanted: int) -> Float32_2D:
    """Rows of x, y, size, angle and Harris's measure, for the `wanted` corners of most contrast and any that tie."""
    height, width = grey.shape
    scores, ring = np.empty((height, width), np.uint8), np.empty(_STEPS, np.int64)
    for step in range(_STEPS):
        ring[step] = _RING[(step + 4) % 16] * width + _RING[step % 16]
    for at in range((BORDER_PX - 1) * width, (height - BORDER_PX + 1) * width, _RUN):
        store(scores, at, _contrasts(grey, at, ring))
    places, counts, count = np.empty(grey.size // 4 + 1, np.int64), np.zeros(256, np.int64), 0
    flat = scores.ravel()
    for y in range(BORDER_PX, height - BORDER_PX):
        for x in range(BORDER_PX, width - BORDER_PX, _RUN):
            peaks, spare = _peaks(scores, y * width + x, width, contrast), x + _RUN - (width - BORDER_PX)
            peaks &= (1 << _RUN - spare) - 1 if spare > 0 else -1
            while peaks:
                places[count] = y * width + x + lowest_bit(peaks)
                counts[flat[places[count]]] += 1
                count, peaks = count + 1, peaks & (peaks - 1)
    least, kept = 256, 0
    while least and kept < wanted:
        least -= 1
        kept += counts[least]
    corners, row = np.empty((kept, 5), np.float32), 0
    for place in places[:count]:
        if flat[place] >= least:
            corners[row, 1], corners[row, 0] = divmod(place, width)
            corners[row, 2], corners[row, 3] = PATCH_PX, _centroid_deg(grey, place, width)
            corners[row, 4] = _harris(grey, place, width)
            row += 1
    return corners


@borrowing
def _contrasts(grey: Uint8_2D, at: int, ring: Int64_1D) -> Lanes:
    """The most by which nine pixels in a row of the ring are all brighter than its centre, or all darker.

    Going round by twos, it keeps the least and most of the last two, four and eight. An arc is eight and either end.
    """
    centre = brighter = darker = load(grey, at, _RUN)
    least_two = least_four = least_earlier = filled(np.uint8(0), _RUN)
    most_two = most_four = most_earlier = filled(np.uint8(255), _RUN)
    for step in range(_FIRST_STEP, _STEPS - 2, 2):
        one, other = load(grey, at + ring[step], _RUN), load(grey, at + ring[step + 1], _RUN)
        before, after = load(grey, at + ring[step - _FIRST_STEP], _RUN), load(grey, at + ring[step + 2], _RUN)
        least, most = min(least_two, min(one, other)), max(most_two, max(one, other))
        brighter = max(brighter, min(min(least, least_earlier), max(before, after)))
        darker = min(darker, max(max(most, most_earlier), min(before, after)))
        least_two, least_four, least_earlier = min(one, other), least, least_four
        most_two, most_four, most_earlier = max(one, other), most, most_four
    return max(brighter - centre, centre - darker)


@borrowing
def _peaks(scores: Uint8_2D, at: int, width: int, contrast: int) -> int:
    rivals = max(max(load(scores, at - 1, _RUN), load(scores, at + 1, _RUN)), contrast)
    for step in range(-1, 2):
        rivals = max(rivals, max(load(scores, at - width + step, _RUN), load(scores, at + width + step, _RUN)))
    return int(as_bits(load(scores, at, _RUN) > rivals))


@borrowing
def _centroid_deg(grey: Uint8_2D, at: int, width: int) -> float:
    masses = moments = filled(np.int16(0), _PATCH_RUN)  # of each column; a moment is at most 255 * 120
    for row in range(PATCH_PX):
        pixels = converted(load(grey, at + (row - _RADIUS) * width - _RADIUS, _PATCH_RUN), np.int16)
        pixels = pixels * load(_DISC, row * _PATCH_RUN, _PATCH_RUN)
        masses, moments = masses + pixels, moments + pixels * (_RADIUS - row)
    rightward = total(converted(masses, np.int32) * load(_OFFSETS, 0, _PATCH_RUN))
    return math.degrees(math.atan2(total(converted(moments, np.int32)), rightward))


@borrowing
def _harris(grey: Uint8_2D, at: int, width: int) -> float:
    xx = yy = xy = filled(np.float32(0), _BLOCK_RUN)
    for first in range(at - 3 * width - 3, at + 4 * width - 3, width):
        across, down = _sobel(grey, first, 1, width), _sobel(grey, first, width, 1)
        xx, yy, xy = xx + across * across, yy + down * down, xy + across * down
    return float(total(xx) * total(yy) - total(xy) ** 2 - 0.04 * (total(xx) + total(yy)) ** 2)


@borrowing
def _sobel(grey: Uint8_2D, at: int, along: int, aside: int) -> Lanes:
    sums = filled(np.int32(0), _BLOCK_RUN)
    for side in range(-1, 2):
        ahead, behind = (
            load(grey, at + side * aside + along, _BLOCK_RUN),
            load(grey, at + side * aside - along, _BLOCK_RUN),
        )
        sums += (converted(ahead, np.int32) - behind) * (1 if side else 2)
    return converted(sums, np.float32) * load(_BLOCK, 0, _BLOCK_RUN)
