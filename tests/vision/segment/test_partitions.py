"""The methods that divide a whole image."""

import cv2
import numpy as np
import pytest
from skimage import data
from skimage.measure import label
from skimage.segmentation import felzenszwalb, slic

from app.vision.segment.edge_link import EdgeLinkOptions, segment_edge_link
from app.vision.segment.general import RegionsOptions, segment_regions
from app.vision.segment.graph import GraphOptions, segment_graph
from app.vision.segment.homogeneity import MergeOptions, segment_region_merge, segment_split_merge
from app.vision.segment.slic import SlicOptions, segment_slic
from app.vision.segment.watershed import WatershedOptions, segment_watershed
from tests.vision.segment.planted import noisy, overlaps, shapes

METHODS = {
    "regions": lambda image: segment_regions(image, RegionsOptions()),
    "graph": lambda image: segment_graph(image, GraphOptions()),
    "region-merge": lambda image: segment_region_merge(image, MergeOptions()),
    "split-merge": lambda image: segment_split_merge(image, MergeOptions()),
    "edge-link": lambda image: segment_edge_link(image, EdgeLinkOptions()),
    "watershed": lambda image: segment_watershed(image, None, WatershedOptions(relief="gradient")),
}


@pytest.fixture(scope="module", params=[120, 300, 1777])
def scene(request):
    return shapes(request.param)


@pytest.mark.parametrize("method", METHODS)
def test_defaults_find_planted_shapes_at_any_size(method, scene):
    image, truth = scene
    found = METHODS[method](image).runs.painted()
    assert len(np.unique(found)) == 4
    assert overlaps(found, truth).min() > 0.97


@pytest.mark.parametrize("method", METHODS)
def test_a_noisy_blank_is_not_divided(method):
    assert METHODS[method](noisy(np.full((240, 320, 3), 120), 4)).count <= 1


@pytest.mark.parametrize("method", METHODS)
def test_a_faint_step_in_a_clean_image_is_a_border(method):
    truth = np.zeros((240, 320), np.uint8)
    truth[60:180, 100:260] = 1
    assert overlaps(METHODS[method](100 + 35 * truth).runs.painted(), truth).min() > 0.97


@pytest.mark.parametrize("method", METHODS)
def test_regions_of_a_photo_are_connected(method):
    result = METHODS[method](data.coffee())
    assert label(result.runs.painted()).max() == result.count > 4


def test_regions_tells_textures_of_one_mean_colour_apart():
    truth = np.zeros((320, 480), np.uint8)
    truth[:, 200:] = 1
    image = np.where(truth, noisy(np.full(truth.shape, 128), 45), 128).astype(np.uint8)
    assert overlaps(segment_regions(image, RegionsOptions()).runs.painted(), truth).min() > 0.9


def test_coarser_regions_are_fewer_and_made_of_finer_ones():
    fine, usual, coarse = (segment_regions(data.astronaut(), RegionsOptions(coarseness=c)) for c in (0.2, 0.5, 0.7))
    assert fine.count > usual.count > coarse.count
    pairs = np.histogram2d(usual.runs.painted().ravel(), coarse.runs.painted().ravel(), (usual.count, coarse.count))[0]
    assert pairs.max(axis=1).sum() > 0.99 * pairs.sum()


def test_graph_agrees_with_scikit_image():
    image = np.ascontiguousarray(data.astronaut()[::4, ::4])
    found = segment_graph(image, GraphOptions(scale=300, sigma=0, min_contrast=0, min_area=1)).runs.painted()
    theirs = label(felzenszwalb(image, 300, 0, 1) + 1, connectivity=1)
    assert np.average(overlaps(found, theirs), weights=np.bincount(theirs.ravel())[1:]) > 0.9


@pytest.mark.parametrize("segment", [segment_region_merge, segment_split_merge])
def test_every_region_passes_its_homogeneity_test(segment):
    image = np.ascontiguousarray(data.camera()[::4, ::4])
    for test, spread, tolerance in (("range", np.ptp, 40), ("deviation", np.std, 8)):
        labels = segment(image, MergeOptions(test=test, tolerance=tolerance, min_area=1)).runs.painted()
        spreads = [spread(image[labels == region]) for region in range(1, 40)]
        assert 0.7 * tolerance < max(spreads) <= tolerance + 0.01


@pytest.mark.parametrize("test", ["mean", "deviation", "range"])
def test_a_large_region_does_not_swallow_a_small_one(test):
    image = np.full((200, 300), 50, np.uint8)
    image[90:102, 40:52] = 160
    assert [region.area for region in segment_region_merge(image, MergeOptions(test=test)).regions[1:]] == [144]


def test_splitting_cuts_a_ramp_into_the_quadtrees_squares():
    ramp = np.tile(np.arange(64, dtype=np.uint8), (64, 1))
    regions = segment_split_merge(ramp, MergeOptions(test="range", tolerance=20)).regions
    assert [region.box.row for region in regions] == [(x, 0, 16, 64) for x in (0, 16, 32, 48)]


def test_min_area_holds_at_full_size():
    regions = segment_region_merge(data.astronaut(), MergeOptions(min_area=3000)).regions
    assert len(regions) > 5
    assert regions[-1].area >= 3000


def test_edge_link_closes_a_gap_only_if_it_may():
    image = np.full((200, 200), 220, np.uint8)
    cv2.circle(image, (100, 100), 60, 20, 3)
    image[96:104, 150:] = 220
    inside = segment_edge_link(image, EdgeLinkOptions()).regions[0]
    assert inside.area == pytest.approx(np.pi * 58**2, rel=0.08)
    assert segment_edge_link(image, EdgeLinkOptions(max_gap=0)).runs.painted()[100, 100] == 0


def test_superpixels_are_connected_and_follow_borders(scene):
    image, truth = scene
    result = segment_slic(image, SlicOptions(superpixels=200))
    labels = result.runs.painted()
    assert 160 <= result.count == label(labels, connectivity=1).max() <= 230
    votes = np.bincount(labels.ravel() * 4 + truth.ravel(), minlength=4 * result.count + 4).reshape(-1, 4)
    assert votes.max(axis=1).sum() > 0.997 * truth.size


def test_superpixels_explain_a_photo_as_well_as_scikit_images():
    image = data.chelsea()

    def error(labels):
        means = [np.bincount(labels, plane) / np.maximum(np.bincount(labels), 1) for plane in image.reshape(-1, 3).T]
        return np.square(image.reshape(-1, 3) - np.transpose(means)[labels]).mean()

    ours = segment_slic(image, SlicOptions(superpixels=300, compactness=10)).runs.painted()
    assert error(ours.ravel()) < 1.05 * error(slic(image, 300, 10).ravel())
