import io
import subprocess
import zipfile

import cv2
import numpy as np
import pytest
from skimage import data

from tests.support import encode, zipped
from tests.vision.classify.made_up import LABELS, face_of, pattern, turned


def dataset(seeds):
    return zipped({f"{label}/{seed}.png": pattern(label, seed) for label in LABELS for seed in seeds})


@pytest.fixture(scope="module")
def card(api):
    return api.train("classifier", dataset=dataset(range(4)))


def test_a_zip_of_folders_makes_a_classifier_that_survives_export(api, card):
    assert (card["classes"], card["quality"]["accuracy"]) == (list(LABELS), 1)
    copy = f"{card['name']}-copy"
    api.call(f"models/{copy}", "PUT", file=api.call(f"models/{card['name']}/file", "GET"))
    large = encode(cv2.resize(pattern("grid", 9), (1600, 1200)), "JPEG")
    answer = api.call("classify/image", image=large, model=card["name"])
    assert (answer["label"], answer["image"]) == ("grid", {"width": 1600, "height": 1200})
    assert api.call("classify/image", image=large, model=copy) == answer
    assert api.call("classify/image", image=data.chelsea(), model=copy)["label"] is None
    assert api.call(f"models/{copy}/picture", "GET").std() > 20


def test_roi_chooses_what_is_classified(api, card):
    pair = np.hstack([cv2.resize(pattern(label, 9), (80, 80)) for label in ("bars", "discs")])
    assert api.call("classify/image", image=pair, model=card["name"], roi="80,0,80,80")["label"] == "discs"
    assert (api.call("classify/image", image=pair, model=card["name"], output="overlay") != pair).any()


def test_evaluation_gives_a_confusion_matrix_and_its_picture(api, card):
    job = api.finished(api.call(f"models/{card['name']}/evaluate", dataset=dataset([7, 8])))
    assert job["result"]["confusion"]["counts"] == [[2, 0, 0, 0], [0, 2, 0, 0], [0, 0, 2, 0]]
    red, green, _ = np.moveaxis(api.call(f"jobs/{job['id']}/picture", "GET").astype(int), 2, 0)
    assert (green > red + 100).any()
    assert not (red > green + 100).any()


def test_the_shipped_codebook_and_gist_put_like_images_near(api):
    images = data.brick()[:200, :200], data.brick()[300:, 300:], data.grass()[:200, :200]
    for route in ("describe/bow", "describe/gist"):
        first, like, unlike = (np.array(api.call(route, image=image)["vector"]) for image in images)
        assert np.linalg.norm(first - like) < 0.7 * np.linalg.norm(first - unlike)
        np.testing.assert_allclose(api.call(route, image=images[0], output="npz")["vector"], first)
    assert api.call("describe/gist", image=images[0], output="picture").any()
    drawn = api.call("describe/bow", image=np.zeros((200, 300), np.uint8), roi="150,0,150,200", output="overlay")
    assert drawn[:, 150:].any()
    assert not drawn[:, :150].any()


def test_the_shipped_eigenfaces_rebuild_a_face_better_than_grass(api, card):
    face, grass = (api.call("describe/eigen", image=image) for image in (face_of(0, 0), data.grass()[:48, :40]))
    assert face["distance"] < 0.5 < grass["distance"]
    arrays = api.call("describe/eigen", image=face_of(0, 0), components=7, output="npz")
    assert arrays["eigenimages"].shape == (7, *arrays["reconstruction"].shape)
    assert api.call("describe/eigen", image=face_of(0, 0), output="eigenimages").std() > 20
    assert "features=pca" in api.refusal("describe/eigen", image=face_of(0, 0), model=card["name"])[1]


def test_people_are_found_named_and_erased(api):
    name, astronaut = api.train("eigenfaces")["name"], data.astronaut()
    (face,) = api.call("classify/faces", image=astronaut[:256], model=name)["faces"]
    assert (face["label"], face["scores"]) == (None, [])

    api.call(f"models/{name}/examples", image=astronaut[:256], label="pilot", id="first")
    assert "No face" in api.refusal(f"models/{name}/examples", image=data.brick(), label="wall")[1]
    twins = np.hstack([astronaut[:256]] * 2)
    assert "several faces" in api.refusal(f"models/{name}/examples", image=twins, label="twins")[1]

    other = cv2.cvtColor(cv2.resize(face_of(0, 0), (120, 130)), cv2.COLOR_GRAY2RGB)
    other = cv2.seamlessClone(other, astronaut, np.full_like(other, 255), (224, 120), cv2.NORMAL_CLONE)
    group = np.hstack([turned(astronaut, 12, 0.8)[:300] // 2, other[:300]])
    known, *strangers = api.call("classify/faces", image=group, model=name)["faces"]
    assert known["label"] == "pilot"
    assert 130 < known["box"]["x"] < 210
    assert [stranger["label"] for stranger in strangers] == [None]
    assert api.call("classify/image", image=astronaut[40:200, 150:300], model=name)["label"] == "pilot"

    api.call(f"models/{name}/examples/first", "DELETE")
    assert api.call("classify/faces", image=group, model=name)["faces"][0]["scores"] == []
    assert "pilot" not in str(api.call(f"models/{name}", "GET"))


def test_a_removed_name_is_left_in_no_card_job_export_or_file(api, tmp_path_factory):
    files = {
        f"{who}/{seed}.png": face_of(n, seed) for n, who in enumerate(("Zoë Quill", "bystander")) for seed in (0, 1)
    }
    blank = np.zeros((40, 40), np.uint8)
    dataset = zipped(files | {"Zoë Quill/blank.png": blank, "Neverenrolled/torn.png": "no image"})
    name = api.train("eigenfaces", dataset=dataset, detect=False)["name"]
    job = api.finished(api.call(f"models/{name}/evaluate", dataset=dataset))

    def everything():
        export = zipfile.ZipFile(io.BytesIO(api.call(f"models/{name}/file", "GET"))).read("keensight.json")
        # Another process reads the database, since closing a file drops all of this one's locks on it.
        stored = subprocess.check_output(["cat", *tmp_path_factory.getbasetemp().glob("data*/keensight.sqlite*")])
        return b"".join([export, stored, *(api.send(route, "GET").content for route in ("jobs", "models"))])

    for label, word in (("Zoë Quill", b"Quill"), ("Neverenrolled", b"Neverenrolled")):
        assert word in everything()
        api.call(f"models/{name}/examples?label={label}", "DELETE")
        assert word not in everything()
    assert api.refusal(f"jobs/{job['id']}/picture", "GET")[0] == 404
    api.result(f"models/{name}/evaluate", dataset=zipped({"bystander/9.png": face_of(1, 9)}))
    assert "bystander" in api.send("jobs", "GET").text
    api.call(f"models/{name}", "DELETE")
    assert "bystander" not in api.send("jobs", "GET").text


def test_clusters_are_listed_on_the_card(api):
    groups = api.train("clusters", dataset=dataset(range(3)), features="hog")["data"]["clusters"]
    assert sorted(groups.values()) == [[f"{label}/{seed}.png" for seed in range(3)] for label in LABELS]


def test_an_eigenspace_serves_as_a_template(api):
    model = api.train("eigenspace", dataset=zipped({f"{seed}.png": face_of(0, seed) for seed in range(8)}))["name"]
    scene = data.camera().copy()
    scene[300:396, 350:430] = face_of(0, 99)
    (match,) = api.call("match/template", image=scene, model=model)["matches"]
    assert (match["box"]["x"], match["box"]["y"]) == pytest.approx((350, 300), abs=2)
