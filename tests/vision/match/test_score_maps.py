import cv2
import numpy as np
import pytest

from app.vision.match.correlation.metrics import Metric
from app.vision.match.correlation.patches import Patches
from app.vision.match.correlation.score_maps import Band, stamp_of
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
    stamp = stamp_of(Patches(template, mask).whole.grid, 0.0, 1.0, (0.0, 0.0))
    scores = Band(image, range(120), (half, half), None).scores(stamp, Metric.of(name, template.ravel()), 0)
    assert scores[half:-half, half:-half] == pytest.approx(
        cv2.matchTemplate(image, template, method, mask=mask), abs=2e-3
    )
    assert not scores[:half].any()


@pytest.mark.parametrize("shape", [(1, 1), (2, 7), (33, 64), (50, 131)])
def test_halving_agrees_with_opencv(shape):
    image = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    assert np.array_equal(Levels(image).at(2), cv2.pyrDown(image, borderType=cv2.BORDER_REPLICATE))
