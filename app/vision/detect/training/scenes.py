"""Photos as training walks through them: dealt into folds, crops pasted into sheets, decoded no larger than needed."""

import threading
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import cv2
import numpy as np

from app.vision.core.arrays import Float64_2D, Pixels
from app.vision.core.images import as_grey, as_rgb
from app.vision.core.photos import Photo
from app.vision.core.pyramid import Pyramid

_SHEET_PX = 512
_CROP_PX = 128
_LONGEST_RUN = 10
_REMEMBERED_BYTES = 128 << 20


def remembering(photos: Sequence[Photo]) -> list[Photo]:
    """The same photos, of which the first to be decoded are kept, since every round reads them again."""
    images: dict[tuple[Photo, bool, float], Pixels] = {}
    spare_bytes, lock = _REMEMBERED_BYTES, threading.Lock()

    def read(photo: Photo, colour: bool, scale: float) -> Pixels:
        nonlocal spare_bytes
        if (image := images.get((photo, colour, scale))) is None:
            image = photo.read(colour, scale)
            with lock:
                if image.nbytes <= spare_bytes:
                    images[photo, colour, scale], spare_bytes = image, spare_bytes - image.nbytes
        return image

    return [replace(photo, read=partial(read, photo)) for photo in photos]


def pyramid_of(photo: Photo, colour: bool, finest_scale: float, blur_px: float = 0) -> Pyramid:
    """In the photo's own coordinates, with the detail that views at `finest_scale` need; always RGB if `colour`."""
    image = photo.read(colour, min(1, 1 / finest_scale))
    if blur_px:
        image = cv2.GaussianBlur(image, (0, 0), min(blur_px * finest_scale * image.shape[1] / photo.width, 4))
    return Pyramid(as_rgb(image) if colour else as_grey(image), (photo.width, photo.height))


def has_colour(photos: Sequence[Photo]) -> bool:
    """Whether most objects come in colour. If only backgrounds did, a learner would take colour for background."""
    boxed = [photo for photo in photos if len(photo.boxes)]
    return bool(np.mean([is_in_colour(photo) for photo in boxed[:: 1 + len(boxed) // 9]]) >= 0.5)


def is_in_colour(photo: Photo) -> bool:
    thumbnail = photo.read(True, 0.1)
    return bool(thumbnail.ndim == 3 and np.ptp(thumbnail[::4, ::4], axis=2).max() > 12)


def is_cropped(photo: Photo) -> bool:
    """Whether it shows little but its object."""
    return photo.is_crop or max(photo.width, photo.height) <= _CROP_PX


def mirrored(photo: Photo) -> Photo:
    def flipped(boxes: Float64_2D) -> Float64_2D:
        return np.column_stack([photo.width - boxes[:, 0] - boxes[:, 2], boxes[:, 1:]])

    def read(colour: bool, scale: float) -> Pixels:
        return cv2.flip(photo.read(colour, scale), 1)

    return replace(photo, read=read, boxes=flipped(photo.boxes), ignored=flipped(photo.ignored))


def dealt(photos: Sequence[Photo], folds: int) -> dict[Photo, int]:
    """Each photo's fold. Classes are spread evenly; neighbours by name, often near copies, mostly stay together."""
    alike = defaultdict(list)
    for photo in sorted(photos, key=lambda photo: photo.name):
        alike[frozenset(photo.box_labels)].append(photo)
    fold_of: dict[Photo, int] = {}
    for first_fold, group in enumerate(alike.values(), start=1):
        run = min(1 + len(group) // (5 * folds), _LONGEST_RUN)
        fold_of |= {photo: (first_fold + place // run) % folds for place, photo in enumerate(group)}
    return fold_of


def as_scenes(photos: Sequence[Photo], random: np.random.Generator) -> list[Photo]:
    """Photos to search. A crop alone has few windows to offer; side by side, they have as many as a real scene.

    Background crops are searched alone too, or every negative would have a seam in it.
    """
    crops = [photo for photo in photos if _fits_sheet(photo)]
    scenes = [photo for photo in photos if not (_fits_sheet(photo) and len(photo.boxes))]
    placed: list[tuple[Photo, int, int]] = []
    x = y = row_height = 0
    for crop in (crops[index] for index in random.permutation(len(crops))):
        if x + crop.width > _SHEET_PX:
            x, y, row_height = 0, y + row_height, 0
        if y + crop.height > _SHEET_PX:
            scenes.append(_sheet(placed))
            placed, x, y, row_height = [], 0, 0, 0
        placed.append((crop, x, y))
        x, row_height = x + crop.width, max(row_height, crop.height)
    return [*scenes, _sheet(placed)] if placed else scenes


def _fits_sheet(photo: Photo) -> bool:
    return photo.is_crop and max(photo.width, photo.height) <= _SHEET_PX // 2


def _sheet(placed: list[tuple[Photo, int, int]]) -> Photo:
    width, height = np.max([(x + crop.width, y + crop.height) for crop, x, y in placed], axis=0).tolist()
    return Photo(
        name=f"{placed[0][0].name} and other crops",
        width=width,
        height=height,
        read=partial(_paste, placed, width, height),
        boxes=np.concatenate([crop.boxes + np.array([x, y, 0, 0]) for crop, x, y in placed]),
        box_labels=tuple(label for crop, _, _ in placed for label in crop.box_labels),
        is_crop=True,
    )


def _paste(placed: list[tuple[Photo, int, int]], width: int, height: int, colour: bool, _scale: float) -> Pixels:
    sheet = np.full((height, width, 3) if colour else (height, width), 128, np.uint8)
    for crop, x, y in placed:
        sheet[y : y + crop.height, x : x + crop.width] = (as_rgb if colour else as_grey)(crop.read(colour, 1))
    return sheet
