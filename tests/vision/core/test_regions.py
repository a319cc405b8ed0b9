import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import ndimage
from skimage.measure import label, regionprops

from app.vision.core.distances import STEPS_PER_PX, distances
from app.vision.core.errors import LimitError
from app.vision.core.extents import extents, holes_filled, mean_colours
from app.vision.core.outlines import MOST_CORNERS, outlines
from app.vision.core.regions import Runs

label_images = arrays(np.uint8, array_shapes(min_dims=2, max_dims=2, max_side=14), elements=st.integers(0, 2))


def speckled(share, seed=0):
    return np.random.default_rng(seed).random((61, 83)) < share


def traced_in(pieces):
    return outlines(pieces, extents(pieces).first_runs).split()


@given(label_images)
def test_outlines_turn_where_opencvs_do(labels):
    pieces = Runs.of(labels).pieces()
    for piece, corners in enumerate(traced_in(pieces), 1):
        (theirs,), _ = cv2.findContours(np.uint8(pieces.painted() == piece), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        assert corners.tolist() == np.roll(theirs[::-1, 0], 1, axis=0).tolist()


@given(label_images, st.booleans())
def test_distances_are_nearly_euclids(labels, framed):
    mask = np.kron(labels > 0, np.ones((5, 7), bool))
    mask[0, 0] = False
    truth = ndimage.distance_transform_edt(np.pad(mask, 1, constant_values=not framed))[1:-1, 1:-1]
    found = distances(Runs.of(mask), framed) / STEPS_PER_PX
    assert np.allclose(found, truth, rtol=0.021)


@given(label_images, st.booleans())
def test_pieces_are_scikit_images(labels, diagonal):
    assert np.array_equal(Runs.of(labels).pieces(diagonal).painted(), label(labels, connectivity=1 + diagonal))


def test_neighbouring_runs_that_get_one_label_are_one_piece():
    runs = Runs.of(np.array([[1, 2, 0, 2]])).relabelled(np.array([0, 1, 1]))
    assert runs.pieces().painted().tolist() == [[1, 1, 0, 2]]


@pytest.mark.parametrize("channels", [(), (3,)])
def test_properties_are_scikit_images(channels):
    runs = Runs.of(speckled(0.35)).pieces().largest_first()
    image = np.random.default_rng(1).integers(0, 256, (61, 83, *channels), np.uint8)
    areas, boxes, centroids, *_ = extents(runs)
    truths = regionprops(runs.painted(), image)
    assert areas.tolist() == [truth.area for truth in truths] == sorted(areas, reverse=True)
    assert [(y, x, y + height, x + width) for x, y, width, height in boxes] == [truth.bbox for truth in truths]
    assert np.allclose(centroids[:, ::-1], [truth.centroid for truth in truths])
    assert np.allclose(mean_colours(runs, image), [np.ravel(truth.intensity_mean) for truth in truths])


@pytest.mark.parametrize("element", [bool, np.uint8, np.uint16, np.int32])
def test_runs_are_painted_back_in_any_type(element):
    labels = np.random.default_rng(0).integers(0, 3, 150).repeat(np.arange(150))[:11_000].reshape(110, 100)
    table = np.array([0, -2, 30_201]).astype(element)
    assert np.array_equal(Runs.of(labels).painted(table), table[labels])


@pytest.mark.parametrize("shape", [(1, 1), (70, 1), (3, 16), (2, 64), (9, 67)])
@pytest.mark.parametrize("values", [np.uint8([0, 1, 255]), np.int32([0, 1, 256, 65_536])])
def test_runs_end_where_the_label_or_the_row_does(shape, values):
    labels = np.random.default_rng(0).choice(values, shape)
    runs, begins = Runs.of(labels), np.diff(labels.astype(int), prepend=-1) != 0
    assert runs.starts.tolist() == [*np.flatnonzero(begins), labels.size]
    assert (runs.labels.tolist(), runs.highest) == (labels[begins].tolist(), labels.max())


def test_endless_speckle_is_refused():
    with pytest.raises(LimitError, match="runs of pixels"):
        Runs.of(np.tile(np.array([0, 1], np.uint8), (6000, 3000)))


def test_only_small_enclosed_holes_are_filled():
    mask = speckled(0.6)
    assert np.array_equal(holes_filled(Runs.of(mask), np.inf).painted(), ndimage.binary_fill_holes(mask))
    holes = label(ndimage.binary_fill_holes(mask) & ~mask, connectivity=1)
    assert np.array_equal(holes_filled(Runs.of(mask), 2).painted(), mask | (np.bincount(holes.ravel()) <= 2)[holes])


@pytest.mark.parametrize("share", [0.2, 0.4, 0.7])
def test_an_outline_encloses_exactly_its_region_and_the_holes(share):
    runs = Runs.of(speckled(share)).pieces()
    labels = runs.painted()
    traced = traced_in(runs)
    assert len(traced) == labels.max()
    for region, corners in enumerate(traced, 1):
        drawn = cv2.fillPoly(np.zeros(labels.shape, np.uint8), [corners], 1)
        assert np.array_equal(drawn, ndimage.binary_fill_holes(labels == region))


def test_an_outline_runs_clockwise_from_the_top_left():
    labels = np.zeros((9, 9), np.uint8)
    labels[0, 0] = labels[3:6, 2:8] = 1
    assert traced_in(Runs.of(labels).pieces())[1].tolist() == [[2, 3], [7, 3], [7, 5], [2, 5]]


def test_a_very_ragged_outline_is_thinned_evenly():
    comb = np.ones((4, 60_000), np.uint8)
    comb[0, 1::2] = 0
    corners = traced_in(Runs.of(comb))[0]
    assert MOST_CORNERS / 2 <= len(corners) <= MOST_CORNERS
    assert np.diff(corners[:-1, 0]).max() <= 4
    assert corners[:, 0].max() > 59_990
