from functools import cache

import cv2
import numpy as np
import pytest
from skimage import data
from sklearn.metrics.pairwise import cosine_similarity

from app.services.library import SHIPPED_FOLDER
from app.services.model_file import read_model
from app.services.store.packing import pack
from app.settings import Settings
from app.vision.classify.faces import alignment
from app.vision.classify.faces.alignment import Placement, fit_aligner
from app.vision.classify.faces.damping import Cosines, Damping
from app.vision.classify.faces.training import EigenfacesOptions, train_eigenfaces
from app.vision.classify.image import ClassifyOptions
from app.vision.core.errors import InputError
from app.vision.core.images import as_grey
from app.vision.core.pyramid import Pyramid
from tests.vision.classify.made_up import face_of, no_progress, photo, turned


@cache
def basis():
    return read_model("basis", (SHIPPED_FOLDER / "general-eigenfaces.keensight").read_bytes(), Settings()).model


def trained(people, each, **options):
    photos = [
        photo(face_of(person, seed), f"p{person}", f"{person}/{seed}") for person in people for seed in range(each)
    ]
    return train_eigenfaces(photos, EigenfacesOptions(detect=False, **options), no_progress, None, basis())


def names(model, faces):
    return [model.classify(face, ClassifyOptions()).label for face in faces]


@pytest.mark.parametrize(
    ("people", "each", "features"),
    [(1, 1, "texture"), (1, 3, "texture"), (5, 1, "texture"), (20, 2, "texture"), (2, 2, "pixels"), (20, 2, "pixels")],
)
def test_known_faces_are_named_and_strangers_are_null(people, each, features):
    result = trained(range(people), each, features=features)
    model = result.model.holding(result.examples)
    known = names(model, [face_of(person, 99) for person in range(people)])
    assert np.mean([name == f"p{person}" for person, name in enumerate(known)]) >= 0.8
    assert names(model, [face_of(person, 0) for person in range(50, 90)]).count(None) >= 37
    assert names(model, [np.zeros((1, 1), np.uint8), data.brick(), data.chelsea()]) == [None] * 3


def test_one_poor_photo_of_the_only_person_does_not_let_similar_strangers_in():
    def relative(person, seed):
        return cv2.addWeighted(face_of(person, seed), 0.6, face_of(99, 0), 0.4, 0)

    poor = np.random.default_rng(0).normal(relative(0, 2), 40).clip(0, 255).astype(np.uint8)
    photos = [photo(face, "p0", str(index)) for index, face in enumerate([relative(0, 0), relative(0, 1), poor])]
    result = train_eigenfaces(photos, EigenfacesOptions(detect=False), no_progress, None, basis())
    model = result.model.holding(result.examples)
    assert names(model, [relative(person, 9) for person in range(31)]) == ["p0"] + [None] * 30


def test_one_photo_does_not_let_in_strangers_who_share_its_odd_framing():
    def framed(person, seed):
        return turned(face_of(person, seed), 25, 1.3)

    named = []
    for person in range(6):
        photos = [photo(framed(person, 0), "p")]
        result = train_eigenfaces(photos, EigenfacesOptions(detect=False), no_progress, None, basis())
        named.append(
            names(result.model.holding(result.examples), [framed(each, 1) for each in (person, *range(50, 80))])
        )
    own, strangers = np.hsplit(np.array(named) == "p", [1])
    assert own.all()
    assert strangers.mean() < 0.04


def test_damped_cosines_are_those_after_whitening_by_the_rows_that_are_kept():
    rng = np.random.default_rng(0)
    directions, people, faces = (rng.normal(size=(count, 50)).astype(np.float32) for count in (30, 4, 12))
    kept, floor = directions[10:], 0.1 * np.square(directions).sum(axis=1).mean()
    whitening = np.linalg.cholesky(np.linalg.inv(kept.T @ kept + floor * np.eye(50)))
    cosines = Cosines(people, Damping.of(directions, 0.1).without(np.arange(30) < 10))
    for some in (faces, faces[:1]):
        np.testing.assert_allclose(cosines.of(some), cosine_similarity(some @ whitening, people @ whitening), atol=0.01)


def test_the_stored_model_is_the_same_whoever_is_enrolled():
    some, others = trained([0, 1], 2), trained([2, 3, 4], 1)
    served = some.model.holding(some.examples)
    assert names(served, [face_of(0, 9)]) == ["p0"]
    assert pack(served) == pack(others.model)


def test_a_removed_person_leaves_no_trace_in_the_scores():
    everyone, without = trained(range(4), 2), trained(range(1, 4), 2)
    served = everyone.model.holding(everyone.examples)
    probe, options = face_of(0, 9), ClassifyOptions()
    assert served.classify(probe, options).label == "p0"
    after = served.holding(everyone.examples[2:]).classify(probe, options)
    assert after == without.model.holding(without.examples).classify(probe, options)
    assert after.label is None


def test_dropping_the_first_eigenfaces_forgives_side_light():
    def lit(person, seed):
        light = np.linspace(-1, 1, 80) * np.random.default_rng([seed, person, 1]).uniform(-90, 90)
        return (face_of(person, seed) * 0.3 + 90 + light).clip(0, 255).astype(np.uint8)

    def accuracy(drop):
        photos = [photo(lit(person, seed), str(person)) for person in range(20) for seed in range(2)]
        options = EigenfacesOptions(detect=False, features="pixels", drop=drop)
        return train_eigenfaces(photos, options, no_progress, None, basis()).quality["accuracy"]

    assert accuracy(1) > accuracy(0) + 0.2


def test_the_shipped_aligner_finds_one_place_from_any_rough_box():
    head = as_grey(data.astronaut())[:256, 96:352]
    start = Placement(128 + 122j, 100)
    upright = basis().aligner.aligned(Pyramid(head), start)
    for angle_deg, scale, shift in ((15, 1.1, (8, -6)), (-15, 0.9, (-7, 7))):
        found = basis().aligner.aligned(Pyramid(turned(head, angle_deg, scale, shift)), start)
        turn = scale * np.exp(-1j * np.radians(angle_deg))
        truth = Placement(128 + 128j + complex(*shift) + (upright.centre - 128 - 128j) * turn, upright.side * turn)
        assert np.abs(found.correction_to(truth)).max() < 0.05


def test_an_aligner_learns_to_undo_errors(monkeypatch):
    monkeypatch.setattr(alignment, "_TRIALS", 500)
    monkeypatch.setattr(alignment, "_STEPS", 2)
    image, truth = Pyramid(cv2.GaussianBlur(data.camera(), (0, 0), 2)), Placement(250 + 160j, 120)
    found = fit_aligner([(image, truth)], 0).aligned(image, truth.moved(np.array([0.07, -0.05, 0.1, 0.15])))
    assert np.abs(found.correction_to(truth)).max() < 0.03


def test_images_that_can_not_be_enrolled_are_named():
    blank = photo(np.zeros((50, 50), np.uint8), "p", "p/blank.png")
    options = EigenfacesOptions(detect=False)
    result = train_eigenfaces([blank, photo(face_of(0, 0), "p")], options, no_progress, None, basis())
    assert len(result.examples) == 1
    assert "p/blank.png" in result.notes[0]
    with pytest.raises(InputError, match="No face could be enrolled"):
        train_eigenfaces([blank], options, no_progress, None, basis())
