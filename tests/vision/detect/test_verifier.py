import cv2
import numpy as np
import pytest
from pydantic import ValidationError

from app.vision.core.images import as_grey, as_rgb
from app.vision.core.pyramid import Pyramid
from app.vision.describe import parts
from app.vision.describe.parts import learn_words, part_features, squares_of, tint_features
from app.vision.detect import soft_cascade
from app.vision.detect.objects import DetectOptions, detect_objects
from app.vision.detect.soft_cascade_training import TrainSoftCascadeOptions, train_soft_cascade
from app.vision.detect.verifier import colourfulness
from tests.badges import clutter, finds, layout, photo, quietly, scene

RED, GREEN = (250, 150, 150), (120, 215, 150)
"""Equally bright."""
WINDOWS = np.array([clutter(seed, 48, 48) for seed in range(12)])


def painted(seed):
    first, second = layout(seed, "VV")
    return (*first, RED), (*second, GREEN)


@pytest.fixture(scope="module")
def model():
    """Most examples are grey, so the cascade is too, and only a verifier can tell red badges from green ones."""
    grey = [[("V", 20 + n % 7, 20 + n % 5, 32, 32, RED)] for n in range(200)]
    photos = [photo(as_grey(scene(n, placed, (72, 72))), placed, f"grey{n:03}") for n, placed in enumerate(grey)]
    for n in range(70):
        doubles = [("V", 5 + 48 * (at % 4), 150 + 44 * (at // 4), 32, 32, GREEN) for at in range(4)]
        photos.append(photo(scene(n, [*painted(n), *doubles], (200, 200)), painted(n)[:1], f"tinted{n:02}"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(parts, "_KMEANS_WINDOWS", 50)
        return train_soft_cascade(photos, TrainSoftCascadeOptions(trees=32, rounds=1, samples=8000), quietly).model


def detect(image, model, **options):
    return detect_objects(image, model, DetectOptions(**options)).detections


def test_a_verifier_learns_colour_from_the_few_photos_that_have_it(model):
    assert (model.search.colour, model.uses_colour) == (False, True)
    for seed in range(100, 104):
        (place,) = layout(seed, "V")
        red, green = (detect(scene(seed, [(*place, tint)]), model, threshold=0, limit=1) for tint in (RED, GREEN))
        assert finds(red, [place])
        assert red[0].score > green[0].score + 0.1


def test_an_image_without_colour_is_judged_as_a_grey_one(model):
    grey = as_grey(scene(100, painted(100)))
    assert detect(as_rgb(grey), model, threshold=0) == detect(grey, model, threshold=0)
    assert finds(detect(grey, model, threshold=0, limit=2), painted(100))


def test_sepia_is_no_colour():
    sepia = (as_grey(clutter(0))[..., None] * (1, 0.85, 0.6)).astype(np.uint8)
    assert (colourfulness(Pyramid(sepia)), colourfulness(Pyramid(clutter(0)))) == (0, 1)


def test_every_one_of_a_crowd_is_heard(model, monkeypatch):
    crowd = [("V", 6 + 50 * (n % 8), 6 + 50 * (n // 8), 40, 40, RED) for n in range(48)]
    image = scene(7, crowd, (410, 310))
    (window,) = model.windows
    lenient = window.model_copy(update={"even_margin": window.even_margin - 3})
    model = type(model).model_validate(dict(model) | {"windows": [lenient]})
    found = detect(image, model)
    monkeypatch.setattr(soft_cascade, "_LEAST_HEARD", 10**6)
    assert len(found) > 20
    assert found == detect(image, model)


def test_with_a_mirror_a_window_and_its_mirror_image_get_one_verdict(model):
    verifier = model.verifier.model_copy(update={"by_tints": None})
    both, places = Pyramid(np.hstack([WINDOWS[0], WINDOWS[0, :, ::-1]])), np.array([[0.0, 0, 48, 48], [48, 0, 48, 48]])
    plain, averaged = (
        verifier.model_copy(update={"mirror": mirror}).verdicts(both, places, np.zeros(2, int), np.full(2, -99), 2)
        for mirror in (False, True)
    )
    assert plain[0] != plain[1]
    assert averaged == pytest.approx([plain.mean()] * 2, abs=1e-4)


def test_part_features_are_pooled_responses_of_words():
    squares = squares_of(WINDOWS)
    words = learn_words(squares, np.random.default_rng(0))
    roots = np.sqrt(squares[..., :8].astype(float)) - words.usual
    blocks = np.lib.stride_tricks.sliding_window_view(roots, (4, 4, 8), (1, 2, 3)).reshape(-1, 9, 9, 128)
    responses = blocks / np.sqrt((blocks**2).mean(axis=3, keepdims=True) + 0.5) @ words.filters
    pools = np.lib.stride_tricks.sliding_window_view(responses.reshape(-1, 9, 9, 12, 32), (5, 5), (1, 2))[:, ::2, ::2]
    expected = np.stack([pools.max(axis=(5, 6)), -pools.min(axis=(5, 6))], axis=4).reshape(len(squares), -1)
    assert np.abs(part_features(squares, words) - (expected - 64).clip(0, 255)).max() < 1.01


def test_a_window_is_described_the_same_whatever_it_is_stacked_with():
    assert np.array_equal(squares_of(WINDOWS)[3:4], squares_of(WINDOWS[3:4]))


def test_tints_fall_in_their_own_region_and_bin():
    window = np.full((48, 48, 3), 120, np.uint8)
    cv2.rectangle(window, (8, 16), (15, 23), (60, 60, 250), cv2.FILLED)
    peaks = tint_features(squares_of(window[None])).reshape(6, 6, 81).argmax(axis=2)
    expected = np.full((6, 6), 4 * 9 + 4)
    expected[2, 1] = 4 * 9
    assert np.array_equal(peaks, expected)


def test_verifiers_that_do_not_fit_are_refused(model):
    verifier = model.verifier
    twice = {name: np.concatenate([values] * 2) for name, values in verifier.by_parts}
    for change in [
        {"by_tints": verifier.by_parts},
        {"by_parts": twice, "by_tints": None},
        {"words": dict(verifier.words) | {"filters": verifier.words.filters[1:]}},
    ]:
        with pytest.raises(ValidationError):
            type(model).model_validate(dict(model) | {"verifier": dict(verifier) | change})
