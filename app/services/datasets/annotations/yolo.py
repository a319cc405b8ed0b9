"""YOLO text files, one for each image: a class and a box or a polygon on each line, in shares of the image's sides."""

import re
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

import yaml

from app.services.datasets.annotations.marks import Mark, Marked, blaming, enclosing, having_suffix, lines_of, number
from app.services.datasets.files import File

_NUMBERS = re.compile(r"\s*\d[-+\d.,eE\s]*")
_NAME_LISTS = ("classes.txt", "obj.names", "classes.names", "_darknet.labels")
_FARTHEST_OUTSIDE = 3  # in image sides; anything larger must be pixels


class _Legend(NamedTuple):
    names: dict[int, str]
    has_keypoints: bool = False


def read_yolo(files: Sequence[File]) -> Iterator[Marked]:
    legends = _legends(files)
    texts = having_suffix(files, ".txt")
    other_stems = {file.path.stem.casefold() for file in files if file.path.suffix.lower() != ".txt"}
    for file in texts:
        if file.path.name.lower() in _NAME_LISTS:
            continue
        lines = [(at, text) for at, text in enumerate(lines_of(file), 1) if text.strip() and text[0] != "#"]
        looks_like_boxes = any(_NUMBERS.fullmatch(text) and len(text.split()) >= 5 for _, text in lines)
        if not looks_like_boxes and not (legends and file.path.stem.casefold() in other_stems):
            continue
        legend = next((legends[folder] for folder in file.path.parents if folder in legends), None)
        marks = []
        for at, text in lines:
            with blaming(file, at):
                marks.append(_mark(text, legend or next(iter(legends.values()), _Legend({}))))
        yield Marked(file.path, (file.path.name,), marks, relative=True)


def _mark(text: str, legend: _Legend) -> Mark:
    index, *values = map(number, text.split())
    if len(values) in (4, 5) or legend.has_keypoints:  # a fifth value is a confidence
        x, y, width, height = values[:4]
        box = (x - width / 2, y - height / 2, width, height)
    elif len(values) >= 6 and len(values) % 2 == 0:
        box = enclosing(values)
    else:
        raise ValueError("expected a class, then x y width height or the corners of a polygon")
    if max(map(abs, box)) > _FARTHEST_OUTSIDE:
        raise ValueError("coordinates must be shares of the image's sides, from 0 to 1, and not pixels")
    if legend.names and index not in legend.names:
        raise ValueError(f"the class {index:g} is not among the {len(legend.names)} that the dataset names")
    return Mark(legend.names.get(int(index), f"{index:g}"), box)


def _legends(files: Sequence[File]) -> dict[PurePosixPath, _Legend]:
    """The class names, by the folder that gives them."""
    legends = {}
    for file in having_suffix(files, ".txt", ".names", ".labels"):
        if file.path.name.lower() in _NAME_LISTS:
            legends[file.path.parent] = _Legend(dict(enumerate(name for name in lines_of(file) if name.strip())))
    for file in having_suffix(files, ".yaml", ".yml"):
        with blaming(file):
            document = yaml.load(file.read(), yaml.BaseLoader)  # which leaves a class called "no" as text
            if isinstance(document, dict) and isinstance(names := document.get("names"), list | dict):
                pairs = names.items() if isinstance(names, dict) else enumerate(names)
                by_index = {int(index): name.strip() for index, name in pairs}
                legends[file.path.parent] = _Legend(by_index, "kpt_shape" in document)
    return legends
