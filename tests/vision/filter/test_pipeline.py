import json

import numpy as np
import pytest
from pydantic import ValidationError
from scipy import ndimage
from skimage import color, data, exposure, filters, morphology, transform

from app.vision.core.errors import InputError, LimitError
from app.vision.filter.pipeline import STEP_NAMES, FilterOptions, apply_filter

GREY = data.camera()[100:228, 200:360].copy()
LEVELS = GREY.astype(float)
PHOTO = data.chelsea()[100:164, 100:180].copy()
SKEW = [[1, 2, 0], [0, 3, 0], [0, 0, 4]]
NEEDED = {"convolve": {"kernel": SKEW}, "resize": {"scale": 0.6}}


def run(image, *steps, reference=None, mask=None):
    return apply_filter(image, reference, mask, FilterOptions(steps=json.dumps(steps))).pixels


def stripes(period):
    return 50 * np.cos(2 * np.pi * (np.indices((64, 128))[1] + 0.5) / period)


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        ({"op": "gamma", "gamma": 2.2}, lambda: exposure.adjust_gamma(LEVELS / 255, 2.2) * 255),
        ("log", lambda: np.log2(1 + LEVELS) * 255 / 8),
        ("invert", lambda: 255 - LEVELS),
        ({"op": "linear", "gain": 2, "offset": -50}, lambda: 2 * LEVELS - 50),
        ({"op": "threshold", "level": 99}, lambda: (GREY > 99) * 255),
        ("equalise", lambda: exposure.equalize_hist(GREY) * 255),
        ({"op": "box", "size": 5}, lambda: ndimage.uniform_filter(LEVELS, 5, mode="mirror")),
        ({"op": "gaussian", "sigma": 2}, lambda: filters.gaussian(LEVELS, 2, mode="mirror")),
        ({"op": "convolve", "kernel": SKEW}, lambda: ndimage.convolve(LEVELS, SKEW, mode="mirror") / 10),
        ({"op": "convolve", "kernel": [[1, -1]]}, lambda: ndimage.convolve(LEVELS, [[1, -1]], mode="mirror") + 128),
        ({"op": "median", "size": 7}, lambda: ndimage.median_filter(GREY, 7, mode="nearest")),
        ({"op": "rank", "size": 5, "percentile": 30}, lambda: ndimage.percentile_filter(GREY, 30, 5, mode="nearest")),
        ({"op": "rank", "percentile": 100}, lambda: ndimage.maximum_filter(GREY, 3)),
        ({"op": "erode", "size": 5}, lambda: ndimage.minimum_filter(GREY, 5)),
        ({"op": "dilate", "shape": "cross"}, lambda: morphology.dilation(GREY)),
        ({"op": "open", "size": 7, "shape": "disc"}, lambda: morphology.opening(GREY, morphology.disk(3))),
        ({"op": "close", "size": 7, "shape": "disc"}, lambda: morphology.closing(GREY, morphology.disk(3))),
        ({"op": "resize", "width": 40}, lambda: transform.downscale_local_mean(LEVELS, 4)),
        ("pyramid", lambda: ndimage.convolve(LEVELS, np.outer(*[[1, 4, 6, 4, 1]] * 2) / 256, mode="mirror")[::2, ::2]),
    ],
    ids=lambda value: str(value) if not callable(value) else "",
)
def test_agrees_with_scipy_and_scikit_image(step, expected):
    assert np.abs(run(GREY, step) - np.clip(expected(), 0, 255).astype(float)).max() < 1.5


def test_colour_spaces():
    lightness = run(PHOTO, {"op": "colour", "space": "lab"}, "channel")
    assert np.abs(lightness - color.rgb2lab(PHOTO)[..., 0] * 2.55).max() < 1.5
    assert np.abs(run(PHOTO, "colour", {"op": "colour", "back": True}) - PHOTO.astype(int)).max() <= 4


def test_clahe_raises_contrast_in_both_the_dark_and_the_light():
    image = np.hstack([GREY // 8, GREY // 8 + 200])
    result = run(image, {"op": "clahe", "clip": 8, "tiles": 2})
    assert result[:, :80].std() > 2 * image[:, :80].std() and result[:, -80:].std() > 2 * image[:, -80:].std()


def test_frequency_filters_part_three_waves():
    image = np.uint8(128.5 + (stripes(64) + stripes(16) + stripes(4)) / 2)
    for step, period in (
        ({"op": "low-pass", "cutoff": 1 / 32}, 64),
        ({"op": "band-pass", "low": 1 / 32, "high": 1 / 8}, 16),
        ({"op": "high-pass", "cutoff": 1 / 8}, 4),
    ):
        assert np.abs(run(image, step | {"order": 8}) - (128 + stripes(period) / 2)).max() < 1.5


def test_gabor_answers_to_its_own_stripes():
    y, x = np.indices((80, 80))
    rising = np.uint8(128 + 50 * np.cos(2 * np.pi * (x - y) / np.sqrt(2) / 8))
    assert run(rising, {"op": "gabor", "angle": 45})[40, 40] == pytest.approx(100, abs=2)
    assert run(rising, {"op": "gabor", "angle": -45})[40, 40] < 2


def test_shrinking_does_not_alias_and_the_laplacian_holds_the_detail():
    fine = np.uint8(128 + stripes(3))
    assert run(fine, {"op": "resize", "scale": 0.11}).std() < 2
    detail = run(fine, {"op": "pyramid", "kind": "laplacian", "level": 0})
    assert np.abs(detail - (128 + stripes(3)))[:, 4:-4].max() < 4


def test_second_images():
    other = GREY[::-1].copy()
    assert (run(GREY, "add", reference=other) == (LEVELS + other).clip(0, 255)).all()
    assert (run(GREY, "subtract", reference=other) == (LEVELS - other).clip(0, 255)).all()
    assert np.abs(run(GREY, {"op": "blend", "weight": 0.25}, reference=other) - (3 * LEVELS + other) / 4).max() <= 0.5
    assert (run(GREY, "invert", {"op": "difference", "other": "original"}) == np.abs(255 - 2 * LEVELS)).all()
    assert (run(GREY, "mask", mask=np.uint8(other > 99) * 255) == GREY * (other > 99)).all()
    for step, file in (("add", "reference"), ("mask", "mask")):
        with pytest.raises(InputError, match=file):
            run(GREY, step)


@pytest.mark.parametrize(
    "step", [{"op": "close", "size": 9}, {"op": "rank", "size": 3}, {"op": "gaussian", "sigma": 3}]
)
def test_no_seam_shows_where_bands_meet(step):
    tall = np.tile(data.camera(), (3, 1))
    assert (run(tall, step)[950:1100] == run(tall[900:1150], step)[50:200]).all()


@pytest.mark.parametrize("shape", [(1, 1), (1, 1, 3), (1, 50, 3), (50, 1), (2, 3, 3), (4, 1, 3), (4, 1), (31, 17, 3)])
def test_every_step_takes_any_image(shape):
    image = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
    mask = np.full(shape[:2], 255, np.uint8)
    for name in STEP_NAMES:
        result = run(image, {"op": name, **NEEDED.get(name, {})}, reference=image, mask=mask)
        assert result.dtype == np.uint8 and result.shape[2:] in ((), (3,)), name
        assert result.shape[:2] == shape[:2] or name in ("resize", "pyramid"), name


@pytest.mark.parametrize(
    "steps",
    [["blur"], [{"op": "box", "size": 4}], [{"op": "box", "radius": 3}], ["grey"] * 33, ["resize"], [3]],
)
def test_bad_steps_are_refused(steps):
    with pytest.raises(ValidationError):
        run(GREY, *steps)


def test_enlarging_is_bounded():
    with pytest.raises(LimitError, match="32 megapixels"):
        run(GREY, {"op": "resize", "scale": 100})
