import cv2
import numpy as np
import pytest
from skimage import data

from app.vision.core.corners import find_corners
from tests.drawings import blank, paint, photographed, posed

SQUARE = [(-50, -50), (50, -50), (50, 50), (-50, 50)]


@pytest.mark.parametrize(
    ("operator", "angle", "scale"),
    [("shi-tomasi", 0, 1), ("shi-tomasi", 27, 1), ("harris", 27, 1), ("moravec", 0, 1), ("harris", 40, 8)],
)
def test_finds_a_squares_corners_between_pixels(operator, angle, scale):
    planted = posed(SQUARE, 160.3 * scale, 120.6 * scale, angle, scale)
    found = find_corners(photographed(paint(blank(320 * scale, 240 * scale), planted, 187), 2), 100, operator)
    assert len(found) == 4
    assert np.linalg.norm(found[:, None, :2] - planted, axis=2).min(axis=0).max() < 0.5 * max(scale / 4, 1)
    assert found[:, 2] == pytest.approx(0.5, abs=0.13)


@pytest.mark.parametrize("operator", ["shi-tomasi", "harris"])
def test_agrees_with_opencv(operator):
    theirs = cv2.goodFeaturesToTrack(data.camera(), 30, 0.01, 5, useHarrisDetector=operator == "harris")
    ours = find_corners(data.camera(), 60, operator)
    assert np.mean(np.linalg.norm(ours[:, :2] - theirs.reshape(-1, 1, 2), axis=2).min(axis=1) < 4) > 0.85


def test_corners_are_sorted_and_keep_their_distance():
    found = find_corners(data.camera(), 50, threshold=0, min_distance_px=30)
    distances = np.linalg.norm(found[:, None, :2] - found[:, :2], axis=2) + 99 * np.eye(50)
    assert distances.min() >= 30 and (np.diff(found[:, 2]) <= 0).all()


def test_none_is_lost_or_doubled_where_bands_meet():
    board = np.uint8((np.indices((1400, 980)) // 14).sum(axis=0) % 2 * 200)
    assert len(find_corners(board, 10_000, min_distance_px=0)) == 99 * 69


@pytest.mark.parametrize("shape", [(1, 1), (8, 8), (9, 9), (9, 300), (300, 10), (11, 11)])
def test_tiny_images(shape):
    found = find_corners(photographed(blank(*shape, 128), noise=60), 100)
    assert ((found[:, :2] >= 0) & (found[:, :2] < shape)).all()
