import numpy as np
import pytest
from skimage import data
from sklearn.cluster import KMeans

from app.vision.segment.kmeans import KmeansOptions, segment_kmeans
from tests.vision.segment.planted import COLOURS, overlaps, shapes


@pytest.mark.parametrize("space", ["rgb", "lab", "hsv"])
def test_planted_colours_are_recovered(space):
    image, truth = shapes(400)
    result = segment_kmeans(image, KmeansOptions(clusters=4, space=space))
    assert overlaps(result.runs.painted(), truth).min() == 1
    assert [swatch.share for swatch in result.palette] == sorted(np.bincount(truth.ravel()) / truth.size)[::-1]


def test_an_image_with_few_colours_gives_just_those():
    palette = segment_kmeans(shapes(noise=0)[0], KmeansOptions(clusters=20)).palette
    assert {swatch.colour for swatch in palette} == {f"#{colour.tobytes().hex()}" for colour in COLOURS}


def test_levels_that_are_close_together_are_told_apart():
    image = np.tile(np.array([100, 101, 102], np.uint8), (5, 4))
    assert segment_kmeans(image, KmeansOptions(clusters=3)).count == 3


def test_reds_on_both_sides_of_zero_hue_are_one_cluster():
    image = np.array([[(200, 20, 30), (200, 30, 20), (20, 200, 20), (20, 200, 60)]], np.uint8)
    assert segment_kmeans(image, KmeansOptions(clusters=2, space="hsv")).runs.areas().tolist() == [0, 2, 2]


def test_clusters_are_as_tight_as_scikit_learns():
    image = np.ascontiguousarray(data.astronaut()[::2, ::2])
    result = segment_kmeans(image, KmeansOptions())
    ours = np.square(result.colours()[result.runs.painted() - 1] - image.astype(float)).sum()
    assert ours < 1.03 * KMeans(8, random_state=0).fit(image.reshape(-1, 3).astype(np.float32)).inertia_


def test_a_scattered_clusters_outline_is_that_of_its_largest_piece():
    image = np.zeros((9, 9), np.uint8)
    image[0, 0] = image[3:6, 2:8] = 200
    outline = segment_kmeans(image, KmeansOptions(clusters=2)).regions[1].outline
    assert [(point["x"], point["y"]) for point in outline] == [(2, 3), (7, 3), (7, 5), (2, 5)]
