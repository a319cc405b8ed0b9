import cv2
import numpy as np
import pytest

from app.vision.match.correlation.bands import Band
from app.vision.match.correlation.metrics import Metric
from app.vision.match.correlation.patches import Template
from app.vision.match.correlation.score_maps import direct_maps, stamp_of
from app.vision.match.pose.levels import Levels
from tests.vision.match.scenes import texture


@pytest.mark.parametrize("side", [9, 71], ids=["direct", "fft"])
@pytest.mark.parametrize("masked", [False, True])
@pytest.mark.parametrize(
    ("name", "method"), [("correlation", cv2.TM_CCOEFF_NORMED), ("cross-correlation", cv2.TM_CCORR_NORMED)]
)
def test_score_maps_agree_with_opencv(name, method, masked, side):
    image, template, half = texture(160, 120), texture(side, side, seed=1), side // 2
    mask = cv2.circle(np.zeros_like(template), (half, half), half, 255, -1) if masked else None
    patch, metric, reach = Template.of(template, mask).whole, Metric.of(name, template.ravel()), (half, half)
    by_band = Band(image, range(120), reach, None).scores(stamp_of(patch, 0.0, 1.0), metric, 0)
    (direct,) = direct_maps(image, (0, 120), patch, np.zeros(1), 1.0, reach, metric, 0)
    expected = cv2.matchTemplate(image, template, method, mask=mask)
    for scores in (by_band, direct):
        assert scores[half:-half, half:-half] == pytest.approx(expected, abs=2e-3)
        assert not scores[:half].any()


@pytest.mark.parametrize("shape", [(1, 1), (2, 7), (33, 64), (50, 131), (1, 70_001), (2049, 3001)])
def test_halving_agrees_with_opencv(shape):
    image = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    levels = Levels.of(image)
    for octave in range(1, 16):
        image = cv2.pyrDown(image, borderType=cv2.BORDER_REPLICATE)
        assert np.array_equal(levels.at(2**octave), image)


def test_a_level_between_octaves_is_a_blurred_image_sampled_from_its_first_pixel():
    image, stride = texture(150, 100, blur_px=1), 1.7
    smooth = cv2.GaussianBlur(image, (5, 5), ((stride**2 - 1) / 3) ** 0.5, borderType=cv2.BORDER_REPLICATE)
    level = Levels.of(image).at(stride)
    y, x = np.indices(level.shape, np.float32) * stride
    assert level == pytest.approx(cv2.remap(smooth, x, y, cv2.INTER_LINEAR).astype(int), abs=1)
