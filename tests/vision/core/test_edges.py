import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import array_shapes, arrays
from skimage import data, feature

from app.vision.core.edges import canny, link


def disc(contrast, noise=0):
    image = cv2.circle(np.zeros((200, 240), np.uint8), (120, 100), 60, 255, cv2.FILLED, cv2.LINE_AA) / 255
    grain = np.random.default_rng(0).normal(0, noise, image.shape)
    return (90 + contrast * image + grain).clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize(("contrast", "noise", "sigma_px"), [(20, 0, 0), (25, 2, 1), (120, 15, 1), (40, 15, 4)])
def test_automatic_thresholds_find_the_outline_and_nothing_else(contrast, noise, sigma_px):
    y, x = np.nonzero(canny(disc(contrast, noise), sigma_px).mask)
    assert len(x) > 330
    assert np.mean(np.abs(np.hypot(x - 120, y - 100) - 60.5) < 2) > 0.95


@pytest.mark.parametrize("sigma_px", [0, 1, 2, 5])
def test_contrast_is_the_height_of_a_step_at_any_smoothing(sigma_px):
    step = np.repeat(np.uint8([[50, 150]] * 40), 40, axis=1)
    assert canny(step, sigma_px, 95).mask.any()
    assert not canny(step, sigma_px, 105).mask.any()


def test_noise_has_no_edges_but_a_fine_pattern_has():
    assert np.mean(canny(disc(0, 20)).mask > 0) < 0.001
    assert np.mean(canny(np.uint8(np.indices((90, 90))[1] // 4 % 2 * 200)).mask > 0) > 0.2


def test_agrees_with_scikit_image():
    edges = canny(data.camera(), 2, 40)
    high = 40 * 4 * 0.38  # Sobel's response to that step, after the blur
    theirs = feature.canny(data.camera().astype(float), 2, high / 2, high)
    near_theirs = cv2.dilate(np.uint8(theirs), np.ones((3, 3)))
    assert near_theirs[edges.mask > 0].mean() > 0.93
    assert cv2.dilate(edges.mask, np.ones((3, 3)))[theirs].mean() > 0.93 * 255


def test_an_outline_is_one_closed_chain():
    (chain,) = link(canny(disc(100)).mask, 5).split()
    assert np.abs(chain[0] - chain[-1]).max() <= 1


@given(arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=12)))
def test_chains_hold_each_pixel_once_and_step_between_neighbours(mask):
    chains = link(mask.astype(np.uint8))
    assert sorted(chains.points[:, ::-1].tolist()) == np.argwhere(mask).tolist()
    assert all(np.abs(np.diff(chain, axis=0)).max(initial=1) == 1 for chain in chains.split())


@pytest.mark.parametrize("shape", [(1, 1), (1, 500), (500, 1), (2, 2)])
@pytest.mark.parametrize("sigma_px", [0, 1, 8])
def test_tiny_images(shape, sigma_px):
    assert not canny(np.full(shape, 9, np.uint8), sigma_px).mask.any()
