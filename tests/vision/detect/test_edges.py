import cv2
import numpy as np
import pytest
from skimage import data, filters

from app.vision.detect.edges import EdgeOptions, detect_edges
from tests.drawings import blank, disc, paint, photographed


@pytest.mark.parametrize("operator", ["canny", "sobel", "prewitt", "laplace", "log"])
def test_every_operator_outlines_a_disc_thinly(operator):
    result = detect_edges(photographed(paint(blank(), disc(160, 120, 70), 200), 1), EdgeOptions(operator=operator))
    y, x = np.nonzero(result.mask.values)
    assert 370 < len(x) == result.edge_pixels < 650
    assert np.abs(np.hypot(x - 160, y - 120) - 70).max() < 2


@pytest.mark.parametrize("operator", ["sobel", "prewitt"])
def test_strength_is_scikit_images_gradient(operator):
    strength = detect_edges(data.camera(), EdgeOptions(operator=operator)).strength().values
    theirs = getattr(filters, operator)(data.camera()) * 255 * np.sqrt(2)
    assert np.abs(strength - theirs.clip(0, 255))[1:-1, 1:-1].max() < 0.6


def test_chains_come_strongest_first_and_are_simplified():
    image = np.zeros((120, 200), np.uint8)
    cv2.rectangle(image, (20, 20), (79, 99), 60, cv2.FILLED)
    cv2.rectangle(image, (110, 20), (169, 99), 250, cv2.FILLED)
    strong, faint = detect_edges(image, EdgeOptions(tolerance=3)).chains
    assert strong.closed and faint.closed and strong.score > faint.score
    assert len(strong.points) == 4 and min(point["x"] for point in strong.points) > 100
    (whole,) = detect_edges(image, EdgeOptions(tolerance=0, limit=1)).chains
    assert len(whole.points) == whole.length == pytest.approx(280, abs=8)


def test_the_points_listed_are_bounded():
    stripes = np.uint8(np.indices((1000, 1000))[1] // 4 % 2 * 200)
    result = detect_edges(stripes, EdgeOptions(tolerance=0, limit=10_000))
    assert result.edge_pixels > 240_000 and sum(len(chain.points) for chain in result.chains) == 200_000
