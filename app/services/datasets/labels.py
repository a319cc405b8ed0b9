"""Giving a dataset's images the labels that their folders or names say."""

import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePosixPath
from posixpath import commonpath

from app.services.datasets.images import SPLITS, Listed
from app.services.datasets.notes import Notes
from app.vision.core.errors import InputError
from app.vision.core.photos import Photo

_LONGEST_LABEL = 255


def tidy_label(label: str) -> str:
    """One spelling for each label, that any database can hold."""
    letters = (" " if unicodedata.category(letter) in ("Cc", "Cs") else letter for letter in label[:_LONGEST_LABEL])
    return unicodedata.normalize("NFC", "".join(letters)).strip()


def labelled_photos(images: Sequence[Listed], loose_allowed: bool, notes: Notes) -> list[Photo]:
    """A photo's label is its first folder inside any that wrap the whole dataset; a loose photo's is its name."""
    wrapper = PurePosixPath(commonpath([image.path.parent for image in images])).parts
    inner = [image.path.parent.parts[len(wrapper) :] for image in images]
    if not loose_allowed and not any(inner):
        if not wrapper:
            raise InputError("The dataset's images are in no folders; put each label's images in a folder of its name.")
        inner = [tuple(wrapper[-1:])] * len(images)
    splits = {folders[0] for folders in inner if folders}
    if all(len(folders) > 1 and folders[0].lower() in SPLITS for folders in inner if folders):
        for split in sorted(splits):
            notes.add("Folders used together, as one set", split)
        inner = [folders[1:] for folders in inner]
    photos = []
    for image, folders in zip(images, inner, strict=True):
        if folders or loose_allowed:
            name = "/".join(image.path.parts[len(wrapper) :])
            label = tidy_label(folders[0] if folders else image.path.stem) or "unnamed"
            photos.append(replace(image.photo, name=name, label=label))
        else:
            notes.add("Left out, as they are in no label's folder", image.path)
    return photos
