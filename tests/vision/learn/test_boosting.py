from itertools import islice

import numpy as np
import pytest
from sklearn.ensemble import AdaBoostClassifier
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeRegressor

from app.vision.learn.boosting import Boosting, boost
from app.vision.learn.linear_svm import fit_linear_svm

RNG = np.random.default_rng(0)
ROWS = RNG.integers(0, 256, (3000, 45), np.uint8)


def grown(labels, settings, count):
    return list(islice(boost(ROWS[labels], ROWS[~labels], settings, np.random.default_rng(0)), count))


def balanced(labels):
    return np.where(labels, 0.5 / labels.mean(), 0.5 / (1 - labels.mean()))


def test_a_gentle_tree_is_the_least_squares_tree():
    labels = ROWS[:, 3] / 255 + (ROWS[:, 40] / 255) ** 2 + RNG.normal(0, 0.1, len(ROWS)) > 0.9
    ((_, margins),) = grown(labels, Boosting(depth=2), 1)
    theirs = DecisionTreeRegressor(max_depth=2).fit(ROWS, 2 * labels - 1, balanced(labels)).predict(ROWS)
    assert margins == pytest.approx(np.concatenate([theirs[labels], theirs[~labels]]), abs=1e-4)


def test_discrete_stumps_learn_as_well_as_scikit_learns():
    labels = ROWS[:, :5].sum(axis=1) > 640
    margins = grown(labels, Boosting(variant="discrete"), 60)[-1][1]
    ours = np.mean((margins > 0) == np.sort(labels)[::-1])
    assert ours > AdaBoostClassifier(n_estimators=60).fit(ROWS, labels).score(ROWS, labels) - 0.02


def test_sampled_trees_learn_what_stumps_cannot():
    labels = (ROWS[:, 1] > 100) ^ (ROWS[:, 7] > 150)
    margins = grown(labels, Boosting(depth=3, rate=0.5, rows_tried=500, features_tried=32), 30)[-1][1]
    assert np.mean((margins > 0) == np.sort(labels)[::-1]) > 0.99


def test_the_svm_finds_liblinears_plane():
    labels = ROWS[:, :9] @ np.arange(-4, 5) + RNG.normal(0, 200, len(ROWS)) > 150
    weights, bias = fit_linear_svm(ROWS[labels], ROWS[~labels], 1e-6, np.random.default_rng(0))
    theirs = LinearSVC(C=1e-6, intercept_scaling=1e4, tol=1e-8).fit(ROWS, labels)
    assert ROWS @ weights + bias == pytest.approx(theirs.decision_function(ROWS), abs=0.05)
