import cv2
import numpy as np
import pytest

from app.vision.match.correlation.sieve import Sieve
from tests.vision.match.scenes import page_of_words, texture


@pytest.mark.parametrize("image", [page_of_words(), texture(333, 200, blur_px=1)])
@pytest.mark.parametrize(("width", "height"), [(44, 15), (9, 30), (121, 40)])
def test_scores_that_matter_are_those_of_opencv(image, width, height):
    template = image[21 : 21 + height, 4 : 4 + width].copy()
    image = (image * 0.6 + np.random.default_rng(0).uniform(0, 40, image.shape)).astype(np.uint8)
    bands = range(30), range(30, len(image))
    ours = np.vstack([Sieve.of(template).scores(image, rows, 0.65) for rows in bands])
    theirs = cv2.matchTemplate(image, template, cv2.TM_CCOEFF_NORMED)
    ours = ours[(height - 1) // 2 :, (width - 1) // 2 :][: len(theirs), : theirs.shape[1]]
    matters = (theirs > 0.75) | (ours > 0.65)
    assert matters.any()
    assert ours[matters] == pytest.approx(theirs[matters], abs=1e-3)


def test_it_gives_up_where_everything_matches():
    ramp = np.tile(np.arange(250, dtype=np.uint8), (100, 1))
    assert Sieve.of(ramp[:40, :40].copy()).scores(ramp, range(100), 0.65) is None
