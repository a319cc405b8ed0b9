import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from app.vision.core.geometry import overlaps
from app.vision.describe.fragments.selection import evidence_of
from app.vision.detect.fragments.detector import FragmentDetector
from app.vision.detect.fragments.training import TrainFragmentsOptions, train_fragments
from app.vision.detect.objects import DetectOptions
from tests.vision.detect.planted import card_photos, card_scene


@pytest.fixture(scope="module")
def model():
    options = TrainFragmentsOptions(fragments=20, candidates=300, rounds=2)
    return train_fragments(card_photos(), options, lambda *_: None).model


def test_new_objects_are_found(model):
    truth = np.array([[15, 20, 32, 32], [80, 50, 56, 56]])
    found = model.find(card_scene(99, truth), DetectOptions()).at_least(0.5)
    assert len(found.boxes) == 2 and overlaps(truth, found.boxes).max(axis=1).min() > 0.7


def test_a_margin_sums_the_evidence_that_training_sees_in_that_window(model):
    (window,), (chosen,) = model.windows, model.witnesses
    level = card_scene(7, [(28, 19, 26, 26)])[:60, :87].copy()
    patches = sliding_window_view(level, (window.height, window.width)).reshape(-1, window.height, window.width)
    running = evidence_of(patches, chosen.evidence).cumsum(axis=0)
    kept = (running >= chosen.floors[:, None]).all(axis=0)
    margins = model.margins(level)[0].ravel()
    assert 10 < kept.sum() < len(kept) / 2
    assert margins[kept] == pytest.approx(
        10 * running[-1, kept] / sum(abs(e.weight) for e in chosen.evidence), abs=1e-3
    )
    assert (margins[~kept] < model.WEAKEST_MARGIN).all()


@pytest.mark.parametrize("shape", [(1, 1), (1, 5000), (33, 31), (90, 90, 3)])
def test_blank_and_tiny_images_hold_nothing(model, shape):
    assert not len(model.find(np.zeros(shape, np.uint8), DetectOptions()).at_least(0.5).boxes)


def test_a_fragment_outside_its_window_is_refused(model):
    fields = model.model_dump()
    fields["witnesses"][0]["evidence"][0]["fragment"]["x"] = 500
    with pytest.raises(ValueError, match="outside its window"):
        FragmentDetector.model_validate(fields)
