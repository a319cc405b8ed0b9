import io
import json
import unicodedata
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

from app.services.datasets.reading import read_dataset
from app.services.kind import Data
from app.settings import Settings
from app.vision.core.errors import InputError, LimitError
from tests.support import encode, zipped

PICTURE = np.random.default_rng(0).integers(0, 255, (100, 200), np.uint8)
BOX = [20, 10, 60, 40]


def coco(name="a.png", width=200, height=100, box=BOX, **note):
    return json.dumps(
        {
            "images": [{"id": 7, "file_name": name, "width": width, "height": height}],
            "categories": [{"id": 3, "name": "café"}],
            "annotations": [{"image_id": 7, "category_id": 3, "bbox": box, **note}],
        },
        ensure_ascii=False,
    )


def voc(name="a.png", xmin="20", more=""):
    return (
        f"<annotation><filename>{name}</filename><size><width>200</width><height>100</height></size>\n"
        f"<object><name>café</name>{more}<bndbox><xmin>{xmin}</xmin><ymin>10</ymin><xmax>80</xmax><ymax>50</ymax>"
        "</bndbox></object></annotation>"
    )


IMGLAB = (
    "<dataset><images><image file='img/a.png'><box top='10' left='20' width='60' height='40'><label>café</label></box>"
    "</image></images></dataset>"
)
LAYOUTS = {
    "coco": {"images/a.png": PICTURE, "annotations/instances.json": coco()},
    "coco polygon": {"a.png": PICTURE, "a.json": coco(box=[], segmentation=[[20, 10, 80, 20, 30, 50]])},
    "coco dragged backwards": {"a.png": PICTURE, "a.json": coco(box=["80", "50", "-60", "-40"])},
    "coco absolute path": {"x/a.png": PICTURE, "a.json": coco(r"C:\Users\me\A.PNG")},
    "coco before resizing": {"a.png": PICTURE, "a.json": coco("a.jpg", 400, 200, [40, 20, 120, 80])},
    "voc": {"JPEGImages/a.png": PICTURE, "Annotations/a.xml": voc(), "SegmentationClass/a.png": PICTURE},
    "voc stale name": {"a.png": PICTURE, "a.xml": voc("IMG_1.jpg")},
    "voc decimal comma": {"a.png": PICTURE, "a.xml": voc(xmin=" 20,0 ")},
    "imglab": {"img/a.png": PICTURE, "training.xml": IMGLAB},
    "yolo": {"images/a.png": PICTURE, "labels/a.txt": "1 .25 .3 .3 .4\n", "data.yaml": "names: [no, café]\n"},
    "yolo polygon": {"a.png": PICTURE, "a.txt": "0 .1 .1 .4 .2 .2 .5\n\n", "classes.txt": "café\n"},
    "yolo confidence": {"a.png": PICTURE, "a.txt": "4.0\t0,25\t0,3\t0,3\t0,4\t0,9", "d.yml": "names: {4: café}"},
    "two formats": {"a.png": PICTURE, "a.xml": voc(), "a.txt": "0 .2501 .3 .3 .4", "README.txt": "1 thing"},
    "info.dat": {"img/a b.png": PICTURE, "info.dat": "img/a b.png  1  20 10 60 40\n", "bg.txt": "img/c.png\n"},
}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("datasets") / "dataset.zip"

    def read(files, data=Data.BOXES, classes=(), **settings):
        path.write_bytes(files if isinstance(files, bytes) else zipped(files))
        with read_dataset({"dataset": path}, data, classes, Settings(**settings), lambda *_: None) as dataset:
            assert all(photo.read(False, 1).shape == (photo.height, photo.width) for photo in dataset.photos)
            return dataset

    return read


def from_windows(files):
    def text(content):
        return "\ufeff" + content.replace("\n", "\r\n") if isinstance(content, str) else content

    named = {f"My set #1/{path}".replace("/", "\\").replace(".png", ".PNG"): text(c) for path, c in files.items()}
    return named | {"My set #1\\Thumbs.db": b"\xd0\xcf", "desktop.ini": ""}


def from_macos(files):
    named = {unicodedata.normalize("NFD", f"été/{path}"): content for path, content in files.items()}
    return named | {f"__MACOSX/été/._{path}": b"\0\5" for path in files} | {"été/.DS_Store": b"\0"}


@pytest.mark.parametrize("saved", [dict, from_windows, from_macos])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_planted_box(read, layout, saved):
    dataset = read(saved(LAYOUTS[layout]), classes=["café"])
    (photo,) = dataset.photos
    assert photo.boxes.tolist() == [pytest.approx(BOX)] and photo.box_labels == ("café",)
    assert not any("Left out" in note for note in dataset.notes)


def test_utf8_names_without_the_flag(read):
    file = zipped({"cafXX/a.png": PICTURE, "tea/a.png": PICTURE}).replace(b"cafXX", "café".encode())
    assert [photo.label for photo in read(file, Data.LABELS).photos] == ["café", "tea"]


@pytest.mark.parametrize("annotation", [{"a.json": coco(iscrowd=1)}, {"a.xml": voc(more="<difficult>1</difficult>")}])
def test_crowds_and_difficult_boxes_count_neither_way(read, annotation):
    (photo,) = read({"a.png": PICTURE} | annotation).photos
    assert not len(photo.boxes) and photo.ignored.tolist() == [BOX]


def test_splits_with_the_same_file_names_keep_their_own_boxes(read):
    files = {"images/train/a.png": PICTURE, "images/val/a.png": PICTURE, "images/val/b.png": PICTURE}
    files |= {"labels/train/a.txt": "0 .5 .5 .1 .1", "labels/val/a.txt": "1 .5 .5 .1 .1"}
    dataset = read(files | {"labels/train/b.txt": "2 .5 .5 .1 .1"})
    assert [photo.box_labels for photo in dataset.photos] == [("0",), ("1",), ()]


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
def test_boxes_drawn_before_exif_rotation_follow_the_object(read, orientation):
    stored = np.zeros((100, 200), np.uint8)
    stored[10:50, 20:80] = 255
    exif = Image.Exif()
    exif[0x0112] = orientation
    file = encode(stored, exif=exif)
    upright = ImageOps.exif_transpose(Image.open(io.BytesIO(file)))
    left, top, right, bottom = upright.getbbox()
    assert read({"a.png": file, "a.json": coco()}).photos[0].boxes.tolist() == [[left, top, right - left, bottom - top]]


def test_nothing_is_dropped_silently(read):
    files = {"a.png": PICTURE, "a.xml": voc(), "gone.xml": voc("gone.png"), "plain.png": PICTURE}
    dataset = read(files | {"cut.png": encode(PICTURE)[:500], "b.png": PICTURE, "b.xml": voc("b.png", xmin="80")})
    assert [photo.name for photo in dataset.photos] == ["a.png", "b.png", "plain.png"]
    for name in ("gone.png", "cut.png", "plain.png", "b.png"):
        assert name in " ".join(dataset.notes)


def test_crops(read):
    dataset = read({"cars/pos/1.png": PICTURE, "cars/Neg/1.png": PICTURE}, classes=["car"])
    assert [(p.is_crop, p.boxes.tolist(), p.box_labels) for p in dataset.photos] == [
        (True, [], ()),
        (True, [[0, 0, 200, 100]], ("car",)),
    ]


@pytest.mark.parametrize("saved", [dict, from_windows, from_macos])
@pytest.mark.parametrize("split", ["", "train/"])
def test_a_folder_per_label_in_natural_order(read, saved, split):
    files = {f"{split}{path}.png": PICTURE for path in ("mug/10", "mug/2", "cup/side/1")} | {"README.md": "#"}
    photos = read(saved(files), Data.LABELS).photos
    assert [(photo.label, photo.name.lower()) for photo in photos] == [
        ("cup", "cup/side/1.png"),
        ("mug", "mug/2.png"),
        ("mug", "mug/10.png"),
    ]


def test_an_empty_folder_is_named(read):
    files = {"pets/": b"", "pets/cat/": b"", "pets/cat/1.png": PICTURE, "pets/dog/": b"", "pets/dog/.DS_Store": b""}
    assert read(files, Data.LABELS).notes == ["Empty folders (1): pets/dog."]


def test_loose_items_are_labelled_by_name(read):
    photos = read({"covers/Vol. 1.png": PICTURE, "covers/Emma.png": PICTURE}, Data.ITEMS).photos
    assert [photo.label for photo in photos] == ["Emma", "Vol. 1"]


def test_a_folder_reads_as_its_zip(tmp_path):
    zipfile.ZipFile(io.BytesIO(zipped(LAYOUTS["yolo"]))).extractall(tmp_path)
    with read_dataset({"dataset": tmp_path}, Data.BOXES, (), Settings(), lambda *_: None) as dataset:
        assert dataset.summary == {"layout": "YOLO txt", "images": 1, "per_class": {"café": 1}}


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (b"not a zip", "not a zip"),
        ({"notes.txt": "hello"}, "no image"),
        ({"a.png": PICTURE}, "no annotations"),
        ({"a.png": PICTURE, "a.txt": "0 .5 .5 .1 .1\n0 50 30 60 40"}, "a.txt, line 2.*not pixels"),
        ({"a.png": PICTURE, "a.txt": "3 .5 .5 .1 .1", "classes.txt": "cat"}, "class 3"),
        ({"a.png": PICTURE, "a.json": coco()[:-9]}, "a.json"),
        ({"a.png": PICTURE, "a.json": coco(box=[1, 2, "NaN", 4])}, "NaN"),
        ({"a.png": PICTURE, "a.xml": '<!DOCTYPE a [<!ENTITY e SYSTEM "b.txt">]>' + voc("&e;")}, "a.xml"),
        ({"a.png": PICTURE, "info.dat": "a.png 2 1 1 9 9"}, "line 1.*8 numbers"),
        ({"x/a.png": PICTURE, "y/a.png": PICTURE, "a.xml": voc()}, "could describe"),
    ],
)
def test_what_cannot_be_used_is_explained(read, files, message):
    with pytest.raises(InputError, match=message):
        read(files)


def test_an_unknown_class_lists_the_known(read):
    with pytest.raises(InputError, match=r"'cafe'.*café"):
        read(LAYOUTS["coco"], classes=["cafe"])


def test_the_unpacked_size_is_limited(read):
    with pytest.raises(LimitError):
        read(LAYOUTS["coco"], max_dataset_gb=1e-6)


@given(st.sampled_from(list(LAYOUTS)), st.integers(0, 300), st.integers(0, 5), st.text('0-.e,"<>[]{}: \n', max_size=4))
def test_damaged_annotations_give_boxes_or_a_message(read, layout, position, removed, added):
    def damaged(text):
        at = position % len(text)
        return text[:at] + added + text[at + removed :]

    files = {
        path: damaged(content) if isinstance(content, str) else content for path, content in LAYOUTS[layout].items()
    }
    try:
        assert all(np.isfinite(p.boxes).all() and (p.boxes[:, 2:] >= 1).all() for p in read(files).photos)
    except InputError as error:
        assert len(str(error)) > 20
