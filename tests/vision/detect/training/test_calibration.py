import numpy as np
import pytest

from app.vision.detect.training.calibration import _operating_point


@pytest.mark.parametrize("apart", [2.5, 3.5])
def test_where_answers_mingle_the_threshold_is_at_even_odds(apart):
    right = np.arange(11_000) < 1000
    scores = np.random.default_rng(0).normal(apart * right)
    threshold, _ = _operating_point(scores, right, np.ones(len(right)), 1000, scores.min())
    assert threshold == pytest.approx(apart / 2 + np.log(10) / apart, abs=0.1)


def test_objects_that_are_never_found_leave_the_threshold_in_the_gap():
    scores, right = np.r_[np.linspace(4, 6, 50), np.linspace(0, 1, 5)], np.arange(55) < 50
    assert 1.5 < _operating_point(scores, right, np.ones(55), 100, 0)[0] < 3.5
