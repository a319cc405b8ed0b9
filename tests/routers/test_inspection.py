import csv
import json

import numpy as np
import pytest

from tests.support import zipped
from tests.vision.classify.test_shape_classes import PARTS, shown
from tests.vision.match.scenes import planted, texture
from tests.vision.match.test_chamfer import PART, scene
from tests.vision.match.test_golden import plate, scratched, shot
from tests.vision.match.test_stereo import pair


def test_a_roi_inspects_only_its_part_of_the_reference(api):
    bad = shot(scratched(plate(), (150, 120), (210, 150), 40), 1, shift=(4, 0))
    model = api.train("golden", dataset=zipped({f"{n}.png": shot(plate(), n, shift=(n / 3, 0)) for n in range(4)}))
    for golden in ({"reference": plate()}, {"model": model["name"]}):
        (defect,) = api.call("match/golden", image=bad, roi="60,50,250,160", **golden)["defects"]
        assert (defect["box"]["x"], defect["box"]["y"]) == pytest.approx((154, 120), abs=3)
        assert api.call("match/golden", image=bad, roi="250,0,150,300", **golden)["passed"]
    assert api.call("match/golden", image=bad, reference=plate(), output="overlay").shape == (300, 400, 3)


def test_a_caliper_answers_in_the_whole_images_coordinates(api):
    answer = api.call("describe/profile", image=plate(), start="20,150", end="390,150", roi="10,100,390,100")
    assert [edge["point"] for edge in answer["edges"]] == [{"x": 39.5, "y": 150}, {"x": 359.5, "y": 150}]
    assert api.refusal("describe/profile", image=plate(), start="20")[0] == 422


def test_disparities_are_unknown_outside_the_roi(api):
    left, right = pair(300, 130, 4, 19)
    found = api.call("match/stereo", image=left, right=right, roi="20,10,150,100", output="npz")["disparity"]
    assert np.isnan(found[:10]).all()
    assert np.nanmedian(found) == pytest.approx(4, abs=0.1)
    assert api.call("match/stereo", image=left, right=right, output="disparity").shape == (130, 300, 3)


def test_shapes_are_the_same_with_a_roi_and_as_csv(api):
    image = shown(PARTS["bolt"], 30)
    whole, cropped = (
        api.call("describe/shapes", image=image, **roi)["shapes"][0] for roi in ({}, {"roi": "7,9,190,190"})
    )
    assert (cropped["outline"], cropped["raw_moments"]) == (whole["outline"], pytest.approx(whole["raw_moments"]))
    (row,) = csv.DictReader(
        api.call("describe/shapes", image=image, mm_per_pixel=2, output="csv").decode().splitlines()
    )
    assert (int(row["area"]), float(row["mm_area"])) == (whole["area"], 4 * whole["area"])


def test_a_shapes_model_names_scenes_and_whole_images(api):
    dataset = zipped({f"{name}/{angle}.png": shown(part, angle) for name, part in PARTS.items() for angle in (0, 40)})
    model, bolt = api.train("shapes", dataset=dataset)["name"], shown(PARTS["bolt"], 77, 0.7)
    assert api.call("classify/image", image=255 - bolt, model=model)["label"] == "bolt"
    assert api.call("classify/shapes", image=np.hstack([bolt, bolt]), model=model)["counts"]["bolt"] == 2
    assert api.result(f"models/{model}/evaluate", dataset=dataset)["accuracy"] == 1


def test_stored_templates_keep_their_mask_origin_and_range(api):
    alpha = np.full_like(PART, 255)
    alpha[50:, 60:] = 0
    cutout = np.dstack([np.where(alpha, PART, texture(100, 80))] * 3 + [alpha])
    dataset = zipped({"bracket.png": cutout, "patch.png": texture(40, 40)})
    model = api.train("template", dataset=dataset, origins="bracket:59.5,39.5", min_angle=-180, max_angle=180)["name"]
    image = scene((200, 150, 90))
    for route in ("match/template", "match/chamfer"):
        (match,) = api.call(route, image=image, model=model)["matches"]
        assert (match["label"], match["origin"]) == ("bracket", pytest.approx({"x": 200, "y": 140}, abs=0.2))
        assert not api.call(route, image=image, model=model, min_angle=0, max_angle=0)["matches"]
        assert api.refusal(route, image=image)[0] == 422

    notes = {
        "images": [{"id": 1, "file_name": "a.png", "width": 400, "height": 300}],
        "annotations": [{"id": 1, "image_id": 1, "category_id": 1, "bbox": [160, 100, 80, 100]}],
        "categories": [{"id": 1, "name": "bracket"}],
    }
    report = api.result(f"models/{model}/evaluate", dataset=zipped({"a.png": image, "coco.json": json.dumps(notes)}))
    assert (report["recall"], report["precision"]) == (1, 1)
    assert report["nearest_ideal"]["threshold"] > 0.9


def test_frames_are_a_repeated_image(api):
    frames = [planted(texture(200, 150, 1), texture(31, 31, 2), 60 + 9 * n, 70) for n in range(4)]
    answer = api.call("match/track", image=frames, box="45,55,31,31", roi="20,20,170,120")
    assert [round(each["match"]["center"]["x"]) for each in answer["frames"]] == [60, 69, 78, 87]
