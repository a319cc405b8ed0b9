import numpy as np
import pytest
from skimage import data

from tests.badges import layout, scene
from tests.support import zipped


def yolo(seeds):
    files = {"classes.txt": "badge"}
    for seed in seeds:
        ((_, x, y, width, height),) = placed = layout(seed, "F")
        files[f"images/{seed}.png"] = scene(seed, placed)
        files[f"labels/{seed}.txt"] = f"0 {(x + width / 2) / 200} {(y + height / 2) / 150} {width / 200} {height / 150}"
    return zipped(files)


def test_train_detect_export_and_evaluate(api):
    card = api.train("hog", dataset=yolo(range(10)))
    assert card["quality"]["average_precision"] == 1
    name, image = card["name"], scene(50, [("F", 120, 60, 44, 44)])
    api.call(f"models/{name}-copy", "PUT", file=api.call(f"models/{name}/file", "GET"))
    (found,) = api.call("detect/objects", image=image, model=f"{name}-copy", roi="90,30,110,120")["detections"]
    assert (found["label"], list(found["box"].values())) == ("badge", pytest.approx([120, 60, 44, 44], abs=4))
    drawn = api.call("detect/objects", image=image, model=name, output="overlay", min_angle=-20, max_angle=20)
    assert (drawn != image)[56:66, 130:160].any()
    assert api.call(f"models/{name}/picture", "GET").max() == 255
    report = api.result(f"models/{name}/evaluate", dataset=yolo(range(60, 64)))
    assert (report["true_positives"], report["false_positives"], report["worst_images"]) == (4, 0, [])


def test_faces_work_out_of_the_box(api):
    (face,) = api.call("detect/faces", image=data.astronaut())["detections"]
    assert face["label"] == "face"
    assert list(face["box"].values()) == pytest.approx([175, 70, 100, 100], abs=15)


@pytest.mark.parametrize("name", ["faces", "people", "cars"])
def test_shipped_models_credit_their_data_and_find_nothing_in_gravel(api, name):
    assert api.call(f"models/{name}", "GET")["data"]["sources"][0]["terms"]
    assert api.call("detect/objects", image=data.gravel(), model=name)["detections"] == []


def test_hog_in_every_format(api):
    image = data.camera()[:128, 200:264]
    descriptor = api.call("describe/hog", image=image, output="npz")["descriptor"]
    assert descriptor.size == 3780
    assert np.allclose(api.call("describe/hog", image=image)["descriptor"], descriptor, atol=1e-4)
    assert api.call("describe/hog", image=image, output="glyphs").shape == (15 * 21, 7 * 21)
