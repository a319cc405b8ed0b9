"""What earlier versions stored still opens, and gives the answers that were planted in it."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from random import Random

import pytest

from app.services.kinds import KINDS
from tests.planted import cover, silhouette, target
from tests.support import serving
from tests.tampering import tampered
from tests.vision.detect.viola_jones.made_up import dark_squares

FORMAT_1 = Path(__file__).parent / "fixtures" / "format-1"
TAMPERINGS = 20
TARGET, STAR = target(3)[0], silhouette("star", 1)
ANSWERS = {
    "hog": ("detect/objects", TARGET, '"label":"target"'),
    "cascade": ("detect/objects", TARGET, '"label":"target"'),
    "fragments": ("detect/objects", TARGET, '"label":"target"'),
    "viola-jones": ("detect/objects", dark_squares((40, 60, 40)), '"label":"object"'),
    "yunet": ("detect/objects", TARGET, '"detections"'),
    "template": ("match/template", TARGET, '"label":"part"'),
    "golden": ("match/golden", TARGET, '"passed":true'),
    "gallery": ("match/gallery", cover(1), '"label":"cover1"'),
    "pca-sift": ("describe/pca-sift", TARGET, '"descriptors":[['),
    "codebook": ("describe/bow", TARGET, '"counts":[['),
    "eigenspace": ("describe/eigen", STAR, '"coefficients":['),
    "face-basis": ("describe/eigen", STAR, '"coefficients":['),
    "classifier": ("classify/image", STAR, '"scores":[{"label":"star"'),
    "eigenfaces": ("classify/image", STAR, '"scores":[{"label":"star"'),
    "shapes": ("classify/shapes", STAR, '"scores":[{"label":"star"'),
    "clusters": ("classify/image", STAR, '"scores":[{"label"'),
}


@pytest.mark.parametrize("kind", KINDS)
def test_a_format_1_model_of_each_kind_opens_answers_and_exports_again(api, kind):
    name = f"format-1-{kind}"
    card = api.call(f"models/{name}", "PUT", file=(FORMAT_1 / "models" / f"{kind}.keensight").read_bytes())
    assert card["kind"] == kind
    assert api.call(f"models/{name}", "PUT", file=api.call(f"models/{name}/file", "GET"), replace=True) == card
    if KINDS[kind].picture:
        assert api.call(f"models/{name}/picture", "GET").std() > 0
    if kind != "vocabulary":  # only trainers take one, and the gallery has its own copy
        route, image, planted = ANSWERS[kind]
        assert planted in api.send(route, image=image, model=name).text


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("kind", ANSWERS)
def test_a_tampered_model_is_refused_or_runs(api, kind):
    exported, random = (FORMAT_1 / "models" / f"{kind}.keensight").read_bytes(), Random(0)
    route, image, _ = ANSWERS[kind]
    refusals = 0
    for _ in range(TAMPERINGS):
        answer = api.send("models/tampered", "PUT", file=tampered(exported, random), replace=True)
        refusals += answer.status_code == 422
        if answer.status_code != 422:
            assert api.send(route, image=image, model="tampered").status_code in (200, 413, 422)
            assert api.send("models/tampered/picture", "GET").status_code in (200, 404, 413, 422)
    assert refusals


def test_a_format_1_data_folder_opens_whole(tmp_path):
    shutil.copytree(FORMAT_1 / "data" / "blobs", tmp_path / "blobs")
    with closing(sqlite3.connect(tmp_path / "keensight.sqlite")) as database:
        database.executescript((FORMAT_1 / "data" / "keensight.sql").read_text(encoding="utf-8"))
    with serving(tmp_path, run_jobs=False) as api:
        assert api.call("detect/objects", image=dark_squares((40, 60, 40)), model="squares")["detections"]
        assert api.call("match/template", image=TARGET, model="part")["matches"][0]["label"] == "part"
        (match,) = api.call("match/gallery", image=cover(7), model="shelf")["matches"]
        assert (match["id"], match["label"], match["metadata"]) == ("item/7", "café", {"price": 12})
        assert [(job["model"], job["status"]) for job in api.call("jobs", "GET")["jobs"]] == [("part", "succeeded")]
