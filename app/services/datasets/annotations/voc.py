"""Pascal VOC XML: one file for each image."""

from collections.abc import Iterator, Sequence
from xml.etree.ElementTree import Element

from app.services.datasets.annotations.marks import Mark, Marked, blaming, enclosing, is_set, number, xml_roots
from app.services.datasets.files import File


def read_voc(files: Sequence[File]) -> Iterator[Marked]:
    for file, root in xml_roots(files, "annotation"):
        with blaming(file):
            width, height = (number(root.findtext(f"size/{side}") or 0) for side in ("width", "height"))
            # The file's own name comes first, since `filename` goes stale when images are renamed.
            names = (file.path.name, (root.findtext("filename") or "").strip())
            yield Marked(file.path, names, [_mark(item) for item in root.findall("object")], (width, height))


def _mark(item: Element) -> Mark:
    sides = {side.tag: side.text for side in item.findall("bndbox/*")}
    box = enclosing([number(sides[side]) for side in ("xmin", "ymin", "xmax", "ymax")])
    return Mark(item.findtext("name") or "", box, is_set(item.findtext("difficult")))
