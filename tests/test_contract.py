"""What every route promises, tried on every row of the table of operations."""

import json
from pathlib import Path

import cv2
import numpy as np
import pytest
from skimage import data

from app.services.kinds import kind_names
from app.services.operations import OPERATIONS
from tests.planted import target

FIXTURES = Path(__file__).parent / "fixtures" / "format-1" / "models"
PHOTO = target(3)[0]
NOISE = np.random.default_rng(0).integers(0, 256, (67, 131, 3), np.uint8)
ODD_IMAGES = {
    "black": np.zeros((90, 120), np.uint8),
    "white": np.full((90, 120, 3), 255, np.uint8),
    "1×1": NOISE[:1, :1],
    "2×3": NOISE[:3, :2, 0],
    "1×5000": np.resize(NOISE, (5000, 1)),
    "5000×1": np.resize(NOISE, (1, 5000, 3)),
    "17×9": NOISE[:9, :17],
    "noise": NOISE,
}
every_route = pytest.mark.parametrize("operation", OPERATIONS.values(), ids=OPERATIONS)


@pytest.fixture(scope="module")
def request_for(api):
    for file in FIXTURES.iterdir():
        api.call(f"models/contract-{file.stem}", "PUT", file=file.read_bytes())
    api.train("eigenfaces", name="contract-eigenfaces", replace=True)  # the fixture takes only cropped faces
    api.call("models/contract-eigenfaces/examples", image=data.astronaut(), label="astronaut")

    def request_for(operation, image=PHOTO):
        """The least that the route needs."""
        fields = {}
        for name, field in operation.form.model_fields.items():
            if name == "model" and field.is_required():
                fields[name] = f"contract-{kind_names(operation.model.accepts)[0]}"
            elif name == "box" and "template" not in operation.uploads:
                fields[name] = "40,30,120,90"
            elif field.examples:
                fields[name] = field.examples[0]
        for name, upload in operation.uploads.items():
            if name == "template":
                fields[name] = PHOTO[10:-10, 10:-10]
            elif upload.required or name == "reference":
                fields[name] = [image, image] if upload.many else image
        return fields | {"output": "json"}

    return request_for


def named(value, name):
    """Every value under `name`, however deep."""
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        if key == name:
            yield item
        if isinstance(item, dict | list) and key != "descriptors":
            yield from named(item, name)


@every_route
def test_the_answer_is_repeatable_with_scores_best_first(api, request_for, operation):
    answer = api.call(operation.route, **request_for(operation))
    assert answer == api.call(operation.route, **request_for(operation))
    assert answer.get("image") == ({"width": 200, "height": 150} if "image" in operation.uploads else None)
    assert all(0 <= score <= 1 for score in named(answer, "score"))
    assert all(-180 < angle <= 180 for angle in named(answer, "angle") if angle is not None)
    for name in {"detections", "matches", "keypoints", "scores", "defects", "corners", "lines", "circles"} & set(
        answer
    ):
        scores = [item["score"] for item in answer[name] if "score" in item]
        assert scores == sorted(scores, reverse=True)


@every_route
def test_odd_images_get_an_answer_or_a_reason_in_every_output(api, request_for, operation):
    for name, image in ({"photo": PHOTO} | ODD_IMAGES).items():
        for output in ("json", *operation.outputs):
            answer = api.send(operation.route, **request_for(operation, image) | {"output": output})
            if answer.is_error:
                assert answer.status_code == 422 and len(answer.json()["detail"]) > 20, (name, output, answer.text)
            elif output == "json":
                json.loads(answer.content, parse_constant=pytest.fail)
            elif answer.headers["content-type"] == "image/png":
                picture = cv2.imdecode(np.frombuffer(answer.content, np.uint8), cv2.IMREAD_UNCHANGED)
                if output in ("labels", "mask"):
                    assert picture.shape == image.shape[:2], (name, output)
                    assert picture.dtype == np.uint16 if output == "labels" else set(np.unique(picture)) <= {0, 255}
                assert picture.size, (name, output)
            else:
                assert output in ("npz", "csv") and answer.content


@pytest.mark.parametrize("route", [route for route, operation in OPERATIONS.items() if "image" in operation.uploads])
def test_a_roi_gives_the_crops_answer_in_the_whole_images_coordinates(api, request_for, route):
    operation = OPERATIONS[route]
    framed = cv2.copyMakeBorder(PHOTO, 20, 7, 30, 11, cv2.BORDER_CONSTANT)
    fields = request_for(operation)
    moved = request_for(operation, framed) | {"roi": "30,20,200,150"}
    if "reference" in moved and not operation.uploads["reference"].covers_image:
        moved["reference"] = PHOTO
    if "box" in fields:
        moved["box"] = "70,50,120,90"
    alone, within = api.call(route, **fields), api.call(route, **moved)
    assert within["image"] == {"width": 241, "height": 177}
    for axis, shift in (("x", 30), ("y", 20)):
        assert list(named(within, axis)) == pytest.approx([value + shift for value in named(alone, axis)], abs=1e-3)
    assert list(named(within, "score")) == pytest.approx(list(named(alone, "score")))
    for output in operation.outputs:
        assert api.send(route, **moved | {"output": output}).status_code in (200, 422)


@every_route
def test_each_numbers_bounds_are_usable(api, request_for, operation):
    for name, field in operation.form.model_json_schema()["properties"].items():
        schema = field | field.get("anyOf", [{}])[0]
        extremes = [schema[bound] for bound in ("minimum", "maximum") if bound in schema]
        for value in schema.get("enum") or extremes or [True, False] * (schema.get("type") == "boolean"):
            answer = api.send(operation.route, **request_for(operation) | {name: value})
            assert answer.status_code in (200, 413, 422), (name, value)
