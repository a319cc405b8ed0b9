"""Giving a dataset's images their boxes: from annotation files, or from `pos/` and `neg/` folders."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePosixPath

import numpy as np

from app.services.datasets.annotations import READERS
from app.services.datasets.annotations.marks import Mark, Marked, Row
from app.services.datasets.files import File
from app.services.datasets.images import Finder, Listed
from app.services.datasets.labels import tidy_label
from app.services.datasets.notes import Notes
from app.vision.core.errors import InputError
from app.vision.core.photos import Photo

_POSITIVE, _NEGATIVE = {"pos", "positive", "positives"}, {"neg", "negative", "negatives"}
_UNNAMED = "object"


def boxed_photos(files: Sequence[File], images: Sequence[Listed], notes: Notes) -> tuple[str, list[Photo]]:
    """The layout's name, and the photos."""
    finder = Finder(images)
    marks: dict[PurePosixPath, list[Mark] | None] = {}
    layouts = []
    for layout, read in READERS.items():
        found: dict[PurePosixPath, list[Mark] | None] = {}
        for marked in read(files):
            image = next(filter(None, (finder.find(name, marked.source) for name in marked.names)), None)
            if image is None:
                notes.add("Annotations with no readable image", f"{marked.names[-1] or '?'} in {marked.source}")
            elif image.path not in marks:  # an export may hold the same boxes in two formats
                new, old = _in_pixels(marked, image, notes), found.get(image.path, [])
                found[image.path] = None if new is None or old is None else list(dict.fromkeys(old + new))
        marks |= found
        layouts += [layout] if found else []
    if not layouts:
        return "pos and neg folders", _crops(images, notes)
    for image in images:
        if image.path not in marks:
            notes.add("Taken as background, as no annotation mentions them", image.path)
    kept = ((image.photo, marks.get(image.path, [])) for image in images)
    return " and ".join(layouts), [_with_marks(photo, own) for photo, own in kept if own is not None]


def with_classes(photos: Sequence[Photo], classes: Sequence[str]) -> list[Photo]:
    """Only the boxes of `classes`. One class names the boxes of a dataset that has no labels."""
    if len(classes) == 1 and {label for photo in photos for label in photo.box_labels} == {_UNNAMED}:
        return [replace(photo, box_labels=(classes[0],) * len(photo.boxes)) for photo in photos]

    def chosen(photo: Photo) -> Photo:
        rows = [row for row, label in enumerate(photo.box_labels) if label in classes]
        return replace(photo, boxes=photo.boxes[rows], box_labels=tuple(photo.box_labels[row] for row in rows))

    return [chosen(photo) for photo in photos]


def _crops(images: Sequence[Listed], notes: Notes) -> list[Photo]:
    photos = []
    for path, photo, _ in images:
        side = next((part.lower() for part in reversed(path.parts) if part.lower() in _POSITIVE | _NEGATIVE), None)
        if side is None:
            notes.add("Left out, as they are in neither pos/ nor neg/", path)
        else:
            marks = [Mark("", (0, 0, photo.width, photo.height))] if side in _POSITIVE else []
            photos.append(_with_marks(replace(photo, is_crop=True), marks))
    if not photos:
        raise InputError(
            f"The dataset has no annotations that match its images. Add {', '.join(READERS)}, "
            "or put crops in folders called pos and neg."
        )
    return photos


def _with_marks(photo: Photo, marks: Sequence[Mark]) -> Photo:
    wanted = [mark for mark in marks if not mark.ignored]
    return replace(
        photo,
        boxes=np.array([mark.box for mark in wanted], np.float64).reshape(-1, 4),
        box_labels=tuple(tidy_label(mark.label) or _UNNAMED for mark in wanted),
        ignored=np.array([mark.box for mark in marks if mark.ignored], np.float64).reshape(-1, 4),
    )


def _in_pixels(marked: Marked, image: Listed, notes: Notes) -> list[Mark] | None:
    """The marks on the upright image as it is now, or None if they were drawn on a different one."""
    width, height = image.photo.width, image.photo.height
    marks, stated = marked.marks, (1, 1) if marked.relative else marked.size
    if min(stated) <= 0:
        stated = (width, height)
    elif stated == (height, width) != (width, height):
        if image.orientation in (5, 6, 7, 8) and all(_fits(mark.box, *stated) for mark in marks):
            notes.add("Boxes turned with the image, as they were drawn before its EXIF rotation", image.path)
            marks = [mark._replace(box=_turned(mark.box, image.orientation, width, height)) for mark in marks]
        stated = (width, height)
    elif stated != (width, height) and not marked.relative:
        if abs(stated[0] / stated[1] / (width / height) - 1) > 0.02:
            notes.add("Left out, as their annotations are for an image of another shape", image.path)
            return None
        notes.add("Boxes scaled, as the image was resized after they were drawn", image.path)
    across, down = width / stated[0], height / stated[1]
    kept = []
    for mark in marks:
        x, y, box_width, box_height = box = _scaled(mark.box, across, down)
        if min(box_width, box_height) >= 1 and -box_width < x < width and -box_height < y < height:
            kept.append(mark._replace(box=box))
        else:
            notes.add("Boxes left out, as they are empty or wholly outside", image.path)
    return kept


def _scaled(box: Row, across: float, down: float) -> Row:
    return box[0] * across, box[1] * down, box[2] * across, box[3] * down


def _fits(box: Row, width: float, height: float) -> bool:
    return box[0] + box[2] <= width + 1 and box[1] + box[3] <= height + 1


def _turned(box: Row, orientation: object, width: int, height: int) -> Row:
    """Orientations 5 to 8 swap the axes, and then mirror one, both or neither."""
    y, x, box_height, box_width = box
    left = width - x - box_width if orientation in (6, 7) else x
    top = height - y - box_height if orientation in (7, 8) else y
    return left, top, box_width, box_height
