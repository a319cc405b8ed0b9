"""Windows cut from the photos and described: what a learner is fitted to."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from app.vision.core.arrays import Array, Float64_1D, Int64_1D, Pixels
from app.vision.core.cpu import spread
from app.vision.core.photos import Photo
from app.vision.detect.sliding import Search, Window
from app.vision.detect.training.augment import placement, weathered
from app.vision.detect.training.learner import Recipe, TrainDetectorOptions
from app.vision.detect.training.scenes import is_cropped, pyramid_of
from app.vision.detect.training.windows import Objects

_BATCH = 128
_LEAST_POSITIVES = 400
_SHAPE_SPREAD = 0.45
"""How far, in the logarithm of the aspect ratio, a window borrows examples of other shapes."""
_SHARE_FROM_SCENES, _MOST_WORTH = 0.3, 8


class Samples(NamedTuple):
    features: Array
    folds: Int64_1D

    def outside(self, fold: int | None) -> Array:
        return self.features if fold is None else self.features[self.folds != fold]


@dataclass(frozen=True)
class Plan:
    """What is settled before any sample is cut."""

    recipe: Recipe
    describe: Callable[[Array], Array]
    options: TrainDetectorOptions
    labels: list[str]
    windows: list[Window]
    search: Search

    def patch_size(self, window: Window) -> tuple[int, int]:
        return window.width + 2 * self.recipe.border_px, window.height + 2 * self.recipe.border_px

    def random(self, *purpose: int) -> np.random.Generator:
        """A stream of its own for each purpose, so that the order in which threads run changes nothing."""
        return np.random.default_rng([self.options.seed, *purpose])


def in_batches(describe: Callable[[Array], Array], patches: Sequence[Pixels] | Array) -> Array:
    first = describe(np.array(patches[:1]))
    features = np.empty((len(patches), *first.shape[1:]), first.dtype)

    def describe_batch(start: int) -> None:
        features[start : start + _BATCH] = describe(np.array(patches[start : start + _BATCH]))

    spread(describe_batch, range(0, len(patches), _BATCH))
    return features


def positives(plan: Plan, photos: Sequence[Photo], objects: Objects, folds: Int64_1D) -> list[Samples]:
    """For each window, varied copies of the objects of its class and about its shape. `folds` are the photos'."""
    worth = worths(photos, objects)
    copies = np.column_stack([_copies(plan, objects, worth, window) for window in plan.windows])

    def cut(photo: int) -> list[list[Pixels]]:
        rows, random = np.arange(*np.searchsorted(objects.photos, [photo, photo + 1])), plan.random(0, photo)
        finest_scale = objects.only(rows).sizes_px.min() / plan.recipe.object_px / 1.2
        pyramid = pyramid_of(photos[photo], plan.search.colour, finest_scale)
        variation, patches = plan.options.variation, []
        for window, counts in zip(plan.windows, copies[rows].T, strict=True):
            boxes = objects.boxes[rows.repeat(counts)]
            places = [placement(box, window, plan.recipe, variation, random) for box in boxes]
            views = (pyramid.warped(place, *plan.patch_size(window)) for place in places)
            patches.append([weathered(view, window, variation, random) for view in views])
        return patches

    used = np.unique(objects.photos[copies.any(axis=1)])
    samples = []
    for window, by_photo in zip(plan.windows, zip(*spread(cut, used.tolist()), strict=True), strict=True):
        owners = used.repeat([len(each) for each in by_photo])
        patches = [patch for each in by_photo for patch in each]
        if _faces_both_ways(plan, patches, owners) if plan.options.mirror is None else plan.options.mirror:
            flips = plan.random(1, window.label).random(len(patches)) < 0.5
            patches = [patch[:, ::-1] if flip else patch for patch, flip in zip(patches, flips, strict=True)]
        samples.append(Samples(in_batches(plan.describe, patches), folds[owners]))
    return samples


def apportioned(count: float, weights: Array) -> Int64_1D:
    """Whole numbers in proportion to `weights`, which add up to `count`."""
    return np.asarray(np.diff((weights.cumsum() * count / weights.sum()).round(), prepend=0), np.int64)


def worths(photos: Sequence[Photo], objects: Objects) -> Float64_1D:
    """A few objects in whole scenes count for more among many crops, since they are as a search will meet them."""
    cropped = np.array([is_cropped(photo) for photo in photos])[objects.photos]
    fair = _SHARE_FROM_SCENES / (1 - _SHARE_FROM_SCENES) * cropped.sum() / max((~cropped).sum(), 1)
    return np.where(cropped, 1.0, np.clip(fair, 1, _MOST_WORTH))


def _copies(plan: Plan, objects: Objects, worth: Float64_1D, window: Window) -> Int64_1D:
    """How many times each object is to be cut for a window."""
    recipe = plan.recipe
    misfits = (objects.log_aspects - np.log(window.box.width / window.box.height)) / _SHAPE_SPREAD
    weights = (objects.classes == window.label) * (np.exp(-(misfits**2) / 2) + 0.02)
    wanted = min(max(weights.sum() * recipe.copies, _LEAST_POSITIVES), recipe.most_positives / len(plan.windows))
    return apportioned(wanted, weights * worth)


def _faces_both_ways(plan: Plan, patches: list[Pixels], owners: Int64_1D) -> bool:
    """Whether an example's nearest neighbour from another photo is often a mirrored one. For text it seldom is."""
    step = 1 + len(patches) // 300
    patches, owners = patches[::step], owners[::step]
    plain, mirrored = (
        in_batches(plan.describe, [patch[:, ::way] for patch in patches]).reshape(len(patches), -1).astype(np.float32)
        for way in (1, -1)
    )
    centre, same_photo = (plain.mean(axis=0) + mirrored.mean(axis=0)) / 2, owners[:, None] == owners
    plain, mirrored = plain - centre, mirrored - centre
    to_plain, to_mirrored = (
        np.where(same_photo, np.inf, (other**2).sum(axis=1) - 2 * plain @ other.T).min(axis=1)
        for other in (plain, mirrored)
    )
    return bool(np.mean(to_mirrored < to_plain) > 0.3)
