import numpy as np

from app.vision.core.geometry import overlaps
from tests.support import zipped
from tests.vision.detect.made_up_onnx import red_square_onnx
from tests.vision.detect.planted import card_photos, card_scene
from tests.vision.detect.viola_jones.made_up import DARK_SQUARE_XML, dark_squares


def boxes(api, model, image, **options):
    found = api.call("detect/objects", image=image, model=model, **options)["detections"]
    return np.array([list(detection["box"].values()) for detection in found]).reshape(-1, 4)


def test_a_cascade_is_imported_used_and_exported_in_both_formats(api):
    image = dark_squares((140, 60, 100))
    assert api.call("models/squares", "PUT", file=DARK_SQUARE_XML)["kind"] == "viola-jones"
    found = boxes(api, "squares", image)
    assert overlaps(found, np.array([[140, 60, 100, 100]])).round().tolist() == [[1]]
    assert api.call("models/squares/picture", "GET")[130, [20, 100], 0].tolist() == [0, 255]
    for format in ("opencv", "keensight"):
        api.call(f"models/squares-{format}", "PUT", file=api.call(f"models/squares/file?format={format}", "GET"))
        assert np.array_equal(boxes(api, f"squares-{format}", image), found)


def test_a_hog_cascade_is_refused_with_the_cause(api):
    status, detail = api.refusal("models/old-people", "PUT", file=DARK_SQUARE_XML.replace(b"HAAR", b"HOG"))
    assert status == 422 and "HOG" in detail


def test_yunet_is_imported_and_served_like_any_detector(api):
    assert api.call("models/red", "PUT", file=red_square_onnx())["classes"] == ["face"]
    image = np.zeros((96, 128, 3), np.uint8)
    image[32:64, 64:96, 0] = 255
    assert boxes(api, "red", image).tolist() == [[64, 32, 32, 32]]
    status, detail = api.refusal("models/other", "PUT", file=red_square_onnx(box_values=3))
    assert status == 422 and "not a YuNet" in detail


def cards_zip():
    photos = card_photos()
    files = {f"{photo.name}.png": photo.read(False, 1) for photo in photos}
    files["info.dat"] = "".join(f"{p.name}.png 2 {' '.join(map(str, p.boxes.astype(int).flat))}\n" for p in photos)
    return zipped(files)


def test_the_textbook_trainer_gives_a_cascade_for_opencv(api):
    form = {"name": "textbook", "method": "viola-jones", "stages": 2}
    job = api.finished(api.http.post("/v1/train/cascade", files={"dataset": cards_zip()}, data=form).json())
    assert job["result"]["kind"] == "viola-jones", job
    assert b"<stageNum>2</stageNum>" in api.call("models/textbook/file?format=opencv", "GET")


def test_fragments_are_trained_used_and_pictured(api):
    name = api.train("fragments", dataset=cards_zip(), fragments=12, candidates=200, rounds=1)["name"]
    truth = np.array([[60, 40, 40, 40]])
    assert overlaps(boxes(api, name, card_scene(50, truth))[:1], truth) > 0.7
    assert api.call(f"models/{name}/picture", "GET").std() > 10


def test_haar_responses_are_placed_in_the_whole_image(api):
    image = np.zeros((100, 120), np.uint8)
    image[40:48, 72:80] = 200
    request = {"image": image, "pattern": "centre", "roi": "16,8,100,90"}
    (feature,) = api.call("describe/haar", **request)["features"]
    assert feature["origin"] == {"x": 27.5, "y": 19.5}
    assert feature["strongest"]["response"] == 200
    assert feature["strongest"]["light"][0][0] == {"x": 71.5, "y": 39.5}
    assert api.call("describe/haar", **request, output="npz")["centre"].tolist() == feature["responses"]
    assert api.call("describe/haar", **request, output="overlay")[44, 76].min() > 200
