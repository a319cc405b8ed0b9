import cv2
import numpy as np
import pytest

from app.vision.describe.fragments.matching import Fragment, responses
from app.vision.describe.fragments.selection import random_candidates, select_fragments


def noise(count, seed):
    return np.random.default_rng(seed).integers(0, 256, (count, 20, 30), np.uint8)


@pytest.mark.parametrize(("block_px", "x", "y"), [(1, 10, 7), (1, 0, 16), (2, 18, 3), (3, 5, 0)])
def test_a_response_is_the_best_correlation_within_reach(block_px, x, y):
    patches = noise(70, 0)
    fragment = Fragment(pixels=noise(1, 1)[0, :4, :6].copy(), block_px=block_px, x=x, y=y, reach_px=2)

    def correlation(patch, left, top):
        piece = patch[top : top + 4 * block_px, left : left + 6 * block_px].astype(np.float32)
        if min(left, top) < 0 or piece.shape != (4 * block_px, 6 * block_px):
            return -1
        return np.corrcoef(cv2.resize(piece, (6, 4), interpolation=cv2.INTER_AREA).ravel(), fragment.pixels.ravel())[
            0, 1
        ]

    near = [(x + right, y + down) for right in range(-2, 3) for down in range(-2, 3)]
    expected = [max(correlation(patch, *place) for place in near) for patch in patches]
    assert responses(patches, [fragment])[0] == pytest.approx(expected, abs=0.01)


def test_a_flat_patch_matches_nothing():
    fragment = Fragment(pixels=noise(1, 1)[0, :10, :10].copy(), block_px=1, x=3, y=3, reach_px=1)
    assert responses(np.full((1, 20, 30), 255, np.uint8), [fragment]) == pytest.approx(0, abs=1e-3)


def test_selection_takes_one_fragment_from_each_of_two_planted_parts():
    positives, negatives, random = noise(200, 2), noise(200, 3), np.random.default_rng(4)
    positives[:130, 2:12, 2:12] = noise(1, 5)[0, :10, :10]
    positives[130:, 8:18, 18:28] = noise(1, 6)[0, :10, :10]
    common, rare = select_fragments(random_candidates(positives, 400, random), positives, negatives, 2)
    found = responses(positives, [common.fragment, rare.fragment]) >= [[common.threshold], [rare.threshold]]
    assert found[0, :130].all() and found[1, 130:].all() and found.sum() < 205
    assert common.information_bits > rare.information_bits > 0.15
    assert common.weight > 0 > common.if_missing
