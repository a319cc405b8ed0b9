"""Lowe's (2004) Hough transform: each pair of keypoints says where the object is, how it is turned and how large."""

import math

import numpy as np

from app.vision.core.arrays import Int64_1D, Int64_2D
from app.vision.core.kernel import borrowing, kernel
from app.vision.describe.keypoints import ANGLE, SIZE, X, Y
from app.vision.match.keypoints.pairing import Pairs

_TURNS = 12
_PLACES_PER_SIDE = 4
_NEAREST_BINS = 16
_BINS_PER_AXIS = 1 << 15
_FREE = -(2**63) + 1
_SCRAMBLE = np.uint64(0x9E3779B97F4A7C15)


@kernel
def pose_votes(pairs: Pairs, width: int, height: int) -> Int64_2D:
    """For each pair, the 16 bins nearest its pose, by their slots in a hash table with two for each vote.

    A bin spans 30 degrees, a doubling of size, and a quarter of the object's longer side each way.
    """
    votes = np.empty((len(pairs.seen), _NEAREST_BINS), np.int64)
    keys = np.full(2 * votes.size, _FREE)
    for pair in range(len(votes)):
        stored, seen = pairs.stored[pair], pairs.seen[pair]
        scale, turn = seen[SIZE] / stored[SIZE], math.radians(seen[ANGLE] - stored[ANGLE])
        right, down = ((width - 1) / 2 - stored[X]) * scale, ((height - 1) / 2 - stored[Y]) * scale
        cosine, sine = math.cos(turn), math.sin(turn)
        x, y = seen[X] + right * cosine + down * sine, seen[Y] + down * cosine - right * sine
        lower_octave, lower_turn = math.floor(math.log2(scale)), math.floor(turn * _TURNS / (2 * math.pi))
        for near in range(_NEAREST_BINS):
            octave = lower_octave + (near >> 3)
            bin_px = 2.0**octave * max(width, height) / _PLACES_PER_SIDE
            column, row = math.floor(x / bin_px) + (near >> 1 & 1), math.floor(y / bin_px) + (near & 1)
            key = (row * _BINS_PER_AXIS + column) * _TURNS + (lower_turn + (near >> 2 & 1)) % _TURNS
            votes[pair, near] = _slot(keys, key * _BINS_PER_AXIS + octave)
    return votes


@borrowing
def _slot(keys: Int64_1D, key: int) -> int:
    slot = np.int64((np.uint64(key) * _SCRAMBLE >> np.uint64(32)) * np.uint64(len(keys)) >> np.uint64(32))
    while keys[slot] != key and keys[slot] != _FREE:
        slot = (slot + 1) % len(keys)
    keys[slot] = key
    return int(slot)
