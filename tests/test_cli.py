import json
import os
import subprocess
import sys
import zipfile
from io import BytesIO

import numpy as np
import pytest
from PIL import Image

from app.cli import main
from tests.planted import target, targets_zip
from tests.support import encode, serving


@pytest.fixture
def keensight(tmp_path, monkeypatch, capsys):
    """Runs the command in a scratch folder, and gives its exit code or message, and its output."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("KEENSIGHT_DATA_DIR", str(tmp_path / "data"))

    def run(line):
        monkeypatch.setattr(sys, "argv", ["keensight", *line.split()])
        with pytest.raises(SystemExit) as exit:
            main()
        return exit.value.code, capsys.readouterr().out

    return run


@pytest.fixture
def photos(tmp_path):
    image = target(1)[0]
    for name, content in {
        "a/1.png": image,
        "a/2.png": b"junk",
        "a/notes.txt": b"",
        "b/1.png": image[10:],
        "part.png": image[40:90, 60:120],
    }.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(encode(content))


def test_lines_are_utf_8_in_any_locale(tmp_path, photos):
    (tmp_path / "part.png").rename(tmp_path / "按钮.png")
    command = [
        sys.executable,
        "-m",
        "app",
        "run",
        "match/template",
        tmp_path / "b",
        "--template",
        tmp_path / "按钮.png",
    ]
    environment = os.environ | {"PYTHONIOENCODING": "cp1252", "KEENSIGHT_DATA_DIR": str(tmp_path / "data")}
    assert json.loads(subprocess.check_output(command, env=environment))["matches"][0]["label"] == "按钮"


def test_a_bad_file_does_not_stop_the_rest(keensight, photos):
    code, output = keensight("run match/template a b --template part.png --limit 1")
    good, bad, shifted = map(json.loads, output.splitlines())
    assert code == 1 and bad["file"] == "a/2.png" and "not an image" in bad["error"]
    assert [(line["matches"][0]["label"], round(line["matches"][0]["box"]["y"])) for line in (good, shifted)] == [
        ("part", 40),
        ("part", 30),
    ]


def test_pictures_of_files_with_one_name_are_saved_apart(keensight, photos):
    code, output = keensight("run match/template a/1.png --output overlay b/1.png --template part.png --to out")
    assert code == 0
    assert [np.array(Image.open(json.loads(line)["saved"])).shape for line in output.splitlines()] == [
        (150, 200, 3),
        (140, 200, 3),
    ]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("run", "match/template"),
        ("run detect/objects a --model nothing", "no model called 'nothing'"),
        ("run detect/faces a --threshold 7", "`threshold`"),
        ("train hog nowhere --name x", "nowhere"),
        ("models import a/b part.png", "name"),
    ],
)
def test_mistakes_get_one_line(keensight, photos, line, words):
    message, output = keensight(line)
    assert words in message and not output


def test_a_running_server_sees_what_the_command_line_does(keensight, tmp_path):
    zipfile.ZipFile(BytesIO(targets_zip())).extractall(tmp_path / "train")
    (tmp_path / "test.zip").write_bytes(targets_zip(4, first_seed=50))
    with serving(tmp_path / "data", run_jobs=False) as api:
        assert json.loads(keensight("train hog train --name targets")[1])["classes"] == ["target"]
        assert len(api.call("detect/objects", image=target(77)[0], model="targets")["detections"]) == 1
        assert json.loads(keensight("evaluate targets test.zip --picture curve.png")[1])["recall"] == 1
        assert Image.open(tmp_path / "curve.png").width > 100
        for line in ("export targets file", "delete targets", "import again file"):
            assert keensight(f"models {line}")[0] == 0
        assert api.refusal("models/targets", "GET")[0] == 404
        assert api.call("models/again", "GET") in map(json.loads, keensight("models")[1].splitlines())
