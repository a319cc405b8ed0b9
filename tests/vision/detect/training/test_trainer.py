from dataclasses import replace

import numpy as np
import pytest

from app.vision.core import cpu
from app.vision.core.errors import InputError
from app.vision.detect.hog_training import TrainHogOptions, train_hog
from app.vision.detect.objects import DetectOptions, detect_objects
from app.vision.detect.soft_cascade_training import TrainSoftCascadeOptions, train_soft_cascade
from tests.badges import badge, clutter, finds, layout, photo, photos, quietly, scene


def train(examples, **options):
    return train_hog(examples, TrainHogOptions(**{"rounds": 2} | options), quietly)


def passes(trained, placed, size=(200, 150), distractors=()):
    image = scene(99, [*placed, *distractors], size)
    return finds(detect_objects(image, trained.model, DetectOptions()).detections, placed)


def test_very_long_boxes():
    rows = [[("V", 10 + n, 20 + 5 * n, 771, 61)] for n in range(6)]
    trained = train([photo(scene(n, row, (820, 150)), row, str(n)) for n, row in enumerate(rows)])
    assert passes(trained, [("V", 30, 40, 771, 61)], (820, 150))


def test_mixed_shapes_get_a_window_each():
    rows = [[("V", 5 + n, 20, 30, 80), ("V", 80, 10 + 5 * n, 100, 36)] for n in range(8)]
    trained = train([photo(scene(n, row), row, str(n)) for n, row in enumerate(rows)])
    assert len(trained.model.windows) == 2
    assert passes(trained, [("V", 150, 30, 36, 96), ("V", 10, 90, 110, 40)])


def test_decimal_and_cut_off_boxes_train_and_useless_ones_are_reported():
    examples = [replace(each, boxes=each.boxes + 0.37) for each in photos(count=8)]
    cut_off = scene(50, [("F", 0, 40, 50, 50)])[:, 10:].copy()
    examples += [
        photo(cut_off, [("F", -10, 40, 50, 50)], "cut.png"),
        photo(clutter(51), [("F", 190, 40, 50, 50)], "outside.png"),
        photo(clutter(52), [("F", 20, 40, 0, 50)], "thin.png"),
    ]
    trained = train(examples)
    notes = " ".join(trained.notes)
    assert ("outside.png" in notes, "thin.png" in notes, "cut.png" in notes) == (True, True, False)
    assert passes(trained, layout(99, "F"))


def test_mirror_images_stay_apart_unless_the_examples_face_both_ways():
    assert passes(train(photos("Ff", 10)), layout(99, "fF"))
    one_class = [replace(each, box_labels=("F",)) for each in photos("F", 6) + photos("f", 12)[6:]]
    found = detect_objects(scene(99, layout(99, "fF")), train(one_class).model, DetectOptions()).detections
    assert finds(found, [("F", *row[1:]) for row in layout(99, "fF")])


def test_colour_alone_can_tell_an_object_from_its_double():
    def painted(seed):
        first, second = layout(seed, "VV")
        return (*first, (230, 60, 60)), (*second, (40, 160, 40))

    trained = train([photo(scene(n, painted(n)), painted(n)[:1], str(n)) for n in range(12)], rounds=3)
    assert passes(trained, painted(99)[:1], distractors=painted(99)[1:])


def test_ignored_boxes_are_not_learned_as_background():
    examples = [
        replace(each, boxes=each.boxes[:1], box_labels=("V",), ignored=each.boxes[1:]) for each in photos("VV", 8)
    ]
    assert train(examples).quality["f1"] == 1


@pytest.mark.parametrize("backgrounds", [0, 30])
def test_crops(backgrounds):
    crops = [photo(badge("V", n, n), [("V", 0, 0, n, n)], f"pos/{n}", is_crop=True) for n in range(30, 50)]
    crops += [photo(clutter(n, 90, 70), name=f"neg/{n}", is_crop=True) for n in range(backgrounds)]
    best = detect_objects(scene(99, layout(99, "V")), train(crops).model, DetectOptions(limit=1)).detections
    assert finds(best, layout(99, "V"))


def test_one_photo_trains_but_has_no_measured_quality():
    trained = train(photos(count=1))
    assert trained.quality == {}
    assert "unmeasured" in trained.notes[-1]


def test_when_negatives_run_out_the_card_says_so():
    placed = [("V", 20, 20, 40, 40)]
    plain = np.pad(badge("V", 40, 40), ((20, 20), (20, 20), (0, 0)), constant_values=128)
    examples = [photo(plain, placed, str(n)) for n in range(3)]
    trained = train_soft_cascade(examples, TrainSoftCascadeOptions(trees=32, rounds=12, samples=2000), quietly)
    assert "Negatives ran out" in trained.notes[0]
    assert finds(detect_objects(plain, trained.model, DetectOptions()).detections, placed)


def test_no_boxes_and_no_background_are_refused():
    with pytest.raises(InputError, match="no box"):
        train([photo(clutter(0))])
    with pytest.raises(InputError, match="backgrounds"):
        train([photo(clutter(0), [("V", 0, 0, 24, 24)], ignored=np.array([[0, 0, 200, 150]]))])


def test_the_model_is_the_same_on_one_core(monkeypatch):
    first = train(photos(count=5)).model
    monkeypatch.setattr(cpu, "CORES", 1)
    assert first.model_dump_json() == train(photos(count=5)).model.model_dump_json()


def test_large_photos_are_read_reduced():
    asked = []

    def enlarged(small):
        def read(colour, scale):
            asked.append(scale)
            return small.read(colour, 1)

        return replace(small, width=4000, height=3000, boxes=small.boxes * 20, read=read)

    assert train([enlarged(each) for each in photos(count=8)]).quality["f1"] == 1
    assert max(asked) < 0.15
