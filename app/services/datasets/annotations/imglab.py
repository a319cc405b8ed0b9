"""dlib's imglab XML."""

from collections.abc import Iterator, Sequence
from xml.etree.ElementTree import Element

from app.services.datasets.annotations.marks import Mark, Marked, blaming, is_set, number, xml_roots
from app.services.datasets.files import File


def read_imglab(files: Sequence[File]) -> Iterator[Marked]:
    for file, root in xml_roots(files, "dataset"):
        with blaming(file):
            for image in root.findall("images/image"):
                size = number(image.get("width", 0)), number(image.get("height", 0))
                yield Marked(file.path, (image.attrib["file"],), [_mark(box) for box in image.findall("box")], size)


def _mark(box: Element) -> Mark:
    x, y, width, height = (number(box.attrib[side]) for side in ("left", "top", "width", "height"))
    ignored = is_set(box.get("ignore")) or is_set(box.get("difficult"))
    return Mark(box.findtext("label") or "", (x, y, width, height), ignored)
