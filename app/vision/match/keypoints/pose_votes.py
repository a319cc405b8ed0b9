"""Lowe's (2004) Hough transform: each pair of keypoints says where the object is, how it is turned and how large."""

from itertools import product

import numpy as np

from app.vision.core.arrays import Int64_2D
from app.vision.describe.keypoints import ANGLE, SIZE, X, Y
from app.vision.match.keypoints.pairing import Pairs

_TURNS = 12
_PLACES_PER_SIDE = 4
_NEAREST_BINS = np.array(list(product((0, 1), repeat=4))).T
_BINS_PER_AXIS = 1 << 15


def pose_votes(pairs: Pairs, width: int, height: int) -> Int64_2D:
    """For each pair, the 16 bins nearest its pose, numbered from 0 with no gaps.

    A bin spans 30 degrees, a doubling of size, and a quarter of the object's longer side each way.
    """
    stored, seen = pairs.stored.T[..., None], pairs.seen.T[..., None]
    scale, turn = seen[SIZE] / stored[SIZE], np.radians(seen[ANGLE] - stored[ANGLE])
    to_middle = (width - 1) / 2 - stored[X] + 1j * ((height - 1) / 2 - stored[Y])
    middle = seen[X] + 1j * seen[Y] + to_middle * scale * np.exp(-1j * turn)

    octave = np.floor(np.log2(scale)) + _NEAREST_BINS[0]
    bin_px = np.exp2(octave) * max(width, height) / _PLACES_PER_SIDE
    bins = (
        octave,
        (np.floor(turn * _TURNS / (2 * np.pi)) + _NEAREST_BINS[1]) % _TURNS,
        np.floor(middle.real / bin_px) + _NEAREST_BINS[2],
        np.floor(middle.imag / bin_px) + _NEAREST_BINS[3],
    )
    keys = sum(axis.astype(np.int64) * _BINS_PER_AXIS**place for place, axis in enumerate(bins))
    return np.unique(keys, return_inverse=True)[1]
