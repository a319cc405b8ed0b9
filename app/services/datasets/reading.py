"""From a zip or a folder to the photos that a trainer takes, with an account of what was left out."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

from app.services.datasets.boxes import boxed_photos, with_classes
from app.services.datasets.files import File, Source, opened
from app.services.datasets.images import Listed, readable_images
from app.services.datasets.labels import labelled_photos
from app.services.datasets.notes import Notes
from app.services.kind import Data
from app.settings import Settings
from app.vision.core.errors import InputError
from app.vision.core.model import Progress
from app.vision.core.photos import Photo

_MOST_LISTED = 200


class Dataset(NamedTuple):
    photos: list[Photo]
    summary: dict[str, Any]
    notes: list[str]


@contextmanager
def read_dataset(
    sources: Mapping[str, Source], data: Data, classes: Sequence[str], settings: Settings, progress: Progress
) -> Iterator[Dataset]:
    """`sources` has the `dataset`, and perhaps `backgrounds`. Photos can be read until the block ends."""
    notes = Notes()
    photos: list[Photo] = []
    summary: dict[str, Any] = {}
    with _noted_in_errors(notes), ExitStack() as stack:
        for field, source in sources.items():
            files = stack.enter_context(opened(source, settings, notes))
            if not (images := readable_images(files, settings, notes, progress)):
                raise InputError(f"`{field}` holds no image that we can read.")
            if field == "dataset":
                chosen, facts = _annotated(files, images, data, classes, notes)
            else:
                chosen, facts = [image.photo for image in images], {field: len(images)}
            photos += chosen
            summary |= facts
        yield Dataset(photos, summary, notes.sentences())


@contextmanager
def _noted_in_errors(notes: Notes) -> Iterator[None]:
    """What was left out is often why there is too little to train on."""
    try:
        yield
    except InputError as error:
        raise type(error)(" ".join([str(error), *notes.sentences()])) from None


def _annotated(
    files: Sequence[File], images: Sequence[Listed], data: Data, classes: Sequence[str], notes: Notes
) -> tuple[list[Photo], dict[str, Any]]:
    if data is Data.IMAGES:
        return [image.photo for image in images], {"images": len(images)}
    if data is Data.BOXES:
        layout, every = boxed_photos(files, images, notes)
        photos = with_classes(every, classes) if classes else every
    else:
        layout, every = "a folder per label", labelled_photos(images, data is Data.ITEMS, notes)
        photos = [photo for photo in every if not classes or photo.label in classes]
    counts = _label_counts(photos)
    if missing := [name for name in classes if name not in counts]:
        present = ", ".join(list(_label_counts(every))[:_MOST_LISTED])
        raise InputError(f"The dataset has no class {missing[0]!r}; its classes are: {present}.")
    per_class = dict(sorted(counts.most_common(_MOST_LISTED)))
    return photos, {"layout": layout, "images": len(photos), "per_class": per_class}


def _label_counts(photos: Sequence[Photo]) -> Counter[str]:
    return Counter(label for photo in photos for label in (*photo.box_labels, photo.label) if label)
