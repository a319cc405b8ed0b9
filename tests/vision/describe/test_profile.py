import cv2
import numpy as np
import pytest

from app.vision.core.errors import InputError
from app.vision.describe.profile import ProfileOptions, describe_profile


def bar(first, second, angle_deg=0.0, blur_px=0.0, noise=0.0):
    """A light bar whose edges are `first` and `second` along a line from (20, 20), and that line as options."""
    direction = np.array([np.cos(np.radians(angle_deg)), np.sin(np.radians(angle_deg))])
    fine = (np.arange(120 * 8) + 0.5) / 8 - 20.5
    along = fine * direction[0] + fine[:, None] * direction[1]
    cover = ((along - first) * 8 + 0.5).clip(0, 1) * ((second - along) * 8 + 0.5).clip(0, 1)
    image = 50 + 150 * cv2.resize(cover, (120, 120), interpolation=cv2.INTER_AREA)
    image = cv2.GaussianBlur(image, (0, 0), blur_px) if blur_px else image
    image += np.random.default_rng(0).normal(0, noise, image.shape)
    return np.rint(image).astype(np.uint8), {"start": "20,20", "end": ",".join(map(str, 20 + 90 * direction))}


def measure(image, line=(), **options):
    return describe_profile(image, ProfileOptions(**dict(line), **options))


@pytest.mark.parametrize("angle_deg", [0, 17, 45, 90])
@pytest.mark.parametrize(("blur_px", "noise"), [(0, 0), (0.8, 1), (2, 0)])
def test_edges_are_placed_to_a_twentieth_of_a_pixel(angle_deg, blur_px, noise):
    for first, second in ((20.1, 55.35), (20.5, 55.8), (21.0, 56.62)):
        result = measure(*bar(first, second, angle_deg, blur_px, noise), mm_per_pixel=0.5)
        assert [edge.distance for edge in result.edges] == pytest.approx([first, second], abs=0.05)
        assert [edge.polarity for edge in result.edges] == ["rising", "falling"]
        assert result.widths[0].width_mm == pytest.approx((second - first) / 2, abs=0.04)


def test_noise_is_no_edge_but_a_fine_pattern_is():
    assert not measure(bar(-50, -40, noise=5)[0]).edges
    assert len(measure(*bar(20, 55, blur_px=3, noise=3)).edges) == 2
    stripes = np.tile(np.repeat(np.uint8([40, 200]), 4), (9, 12))
    assert {round(each.width) for each in measure(stripes, polarity="rising").widths} == {8}


def test_a_ramp_is_one_edge_at_its_middle():
    ramp = np.tile(np.interp(np.arange(100), (40, 60), (20, 230)).round().astype(np.uint8), (9, 1))
    assert [edge.distance for edge in measure(ramp).edges] == pytest.approx([50], abs=0.1)


def test_a_line_outside_the_image_is_refused():
    with pytest.raises(InputError, match="within"):
        measure(np.zeros((9, 9), np.uint8), end="30,4")
