import numpy as np

from app.vision.core.geometry import overlaps
from tests.vision.detect.viola_jones.made_up import DARK_SQUARE_XML, dark_squares


def boxes(api, model, image, **options):
    found = api.call("detect/objects", image=image, model=model, **options)["detections"]
    return np.array([list(detection["box"].values()) for detection in found]).reshape(-1, 4)


def test_a_cascade_is_imported_used_and_exported_in_both_formats(api):
    image = dark_squares((140, 60, 100))
    assert api.call("models/squares", "PUT", file=DARK_SQUARE_XML)["kind"] == "viola-jones"
    found = boxes(api, "squares", image)
    assert overlaps(found, np.array([[140, 60, 100, 100]])).round().tolist() == [[1]]
    for format in ("opencv", "keensight"):
        api.call(f"models/squares-{format}", "PUT", file=api.call(f"models/squares/file?format={format}", "GET"))
        assert np.array_equal(boxes(api, f"squares-{format}", image), found)


def test_a_hog_cascade_is_refused_with_the_cause(api):
    status, detail = api.refusal("models/old-people", "PUT", file=DARK_SQUARE_XML.replace(b"HAAR", b"HOG"))
    assert status == 422 and "HOG" in detail
