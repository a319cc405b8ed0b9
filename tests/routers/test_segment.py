import numpy as np
import pytest

from app.services.operations.segments import OPERATIONS
from tests.vision.segment.planted import COLOURS, shapes

ROUTES = [operation.route for operation in OPERATIONS]


@pytest.mark.parametrize("route", ROUTES)
def test_json_describes_the_label_image_even_in_a_roi(api, route):
    image = shapes(160)[0]
    request = {"image": image, "roi": "7,9,140,104"}
    answer, labels = api.call(route, **request, outline_tolerance=0), api.call(route, **request, output="labels")
    assert labels.dtype == np.uint16
    assert answer["count"] == labels.max() > 0
    assert not labels[:9].any()
    assert [region["id"] for region in answer["regions"]] == list(range(1, min(100, answer["count"]) + 1))
    for region in answer["regions"]:
        y, x = np.nonzero(labels == region["id"])
        assert region["area"] == len(x)
        assert list(region["box"].values()) == [x.min(), y.min(), np.ptp(x) + 1, np.ptp(y) + 1]
        assert region["centroid"] == pytest.approx({"x": x.mean(), "y": y.mean()}, abs=0.001)
        assert region["colour"] == pytest.approx(image[y, x].mean(axis=0), abs=0.01)
        assert {labels[point["y"], point["x"]] for point in region["outline"]} == {region["id"]}


def test_pictures_of_a_foreground(api):
    image, truth = shapes(noise=0)
    pictures = {
        output: api.call("segment/threshold", image=image, output=output)
        for output in ("mask", "colours", "cutout", "overlay")
    }
    assert np.array_equal(pictures["mask"], 255 * (truth > 0))
    assert np.array_equal(pictures["colours"], image * (truth > 0)[..., None])
    assert np.array_equal(pictures["cutout"], np.dstack([pictures["colours"], pictures["mask"]]))
    changed = (pictures["overlay"] != image).any(axis=2)
    assert changed[truth > 0].all()
    assert changed[truth == 0].mean() < 0.02


def test_kmeans_gives_a_palette_and_paints_with_it(api):
    image, truth = shapes(noise=0)
    commonest = api.call("segment/kmeans", image=image)["palette"][0]
    assert commonest == {"id": 1, "colour": "#cdc8be", "share": np.mean(truth == 0)}
    assert np.array_equal(api.call("segment/kmeans", image=image, output="overlay"), COLOURS[truth])


def test_grabcut_takes_a_box_and_transparent_strokes_in_whole_image_coordinates(api):
    image, truth = shapes()
    strokes = np.zeros((*truth.shape, 4), np.uint8)
    strokes[40:95:6, 170:268] = (0, 0, 0, 255)
    strokes[75, 60:90] = 255
    cutout = api.call(
        "segment/grabcut", image=image, mask=strokes, box="22,22,258,103", roi="10,12,285,112", output="cutout"
    )
    assert np.mean((cutout[..., 3] > 0) == (truth == 1)) > 0.999


def test_more_regions_than_a_label_image_holds(api):
    dots = np.zeros((521, 521), np.uint8)
    dots[1::2, 1::2] = 255
    status, detail = api.refusal("segment/threshold", image=dots, output="labels")
    assert status == 413
    assert "67,600 regions" in detail
    assert api.call("segment/threshold", image=dots)["count"] == 67_600
    assert len(np.unique(api.call("segment/threshold", image=dots, output="npz")["labels"])) == 67_601
    assert np.array_equal(api.call("segment/threshold", image=dots, output="mask"), dots)
