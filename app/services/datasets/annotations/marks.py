"""What every annotation reader gives, and the small things that they share."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import PurePosixPath
from typing import NamedTuple
from xml.etree.ElementTree import Element

from defusedxml.ElementTree import fromstring

from app.services.datasets.files import File
from app.vision.core.errors import InputError, LimitError

Row = tuple[float, float, float, float]

_LARGEST_FILE_MB = 500


class Mark(NamedTuple):
    label: str
    """Empty if the format has no labels."""
    box: Row
    ignored: bool = False


class Marked(NamedTuple):
    """What one annotation file says about one image."""

    source: PurePosixPath
    names: tuple[str, ...]
    """What it calls the image, likeliest first."""
    marks: list[Mark]
    size: tuple[float, float] = (0, 0)
    """The width and height that it says the image has, if it says."""
    relative: bool = False
    """Whether boxes are in shares of the image's sides."""


@contextmanager
def blaming(file: File, line: int | None = None) -> Iterator[None]:
    """A broken annotation stops the job: its image would otherwise be taken for background."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # the parsers, and any wrong shape in what they give
        place = f"{file.path}, line {line}," if line else file.path
        cause = f"it has no {error}" if isinstance(error, KeyError) else error
        raise InputError(f"{place} can't be read as annotations: {cause}. Fix or remove it.") from None


def having_suffix(files: Sequence[File], *suffixes: str) -> list[File]:
    chosen = [file for file in files if file.path.suffix.lower() in suffixes]
    for file in chosen:
        if file.size_bytes > _LARGEST_FILE_MB * 1e6:
            raise LimitError(f"{file.path} is over the limit of {_LARGEST_FILE_MB} MB; split it.")
    return chosen


def lines_of(file: File) -> list[str]:
    return file.read().decode("utf-8-sig", errors="replace").splitlines()


def xml_roots(files: Sequence[File], tag: str) -> Iterator[tuple[File, Element]]:
    for file in having_suffix(files, ".xml"):
        with blaming(file):
            root = fromstring(file.read().lstrip())
        if root.tag == tag:
            yield file, root


def number(value: object) -> float:
    """Some tools write numbers as text, and some with their locale's decimal comma."""
    parsed = float(str(value).replace(",", "."))
    if not math.isfinite(parsed) or abs(parsed) > 1e9:
        raise ValueError(f"{value} is not a usable number")
    return parsed


def is_set(flag: object) -> bool:
    return str(flag).strip().lower() in ("1", "true")


def enclosing(coordinates: Sequence[float]) -> Row:
    """The box round x, y, x, y, ..."""
    xs, ys = coordinates[::2], coordinates[1::2]
    return min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)
