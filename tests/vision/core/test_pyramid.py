import numpy as np
import pytest

from app.vision.core.pyramid import Pyramid, scales_between
from app.vision.core.records import Frame


@pytest.mark.parametrize("scale", [0.5, 1, 1.7, 2, 5.3])
@pytest.mark.parametrize("reduction", [1, 2])
def test_a_view_of_a_ramp_shows_where_it_lies(scale, reduction):
    ramp = np.tile(np.arange(0, 254, reduction, dtype=np.uint8), (120 // reduction, 1))
    view = Pyramid(ramp, (254, 120)).view(Frame(40, 20, scale), 30, 10)
    assert view[5] == pytest.approx(40 + (np.arange(30) + 0.5) * scale - reduction / 2, abs=1.5)


def test_fine_stripes_shrink_to_grey():
    stripes = np.tile(np.array([0, 255], np.uint8), (200, 100))
    assert np.ptp(Pyramid(stripes).view(Frame(0, 0, 3.1), 60, 60)) <= 1


def test_scales_include_both_ends_and_may_be_none():
    assert scales_between(1, 4, 2**0.5) == pytest.approx([1, 2**0.5, 2, 8**0.5, 4])
    assert scales_between(2, 1.9, 1.1) == []


@pytest.mark.parametrize("shape", [(90, 120), (90, 120, 3)])
def test_views_of_boxes_are_the_warps_that_stretch_them(shape):
    pyramid = Pyramid(np.random.default_rng(0).integers(0, 256, shape, np.uint8))
    boxes = np.array([[10, 20, 16, 12], [-8, 40, 80, 70], [30.5, 3.25, 10, 40]])
    for (x, y, width, height), view in zip(boxes, pyramid.views(boxes, 16, 12), strict=True):
        warped = pyramid.warped(np.array([[width / 16, 0, x], [0, height / 12, y]]), 16, 12)
        assert np.abs(view.astype(int) - warped).max() <= 2
