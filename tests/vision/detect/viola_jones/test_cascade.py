import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components

from app.vision.core.errors import LimitError
from app.vision.core.geometry import overlaps
from app.vision.detect.objects import DetectOptions, detect_objects
from app.vision.detect.viola_jones import cascade, levels
from app.vision.detect.viola_jones.cascade import ViolaJones
from app.vision.detect.viola_jones.grouping import grouped
from app.vision.detect.viola_jones.levels import levels_for
from app.vision.detect.viola_jones.read_xml import read_cascade
from tests.vision.detect.viola_jones.made_up import (
    DARK_SQUARE_XML,
    dark_squares,
    passing_places,
    random_stages,
    texture,
)

SQUARES = read_cascade(DARK_SQUARE_XML)


def boxes_found(image, model=SQUARES, **options):
    found = detect_objects(image, model, DetectOptions(**options)).detections
    return np.array([detection.box.row for detection in found]).reshape(-1, 4)


def scanned(stages, grey, step):
    model = ViolaJones(labels=["thing"], stages=stages)
    return set(map(tuple, model.hits_at_own_size(grey, step)[0][:, :2].tolist()))


@pytest.mark.parametrize("step", [1, 2])
@pytest.mark.parametrize(
    ("kind", "nodes_per_tree", "width"),
    [("upright", 1, 18), ("upright", 2, 35), ("tilted", 1, 15), ("tilted", 4, 16), ("lbp", 1, 18), ("lbp", 4, 33)],
)
def test_the_scanner_passes_the_same_windows_as_a_plain_reading(kind, nodes_per_tree, width, step):
    stages, grey = random_stages(kind, nodes_per_tree, width), texture(41 * step, 85 * step)
    expected = passing_places(stages, grey, step)
    assert len(expected) > 5
    assert scanned(stages, grey, step) == expected


@pytest.mark.parametrize("kind", ["upright", "tilted", "lbp"])
def test_features_too_large_for_sixteen_bits_are_summed_exactly(kind):
    stages, grey = random_stages(kind, 1, 100, 70, (3, 5, 9)), texture(85, 150) // 2 + 128
    assert stages.tests.look_ups.counts.max() > 16
    assert scanned(stages, grey, 1) == passing_places(stages, grey, 1) != set()


def test_a_huge_vote_does_not_blur_a_tie_with_the_threshold():
    stages, grey = random_stages("upright", 1, trees_per_stage=(4,)), texture(40, 80)
    stages.votes[0, 1] = -3e6
    stages.thresholds[0] = stages.votes.max(axis=1).sum()
    assert scanned(stages, grey, 1) == passing_places(stages, grey, 1) != set()


def test_bands_change_nothing(monkeypatch):
    model, grey = ViolaJones(labels=["thing"], stages=random_stages("tilted", 1)), texture(301, 90)
    whole = boxes_found(grey, model, min_neighbors=0, limit=10_000)
    monkeypatch.setattr(levels, "_BAND_PIXELS", 1)
    monkeypatch.setattr(cascade, "batches_for", levels.batches_for.__wrapped__)
    assert sorted(boxes_found(grey, model, min_neighbors=0, limit=10_000).tolist()) == sorted(whole.tolist()) != []


def test_planted_objects_are_found_once_each_within_the_sizes_asked_for():
    truth = np.array([[20, 30, 40, 40], [140, 60, 100, 100]])
    image = dark_squares(*truth[:, :3])
    for sizes, wanted in [({}, truth), ({"min_size": 70}, truth[1:]), ({"max_size": 60}, truth[:1])]:
        found = boxes_found(image, **sizes)
        assert len(found) == len(wanted)
        assert overlaps(wanted, found).max(axis=1).min() > 0.75


def test_a_min_size_below_the_window_enlarges_the_image():
    image = dark_squares((50, 50, 12))
    assert len(boxes_found(image)) == 0
    assert overlaps(boxes_found(image, min_size=8, scale_factor=1.05), np.array([[50, 50, 12, 12]])).max() > 0.6


def test_threshold_0_adds_the_candidates_that_min_neighbors_drops():
    image = dark_squares((20, 30, 40))
    assert len(boxes_found(image, min_neighbors=500)) == 0
    (weak,) = detect_objects(image, SQUARES, DetectOptions(min_neighbors=500, threshold=0)).detections
    assert 0 < weak.score < 0.5


def test_equal_sizes_between_two_scales_take_the_nearest():
    (level,) = levels_for((300, 200), (20, 20), 1.5, 42, 42)
    assert level.scale == 2.25


@pytest.mark.parametrize("shape", [(1, 1), (1, 5000), (5000, 1), (19, 300), (20, 20), (21, 37), (64, 64, 3)])
@pytest.mark.parametrize("options", [{}, {"min_size": 4}, {"max_size": 4}, {"scale_factor": 4}, {"min_size": 100_000}])
def test_blank_and_tiny_images_hold_nothing(shape, options):
    assert len(boxes_found(np.zeros(shape, np.uint8), **options)) == 0


def test_too_much_work_is_refused(monkeypatch):
    with pytest.raises(LimitError, match="min_size"):
        boxes_found(np.zeros((3000, 3000), np.uint8), min_size=4)
    monkeypatch.setattr(cascade, "MOST_HITS", 10)
    with pytest.raises(LimitError, match="accepts over"):
        boxes_found(dark_squares((20, 30, 80)))


@pytest.mark.parametrize("min_neighbors", [1, 3])
def test_grouping_agrees_with_comparing_every_pair(min_neighbors):
    rng = np.random.default_rng(2)
    objects = np.column_stack([rng.integers(0, 500, (150, 2)), rng.integers(20, 120, (150, 1)).repeat(2, axis=1)])
    boxes = objects[rng.integers(0, 150, 600)] + rng.integers(0, 8, (600, 4))
    edges = np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]])
    allowed = 0.2 * np.minimum(boxes[:, None, 2:], boxes[:, 2:]).sum(axis=2) / 2
    count, members = connected_components(np.abs(edges[:, None] - edges).max(axis=2) <= allowed)
    sets = [boxes[members == group] for group in range(count)]
    means = [(np.rint(np.float32(s.sum(0)) * np.float32(1 / len(s))), len(s)) for s in sets if len(s) > min_neighbors]

    def swallows(outer, outer_hits, inner, hits):
        slack = np.rint(outer[2:] * 0.2)
        inside = (inner[:2] >= outer[:2] - slack) & (inner[:2] + inner[2:] <= outer[:2] + outer[2:] + slack)
        return outer is not inner and inside.all() and (outer_hits > max(3, hits) or hits < 3)

    expected = {tuple(group[0]) for group in means if not any(swallows(*other, *group) for other in means)}
    groups = grouped(boxes, np.zeros(600), min_neighbors)
    assert len(expected) < len(means)
    assert set(map(tuple, groups.boxes[groups.hits > min_neighbors])) == expected
