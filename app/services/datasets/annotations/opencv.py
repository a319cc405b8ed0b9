"""OpenCV's `info.dat`: on each line an image's path, a count, and that many boxes."""

import re
from collections.abc import Iterator, Sequence

from app.services.datasets.annotations.marks import Mark, Marked, blaming, having_suffix, lines_of, number
from app.services.datasets.files import File

_LINE = re.compile(r"(?P<path>.{1,1000}?\.[A-Za-z]\w{1,3})\s+(?P<count>\d+)(?P<boxes>\s[-\d.,\s]*)?")


def read_opencv(files: Sequence[File]) -> Iterator[Marked]:
    for file in having_suffix(files, ".dat", ".info", ".lst", ".txt"):
        lines = [(at, text.strip()) for at, text in enumerate(lines_of(file), 1) if text.strip() and text[0] != "#"]
        if any((found := _LINE.fullmatch(text)) and found["boxes"] for _, text in lines):
            for at, text in lines:
                with blaming(file, at):
                    yield _image(file, text)


def _image(file: File, text: str) -> Marked:
    if not (found := _LINE.fullmatch(text)):
        raise ValueError("expected a path, a count, and x y width height for each box")
    values = [number(value) for value in (found["boxes"] or "").split()]
    if len(values) != 4 * int(found["count"]):
        raise ValueError(f"{found['count']} boxes need {4 * int(found['count'])} numbers, and there are {len(values)}")
    boxes = zip(values[::4], values[1::4], values[2::4], values[3::4], strict=True)
    return Marked(file.path, (found["path"],), [Mark("", box) for box in boxes])
