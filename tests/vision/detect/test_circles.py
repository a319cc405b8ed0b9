import numpy as np
import pytest
from skimage import data

from app.vision.detect.circles import CircleOptions, detect_circles
from tests.drawings import blank, disc, paint, photographed, posed


def circles_in(image, **options):
    found = detect_circles(image, CircleOptions(**options)).circles
    return np.array(sorted((each.radius, each.center.x, each.center.y, each.score) for each in found)).reshape(-1, 4)


@pytest.mark.parametrize("scale", [1, 7])
def test_finds_small_large_touching_and_concentric_circles(scale):
    planted = np.array([(7, 20.3, 20.6), (15, 75, 40.2), (25, 115.5, 40), (30, 210, 140), (80, 210, 140)]) * scale
    picture = blank(320 * scale, 240 * scale)
    for (radius, x, y), level in zip(planted[::-1], (200, 10, 150, 230, 0), strict=True):
        paint(picture, disc(x, y, radius), level)
    assert circles_in(photographed(picture))[:, :3] == pytest.approx(planted, abs=0.25)


def test_a_thin_ring_is_one_circle_along_its_middle():
    picture = paint(paint(blank(), disc(160, 120, 91), 255), disc(160, 120, 89), 60)
    assert circles_in(photographed(picture))[:, :3] == pytest.approx(np.array([(90, 160, 120)]), abs=0.2)


def test_a_partly_hidden_circle_scores_by_what_shows():
    picture = paint(paint(blank(), disc(160, 120, 60), 200), [(160, 120), (300, 120), (300, 230), (160, 230)], 60)
    assert circles_in(photographed(picture)) == pytest.approx(np.array([(60, 160, 120, 0.73)]), abs=0.1)


def test_a_blurred_circle_in_noise():
    image = photographed(paint(blank(), disc(160, 120, 70), 140), noise=8, blur=4)
    assert circles_in(image)[:, :3] == pytest.approx(np.array([(70, 160, 120)]), abs=1)


def test_counts_real_coins():
    _, x, y, _ = circles_in(data.coins(), min_radius=15).T
    assert len(x) == len(set(zip((x - 12) // 60, (y - 15) // 72, strict=True))) == 24


def test_squares_ovals_and_noise_are_not_circles():
    picture = paint(blank(), disc(0, 0, 1) * (70, 45) + (220, 150), 200)
    for side, x in ((6, 20), (12, 60), (30, 120)):
        paint(picture, posed([(-1, -1), (1, -1), (1, 1), (-1, 1)], x, 50, 20, side), 200)
    assert not len(circles_in(photographed(picture)))
    assert not len(circles_in(photographed(blank(level=128), noise=40), contrast=20))


def test_radius_range():
    image = photographed(paint(paint(blank(), disc(60, 60, 20), 200), disc(200, 130, 50), 200))
    assert circles_in(image, max_radius=40)[:, 0] == pytest.approx([20], abs=0.2)
    assert circles_in(image, min_radius=25)[:, 0] == pytest.approx([50], abs=0.2)
