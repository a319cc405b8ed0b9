import cv2
import numpy as np
import pytest
from skimage import data

from app.vision.core.errors import LimitError
from app.vision.core.integral import integral
from app.vision.describe import box_hessian, keypoints, scale_space
from app.vision.describe.orb import OrbOptions, orb
from app.vision.describe.sift import SiftOptions, sift
from app.vision.describe.surf import SurfOptions, surf
from tests.pictures import poster

CAMERA = data.camera()[40:340, 120:420].copy()
METHODS = {
    "sift": lambda grey, **options: sift(grey, SiftOptions(**options)),
    "undoubled": lambda grey, **options: sift(grey, SiftOptions(doubled=False, **options)),
    "surf": lambda grey, **options: surf(grey, SurfOptions(**options)),
    "extended": lambda grey, **options: surf(grey, SurfOptions(extended=True, **options)),
    "orb": lambda grey, **options: orb(grey, OrbOptions(**options)),
}


def opencv_sift(grey):
    found, descriptors = cv2.SIFT.create(enable_precise_upscale=True).detectAndCompute(grey, None)
    return np.array([(*point.pt, point.size, -point.angle) for point in found]), descriptors


def turn_deg(first, second):
    return (first - second + 180) % 360 - 180


def right_pairs(describe, angle_deg=40, scale=0.8):
    """The keypoints before and after a warp whose descriptors pair them rightly, and how many there were after."""
    warp = cv2.getRotationMatrix2D((150, 150), angle_deg, scale)
    (before, first), (after, second) = describe(CAMERA), describe(cv2.warpAffine(CAMERA, warp, (300, 300)))
    norm = cv2.NORM_HAMMING if first.shape[1] == 32 else cv2.NORM_L2
    before = before[[pair.trainIdx for pair in cv2.BFMatcher(norm).match(second, first)]]
    right = np.linalg.norm(before[:, :2] @ warp[:, :2].T + warp[:, 2] - after[:, :2], axis=1) < 2.5
    return before[right], after[right], len(after)


@pytest.mark.parametrize("method", METHODS)
def test_keypoints_follow_a_turn_and_a_change_of_size(method):
    before, after, count = right_pairs(METHODS[method])
    assert len(after) > 0.25 * count > 25
    assert np.median(turn_deg(after[:, 3], before[:, 3])) == pytest.approx(40, abs=3)
    assert np.median(after[:, 2] / before[:, 2]) == pytest.approx(0.8, abs=0.07)


def test_sift_gives_opencvs_keypoints_and_descriptors_and_as_many_right_pairs():
    (ours, our_descriptors), (theirs, their_descriptors) = sift(CAMERA, SiftOptions()), opencv_sift(CAMERA)
    apart = (
        np.linalg.norm(ours[:, None, :3] - theirs[:, :3], axis=2) + abs(turn_deg(ours[:, None, 3], theirs[:, 3])) / 10
    )
    same = apart.min(axis=1) < 1
    assert same.mean() > 0.6
    assert (
        np.median((our_descriptors[same] * their_descriptors[apart.argmin(axis=1)[same]]).sum(axis=1)) > 0.98 * 512**2
    )
    assert len(right_pairs(METHODS["sift"])[0]) > 0.95 * len(right_pairs(opencv_sift)[0])


def test_orb_gives_opencvs_corners_and_descriptors():
    ours, our_bits = orb(CAMERA, OrbOptions(limit=300, levels=1))
    found, their_bits = cv2.ORB.create(300, nlevels=1, edgeThreshold=19).detectAndCompute(CAMERA, None)
    theirs = np.array([(*point.pt, -point.angle) for point in found])
    our_order, their_order = np.lexsort(ours[:, :2].T), np.lexsort(theirs[:, :2].T)
    assert np.array_equal(ours[our_order, :2], theirs[their_order, :2])
    assert np.median(abs(turn_deg(ours[our_order, 3], theirs[their_order, 2]))) < 1
    assert np.unpackbits(our_bits[our_order] ^ their_bits[their_order]).mean() < 0.02


def test_root_sift_is_the_root_of_sift_at_unit_sum():
    plain, root = (sift(CAMERA, SiftOptions(root=root)).descriptors.astype(float) for root in (False, True))
    assert np.abs(np.square(root / 512) - plain / plain.sum(axis=1, keepdims=True)).max() < 0.003


@pytest.mark.parametrize("method", ["sift", "undoubled", "surf"])
@pytest.mark.parametrize("sigma", [3, 9])
def test_a_blob_is_placed_within_a_fraction_of_a_pixel(method, sigma):
    y, x = np.mgrid[:200, :220]
    blob = (40 + 180 * np.exp(-((x - 101.3) ** 2 + (y - 97.6) ** 2) / (2 * sigma**2))).round().astype(np.uint8)
    assert METHODS[method](blob).keypoints[0, :2] == pytest.approx((101.3, 97.6), abs=0.04 * sigma)


def test_box_filters_agree_with_plain_convolution_even_when_the_integral_overflows():
    along, across = np.zeros((2, 9, 9))
    along[2:7] = np.repeat([1, -2, 1], 3)
    across[1:8, 1:8] = np.outer(*[[1, 1, 1, 0, -1, -1, -1]] * 2)
    xx, yy, xy = (cv2.filter2D(CAMERA.astype(float), -1, mask / 81) for mask in (along, along.T, across))
    responses = np.empty((100, 100), np.int16)
    box_hessian._respond(integral(CAMERA, False) + np.int32(2**31 - 3_000_000), 3, 20, 30, 2, responses)
    assert np.allclose(responses / 128, np.sqrt((xx * yy - 0.81 * xy**2).clip(0))[30:230:2, 20:220:2], atol=0.02)


def test_upright_surf_has_no_angles_and_unit_descriptors():
    found = surf(CAMERA, SurfOptions(upright=True))
    assert not found.keypoints[:, 3].any()
    assert np.linalg.norm(found.descriptors, axis=1) == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize("method", ["sift", "undoubled", "surf"])
def test_tiles_leave_no_seams(method, monkeypatch):
    image = poster(1, 333, 301)
    whole = METHODS[method](image)
    monkeypatch.setattr(scale_space, "_TILE_PX", 150)
    monkeypatch.setattr(box_hessian, "_BAND_ROWS", 37)
    tiled = METHODS[method](image)
    assert np.allclose(tiled.keypoints, whole.keypoints, atol=0.05)
    assert np.allclose(tiled.descriptors, whole.descriptors, atol=0.01 * whole.descriptors.max())


@pytest.mark.parametrize("method", METHODS)
def test_a_limit_keeps_the_strongest(method):
    every, few = METHODS[method](CAMERA).keypoints, METHODS[method](CAMERA, limit=30).keypoints
    assert len(few) == 30
    assert method == "orb" or np.array_equal(few, every[:30])  # ORB shares the limit among its sizes
    assert (np.diff(every[:, 4]) <= 0).all()
    assert 0 <= every[-1, 4] < every[0, 4] <= 1


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", [(1, 1), (1, 5000), (5000, 2), (13, 13), (41, 39), (45, 40_000)])
def test_any_shape_gives_keypoints_inside_the_image(method, shape):
    found = METHODS[method](np.random.default_rng(0).integers(0, 256, shape, np.uint8))
    assert len(found.keypoints) == len(found.descriptors)
    assert ((found.keypoints[:, :2] >= 0) & (found.keypoints[:, :2] < shape[::-1])).all()
    assert len(METHODS[method](np.full(shape, 255, np.uint8)).keypoints) == 0


@pytest.mark.parametrize("method", METHODS)
def test_too_many_keypoints_are_refused_unless_limited(method, monkeypatch):
    monkeypatch.setattr(keypoints, "MOST_KEYPOINTS", 50)
    with pytest.raises(LimitError, match="set `limit`"):
        METHODS[method](CAMERA)
    assert len(METHODS[method](CAMERA, limit=50).keypoints) == 50
