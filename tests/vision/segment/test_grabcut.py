import cv2
import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_flow

from app.vision.core.errors import InputError
from app.vision.core.images import Cutout
from app.vision.segment.grabcut import GrabcutOptions, _network, segment_grabcut
from app.vision.segment.maxflow import source_side
from tests.vision.segment.planted import noisy, overlaps, shapes


def cut(image, box=None, strokes=None):
    mask = None if strokes is None else Cutout("mask", strokes)
    return segment_grabcut(image, mask, GrabcutOptions(box=box)).runs.painted() > 0


@pytest.mark.parametrize("seed", range(12))
def test_the_cut_is_as_small_as_scipys_flow(seed):
    rng = np.random.default_rng(seed)
    rgb, chosen = rng.integers(0, 256, (24, 30, 3), np.uint8), rng.integers(0, 2, (24, 30), np.uint8)
    free = np.flatnonzero(rng.random(chosen.shape) < 0.98)
    network = _network(rgb, chosen, free, 0.3 * (1 + seed))
    network.supplies[:] += rng.normal(0, 100, len(free)).astype(np.int32)
    count = len(free)
    links = np.zeros((count + 2, count + 2), np.int32)
    nodes, ways = np.nonzero(network.neighbours >= 0)
    links[nodes, network.neighbours[nodes, ways]] = network.capacities[nodes, ways]
    links[count, :count], links[:count, count + 1] = network.supplies.clip(0), (-network.supplies).clip(0)
    side = np.append(source_side(network), [True, False])
    assert links[side][:, ~side].sum() == maximum_flow(csr_array(links), count, count + 1).flow_value


def test_a_cut_that_reuses_the_last_flow_is_the_fresh_one():
    rng = np.random.default_rng(0)
    rgb, free = rng.integers(0, 256, (24, 30, 3), np.uint8), np.arange(24 * 30)
    reused, fresh = (_network(rgb, np.zeros((24, 30), np.uint8), free, 1.0) for _ in range(2))
    first, second = rng.normal(0, 100, (2, len(free))).astype(np.int32)
    reused.supplies[:], fresh.supplies[:] = first, second
    source_side(reused)
    reused.supplies[:] += second - first
    assert np.array_equal(source_side(reused), source_side(fresh))


@pytest.mark.parametrize("width", [100, 300, 2400])
def test_the_object_in_the_box_is_cut_out_to_the_pixel(width):
    image, truth = shapes(width, noise=12)
    box = ",".join(str(value * width / 100) for value in (6, 6, 38, 35))
    assert overlaps(cut(image, box), np.uint8(truth == 1)).min() > 0.99


def test_background_that_fills_a_loose_box_is_dropped():
    truth = cv2.line(np.zeros((240, 320), np.uint8), (40, 40), (280, 200), 1, 24)
    ground = cv2.resize(noisy(np.full((12, 16, 3), (90, 120, 80)), 15), (320, 240), interpolation=cv2.INTER_CUBIC)
    image = noisy(np.where(truth[..., None], (220, 200, 60), ground), 5)
    assert overlaps(cut(image, "10,10,300,220"), truth).min() > 0.97


def test_strokes_overrule_colour_and_the_box():
    image, truth = shapes(900)
    strokes = np.full(truth.shape, 128, np.uint8)
    strokes[130:280, 520:800:20] = 0
    strokes[225, 150:300] = strokes[660, 20:24] = 255
    found = cut(image, "50,50,810,330", strokes)
    assert found[strokes == 255].all()
    assert not found[strokes == 0].any()
    assert found[truth == 1].mean() > 0.99
    assert found[truth == 2].mean() < 0.01


@pytest.mark.parametrize("box", [None, "0,0,300,225", "-50,-50,900,900"])
def test_a_box_of_the_whole_image_takes_the_frame_for_background(box):
    image, truth = shapes()
    assert overlaps(cut(image, box), np.sign(truth)).min() > 0.99


def test_a_box_of_four_pixels():
    image = np.full((50, 50, 3), 200, np.uint8)
    assert not cut(image, "20,20,2,2").any()
    image[20:22, 20:22] = 10
    assert np.array_equal(cut(image, "20,20,2,2"), image[..., 0] == 10)


def test_what_leaves_nothing_to_decide_is_refused():
    image, truth = shapes()
    with pytest.raises(InputError, match="outside the image"):
        cut(image, "400,0,10,10")
    with pytest.raises(InputError, match="nothing to decide"):
        cut(image, strokes=255 * np.sign(truth))
