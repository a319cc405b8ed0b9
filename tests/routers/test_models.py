import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from app.services.library import Library
from app.services.store.schema import metadata
from app.settings import Settings
from tests.support import encode, eventually, serving
from tests.tampering import repacked
from tests.vision.detect.viola_jones.made_up import DARK_SQUARE_XML, dark_squares

IMAGE = encode(dark_squares((40, 60, 40)))
FINDS_NOTHING_XML = DARK_SQUARE_XML.replace(b"<stageThreshold>0.5", b"<stageThreshold>9")


def found(api, model):
    return len(api.call("detect/objects", image=IMAGE, model=model)["detections"])


@pytest.fixture(scope="module")
def exported(api):
    api.call("models/original", "PUT", file=DARK_SQUARE_XML)
    return api.call("models/original/file", "GET")


def test_import_list_export_and_delete(api, exported):
    card = api.call("models/copy", "PUT", file=exported)
    assert card == api.call("models/original", "GET") | {"name": "copy"}
    assert card in api.call("models", "GET")["models"] and found(api, "copy") == 1
    api.call("models/copy", "DELETE")
    assert api.refusal("models/copy", "DELETE")[0] == api.refusal("detect/objects", image=IMAGE, model="copy")[0] == 404


def test_a_taken_name_needs_replace(api):
    api.call("models/taken", "PUT", file=DARK_SQUARE_XML)
    assert api.refusal("models/taken", "PUT", file=FINDS_NOTHING_XML)[0] == 409
    assert api.refusal("models/taken", "PUT", file=b"junk", replace=True)[0] == 422
    assert found(api, "taken") == 1
    api.call("models/taken", "PUT", file=FINDS_NOTHING_XML, replace=True)
    assert found(api, "taken") == 0


def test_shipped_models_cannot_be_changed(api):
    assert api.call("models/faces", "GET")["shipped"]
    assert api.refusal("models/faces", "PUT", file=DARK_SQUARE_XML, replace=True)[0] == 409
    assert api.refusal("models/faces", "DELETE")[0] == 409
    assert not api.call("models/my-faces", "PUT", file=api.call("models/faces/file", "GET"))["shipped"]


@pytest.mark.parametrize("name", [".hidden", "a b", "é", "x" * 65, "a%0A"])
def test_odd_names_are_refused(api, name):
    assert api.refusal(f"models/{name}", "PUT", file=DARK_SQUARE_XML)[0] == 422


def test_every_answer_during_replacement_is_from_one_model_or_the_other(api):
    api.call("models/swapped", "PUT", file=DARK_SQUARE_XML)

    def step(turn):
        if turn % 4:
            return found(api, "swapped")
        api.call("models/swapped", "PUT", file=FINDS_NOTHING_XML if turn % 8 else DARK_SQUARE_XML, replace=True)

    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(step, range(160))) == {0, 1, None}


def test_models_survive_a_restart_and_a_damaged_one_is_reported(tmp_path):
    with serving(tmp_path, run_jobs=False) as api:
        api.call("models/broken", "PUT", file=DARK_SQUARE_XML)
        (blob,) = (tmp_path / "blobs").iterdir()
        for _ in range(2):
            api.call("models/whole", "PUT", file=DARK_SQUARE_XML, replace=True)
    blob.write_bytes(blob.read_bytes()[:100])
    with serving(tmp_path, run_jobs=False) as api:
        assert found(api, "whole") == 1
        eventually(lambda: api.http.get("/readyz").json()["damaged_models"] == 1)
        assert "'broken' can't be loaded" in api.refusal("detect/objects", image=IMAGE, model="broken")[1]
        for name in ("broken", "whole"):
            api.call(f"models/{name}", "DELETE")
        assert api.http.get("/readyz").json()["damaged_models"] == 0
    assert not list((tmp_path / "blobs").iterdir())


def test_a_damaged_shipped_file_leaves_the_others(tmp_path, exported):
    (tmp_path / "good.keensight").write_bytes(exported)
    (tmp_path / "bad.keensight").write_bytes(exported[:200])
    library = Library(Settings(data_dir=tmp_path), shipped_folder=tmp_path)
    library.store.database.migrate()
    assert [card.name for card in library.cards()] == ["good"] and list(library.damaged) == ["bad"]


def test_the_migrations_give_the_schema(tmp_path):
    database = Library(Settings(data_dir=tmp_path)).store.database
    database.migrate()
    with database.transaction() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_a_newer_format_says_so(api, exported):
    newer = repacked(
        exported, lambda files: {"keensight.json": json.dumps(json.loads(files["keensight.json"]) | {"format": 2})}
    )
    assert "newer" in api.refusal("models/newer", "PUT", file=newer)[1]
