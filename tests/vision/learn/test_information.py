import numpy as np
import pytest
from sklearn.metrics import mutual_info_score

from app.vision.learn.information import best_threshold, log_likelihood_ratios, select_max_min


def bits(*features):
    outcome = sum(feature.astype(int) << place for place, feature in enumerate(features))
    return mutual_info_score(np.arange(len(outcome)) < len(outcome) / 2, outcome) / np.log(2)


def test_no_other_threshold_is_more_informative():
    random = np.random.default_rng(0)
    values = np.concatenate([random.uniform(0, 0.9, 300), random.uniform(-0.5, 0.4, 300)])
    threshold, information = best_threshold(values[:300], values[300:])
    assert information == pytest.approx(bits(values >= threshold))
    assert information >= max(bits(values >= level) for level in np.arange(-10, 10) / 10) - 1e-9


def test_selection_is_the_greedy_max_min_and_skips_copies():
    random = np.random.default_rng(1)
    positives, negatives = (
        random.random((12, 150)) < random.uniform(*rates, (12, 1)) for rates in [(0.4, 1), (0, 0.4)]
    )
    features = np.hstack([positives, negatives])
    expected = [max(range(12), key=lambda one: bits(features[one]))]
    for _ in range(3):
        added = [min(bits(one, features[other]) - bits(features[other]) for other in expected) for one in features]
        expected.append(int(np.argmax(added)))
    assert select_max_min(positives, negatives, 4).tolist() == expected
    assert len(select_max_min(positives[[0, 0, 0]], negatives[[0, 0, 0]], 3)) == 1


def test_ratios_stay_finite_for_a_perfect_feature():
    present, absent = log_likelihood_ratios(np.ones((1, 9), bool), np.zeros((1, 9), bool))
    assert (present[0], absent[0]) == pytest.approx((np.log(10), -np.log(10)))
