import numpy as np
import pytest

from app.vision.detect.training.calibration import _operating_point


@pytest.mark.parametrize("apart", [2.5, 3.5])
def test_the_threshold_has_nearly_the_best_f1_on_new_scores(apart):
    def drawn(objects):
        right = np.arange(11 * objects) < objects
        return np.random.default_rng(objects).normal(apart * right), right

    scores, right = drawn(200)
    threshold, _ = _operating_point(scores, right, np.ones(len(right)), 200, scores.min())
    scores, right = drawn(20_000)
    f1s = [2 * right[scores > at].sum() / ((scores > at).sum() + 20_000) for at in (threshold, *np.arange(0, 4, 0.05))]
    assert f1s[0] > max(f1s) - 0.005


def test_objects_that_are_never_found_leave_the_threshold_in_the_gap():
    scores, right = np.r_[np.linspace(4, 6, 50), np.linspace(0, 1, 5)], np.arange(55) < 50
    assert 1.5 < _operating_point(scores, right, np.ones(55), 100, 0)[0] < 3.5
