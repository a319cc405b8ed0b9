"""Turned and scaled patches round keypoints of the scale space, and the directions that they face (Lowe, 2004).

Sixteen patches are made at once, one in each lane, so that every step vectorises across them.
"""

import math

import numpy as np

from app.vision.core.arrays import Float32_1D, Float32_2D, Float32_3D, Int32_1D, Uint16_1D, Uint16_3D
from app.vision.core.gradients import turns
from app.vision.core.kernel import borrowing, inlined, kernel
from app.vision.core.vectors import Lanes, aligned_empty, converted, filled, load, store
from app.vision.describe.keypoints import ANGLE, SIZE, X, Y
from app.vision.describe.octaves import BASE_SIGMA, LAYERS

LANES = 16

_BINS = 36
_SIDE, _STEP_SIGMAS, _WINDOW_SIGMAS = 12, 0.75, 1.5
_NEGLIGIBLE_WEIGHT = 0.015
_RIVAL_SHARE = 0.8
_MOST_DIRECTIONS = 4

_OFFSETS = (np.arange(_SIDE - 1) - (_SIDE - 2) / 2) * _STEP_SIGMAS
_WINDOW = np.exp(-(_OFFSETS[:, None] ** 2 + _OFFSETS**2) / (2 * _WINDOW_SIGMAS**2)).astype(np.float32)


@kernel
def oriented(levels: Uint16_3D, keypoints: Float32_2D) -> Float32_2D:
    """Each keypoint once for each strong direction of the gradients round it."""
    faced, count = np.empty((_MOST_DIRECTIONS * len(keypoints), 5), np.float32), 0
    for first in range(0, len(keypoints), LANES):
        batch = keypoints[first : first + LANES]
        patches = sample_patches(levels, batch, int(_SIDE), _STEP_SIGMAS)
        count = _face_peaks(batch, _smooth_histograms(*binned_gradients(patches, int(_BINS))), faced, count)
    return faced[:count]


@kernel
def sample_patches(levels: Uint16_3D, keypoints: Float32_2D, side: int, step_sigmas: float) -> Float32_3D:
    """Of shape (side, side, `LANES`), from the level nearest each keypoint's layer. Spare lanes repeat the last one."""
    _, height, width = levels.shape
    poses, first_rows = np.empty((4, LANES), np.float32), np.empty(LANES, np.int32)
    for lane in range(LANES):
        keypoint = keypoints[min(lane, len(keypoints) - 1)]
        step = np.float32(step_sigmas * BASE_SIGMA) * np.exp2(keypoint[SIZE] / np.float32(LAYERS))
        angle = keypoint[ANGLE] * np.float32(math.pi / 180)
        poses[0, lane], poses[1, lane] = keypoint[X], keypoint[Y]
        poses[2, lane], poses[3, lane] = step * np.cos(angle), step * np.sin(angle)
        first_rows[lane] = round(keypoint[SIZE]) * height
    xs, ys = load(poses[0], 0, LANES), load(poses[1], 0, LANES)
    cosines, sines = load(poses[2], 0, LANES), load(poses[3], 0, LANES)
    size, pixels = side * side * LANES, levels.ravel()
    patches, downward = aligned_empty(size, np.float32), aligned_empty(size, np.float32)
    uppers, lowers = aligned_empty(size, np.uint32), aligned_empty(size, np.uint32)
    for row in range(side):
        for column in range(side):
            across, down, at = column - (side - 1) / 2, row - (side - 1) / 2, (row * side + column) * LANES
            x = min(max(xs + cosines * across + sines * down, 0), width - 1.001)
            y = min(max(ys - sines * across + cosines * down, 0), height - 1.001)
            left, top = converted(x, np.int32), converted(y, np.int32)
            store(patches, at, x - converted(left, np.float32))
            store(downward, at, y - converted(top, np.float32))
            store(uppers, at, (load(first_rows, 0, LANES) + top) * width + left)
    for at in range(size):  # apart, since scattered reads don't vectorise
        start = uppers[at]
        uppers[at], lowers[at] = _two_pixels(pixels, start), _two_pixels(pixels, start + width)
    for at in range(0, size, LANES):
        rightward = load(patches, at, LANES)
        upper, lower = _between(load(uppers, at, LANES), rightward), _between(load(lowers, at, LANES), rightward)
        store(patches, at, upper + (lower - upper) * load(downward, at, LANES))
    return patches.reshape(side, side, LANES)


@borrowing
def _two_pixels(pixels: Uint16_1D, at: int) -> np.uint32:
    """Side by side in one word, which compiles to one read."""
    return np.uint32(pixels[np.uint64(at)] | pixels[np.uint64(at + 1)] << 16)


@inlined
def _between(two_pixels: Lanes, share: Lanes) -> Lanes:
    left, right = converted(two_pixels & 0xFFFF, np.float32), converted(two_pixels >> 16, np.float32)
    return left + (right - left) * share


@kernel
def binned_gradients(patches: Float32_3D, bins: int) -> tuple[Int32_1D, Float32_1D, Float32_1D]:
    """In the middle of each four samples: the direction's bin, counter-clockwise, its vote, and the next bin's vote.

    They are laid out as the patches are, less the last row. The last column means nothing.
    """
    side, samples = len(patches), patches.ravel()
    size, whole_turn = (side - 1) * side * LANES, np.float32(bins - 1e-5)
    lower, own, onward = aligned_empty(size, np.int32), aligned_empty(size, np.float32), aligned_empty(size, np.float32)
    right, below, diagonal = samples[LANES:], samples[side * LANES :], samples[(side + 1) * LANES :]
    for at in range(size - LANES):
        rising, falling = right[at] - below[at], diagonal[at] - samples[at]
        rightward, upward = rising + falling, rising - falling
        magnitude, direction = np.sqrt(rightward * rightward + upward * upward), whole_turn * turns(rightward, upward)
        lower[at], onward[at] = np.int32(direction), magnitude * (direction - np.floor(direction))
        own[at] = magnitude - onward[at]
    return lower, own, onward


@inlined
def _smooth_histograms(lower: Int32_1D, own: Float32_1D, onward: Float32_1D) -> Float32_2D:
    """Of shape (bins, `LANES`), with one more bin on either side, where the circle closes."""
    votes = np.zeros((_BINS + 1, LANES), np.float32)
    for row in range(len(_WINDOW)):
        for column in range(len(_WINDOW)):
            weight = _WINDOW[row, column]
            for lane in range(LANES if weight > _NEGLIGIBLE_WEIGHT else 0):
                sample = np.uint64((row * _SIDE + column) * LANES + lane)
                votes[np.uint32(lower[sample]), lane] += weight * own[sample]
                votes[np.uint32(lower[sample] + 1), lane] += weight * onward[sample]
    store(votes, 0, load(votes, 0, LANES) + load(votes, _BINS * LANES, LANES))
    smooth = np.empty((_BINS + 2, LANES), np.float32)
    for at in range(_BINS + 2):
        sums = filled(np.float32(0), LANES)
        for tap, share in enumerate((1, 4, 6, 4, 1)):
            sums += load(votes, (at + tap + _BINS - 3) % _BINS * LANES, LANES) * share
        store(smooth, at * LANES, sums)
    return smooth


@borrowing
def _face_peaks(keypoints: Float32_2D, smooth: Float32_2D, faced: Float32_2D, count: int) -> int:
    """Fit a parabola to each high peak of each keypoint's histogram, and add it to the `count` rows of `faced`."""
    for lane in range(len(keypoints)):
        highest, room = np.float32(0), count + _MOST_DIRECTIONS
        for at in range(_BINS):
            highest = max(highest, smooth[at, lane])
        for at in range(_BINS):
            before, peak, after = smooth[at, lane], smooth[at + 1, lane], smooth[at + 2, lane]
            if (peak >= np.float32(_RIVAL_SHARE) * highest) & (before < peak) & (peak >= after) and count < room:
                for field in range(5):
                    faced[count, field] = keypoints[lane, field]
                angle_deg = (at + (before - after) / (2 * (before - 2 * peak + after))) * 360 / _BINS
                faced[count, ANGLE] = angle_deg - 360 if angle_deg > 180.001 else min(angle_deg, 180)
                count += 1
    return count
