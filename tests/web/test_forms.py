import pytest

from tests.support import encode, serving
from tests.vision.detect.viola_jones.made_up import DARK_SQUARE_XML, dark_squares

IMAGE = encode(dark_squares((40, 60, 40), (200, 100, 40)))
GOOD = {"image": IMAGE, "model": "forms"}


@pytest.fixture(scope="module", autouse=True)
def model(api):
    api.call("models/forms", "PUT", file=DARK_SQUARE_XML)


@pytest.mark.parametrize(
    ("fields", "status", "words"),
    [
        ({"treshold": 0.5}, 422, "`treshold`"),
        ({"treshold": ""}, 422, "`treshold`"),
        ({"picture": b"\xff\xd8"}, 422, "`picture`"),
        ({"threshold": "nan"}, 422, "`threshold`"),
        ({"threshold": b"\xff\xd8"}, 422, "`threshold`"),
        ({"threshold": [0.1, 0.2]}, 422, "sent 2 times"),
        ({"image": [IMAGE, IMAGE]}, 422, "sent 2 times"),
        ({"image": "photo.jpg"}, 422, "put @"),
        ({"image": b""}, 422, "empty"),
        ({"image": b"hello"}, 415, "JPEG, PNG"),
        ({"min_size": 50, "max_size": 20}, 422, "`min_size` (50) is above `max_size` (20)"),
        ({"roi": "1,2,3"}, 422, "four numbers"),
        ({"roi": "1,2,inf,4"}, 422, "four numbers"),
        ({"roi": "300,0,10,10"}, 422, "outside the 300×200 image"),
        ({"model": "nothing"}, 404, "'nothing'"),
        ({"model": "a\0b"}, 404, "no model"),
        ({"output": "gif"}, 422, "'overlay'"),
    ],
)
def test_a_wrong_request_is_explained(api, fields, status, words):
    answered, detail = api.refusal("detect/objects", **GOOD | fields)
    assert answered == status and words in detail


def test_a_query_parameter_is_not_ignored(api):
    assert api.refusal("detect/objects?limit=1", **GOOD) == (
        422,
        "There is no query parameter `limit`; send options as form fields.",
    )


@pytest.mark.parametrize("content_type", ["image/png", "application/json", "multipart/form-data; boundary=x"])
def test_a_body_that_is_no_form_is_a_422(api, content_type):
    answer = api.http.post("/v1/detect/objects", content=IMAGE, headers={"Content-Type": content_type})
    assert (answer.status_code, answer.headers["content-type"]) == (422, "application/problem+json")


def test_fields_that_a_browser_left_empty_take_their_defaults(api):
    assert api.call("detect/objects", **GOOD, threshold="", roi="", limit="") == api.call("detect/objects", **GOOD)


def test_a_roi_is_clipped_and_results_stay_in_the_whole_image(api):
    answer = api.call("detect/objects", **GOOD, roi="150,-20,9000,9000")
    (found,) = answer["detections"]
    assert answer["image"] == {"width": 300, "height": 200}
    assert found["box"] == pytest.approx({"x": 200, "y": 100, "width": 40, "height": 40}, abs=4)


def test_an_answer_says_where_its_time_went(api):
    headers = api.send("detect/objects", **GOOD, headers={"X-Request-ID": "order-17"}).headers
    assert [part.split(";dur=")[0] for part in headers["server-timing"].split(", ")] == ["queue", "decode", "compute"]
    assert headers["x-request-id"] == "order-17"
    assert 'keensight_requests_total{route="/v1/detect/objects",status="200"}' in api.http.get("/metrics").text


def test_every_file_field_has_a_picker_and_every_option_a_description(api):
    for name, form in api.http.get("/openapi.json").json()["components"]["schemas"].items():
        for field, schema in form["properties"].items() if name.endswith("Form") else ():
            assert schema.get("description") and "anyOf" not in schema, (name, field)
            if field in ("image", "template", "reference", "mask", "dataset", "file"):
                assert schema.get("items", schema)["format"] == "binary"
            if schema.get("type") in ("number", "integer") and "enum" not in schema:
                assert len({"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"} & set(schema)) == 2, (
                    name,
                    field,
                )


def test_limits(tmp_path):
    limits = {"max_image_mb": 0.01, "max_image_megapixels": 0.1, "time_limit_s": 1e-6}
    with serving(tmp_path, run_jobs=False, **limits) as api:
        api.call("models/forms", "PUT", file=DARK_SQUARE_XML)
        for image, words in [
            (bytes(20_000), "`image` is over the limit of 0.01 MB"),
            (bytes(40_000), "request is over the limit of 0.03 MB"),
            (dark_squares(size=(400, 400)), "0.1 megapixels"),
            (IMAGE, "time limit"),
        ]:
            status, detail = api.refusal("detect/objects", model="forms", image=image)
            assert status == 413 and words in detail
        chunks = iter([b"--x\r\nContent-Disposition: form-data; name=image; filename=a\r\n\r\n", bytes(40_000)])
        form = {"Content-Type": "multipart/form-data; boundary=x"}
        assert api.http.post("/v1/detect/objects", content=chunks, headers=form).status_code == 413


def test_no_two_schemas_share_a_name(api):
    """FastAPI would name them after their modules, and client generators would drop them."""
    assert not [name for name in api.http.get("/openapi.json").json()["components"]["schemas"] if "__" in name]
