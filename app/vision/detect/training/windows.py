"""From the boxes that people drew to the windows, and the search, that will find such objects."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from app.vision.core.arrays import Array, Float64_1D, Float64_2D, Int64_1D
from app.vision.core.errors import InputError, LimitError
from app.vision.core.geometry import Box, intersections
from app.vision.core.photos import Photo
from app.vision.detect.sliding import MOST_WINDOWS, Search, Window
from app.vision.detect.training.learner import Recipe, TrainDetectorOptions

_LEAST_SIDE_PX = 4
_SPECK_PX = 24
_SMALL_PERCENTILE = 8
_ALLOWANCE = 0.9
_SHAPE_TOLERANCE = math.log(1.5)
"""Boxes of one area whose aspect ratios are this far apart have an intersection over union of 0.7."""
_LONGEST_ASPECT = 24


class Objects(NamedTuple):
    """The boxes to learn from, one row each."""

    photos: Int64_1D
    """Indices of their photos."""
    boxes: Float64_2D
    classes: Int64_1D

    def only(self, rows: Array) -> "Objects":
        return Objects(self.photos[rows], self.boxes[rows], self.classes[rows])

    @property
    def sizes_px(self) -> Float64_1D:
        return np.asarray(np.sqrt(self.boxes[:, 2] * self.boxes[:, 3]))

    @property
    def log_aspects(self) -> Float64_1D:
        return np.asarray(np.log(self.boxes[:, 2] / self.boxes[:, 3]))


def usable_objects(photos: Sequence[Photo]) -> tuple[Objects, list[str], list[str]]:
    """The objects that can be seen, their labels, and notes on the rest."""
    owners = np.repeat(np.arange(len(photos)), [len(photo.boxes) for photo in photos])
    boxes = np.concatenate([np.empty((0, 4)), *(photo.boxes for photo in photos)])
    names = np.array([label for photo in photos for label in photo.box_labels], str)
    limits = np.array([(photo.width, photo.height) for photo in photos]).reshape(-1, 2)[owners]
    visible = (np.minimum(boxes[:, :2] + boxes[:, 2:], limits) - boxes[:, :2].clip(0)).clip(0).prod(axis=1)
    thin = boxes[:, 2:].min(axis=1) < _LEAST_SIDE_PX
    outside = ~thin & (visible < boxes[:, 2:].prod(axis=1) / 2)
    notes = left_out(photos, owners[thin], f"under {_LEAST_SIDE_PX} pixels wide or high")
    notes += left_out(photos, owners[outside], "more than half outside the photo")
    usable = ~thin & ~outside
    if not usable.any():
        raise InputError(" ".join([*notes, "There is no box to learn from; annotate the objects, or check `classes`."]))
    labels, classes = np.unique(names[usable], return_inverse=True)
    if len(labels) > MOST_WINDOWS:
        raise LimitError(f"There are {len(labels)} classes, and the limit is {MOST_WINDOWS}; pick some with `classes`.")
    return Objects(owners[usable], boxes[usable], classes), labels.tolist(), notes


def left_out(photos: Sequence[Photo], owners: Int64_1D, reason: str) -> list[str]:
    """A note on the boxes in the photos at `owners`, if there are any."""
    names = [photos[index].name for index in np.unique(owners)]
    places = ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")
    return [f"Left out {len(owners)} of the boxes as {reason}, in {places}."] if names else []


def smallest_object_px(photos: Sequence[Photo], options: TrainDetectorOptions) -> float:
    """The square root of the area of the smallest objects to find. A few smaller boxes don't slow every search."""
    objects = usable_objects(photos)[0]
    classes = [objects.only(objects.classes == index) for index in np.unique(objects.classes)]
    if options.min_size:
        return options.min_size * min(math.exp(abs(np.median(each.log_aspects)) / 2) for each in classes)
    return _ALLOWANCE * min(_small_px(each.sizes_px) for each in classes)


def _small_px(sizes_px: Float64_1D) -> float:
    """Specks count only if they are common, since finding them takes enlarging every image."""
    is_speck = sizes_px < _SPECK_PX
    return float(np.percentile(sizes_px if is_speck.mean() > 0.25 else sizes_px[~is_speck], _SMALL_PERCENTILE))


def windows_for(objects: Objects, recipe: Recipe, most_shapes: int, with_context: bool) -> list[Window]:
    classes = np.unique(objects.classes).tolist()
    most_shapes = min(most_shapes, MOST_WINDOWS // len(classes))
    return [
        _window(label, log_aspect, recipe, with_context)
        for label in classes
        for log_aspect in _typical_shapes(objects.log_aspects[objects.classes == label], most_shapes)
    ]


def search_for(
    photos: Sequence[Photo], objects: Objects, recipe: Recipe, smallest_px: float, colour: bool, turn_deg: float
) -> Search:
    sides_px = np.array([max(photo.width, photo.height) for photo in photos])[objects.photos]
    return Search(
        colour=colour,
        cell_px=recipe.cell_px,
        scale_factor=recipe.scale_factor,
        first_scale=max(smallest_px / recipe.object_px, 0.25),
        first_scale_side_px=float(np.median(sides_px)),
        max_overlap=_usual_overlap(objects),
        turn_deg=turn_deg,
    )


def _typical_shapes(log_aspects: Float64_1D, most: int) -> list[float]:
    """The fewest aspect ratios, by k-medians, that leave nearly every box close to one of them."""
    log_aspects = log_aspects.clip(-math.log(_LONGEST_ASPECT), math.log(_LONGEST_ASPECT))
    for count in range(1, most + 1):
        centres = np.linspace(np.percentile(log_aspects, 5), np.percentile(log_aspects, 95), 2 * count + 1)[1::2]
        for _ in range(10):
            nearest = np.abs(log_aspects[:, None] - centres).argmin(axis=1)
            centres = np.array([np.median(log_aspects[nearest == index]) for index in np.unique(nearest)])
        if np.mean(np.abs(log_aspects[:, None] - centres).min(axis=1) <= _SHAPE_TOLERANCE) >= 0.92:
            break
    return [float(centre) for centre in centres]


def _window(label: int, log_aspect: float, recipe: Recipe, with_context: bool) -> Window:
    size = recipe.object_px * np.exp([log_aspect / 2, -log_aspect / 2])
    size *= max(1, 8 / size.min())
    cells = (size + 2 * with_context * recipe.context * recipe.object_px) / recipe.cell_px
    whole = np.maximum(cells.round(), 2) * recipe.cell_px
    size *= min(1, *(whole / size))
    return Window(label=label, width=whole[0], height=whole[1], box=Box.from_row([*(whole - size) / 2, *size]))


def _usual_overlap(objects: Objects) -> float:
    """How much of one another the objects of a class cover, but for the rarest cases."""
    covered = []
    for rows in np.split(np.arange(len(objects.photos)), np.flatnonzero(np.diff(objects.photos)) + 1):
        here = objects.only(rows[:300])
        shared = intersections(here.boxes, here.boxes) * (here.classes[:, None] == here.classes)
        np.fill_diagonal(shared, 0)
        covered.append(shared.max(axis=1) / here.sizes_px**2)
    return float(np.clip(np.percentile(np.concatenate(covered), 97) + 0.1, 0.4, 0.65))
