import numpy as np
import pytest

from app.vision.core.errors import LimitError
from app.vision.detect.blobs import BlobOptions, detect_blobs
from tests.drawings import blank, disc, paint, photographed, stroke

PLANTED = np.array([(3, 20.3, 20.6, 230), (6, 75, 40.2, 30), (13, 150.5, 40, 230), (33, 210, 150, 30)])


def spots(scale=1):
    picture = blank(320 * scale, 240 * scale, 130)
    for radius, x, y, level in PLANTED:
        paint(picture, disc(x, y, radius) * scale, level)
    return photographed(picture)


@pytest.mark.parametrize(("operator", "scale"), [("dog", 1), ("log", 1), ("dog", 5)])
def test_gives_each_spots_place_size_and_contrast(operator, scale):
    blobs = sorted(detect_blobs(spots(scale), BlobOptions(operator=operator)).blobs, key=lambda blob: blob.radius)
    assert [blob.polarity for blob in blobs] == ["light", "dark"] * 2
    for blob, (radius, x, y, _) in zip(blobs, PLANTED * scale, strict=True):
        assert blob.radius == pytest.approx(radius, rel=0.08)
        assert np.hypot(blob.center.x - x, blob.center.y - y) < 0.05 * radius
        assert blob.score == pytest.approx(100 / 255, rel=0.1)


def test_polarity_and_radius_choose():
    (blob,) = detect_blobs(spots(), BlobOptions(polarity="dark", max_radius=20)).blobs
    assert blob.center.x == pytest.approx(75, abs=0.3)


def test_a_line_is_no_row_of_blobs():
    picture = paint(paint(blank(), stroke((-50, 30), (400, 200), 5), 200), disc(200, 40, 9), 200)
    blobs = detect_blobs(photographed(picture), BlobOptions()).blobs
    assert [round(blob.center.x) for blob in blobs if 20 < blob.center.x < 300] == [200]


def test_too_fine_a_search_is_refused():
    with pytest.raises(LimitError, match="min_radius"):
        detect_blobs(np.zeros((6000, 6000), np.uint8), BlobOptions(min_radius=2))


def test_a_ragged_edge_is_no_row_of_blobs():
    y, x = np.indices((120, 320))
    picture = np.where(y + 1.5 * np.sin(x / 2.5) > 60, 220.0, 30.0)
    paint(picture, disc(160, 25, 6), 220)
    (blob,) = detect_blobs(photographed(picture), BlobOptions(max_radius=12)).blobs
    assert (blob.center.x, blob.center.y) == pytest.approx((160, 25), abs=0.5)
