import numpy as np
import pytest
from pydantic import ValidationError
from skimage import data
from skimage.color import rgb2hsv
from skimage.filters import threshold_local, threshold_mean, threshold_otsu

from app.vision.segment.threshold import ThresholdOptions, segment_threshold
from tests.vision.segment.planted import noisy, shapes


def mask_of(image, **options):
    return segment_threshold(image, ThresholdOptions(**options)).runs.painted() > 0


@pytest.mark.parametrize(("method", "their_level"), [("otsu", threshold_otsu), ("mean", threshold_mean)])
def test_levels_are_scikit_images(method, their_level):
    coins = data.coins()
    result = segment_threshold(coins, ThresholdOptions(method=method))
    assert (result.level, result.foreground) == (pytest.approx(their_level(coins)), "bright")
    assert np.array_equal(result.runs.painted() > 0, coins > their_level(coins))


def test_a_fixed_level_keeps_its_side():
    coins = data.coins()
    assert np.array_equal(mask_of(coins, level=30), coins > 30)
    assert np.array_equal(mask_of(coins, level=30, foreground="dark"), coins <= 30)


@pytest.mark.parametrize("method", ["otsu", "mean", "adaptive"])
def test_objects_are_found_whether_dark_or_bright(method):
    spots = np.zeros((150, 200), bool)
    spots[20:28, 30:38] = spots[100:106, 120:150] = True
    image = np.where(spots, 40, 200).astype(np.uint8)
    assert np.array_equal(mask_of(image, method=method), spots)
    assert np.array_equal(mask_of(255 - image, method=method), spots)


@pytest.mark.parametrize("level", [0, 128, 255])
@pytest.mark.parametrize("method", ["otsu", "mean", "adaptive"])
def test_a_blank_has_no_objects(method, level):
    assert not mask_of(np.full((40, 50), level, np.uint8), method=method).any()


@pytest.mark.parametrize(("window", "agreement"), [(35, 0.998), (151, 0.99)])
def test_adaptive_agrees_with_scikit_image(window, agreement):
    page = data.page()
    theirs = page < threshold_local(page, window, "mean", offset=10.5)
    assert np.mean(mask_of(page, method="adaptive", window=window) == theirs) > agreement


def test_adaptive_copes_with_uneven_light():
    spots = (np.arange(300)[:, None] % 50 // 10 == 2) & (np.arange(400) % 50 // 10 == 2)
    assert np.array_equal(mask_of(noisy(np.linspace(60, 240, 400) - 40 * spots, 1), method="adaptive"), spots)


def test_a_range_in_rgb():
    image, truth = shapes()
    assert np.array_equal(mask_of(image, min_blue=120, max_red=100), truth == 3)


@pytest.mark.parametrize(("first", "last"), [(340, 20), (90, 150), (300, 360), (200, 100)])
def test_hue_wraps_round_and_leaves_out_greys(first, last):
    colours = np.random.default_rng(0).integers(0, 256, (80, 80, 3), np.uint8)
    hue, saturation, _ = np.moveaxis(rgb2hsv(colours) * (360, 255, 1), 2, 0)
    expected = ((hue - first) % 360 <= (last - first) % 360) & (saturation >= 40)
    assert np.mean(mask_of(colours, from_hue=first, to_hue=last) == expected) > 0.99


def test_skin_takes_light_and_dark_tones_but_not_sky_leaves_or_grey():
    skin = [(255, 219, 180), (224, 172, 140), (198, 134, 96), (141, 85, 54), (80, 52, 40)]
    others = [(120, 170, 230), (60, 130, 50), (128, 128, 128), (250, 10, 10), (255, 255, 255)]
    assert mask_of(np.array([skin, others], np.uint8), method="skin").tolist() == [[True] * 5, [False] * 5]


def test_area_is_the_count_of_pixels_and_can_be_bounded():
    image = np.zeros((40, 60), np.uint8)
    image[2, 2:9] = image[10:16, 10:20] = image[20:35, 30:50] = 255
    image[25:27, 35:38] = 0

    def areas(**options):
        return [region.area for region in segment_threshold(image, ThresholdOptions(**options)).regions]

    assert areas() == [294, 60, 7]
    assert areas(max_hole_area=6, min_area=8) == [300, 60]
    assert areas(max_area=60) == [60, 7]


@pytest.mark.parametrize(
    "options",
    [
        {"method": "otsu", "level": 5},
        {"window": 15},
        {"level": 5, "min_red": 9},
        {"method": "range"},
        {"method": "skin", "foreground": "dark"},
        {"min_red": 9, "max_red": 8},
    ],
)
def test_options_that_would_be_ignored_are_refused(options):
    with pytest.raises(ValidationError):
        ThresholdOptions(**options)


@pytest.mark.parametrize("inverted", [False, True])
def test_uneven_light_is_evened_out_by_default(inverted):
    y, x = np.indices((240, 320))
    spots = np.hypot(x % 40 - 20, y % 40 - 20) < 9
    light = 230 - 0.35 * x - 0.002 * (y - 90) ** 2 + np.random.default_rng(0).normal(0, 3, x.shape)
    picture = np.uint8(np.where(spots, 0.6 * light, light))
    picture = ~picture if inverted else picture
    assert np.mean(mask_of(picture, method="otsu") != spots) > 0.2
    assert np.mean(mask_of(picture) != spots) < 0.001


@pytest.mark.parametrize("radius", [60, 85, 99])
def test_a_large_object_is_not_taken_for_shading(radius):
    disc = np.hypot(*(np.indices((200, 200)) - 100)) < radius
    assert np.array_equal(mask_of(np.uint8(disc * 200)), disc)
