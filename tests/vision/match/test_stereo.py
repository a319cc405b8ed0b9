import cv2
import numpy as np
import pytest
from skimage import data

from app.vision.match.stereo.disparity import StereoOptions, match_stereo
from tests.vision.match.scenes import texture

METHODS = pytest.mark.parametrize("method", ["semi-global", "block"])


def disparities(left, right, **options):
    return match_stereo(left, right, StereoOptions(**options)).pixels().values


def pair(width, height, wall, box):
    """A textured box in front of a textured wall, at the disparities given."""
    left, front = texture(width, height, 0, 1.2), texture(60, 50, 1, 1.2)
    right = np.roll(left, -wall, axis=1)
    x = width - 110
    left[40:90, x : x + 60] = right[40:90, x - box : x - box + 60] = front
    return left, (right * 0.8 + 10).astype(np.uint8)


@METHODS
@pytest.mark.parametrize(("width", "wall", "box", "options"), [(301, 4, 19, {}), (301, -6, 3, {"min_disparity": -10})])
def test_planted_depths_are_recovered(method, width, wall, box, options):
    found = disparities(*pair(width, 130, wall, box), method=method, **options)
    assert np.mean(np.abs(found[50:80, -100:-60] - box) < 0.5) > 0.95
    assert np.mean(np.abs(found[:, 12:150] - wall) < 0.5) > 0.95


@METHODS
@pytest.mark.parametrize("disparity", [100, -100])
def test_a_range_far_from_zero_answers_for_just_what_both_cameras_see(method, disparity):
    left, options = texture(400, 120, 0, 1.2), {"min_disparity": disparity - 20, "max_disparity": disparity + 20}
    found = disparities(left, np.roll(left, -disparity, axis=1), method=method, **options)
    in_right = np.arange(400) - found
    assert np.mean(np.abs(found - disparity) < 0.5) == pytest.approx(0.75, abs=0.01)
    assert np.nanmin(in_right) > -1 and np.nanmax(in_right) < 400


def test_a_wide_range_is_matched_smaller_and_answered_in_full():
    found = disparities(*pair(900, 130, 20, 300), max_disparity=400)
    assert found.shape == (130, 900)
    assert np.nanmedian(found[50:80, -100:-60]) == pytest.approx(300, abs=0.7)


@METHODS
def test_a_blank_pair_has_no_depth(method):
    blank = np.full((40, 70), 90, np.uint8)
    assert np.isnan(disparities(blank, blank, method=method)).all()


def test_a_real_scene_is_matched_as_well_as_opencv_does():
    *views, truth = data.stereo_motorcycle()
    left, right = (cv2.cvtColor(view, cv2.COLOR_RGB2GRAY) for view in views)
    theirs = cv2.StereoSGBM.create(0, 64, 5, 200, 800, 1, 63, 10, 100, 2).compute(left, right) / 16
    right_shares = [np.mean(np.abs(found - truth) <= 1) for found in (disparities(left, right), theirs)]
    assert right_shares[0] >= right_shares[1]
