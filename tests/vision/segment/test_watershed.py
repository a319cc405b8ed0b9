import cv2
import numpy as np
import pytest
from skimage import data
from skimage.segmentation import watershed

from app.vision.core.errors import InputError
from app.vision.core.images import Cutout
from app.vision.core.regions import Runs
from app.vision.segment.flooding import flooded
from app.vision.segment.watershed import WatershedOptions, segment_watershed
from tests.vision.segment.planted import noisy, overlaps, shapes

CENTRES = np.array([(2, 2), (3.9, 2), (2.95, 3.7), (6.5, 2), (7.6, 3.1), (5.5, 5)])


def discs(radius):
    image = np.full((7 * radius, 10 * radius), 210, np.uint8)
    for centre in np.rint(CENTRES * radius).astype(int).tolist():
        cv2.circle(image, centre, radius, 60, cv2.FILLED)
    return image


def spots(shape, points, shades):
    markers = np.zeros(shape[:2], np.uint8)
    for (x, y), shade in zip(points, shades, strict=True):
        markers[int(y), int(x)] = shade
    return Cutout("markers", markers)


@pytest.mark.parametrize("radius", [14, 30, 200])
def test_touching_discs_come_apart(radius):
    regions = segment_watershed(noisy(discs(radius), 15), None, WatershedOptions()).regions
    centroids = np.array([(region.centroid.x, region.centroid.y) for region in regions]) / radius
    assert len(regions) == len(CENTRES)
    assert np.linalg.norm(centroids[:, None] - CENTRES, axis=2).min(axis=0).max() < 0.2


@pytest.mark.parametrize("angle", [0, 20, 45, 70])
def test_long_objects_stay_whole(angle):
    image = np.zeros((300, 600), np.uint8)
    cv2.ellipse(image, (150, 150), (130, 35), angle, 0, 360, 255, cv2.FILLED)
    cv2.fillPoly(image, [np.int32(cv2.boxPoints(((450, 150), (250, 14), angle)))], 255)
    assert segment_watershed(image, None, WatershedOptions()).count == 2


def test_pinholes_do_not_shatter_an_object():
    image = discs(40)
    image[198:203, 210:215] = image[198:203, 226:231] = 210
    assert segment_watershed(image, None, WatershedOptions()).count == len(CENTRES)
    assert segment_watershed(image, None, WatershedOptions(max_hole_area=0)).count > len(CENTRES)


def test_flooding_agrees_with_scikit_image():
    relief = cv2.GaussianBlur(data.camera()[::4, ::4].astype(np.uint16) * 200, (0, 0), 1)
    markers = np.zeros(relief.shape, np.int32)
    minima = np.flatnonzero(relief == cv2.erode(relief, np.ones((9, 9), np.uint8)))
    markers.put(minima, np.arange(len(minima)) + 1)
    assert np.mean(flooded(relief, Runs.of(markers)) == watershed(relief, markers)) > 0.98


@pytest.mark.parametrize("width", [300, 1500])
def test_markers_of_one_pixel_grow_to_the_edges(width):
    image, truth = shapes(width)
    points = np.array([(3, 3), (25, 25), (70, 20), (52, 60)]) * width / 100
    found = segment_watershed(image, spots(image.shape, points, [255] * 4), WatershedOptions())
    assert overlaps(found.runs.painted(), truth).min() > 0.96


def test_markers_of_one_shade_are_one_region_when_there_are_several_shades():
    image, truth = shapes()
    markers = spots(image.shape, [(9, 9), (75, 75), (210, 60), (156, 180)], [1, 2, 2, 2])
    found = segment_watershed(image, markers, WatershedOptions())
    assert found.count == 2
    assert overlaps(found.runs.painted(), np.sign(truth)).min() > 0.96


def test_markers_choose_among_touching_objects():
    image = discs(30)
    markers = spots(image.shape, CENTRES[3:5] * 30, [255, 255])
    first, second = segment_watershed(image, markers, WatershedOptions(relief="distance")).regions
    assert first.area == pytest.approx(second.area, rel=0.1)


def test_empty_markers_are_refused():
    with pytest.raises(InputError, match="`markers` is empty"):
        segment_watershed(discs(9), spots((63, 90), [], []), WatershedOptions())


def test_specks_are_judged_against_the_objects():
    picture = np.zeros((1500, 2000), np.uint8)
    for x in range(100, 2000, 200):
        picture[100:107, x : x + 7] = 255
    assert segment_watershed(picture, None, WatershedOptions()).count == 10
    picture[500:1000, 500:1000] = 255
    assert segment_watershed(picture, None, WatershedOptions()).count == 1
    assert segment_watershed(picture, None, WatershedOptions(min_area=10)).count == 11
