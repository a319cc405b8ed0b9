from functools import cache
from typing import get_args

import cv2
import numpy as np
import pytest
from skimage import data
from sklearn.metrics import adjusted_rand_score, confusion_matrix, silhouette_score

from app.services.store.packing import pack, unpack
from app.vision.classify import clusters
from app.vision.classify.categories import ClassifierOptions, ImageClassifier, train_classifier
from app.vision.classify.clusters import ClustersOptions, train_clusters
from app.vision.classify.evaluation import evaluate_classifier
from app.vision.classify.image import ClassifyOptions
from app.vision.core.errors import InputError
from app.vision.describe.whole.codebook import CodebookOptions, train_codebook
from app.vision.learn.classifiers.rule import RuleName
from tests.vision.classify.made_up import LABELS, no_progress, pattern, patterns, photo, turned

FEATURES = get_args(ClassifierOptions.model_fields["features"].annotation)


@cache
def codebook():
    photos = [photo(image) for image in (data.astronaut(), data.coffee(), data.brick())]
    return train_codebook(photos, CodebookOptions(words=16, gaussians=8), no_progress).model


def trained(photos, **options):
    options = ClassifierOptions(**options)
    return train_classifier(photos, options, no_progress, codebook() if options.needs_codebook else None).model


def label_of(model, image, **options):
    return model.classify(image, ClassifyOptions(**options)).label


@pytest.mark.parametrize("features", FEATURES)
def test_two_examples_a_class_of_mixed_sizes_are_enough(features):
    model = unpack(ImageClassifier, pack(trained(patterns([2, 2, 5]), features=features)))
    assert [label_of(model, pattern(label, 99)) for label in LABELS] == list(LABELS)
    assert model.picture().dtype == np.uint8
    for shape in ((1, 1), (1, 5000), (300, 7, 3)):
        assert label_of(model, np.full(shape, 200, np.uint8)) is None


@pytest.mark.parametrize(
    "options",
    [{"features": "hog", "classifier": rule} for rule in get_args(RuleName)]
    + [
        {"features": "bow", "words": 12, "descriptor": descriptor, "sampling": sampling, "pyramid": 0}
        for descriptor, sampling in (("hog", "dense"), ("hog", "keypoints"), ("sift", "keypoints"))
    ],
)
def test_other_pairs_work(options):
    model = trained(patterns([4, 4, 4]), **options)
    assert [label_of(model, pattern(label, 99), threshold=0) for label in LABELS] == list(LABELS)


def test_a_stranger_is_null_and_still_scored():
    model = trained(patterns([5, 5, 5]))
    for stranger in (data.chelsea(), data.text(), np.random.default_rng(0).integers(0, 256, (90, 90), np.uint8)):
        answer = model.classify(stranger, ClassifyOptions())
        assert answer.label is None
        assert sorted(score.label for score in answer.scores) == list(LABELS)
        assert label_of(model, stranger, threshold=0) == answer.scores[0].label


def test_auto_tells_classes_apart_by_colour_alone():
    def tinted(label, seed):
        grey = cv2.cvtColor(data.coffee()[seed * 30 :, seed * 40 :][:90, :90], cv2.COLOR_RGB2GRAY)
        return (grey[..., None] * 0.6 + {"red": (70, 20, 20), "green": (20, 46, 20)}[label]).astype(np.uint8)

    model = trained([photo(tinted(label, seed), label) for label in ("red", "green") for seed in range(0, 10, 2)])
    for label in ("red", "green"):
        assert {label_of(model, tinted(label, seed), threshold=0) for seed in range(1, 9, 2)} == {label}


def test_a_blank_class_is_named():
    blanks = [photo(np.full((50, 50), level, np.uint8), "empty") for level in (90, 100)]
    assert label_of(trained(patterns([2]) + blanks), np.full((70, 70), 95, np.uint8)) == "empty"


def test_nearest_gives_the_most_similar_training_images():
    similar = (
        trained(patterns([3, 3]), features="gist", classifier="nearest")
        .classify(pattern("discs", 1), ClassifyOptions())
        .similar
    )
    assert (similar[0].name, similar[0].label) == ("discs/1.png", "discs")
    assert similar[0].distance < 0.01 < similar[1].distance


def test_a_manifold_gives_the_angle_between_its_views():
    things = {"cat": data.chelsea()[::4, ::4][:, 20:95], "cup": data.coffee()[::5, ::5][:, 20:100]}
    photos = [photo(turned(image, angle), name) for name, image in things.items() for angle in range(0, 360, 15)]
    model = trained(photos, features="pca", classifier="manifold")
    for angle in (7, 100, -38):
        answer = model.classify(turned(things["cup"], angle), ClassifyOptions())
        assert (answer.label, answer.pose.angle) == ("cup", pytest.approx(angle, abs=2))


@pytest.mark.parametrize(
    ("counts", "options", "message"),
    [([3], {}, "only 'bars'"), ([2, 2], {"words": 50}, "train/codebook"), ([2, 2], {"priors": "cats:2"}, "'cats'")],
)
def test_what_can_not_work_gets_a_message(counts, options, message):
    with pytest.raises(InputError, match=message):
        trained(patterns(counts), **options)


def test_a_model_whose_features_do_not_fit_its_rule_is_not_loaded():
    hog, gist = (trained(patterns([2, 2]), features=features) for features in ("hog", "gist"))
    with pytest.raises(InputError, match="different lengths"):
        unpack(ImageClassifier, pack(hog.model_copy(update={"encoder": gist.encoder})))


def test_evaluation_counts_planted_mistakes_and_strangers():
    model = trained(patterns([4, 4, 4]), features="hog")
    mislabelled, stranger = photo(pattern("grid", 50), "bars", "wrong.png"), photo(data.text(), "other")
    report = evaluate_classifier(model, [*patterns([3, 2, 1], 20), mislabelled, stranger], no_progress)
    expected = confusion_matrix([0, 0, 0, 1, 1, 2, 0, 3], [0, 0, 0, 1, 1, 2, 2, 3])
    assert report.confusion.counts == expected.tolist()
    assert (report.confusion.rows, report.confusion.columns) == ([*LABELS, "other"], [*LABELS, None])
    assert (report.accuracy, report.named, report.strangers_named) == (6 / 7, 6 / 7, 0)
    assert [(each.precision, each.recall) for each in report.classes] == [(1, 0.75), (1, 1), (0.5, 1)]
    assert [(each.image, each.label) for each in report.worst_mistakes] == [("wrong.png", "grid")]


@pytest.mark.parametrize("features", ["auto", "gist", "colour", "pca"])
def test_clusters_find_the_planted_groups_and_their_number(features):
    labelled = patterns([7, 5, 4])
    unlabelled = [photo(each.read(True, 1), name=each.name) for each in labelled]
    result = train_clusters(unlabelled, ClustersOptions(features=features), no_progress, codebook())
    group_of = {name: group for group, names in result.data["clusters"].items() for name in names}
    assert adjusted_rand_score([each.label for each in labelled], [group_of[each.name] for each in labelled]) == 1
    assert label_of(result.model, pattern("bars", 99)) == "cluster-1"


def test_the_silhouette_agrees_with_scikit_learn():
    points = np.random.default_rng(0).normal(size=(40, 3)).astype(np.float32)
    groups = np.r_[(points[:39, 0] > 0).astype(int), 2]
    assert clusters._silhouette(points, groups) == pytest.approx(silhouette_score(points, groups), abs=1e-3)
