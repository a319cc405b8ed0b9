"""COCO JSON."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from app.services.datasets.annotations.marks import Mark, Marked, Row, blaming, enclosing, having_suffix, is_set, number
from app.services.datasets.files import File


def read_coco(files: Sequence[File]) -> Iterator[Marked]:
    for file in having_suffix(files, ".json"):
        with blaming(file):
            document = json.loads(file.read())
            if isinstance(document, dict) and {"images", "annotations"} <= document.keys():
                yield from _images(file, document)


def _images(file: File, document: dict[str, Any]) -> Iterator[Marked]:
    labels = {str(category["id"]): str(category["name"]) for category in document.get("categories") or ()}
    images = {
        str(image["id"]): Marked(
            file.path,
            (str(image["file_name"]),),
            [],
            (number(image.get("width") or 0), number(image.get("height") or 0)),
        )
        for image in document["images"]
    }
    if len(images) < len(document["images"]):
        raise ValueError("two images have the same id")
    for note in document["annotations"]:
        if "caption" in note:
            continue
        image_id, category = str(note["image_id"]), str(note.get("category_id", ""))
        unlisted = Marked(file.path, (f"the image with the id {image_id}",), [])
        ignored = is_set(note.get("iscrowd")) or is_set(note.get("ignore"))
        images.setdefault(image_id, unlisted).marks.append(Mark(labels.get(category, category), _box(note), ignored))
    yield from images.values()


def _box(note: dict[str, Any]) -> Row:
    if not note.get("bbox") and isinstance(note.get("segmentation"), list):
        return enclosing([number(value) for polygon in note["segmentation"] for value in polygon])
    x, y, width, height = map(number, note["bbox"][:4])
    return enclosing((x, y, x + width, y + height))  # a box dragged up or left has a negative size
