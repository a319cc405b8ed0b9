"""A dataset's images: checking that each can be read, and finding the one that an annotation means."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import count
from pathlib import PurePosixPath
from typing import NamedTuple

from app.services.datasets.files import File, tidy_path
from app.services.datasets.notes import Notes
from app.services.decoding import ImageFile, check_file_size
from app.settings import Settings
from app.vision.core.arrays import Pixels
from app.vision.core.cpu import spread
from app.vision.core.errors import InputError
from app.vision.core.images import Cutout
from app.vision.core.model import Progress
from app.vision.core.photos import Photo

_TEXT_SUFFIXES = {".txt", ".json", ".xml", ".yaml", ".yml", ".dat", ".info", ".lst", ".names", ".labels", ".data"}
_TEXT_SUFFIXES |= {".md", ".csv", ".cache", ".xsl"}
_MASK_FOLDERS = {"SegmentationClass", "SegmentationObject"}  # Pascal VOC's, which hold no photos


class Listed(NamedTuple):
    path: PurePosixPath
    photo: Photo
    orientation: object
    """Its EXIF orientation."""


def may_be_image(file: File) -> bool:
    return file.path.suffix.lower() not in _TEXT_SUFFIXES and _MASK_FOLDERS.isdisjoint(file.path.parts)


def readable_images(files: Sequence[File], settings: Settings, notes: Notes, progress: Progress) -> list[Listed]:
    """Each is decoded once, as small as its format allows, so that a damaged one can't stop training half way."""
    candidates = list(filter(may_be_image, files))
    done = count(1)

    def check(file: File) -> Listed | InputError:
        progress(next(done) / len(candidates), f"Reading {len(candidates)} images")
        name = str(file.path)

        def read(colour: bool, scale: float) -> Pixels:
            return ImageFile(name, file.read(), settings).pixels(colour, scale)

        def read_cutout() -> Cutout:
            return ImageFile(name, file.read(), settings).cutout(True, name)

        try:
            check_file_size(name, file.size_bytes, settings)
            image = ImageFile(name, file.read(), settings)
            image.pixels(colour=False, scale=0.1)
        except InputError as error:
            return error.with_traceback(None)
        photo = Photo(name, image.size.width, image.size.height, read, read_cutout=read_cutout)
        return Listed(file.path, photo, image.orientation)

    outcomes = spread(check, candidates)
    for outcome in outcomes:
        if isinstance(outcome, InputError):
            notes.add("Left out, as they can't be read", str(outcome).rpartition(";")[0])
    return [outcome for outcome in outcomes if isinstance(outcome, Listed)]


class Finder:
    """Annotations name images by stale, absolute or partial paths, in any case, and often with another suffix."""

    def __init__(self, images: Sequence[Listed]) -> None:
        self._by_path = {image.path: image for image in images}
        self._by_stem: defaultdict[str, list[Listed]] = defaultdict(list)
        for image in images:
            self._by_stem[image.path.stem.casefold()].append(image)

    def find(self, name: str, source: PurePosixPath) -> Listed | None:
        """The image that the annotation file at `source` calls `name`."""
        wanted = tidy_path(name)
        if exact := self._by_path.get(source.parent / wanted):
            return exact
        candidates = self._by_stem.get(wanted.stem.casefold()) or self._by_stem.get(wanted.name.casefold(), [])
        likeness = [_likeness(image.path, wanted, source) for image in candidates]
        highest = max(likeness, default=())
        best = [image for image, score in zip(candidates, likeness, strict=True) if score == highest]
        if len(best) > 1:
            raise InputError(f"{source} could describe {best[0].path} or {best[1].path}; rename or remove one.")
        if best and _other_split(best[0].path, source):
            return None
        return next(iter(best), None)


SPLITS = {"train", "training", "val", "valid", "validation", "test", "testing"}


def _other_split(path: PurePosixPath, source: PurePosixPath) -> bool:
    """When train/1.jpg is missing, its boxes must not land on test/1.jpg."""
    ours, theirs = ({part.lower() for part in each.parts} & SPLITS for each in (path, source))
    return bool(ours and theirs and not ours & theirs)


def _likeness(path: PurePosixPath, wanted: PurePosixPath, source: PurePosixPath) -> tuple[int, ...]:
    folders = path.parent.parts
    return (
        sum(folder in wanted.parts for folder in folders),
        sum(folder in source.parts for folder in folders),
        sum(folder in re.split(r"[-_. ]", source.name) for folder in folders),  # instances_train.json and train/
        path.name.casefold() == wanted.name.casefold(),
        -len(folders),
    )
