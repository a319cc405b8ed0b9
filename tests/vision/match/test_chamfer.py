import cv2
import numpy as np
import pytest
from skimage import data

from app.vision.core.errors import InputError
from app.vision.core.images import Cutout
from app.vision.match.chamfer.matching import ChamferOptions, match_chamfer
from tests.vision.match.scenes import ANY_ANGLE, find, texture

BRACKET = np.array([(-40, -30), (40, -30), (40, -8), (2, -8), (-12, 10), (-12, 30), (-40, 30)], float)


def chamfer(image, pixels, mask=None, **options):
    return match_chamfer(image, [Cutout("part", pixels, mask)], None, ChamferOptions(**options)).matches


def cover(size, *poses, polygon=BRACKET):
    """How much of each pixel the parts cover. A pose is x, y, and perhaps an angle and a scale."""
    fine = np.zeros((size[1] * 8, size[0] * 8), np.uint8)
    for x, y, angle, scale in (pose + (0, 1)[len(pose) - 2 :] for pose in poses):
        placed = polygon @ cv2.getRotationMatrix2D((0, 0), angle, scale)[:, :2].T + (x, y)
        cv2.fillPoly(fine, [np.rint((placed * 8 + 3.5) * 16).astype(np.int32)], 255, shift=4)
    return cv2.resize(fine, size, interpolation=cv2.INTER_AREA) / 255


def scene(*poses, size=(400, 300), part=200, background=70, noise=2):
    share = cv2.GaussianBlur(cover(size, *poses), (0, 0), 0.7)
    image = share * part + (1 - share) * background + np.random.default_rng(0).normal(0, noise, share.shape)
    return image.round().clip(0, 255).astype(np.uint8)


PART = scene((49.5, 39.5), size=(100, 80), noise=0)


def centres(matches):
    return sorted((round(match.center.x), round(match.center.y)) for match in matches)


@pytest.mark.parametrize(
    "pose", [(200.3, 140.6, 0, 1), (150.7, 160.2, 37.4, 1), (222.2, 133.9, -158, 0.8), (190, 150, 93, 1.45)]
)
def test_the_pose_is_recovered_between_pixels(pose):
    (match,) = chamfer(scene(pose), PART, **ANY_ANGLE, min_scale=0.7, max_scale=1.5)
    assert (match.center.x, match.center.y) == pytest.approx(pose[:2], abs=0.1)
    assert (match.angle, match.scale) == (pytest.approx(pose[2], abs=0.15), pytest.approx(pose[3], abs=0.004))
    assert match.score > 0.9


def test_a_photo_is_found_by_its_edges():
    photo = data.camera()
    turned = cv2.warpAffine(photo, cv2.getRotationMatrix2D((249.5, 149.5), -65, 1), photo.shape, flags=cv2.INTER_CUBIC)
    (match,) = chamfer(turned // 2, photo[100:200, 200:300].copy(), **ANY_ANGLE)
    assert (match.center.x, match.center.y, match.angle) == pytest.approx((249.5, 149.5, -65), abs=0.15)


@pytest.mark.parametrize("x", range(40, 200, 30))
def test_an_exact_copy_is_found_though_slopes_run_out_of_the_template(x):
    image = texture(300, 200, blur_px=5)
    (match,) = chamfer(image, image[70:118, x : x + 48].copy(), limit=1)
    assert (match.box.x, match.box.y) == pytest.approx((x, 70), abs=0.1)
    assert match.score > 0.9


def reversed_light():
    return scene((200, 150), part=50, background=190)


def mixed_light():
    return scene((200, 150), part=128, background=np.where(np.arange(400) < 190, 30, 230))


def shadows():
    return (scene((200, 150), part=220, background=150) * (0.62 + 0.36 * np.sin(np.arange(400) / 9))).astype(np.uint8)


def covered():
    return cv2.rectangle(scene((200, 150), part=120), (216, 100, 60, 100), 255, cv2.FILLED)


@pytest.mark.parametrize("make", [reversed_light, mixed_light, shadows, covered])
def test_it_finds_what_correlation_misses(make):
    assert centres(chamfer(make(), PART, threshold=0.7)) == [(200, 150)]
    assert not find(make(), PART, threshold=0.7)


def test_polarity_may_be_insisted_on():
    assert not chamfer(reversed_light(), PART, polarity="same")
    assert chamfer(scene((200, 150)), PART, polarity="same")


@pytest.mark.parametrize("thickness", [1, 3])
def test_a_drawing_finds_the_solid_part_and_itself(thickness):
    drawing = cv2.polylines(np.full((81, 101), 255, np.uint8), [np.int32(BRACKET + (50, 40))], True, 0, thickness)  # noqa: RUF005
    (match,) = chamfer(scene((180, 140, 25)), drawing, **ANY_ANGLE)
    assert (match.center.x, match.center.y, match.angle) == pytest.approx((180, 140, 25), abs=0.4)
    assert centres(chamfer(np.pad(drawing, 60, constant_values=255), drawing)) == [(110, 100)]


def test_a_cut_out_of_one_colour_is_found_by_its_shape_and_hidden_pixels_play_no_part():
    alpha = (cover((100, 80), (49.5, 39.5)) * 255).astype(np.uint8)
    assert centres(chamfer(scene((180, 140, 25)), np.full_like(PART, 9), alpha, **ANY_ANGLE)) == [(180, 140)]
    shown = cv2.dilate(alpha, np.ones((11, 11), np.uint8))
    assert centres(chamfer(scene((180, 140)), np.where(shown, PART, texture(100, 80)), shown)) == [(180, 140)]


def test_each_copy_is_one_match_when_touching_overlapping_or_in_the_corner():
    places = [(50, 40), (150, 40), (120, 180), (165, 205), (349, 259)]
    assert centres(chamfer(scene(*places), PART, threshold=0.7)) == sorted(places)


def test_a_part_cut_off_by_the_frame_is_found_on_request():
    assert not chamfer(scene((20, 150)), PART)
    assert centres(chamfer(scene((20, 150)), PART, max_outside=0.45)) == [(20, 150)]


@pytest.mark.parametrize("period", [0, 4, 6, 10])
def test_dense_edges_are_no_match_but_a_part_on_them_is(period):
    y, x = np.mgrid[:300, :400]
    busy = np.uint8(220 * ((x * 2 // period + y * 2 // period) % 2)) if period else texture(400, 300, blur_px=1)
    box = cv2.rectangle(np.zeros((80, 100), np.uint8), (10, 10, 80, 60), 200, cv2.FILLED)
    assert not chamfer(busy, box, threshold=0.6, **ANY_ANGLE)
    assert centres(chamfer(scene((200, 150), part=250, background=busy // 2), PART)) == [(200, 150)]


def test_a_template_without_edges_is_refused():
    with pytest.raises(InputError, match="too few edges"):
        chamfer(scene(), np.full((40, 40), 9, np.uint8))
