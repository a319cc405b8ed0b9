import numpy as np
import pytest
from skimage import data

from app.vision.core.errors import InputError
from app.vision.core.images import Cutout
from app.vision.detect.outline import OutlineOptions, detect_outline
from tests.drawings import blank, paint, photographed, posed

SHAPE = [(-40, -30), (10, -30), (10, -10), (40, 0), (20, 30), (-10, 12), (-40, 28)]
DRAWN = photographed(paint(blank(101, 81, 0), posed(SHAPE, 50, 40), 255), 0)
ANY_TURN = {"min_angle": -180, "max_angle": 180}


def poses_in(picture, template=None, **options):
    matches = detect_outline(
        photographed(picture), template or Cutout("shape", DRAWN), OutlineOptions(**options)
    ).matches
    return np.array(sorted((each.center.x, each.center.y, each.angle, each.scale) for each in matches)).reshape(-1, 4)


def test_finds_light_and_dark_copies_in_clutter():
    picture = data.camera() * 0.4 + 70
    planted = [(90.3, 100.6, 0, 1), (300, 330.5, 0, 1)]
    for pose, level in zip(planted, (250, 10), strict=True):
        paint(picture, posed(SHAPE, *pose), level)
    assert poses_in(picture) == pytest.approx(np.array(planted), abs=0.2)


def test_finds_any_turn_and_size():
    picture = data.camera() * 0.4 + 70
    planted = np.array([(90, 100, 33, 0.7), (260, 330, -141, 1.9), (420, 90, 179, 1.1)])
    for pose in planted:
        paint(picture, posed(SHAPE, *pose), 250)
    found = poses_in(picture, min_scale=0.6, max_scale=2, **ANY_TURN)
    assert found[:, :3] == pytest.approx(planted[:, :3], abs=0.5)
    assert found[:, 3] == pytest.approx(planted[:, 3], rel=0.01)


def test_a_cutouts_outline_is_its_alpha():
    cutout = Cutout("shape", photographed(blank(101, 81, 128), noise=50), DRAWN)
    found = poses_in(paint(blank(), posed(SHAPE, 150, 100), 200), cutout)
    assert found == pytest.approx(np.array([(150, 100, 0, 1)]), abs=0.2)


def test_a_part_cut_off_by_the_frame_needs_max_outside():
    picture = paint(blank(), posed(SHAPE, 15, 100), 200)
    assert not len(poses_in(picture, threshold=0.85))
    assert poses_in(picture, threshold=0.85, max_outside=0.4)[:, 0] == pytest.approx([15], abs=0.3)


def test_dense_edges_are_no_match():
    assert not len(poses_in(data.gravel()[:240, :320].astype(float), contrast=15, **ANY_TURN))


def test_a_blank_template_is_refused():
    with pytest.raises(InputError, match="no outline"):
        poses_in(blank(), Cutout("flat", np.zeros((40, 40), np.uint8)))


def test_a_faint_shape_is_found_among_bold_ones():
    y, x = np.indices((240, 320))
    image = np.where(x > 120, (x // 6 + y // 6) % 2 * 255, 100).astype(np.uint8)
    image[90:150, 30:80] = image[70:100, 45:60] = 122
    (match,) = detect_outline(image, Cutout("faint", image[60:161, 20:91].copy()), OutlineOptions()).matches
    assert (match.center.x, match.center.y) == pytest.approx((55, 110), abs=0.5)
