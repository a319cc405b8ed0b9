from dataclasses import replace

import numpy as np
import pytest

from app.vision.core.errors import InputError
from app.vision.core.geometry import overlaps
from app.vision.detect.objects import DetectOptions
from app.vision.detect.viola_jones.read_xml import read_cascade
from app.vision.detect.viola_jones.stage_fitting import Goal, passing, random_features, with_new_stage
from app.vision.detect.viola_jones.training import TrainViolaJonesOptions, train_viola_jones
from app.vision.detect.viola_jones.write_xml import cascade_xml
from tests.vision.detect.planted import card_photos, card_scene
from tests.vision.detect.viola_jones.made_up import stages_passed


def train(photos, **options):
    return train_viola_jones(photos, TrainViolaJonesOptions(**options), lambda *_: None)


def test_each_stage_meets_its_goal_when_read_as_opencv_reads_it():
    random = np.random.default_rng(0)
    positives, negatives = random.integers(0, 200, (2, 400, 10, 14), np.uint8)
    positives[:, 2:7, 3:8] += 22
    stages = None
    for count in (1, 2):
        pool = random_features(14, 10, 600, True, random)
        stages = with_new_stage(stages, positives, negatives, pool, Goal(0.98, 0.3), random)
        kept, passed = (stages_passed(stages, windows) == count for windows in (positives, negatives))
        assert kept.mean() >= 0.98 and passed.mean() <= 0.3
        assert np.array_equal(passing(stages, negatives), passed)
        positives, negatives = positives[kept], negatives[passed]
    assert stages.tests.tilted.any()


def test_a_trained_cascade_finds_new_objects_and_so_does_its_xml():
    trained = train(card_photos(), stages=12)
    model, truth = trained.model, np.array([[15, 20, 32, 32], [80, 50, 56, 56]])
    image = card_scene(99, truth)
    found = model.find(image, DetectOptions()).at_least(0.5)
    assert len(found.boxes) == 2 and overlaps(truth, found.boxes).max(axis=1).min() > 0.7
    assert trained.quality["f1"] == 1

    assert len(model.stages.thresholds) < 12 and f"has {len(model.stages.thresholds)} of the 12" in trained.notes[-1]
    same = DetectOptions(min_neighbors=model.min_neighbors, min_size=model.default_min_size(160, 120))
    assert np.array_equal(read_cascade(cascade_xml(model.stages)).find(image, same).at_least(0.5).boxes, found.boxes)


def test_several_classes_and_flat_objects_are_refused():
    photos = card_photos(4)
    with pytest.raises(InputError, match="`classes`"):
        train([replace(photo, box_labels=("ace", "king")) for photo in photos])
    with pytest.raises(InputError, match="deviate"):
        train([replace(photo, read=lambda *_: np.zeros((120, 160), np.uint8)) for photo in photos], variation=0)
