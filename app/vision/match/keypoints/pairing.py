"""Pairing keypoints by their descriptors, with Lowe's (2004) ratio test. The search is exact: a matrix product."""

from typing import NamedTuple

import numpy as np

from app.vision.core.arrays import Array, Float32_1D, Float32_2D, Int32_1D
from app.vision.core.cpu import spread
from app.vision.core.kernel import kernel
from app.vision.describe.keypoints import Features

_BLOCK = 384


class Pairs(NamedTuple):
    """Keypoints of a stored picture, and row for row those of the image that look like them."""

    stored: Float32_2D
    seen: Float32_2D

    def chosen(self, rows: Array) -> "Pairs":
        return Pairs(self.stored[rows], self.seen[rows])


def pair_up(stored: Features, seen: Features, ratio: float, max_distance: float) -> Pairs:
    """Descriptors have unit length. Each seen keypoint picks a stored one, so copies of an object don't compete."""
    count = len(seen.keypoints)
    nearest, cosines = np.zeros(count, np.int32), np.full((2, count), -1, np.float32)

    def search(start: int) -> None:
        block = slice(start, start + _BLOCK)
        _two_best(stored.descriptors @ seen.descriptors[block].T, nearest[block], cosines[0, block], cosines[1, block])

    spread(search, range(0, count, _BLOCK))
    first, second = np.sqrt(np.maximum(2 - 2 * cosines, 0))
    kept = np.flatnonzero((first < ratio * second) & (first <= max_distance))
    return Pairs(stored.keypoints[nearest[kept]], seen.keypoints[kept])


@kernel
def _two_best(products: Float32_2D, nearest: Int32_1D, best: Float32_1D, second: Float32_1D) -> None:
    for row in range(len(products)):
        for column in range(len(nearest)):
            product, leader = products[row, column], best[column]
            nearest[column] = np.int32(row) if product > leader else nearest[column]
            second[column] = max(second[column], min(product, leader))
            best[column] = max(product, leader)
