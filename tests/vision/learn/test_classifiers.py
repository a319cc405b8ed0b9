from typing import get_args

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier

from app.services.store.packing import pack, unpack
from app.vision.core.errors import InputError, LimitError
from app.vision.learn.classifiers import linear, ridge
from app.vision.learn.classifiers.classifier import VectorClassifier
from app.vision.learn.classifiers.fitting import check_labels, fit_classifier
from app.vision.learn.classifiers.rule import RuleName, RuleOptions, Samples

RULES = ["auto", *get_args(RuleName)]


def blobs(counts, seed=0, spread=1.0, dimensions=12):
    classes = np.repeat(np.arange(len(counts)), counts)
    noise = np.random.default_rng(seed).normal(0, spread, (len(classes), dimensions))
    return (8 * np.eye(dimensions)[classes] + noise).astype(np.float32), classes


def fitted(vectors, classes, **options):
    return fit_classifier(vectors, [f"c{index}" for index in classes], RuleOptions(**options)).classifier


def ring(turns, radius=1.0):
    return radius * np.stack([np.cos(2 * np.pi * turns), np.sin(2 * np.pi * turns)], axis=1).astype(np.float32)


@pytest.mark.parametrize("rule", RULES)
def test_a_stored_rule_names_its_classes_and_turns_strangers_away(rule):
    model = unpack(VectorClassifier, pack(fitted(*blobs([40, 12, 20]), classifier=rule)))
    vectors, classes = blobs([50, 50, 50], seed=1)
    scores = model.scores(vectors)
    assert np.mean((scores.argmax(axis=1) == classes) & (scores.max(axis=1) >= model.threshold)) > 0.85
    strangers = np.vstack([12 * np.eye(12)[5:], 40 * np.eye(12)[:3]])
    assert (model.scores(strangers).max(axis=1) < model.threshold).all()


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("counts", [[1, 1], [2, 2], [1, 7, 2]])
def test_very_few_examples_are_enough(rule, counts):
    model = fitted(*blobs(counts, spread=0.3), classifier=rule)
    vectors, classes = blobs([10] * len(counts), seed=1, spread=0.3)
    scores = model.scores(vectors)
    assert np.mean((scores.argmax(axis=1) == classes) & (scores.max(axis=1) >= model.threshold)) >= 0.9


@pytest.mark.parametrize("counts", [[60, 3], [40, 2, 40, 3]])
def test_small_classes_are_not_drowned_by_large_ones(counts):
    rng = np.random.default_rng(0)
    centres = rng.normal(0, 0.25, (len(counts), 2000))
    classes, unseen = np.arange(len(counts)).repeat(counts), np.arange(len(counts)).repeat(30)
    scores = fitted(rng.normal(centres[classes]), classes).scores(rng.normal(centres[unseen]))
    assert np.mean(scores.argmax(axis=1) == unseen) > 0.9


def test_two_examples_a_class_turn_away_what_is_only_somewhat_further_than_their_own():
    rng = np.random.default_rng(0)
    centres = rng.normal(0, 0.4, (12, 2000))
    model = fitted(rng.normal(centres.repeat(2, axis=0)), np.arange(12).repeat(2))
    own, strangers = (model.scores(rng.normal(centres, spread)).max(axis=1) for spread in (1, 1.12))
    assert np.mean(own >= model.threshold) > 0.8
    assert (strangers < model.threshold).all()


@pytest.mark.parametrize("rule", RULES)
def test_copies_of_one_example_a_class_are_enough(rule):
    model = fitted(*blobs([3, 3], spread=0), classifier=rule)
    assert (model.scores(blobs([1, 1], spread=0.05)[0]).diagonal() > model.threshold).all()


def test_classes_that_nothing_tells_apart_are_refused():
    with pytest.raises(InputError, match="same for every example"):
        fitted(np.ones((4, 4)), [0, 0, 1, 1])


@pytest.mark.parametrize("rule", ["linear", "bayes", "svm", "nearest"])
def test_scores_are_as_sure_as_they_are_right(rule):
    model = fitted(*blobs([150] * 3, spread=5), classifier=rule, null_rate=0)
    vectors, classes = blobs([1000] * 3, seed=1, spread=5)
    scores = model.scores(vectors)
    assert scores.max(axis=1).mean() == pytest.approx(np.mean(scores.argmax(axis=1) == classes), abs=0.06)


@pytest.mark.parametrize(
    ("rule", "peer", "agreement"),
    [("nearest", KNeighborsClassifier(1), 1), ("bayes", GaussianNB(), 0.95)],
)
def test_decisions_agree_with_scikit_learn(rule, peer, agreement):
    training, (vectors, _) = blobs([100] * 3, spread=4), blobs([100] * 3, seed=1, spread=4)
    ours = fitted(*training, classifier=rule).scores(vectors).argmax(axis=1)
    assert np.mean(ours == peer.fit(*training).predict(vectors)) >= agreement


@pytest.mark.parametrize("dimensions", [5, 80])
def test_linear_is_weighted_ridge_regression(dimensions, monkeypatch):
    monkeypatch.setattr(ridge, "_best_penalty", lambda *_: 7.0)
    samples = Samples(*blobs([20, 5, 10], spread=3, dimensions=dimensions))
    peer = Ridge(7.0).fit(samples.vectors, samples.targets, samples.weights)
    ours = linear.fit_linear(samples, RuleOptions()).evidence(samples.vectors)
    theirs = peer.predict(samples.vectors)  # ours differ by a gain and an offset for each class
    np.testing.assert_allclose(*((each - each.mean(axis=0)) / each.std(axis=0) for each in (ours, theirs)), atol=2e-3)


@pytest.mark.parametrize("dimensions", [20, 900])
def test_ridge_regression_a_block_at_a_time_agrees_with_scikit_learn(dimensions, monkeypatch):
    monkeypatch.setattr(ridge, "_BLOCK_ROWS", 64)
    monkeypatch.setattr(ridge, "_best_penalty", lambda *_: 300.0)
    samples, unseen = Samples(*blobs([200, 4, 100], dimensions=dimensions)), blobs([9] * 3, 1, dimensions=dimensions)[0]
    ours = ridge.fit_ridge(samples.vectors + 5, samples.targets, samples.weights, np.arange(198, 206))
    peer = Ridge(300.0).fit(samples.vectors, samples.targets, samples.weights)
    np.testing.assert_allclose((unseen + 5) @ ours.normals.T + ours.biases, peer.predict(unseen), atol=0.015)


def test_backgrounds_turn_away_strangers_that_are_no_further_off_than_a_loose_class_is_wide():
    rng = np.random.default_rng(0)
    centres, others = np.split(rng.normal(0, 0.3, (24, 400)), [4])
    centres += (theme := rng.normal(0, 0.3, 400))
    others += 0.5 * theme

    def drawn(means, count):
        return rng.normal(means.repeat(count, axis=0), rng.uniform(0.7, 1.4, (len(means) * count, 1)))

    vectors, labels, own, strangers = (
        drawn(centres, 40),
        np.repeat(list("abcd"), 40),
        drawn(centres, 50),
        drawn(others, 10),
    )

    def named(backgrounds):
        model = fit_classifier(vectors, labels.tolist(), RuleOptions(classifier="nearest"), backgrounds).classifier
        return [np.mean(model.scores(each).max(axis=1) >= model.threshold) for each in (own, strangers)]

    (_, without), (own_named, strangers_named) = named(None), named(others[::2].astype(np.float32))
    assert own_named > 0.85
    assert strangers_named < 0.05 < 0.3 < without


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [(range(8000), {}, "times 8,000 classes"), ([0, 1] * 6000, {"classifier": "svm"}, "up to 10,000")],
)
def test_too_much_is_refused_before_any_image_is_read(labels, options, message):
    with pytest.raises(LimitError, match=message):
        check_labels([str(label) for label in labels], RuleOptions(**options))


@pytest.mark.parametrize("rule", ["auto", "svm", "mlp", "local-pca", "manifold"])
def test_curved_boundaries_are_learned(rule):
    turns = np.arange(60) / 60
    options = {"classifier": rule, "clusters": 12, "local_components": 1}
    model = fitted(np.vstack([ring(turns), ring(turns, 3)]), [0] * 60 + [1] * 60, **options)
    answers = model.scores(np.vstack([ring(turns + 0.007), ring(turns + 0.007, 3)])).argmax(axis=1)
    assert np.mean(answers == np.repeat([0, 1], 60)) > 0.95


def test_a_manifold_gives_the_pose_between_its_views():
    views = np.arange(8) / 8
    model = fitted(np.vstack([ring(views), ring(views, 3)]), [0] * 8 + [1] * 8, classifier="manifold")
    turns = np.array([0.03, 0.31, 0.95])
    np.testing.assert_allclose(model.rule.position(ring(turns), 0), turns, atol=0.003)


def test_a_principal_curve_follows_an_arc_in_any_order():
    rng = np.random.default_rng(0)
    arc = ring(rng.uniform(0, 0.55, 200)) + rng.normal(0, 0.05, (200, 2))
    model = fitted(np.vstack([arc, arc + 9]), [0] * 200 + [1] * 200, classifier="principal-curve")
    assert -model.rule.evidence(ring(np.linspace(0.03, 0.52, 30)))[:, 0].min() < 0.06


def test_reassigning_untangles_crossing_lines():
    along = np.random.default_rng(0).uniform(-1, 3, (200, 1))
    cross = np.vstack([along[:100] * [1, 0.3], along[100:] * [1, -0.3]]).astype(np.float32)

    def error(reassign):
        options = {"classifier": "local-pca", "clusters": 2, "local_components": 1, "reassign": reassign}
        return (
            -fitted(np.vstack([cross, cross + 9]), [0] * 200 + [1] * 200, **options).rule.evidence(cross)[:, 0].mean()
        )

    assert error(True) < 0.2 * error(False)


def test_priors_move_the_scores_and_costs_the_bet():
    training = blobs([50, 50], spread=4)
    between = 4 * np.eye(12)[:2].sum(axis=0, keepdims=True)
    even = fitted(*training, classifier="bayes").scores(between)[0]
    skewed = fitted(*training, classifier="bayes", priors="c1:9").scores(between)[0]
    assert skewed[1] / skewed[0] == pytest.approx(9 * even[1] / even[0])
    careful = fitted(*training, classifier="bayes", costs="c1>c0:20")
    assert [careful.cheapest(np.array(scores)) for scores in ([0.9, 0.1], [0.99, 0.01])] == [1, 0]


@pytest.mark.parametrize(
    "options", [{"priors": "c9:1"}, {"priors": "c0"}, {"priors": "c0:-1"}, {"costs": "c0:2"}, {"costs": "c0>c1:nan"}]
)
def test_bad_stakes_are_refused_by_name(options):
    with pytest.raises(InputError, match=next(iter(options))):
        fitted(*blobs([3, 3]), **options)


def test_a_rule_with_too_few_outputs_is_not_loaded():
    model = fitted(*blobs([3, 3]), classifier="linear")
    with pytest.raises(InputError, match="one output for each label"):
        unpack(VectorClassifier, pack(model.model_copy(update={"labels": ["a", "b", "c"]})))
