"""Turned and scaled patches round keypoints of the scale space, and the directions that they face (Lowe, 2004).

A batch of patches has its keypoints along the last axis, so that every step vectorises across them.
"""

import math

import numpy as np

from app.vision.core.arrays import Float32_2D, Float32_3D, Uint16_1D, Uint16_3D
from app.vision.core.gradients import turns
from app.vision.core.kernel import inlined, kernel
from app.vision.describe.keypoints import ANGLE, SIZE, X, Y
from app.vision.describe.scale_space import BASE_SIGMA, LAYERS

_BATCH = 128
_BINS = 36
_SIDE, _STEP_SIGMAS, _WINDOW_SIGMAS = 12, 0.75, 1.5
_NEGLIGIBLE_WEIGHT = 0.015
_RIVAL_SHARE = 0.8
_MOST_DIRECTIONS = 4

_OFFSETS = (np.arange(_SIDE - 1) - (_SIDE - 2) / 2) * _STEP_SIGMAS
_WINDOW = np.exp(-(_OFFSETS[:, None] ** 2 + _OFFSETS**2) / (2 * _WINDOW_SIGMAS**2)).astype(np.float32)


def oriented(levels: Uint16_3D, keypoints: Float32_2D) -> Float32_2D:
    """Each keypoint once for each strong direction of the gradients round it."""
    parts = [
        _face_peaks(batch, *polar_gradients(sample_patches(levels, batch, _SIDE, _STEP_SIGMAS), _BINS), _WINDOW)
        for batch in batches(keypoints)
    ]
    return np.concatenate(parts)


def batches(keypoints: Float32_2D) -> list[Float32_2D]:
    """At least one, though it be empty."""
    return [keypoints[start : start + _BATCH] for start in range(0, max(len(keypoints), 1), _BATCH)]


@kernel
def sample_patches(levels: Uint16_3D, keypoints: Float32_2D, side: int, step_sigmas: float) -> Float32_3D:
    """Of shape (side, side, keypoints), interpolated from the level nearest each keypoint's layer."""
    _, height, width = levels.shape
    count, pixels = len(keypoints), levels.ravel()
    xs, ys = keypoints[:, X].copy(), keypoints[:, Y].copy()
    cosines, sines = np.empty(count, np.float32), np.empty(count, np.float32)
    first_rows = np.empty(count, np.int32)
    for k in range(count):
        step, angle = step_sigmas * BASE_SIGMA * 2 ** (keypoints[k, SIZE] / LAYERS), math.radians(keypoints[k, ANGLE])
        cosines[k], sines[k] = step * math.cos(angle), step * math.sin(angle)
        first_rows[k] = round(keypoints[k, SIZE]) * height
    patches = np.empty((side, side, count), np.float32)
    starts, uppers, lowers = np.empty(count, np.uint32), np.empty(count, np.uint32), np.empty(count, np.uint32)
    rightward, downward = np.empty(count, np.float32), np.empty(count, np.float32)
    zero, last_x, last_y = np.float32(0), np.float32(width - 1.001), np.float32(height - 1.001)
    for row in range(side):
        for column in range(side):
            across, down = np.float32(column - (side - 1) / 2), np.float32(row - (side - 1) / 2)
            # Three loops, since the scattered reads of the second would keep the others from vectorising.
            for k in range(count):
                x = min(max(xs[k] + across * cosines[k] + down * sines[k], zero), last_x)
                y = min(max(ys[k] - across * sines[k] + down * cosines[k], zero), last_y)
                rightward[k], downward[k] = x - np.floor(x), y - np.floor(y)
                starts[k] = (first_rows[k] + np.int32(y)) * width + np.int32(x)
            for k in range(count):
                uppers[k], lowers[k] = _two_pixels(pixels, int(starts[k])), _two_pixels(pixels, starts[k] + width)
            for k in range(count):
                upper, lower = _between(uppers[k], rightward[k]), _between(lowers[k], rightward[k])
                patches[row, column, k] = upper + downward[k] * (lower - upper)
    return patches


@inlined
def _two_pixels(pixels: Uint16_1D, at: int) -> np.uint32:
    """Side by side in one word, which compiles to one read."""
    return np.uint32(pixels[np.uint64(at)] | pixels[np.uint64(at + 1)] << 16)


@inlined
def _between(two_pixels: np.uint32, share: np.float32) -> np.float32:
    left, right = np.float32(np.int32(two_pixels & 0xFFFF)), np.float32(np.int32(two_pixels >> 16))
    return left + share * (right - left)


@kernel
def polar_gradients(patches: Float32_3D, bins: int) -> tuple[Float32_2D, Float32_2D]:
    """The magnitude, and the direction from 0 to `bins` counter-clockwise, in the middle of each four samples.

    Each row holds its columns one after another, and each column all the keypoints.
    """
    side, _, count = patches.shape
    length, samples = (side - 1) * count, patches.reshape(side, side * count)
    magnitudes, directions = np.empty((side - 1, length), np.float32), np.empty((side - 1, length), np.float32)
    whole_turn = np.float32(bins)
    for row in range(side - 1):
        for at in range(length):
            beside = np.uint64(at + count)
            rising, falling = samples[row, beside] - samples[row + 1, at], samples[row + 1, beside] - samples[row, at]
            rightward, upward = rising + falling, rising - falling
            magnitudes[row, at] = np.sqrt(rightward * rightward + upward * upward)
            directions[row, at] = whole_turn * turns(rightward, upward)
    return magnitudes, directions


@kernel
def _face_peaks(
    keypoints: Float32_2D, magnitudes: Float32_2D, directions: Float32_2D, window: Float32_2D
) -> Float32_2D:
    """Make a smoothed histogram of directions for each keypoint, and fit a parabola to each high peak."""
    count = len(keypoints)
    votes = np.zeros((count, _BINS + 2), np.float32)
    for row in range(len(window)):
        for column in range(len(window)):
            weight = window[row, column]
            for k in range(count if weight > _NEGLIGIBLE_WEIGHT else 0):
                sample = np.uint64(column * count + k)
                direction, vote = directions[row, sample], weight * magnitudes[row, sample]
                below = np.uint32(direction)
                share = vote * (direction - np.float32(below))
                votes[k, below] += vote - share
                votes[k, below + np.uint32(1)] += share
    faced, total = np.empty((_MOST_DIRECTIONS * count, 5), np.float32), 0
    ring, smooth = np.empty(_BINS + 6, np.float32), np.empty(_BINS + 2, np.float32)
    for k in range(count):
        votes[k, 0] += votes[k, _BINS]
        for at in range(_BINS + 6):
            ring[at] = votes[k, (at + _BINS - 3) % _BINS]
        highest = np.float32(0)
        for at in range(_BINS + 2):
            smooth[at] = ring[at] + 4 * ring[at + 1] + 6 * ring[at + 2] + 4 * ring[at + 3] + ring[at + 4]
            highest = max(highest, smooth[at])
        room = total + _MOST_DIRECTIONS
        for at in range(_BINS):
            before, peak, after = smooth[at], smooth[at + 1], smooth[at + 2]
            if peak >= _RIVAL_SHARE * highest and before < peak >= after and total < room:
                for field in range(5):
                    faced[total, field] = keypoints[k, field]
                angle_deg = (at + (before - after) / (2 * (before - 2 * peak + after))) * 360 / _BINS
                faced[total, ANGLE] = angle_deg - 360 if angle_deg > 180.001 else min(angle_deg, 180)
                total += 1
    return faced[:total]
