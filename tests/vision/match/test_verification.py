import cv2
import numpy as np
import pytest

from app.vision.describe.keypoints import Features, unit_rows
from app.vision.match.keypoints.pairing import Pairs, pair_up
from app.vision.match.keypoints.verification import is_plausible, placements, projected

TRANSFORMS = {
    "similarity": np.array([(0.6, 0.8, 100), (-0.8, 0.6, 400), (0, 0, 1)]),
    "affine": np.array([(0.9, 0.3, 100), (-0.2, 1.3, 200), (0, 0, 1)]),
    "homography": np.array([(1.2, 0.3, 100), (-0.2, 1.3, 200), (0.001, -0.0004, 1)]),
}


def random_keypoints(rng, count, side):
    return rng.uniform((0, 0, 4, -180, 0), (side, side, 12, 180, 1), (count, 5)).astype(np.float32)


def moved(keypoints, homography):
    """A keypoint's angle is a gradient's, so it is the edge at right angles that is carried along."""
    angles = np.radians(keypoints[:, 3])
    places = projected(homography, keypoints)
    edge, across = (
        projected(homography, keypoints[:, :2] + np.column_stack(step)) - places
        for step in ((np.sin(angles), np.cos(angles)), (np.cos(angles), -np.sin(angles)))
    )
    sizes = keypoints[:, 2] * np.sqrt(abs(edge[:, 0] * across[:, 1] - edge[:, 1] * across[:, 0]))
    return np.column_stack([places, sizes, np.degrees(np.arctan2(*edge.T)), keypoints[:, 4]]).astype(np.float32)


@pytest.mark.parametrize("transform", TRANSFORMS)
def test_a_transform_is_recovered_from_one_right_pair_in_twenty(transform):
    rng = np.random.default_rng(0)
    stored, seen = random_keypoints(rng, 1000, 300), random_keypoints(rng, 1000, 800)
    seen[:50] = moved(stored[:50], TRANSFORMS[transform])
    seen[:50, :2] += rng.normal(0, 0.3, (50, 2))
    (found,) = placements(Pairs(stored, seen), 300, 300, transform, 0)
    assert 48 <= len(found.inliers.seen) <= 52
    assert np.abs(projected(found.homography, stored) - projected(TRANSFORMS[transform], stored)).max() < 1
    if transform != "homography":
        assert found.homography[2] == pytest.approx((0, 0, 1))
    if transform == "similarity":
        assert found.homography[0, :2] == pytest.approx(found.homography[1, 1::-1] * (1, -1))


@pytest.mark.parametrize("crowded", [0, 1])
def test_many_pairs_on_one_point_place_nothing(crowded):
    rng = np.random.default_rng(1)
    sides = [random_keypoints(rng, 2000, 300), random_keypoints(rng, 2000, 300)]
    sides[crowded][:] = sides[crowded][0]
    assert not list(placements(Pairs(*sides), 300, 300, "homography", 0))


def test_pairs_whose_angles_disagree_with_their_places_place_nothing():
    stored = random_keypoints(np.random.default_rng(2), 300, 300)
    assert not list(placements(Pairs(stored, stored + np.float32([0, 0, 0, 60, 0])), 300, 300, "homography", 0))


@pytest.mark.parametrize(
    "outline",
    [
        [(0, 0), (99, 0), (30, 30), (0, 99)],
        [(0, 0), (99, 0), (0, 99), (99, 99)],
        [(0, 0), (5, 0), (5, 5), (0, 5)],
        [(0, 0), (99, 0), (99, 4), (0, 4)],
    ],
    ids=["concave", "crossed", "speck", "sliver"],
)
def test_outlines_that_no_camera_gives_are_refused(outline):
    square = np.float32([(0, 0), (99, 0), (99, 99), (0, 99)])
    assert not is_plausible(cv2.getPerspectiveTransform(square, np.float32(outline)), 100, 100)


def test_pairs_are_those_of_opencvs_brute_force_with_the_ratio_test_and_a_distance_limit():
    rng = np.random.default_rng(3)
    stored, seen = (Features(random_keypoints(rng, n, 300), unit_rows(rng.normal(size=(n, 8)))) for n in (200, 900))
    nearest = cv2.BFMatcher().knnMatch(seen.descriptors, stored.descriptors, 2)
    kept = [best for best, rival in nearest if best.distance < 0.8 * rival.distance and best.distance < 0.5]
    pairs = pair_up(stored, seen, 0.8, 0.5)
    assert np.array_equal(pairs.stored, stored.keypoints[[pair.trainIdx for pair in kept]])
    assert np.array_equal(pairs.seen, seen.keypoints[[pair.queryIdx for pair in kept]])
