import cv2
import numpy as np
import pytest
from pydantic import ValidationError

from app.vision.core.errors import LimitError
from app.vision.core.images import as_grey
from app.vision.core.pyramid import Pyramid
from app.vision.describe.channels import channels
from app.vision.describe.hog_cells import hog_cells
from app.vision.detect import tiling
from app.vision.detect.hog_training import TrainHogOptions, train_hog
from app.vision.detect.objects import DetectOptions, detect_objects
from app.vision.detect.sliding import SlidingDetector
from app.vision.detect.soft_cascade import FIRST_LEG, HOPELESS_LAG, VOTE_UNITS
from app.vision.detect.soft_cascade_picture import attention_picture
from app.vision.detect.soft_cascade_training import TrainSoftCascadeOptions, train_soft_cascade
from tests.badges import clutter, finds, photos, quietly, scene

PLACED = [("F", 0, 0, 40, 40), ("V", 120, 30, 90, 90), ("F", 250, 150, 50, 50), ("F", 300, 150, 50, 50)]
SCENE = scene(100, PLACED, (360, 240))


@pytest.fixture(scope="module")
def hog():
    return train_hog(photos("FV"), TrainHogOptions(), quietly).model


@pytest.fixture(scope="module")
def cascade():
    return train_soft_cascade(photos("FV"), TrainSoftCascadeOptions(trees=96, samples=4000, rounds=3), quietly).model


@pytest.fixture(params=["hog", "cascade"])
def model(request):
    return request.getfixturevalue(request.param)


def detect(image, model, **options):
    return detect_objects(image, model, DetectOptions(**options)).detections


def test_finds_each_badge_once_in_colour_and_in_grey(model):
    assert finds(detect(SCENE, model), PLACED)
    assert finds(detect(cv2.cvtColor(SCENE, cv2.COLOR_RGB2GRAY), model), PLACED)


def test_sizes_narrow_and_widen_the_search(model):
    assert finds(detect(SCENE, model, min_size=80), PLACED[1:2])
    assert finds(detect(SCENE, model, max_size=55, threshold=0.7), [PLACED[0], *PLACED[2:]])
    tiny = [("V", 50, 50, 18, 18)]
    assert finds(detect(scene(101, tiny), model, min_size=14), tiny)


@pytest.mark.parametrize("angle", [30, -105, 180])
def test_finds_a_turned_badge_and_its_corners(hog, angle):
    turn = cv2.getRotationMatrix2D((90, 80), angle, 1)
    image = cv2.warpAffine(scene(102, [("F", 80, 50, 48, 48)]), turn, (200, 150), borderMode=cv2.BORDER_REPLICATE)
    (found,) = detect(image, hog, min_angle=-180, max_angle=180)
    assert (found.label, found.angle) == ("F", angle)
    corners = np.array([[80, 50, 1], [127, 50, 1], [127, 97, 1], [80, 97, 1]]) @ turn.T
    assert np.abs([(point.x, point.y) for point in found.corners] - corners).max() < 6


def test_tiles_change_no_answer(model, monkeypatch):
    whole = detect(SCENE, model)
    monkeypatch.setattr(tiling, "_TILE_PX", 10)
    tiled = detect(SCENE, model)
    assert np.allclose([(*d.box.row, d.score) for d in tiled], [(*d.box.row, d.score) for d in whole], atol=0.11)


@pytest.mark.parametrize("shape", [(1, 1), (1, 5000), (5000, 3), (23, 23, 3), (300, 200)])
def test_blank_images_of_any_shape_hold_nothing(model, shape):
    for options in ({}, {"min_size": 4}, {"max_size": 4}, {"min_size": 100_000}, {"scale_factor": 4}):
        assert detect(np.full(shape, 99, np.uint8), model, **options) == []


def test_an_enormous_search_is_refused_at_once(model):
    with pytest.raises(LimitError, match="min_size"):
        detect(np.zeros((3000, 4000), np.uint8), model, min_size=4, scale_factor=1.01)


def test_the_hog_scan_is_the_dot_product(hog):
    level, template = clutter(0, 131, 90), hog.templates[0]
    windows = np.lib.stride_tricks.sliding_window_view(hog_cells(level, hog.search.cell_px), template.weights.shape)
    expected = np.einsum("yxzrck,rck->yx", windows, template.weights) + template.bias
    assert hog.margins(level)[0] == pytest.approx(expected, abs=0.01)


def test_hog_finds_the_same_peaks_in_a_batch_as_tile_by_tile(hog):
    pyramid, layout = Pyramid(as_grey(SCENE)), tiling.Tiling(hog.search.cell_px, (0, 0), (0, 0), 0)
    tiles = [tile for scale in (0.4, 0.8, 1, 1.5, 2, 3, 4.5) for tile in layout.tiles(360, 240, scale)]
    expected = SlidingDetector.tile_peaks(hog, pyramid, tiles)
    assert len(expected) > 4
    assert np.array_equal(hog.tile_peaks(pyramid, tiles), expected)


def test_the_cascade_scan_is_a_walk_down_every_tree(cascade):
    level, forest = scene(103, [("F", 30, 15, 30, 30)], (101, 70)), cascade.forests[0]
    planes, margins = channels(level, True).astype(int), cascade.margins(level)[0]
    y, x = np.indices(margins.shape)
    sums, alive = np.zeros(margins.shape), np.ones(margins.shape, bool)
    for number, (places, levels, votes) in enumerate(zip(forest.places, forest.levels, forest.votes, strict=True), 1):
        node = np.zeros_like(x)
        for _ in range(3):
            first, second = (planes[p[..., 0], y + p[..., 1], x + p[..., 2]] for p in places[[2 * node, 2 * node + 1]])
            node = 2 * node + 1 + (first - second > levels[node])
        sums += votes[node - 7]
        alive &= (sums > forest.floors[(number - 1) // 4]) | (number % 4 > 0)
        if number == FIRST_LEG:
            others = np.pad(np.where(alive, sums, -np.inf), ((1, 1), (0, 0)), constant_values=-np.inf)
            alive &= np.maximum(others[:-2], others[2:]) <= sums + HOPELESS_LAG
    assert alive.any()
    assert np.array_equal(margins > cascade.WEAKEST_MARGIN, alive)
    assert margins[alive] == pytest.approx(sums[alive] / VOTE_UNITS)


def test_the_cascades_picture_is_brightest_where_its_trees_look(cascade):
    forest = cascade.forests[0]
    on_gradient = forest.model_copy(update={"places": np.full_like(forest.places, 2)})
    picture = attention_picture(cascade.model_copy(update={"forests": [on_gradient]})).astype(int)
    y, x = np.unravel_index((picture[..., 1] - picture[..., 2]).argmax(), picture.shape[:2])
    assert (x // 154, x % 154 < 30, y < 52) == (1, True, True)


def test_models_that_would_read_out_of_bounds_are_refused(hog, cascade):
    forest = cascade.forests[0]
    for model, change in [
        (hog, {"templates": hog.templates[:1]}),
        (hog, {"search": hog.search.model_copy(update={"cell_px": 2})}),
        (hog, {"labels": ["only one"]}),
        (cascade, {"forests": [dict(forest) | {"places": forest.places + 9}] * 2}),
        (cascade, {"forests": [dict(forest) | {"levels": forest.levels[1:]}] * 2}),
        (cascade, {"forests": [dict(forest) | {"floors": forest.floors[1:]}] * 2}),
        (cascade, {"search": cascade.search.model_copy(update={"colour": False})}),
    ]:
        with pytest.raises(ValidationError):
            type(model).model_validate(dict(model) | change)
