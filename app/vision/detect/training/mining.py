"""Negatives: random windows at first, and then the ones that the detector so far takes for objects."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from app.vision.core.arrays import Bool_1D, Float64_2D, Int64_1D, Pixels
from app.vision.core.cpu import spread
from app.vision.core.geometry import intersections, overlaps
from app.vision.core.photos import Photo
from app.vision.detect.objects import DetectOptions
from app.vision.detect.sliding import Hits, SlidingDetector, framed, object_boxes
from app.vision.detect.training.augment import BLURRED_SHARE, GREY_SHARE
from app.vision.detect.training.samples import Plan, Samples, apportioned, in_batches
from app.vision.detect.training.scenes import mirrored, pyramid_of

_MOST_OVERLAP = 0.3
"""A window whose box has more intersection over union with an object of its class is no negative."""
_CANDIDATES = 3
"""Times the negatives wanted; the hardest of them are kept."""


class Scene(NamedTuple):
    photo: Photo
    fold: int


class _Negative(NamedTuple):
    margin: float
    patch: Pixels
    fold: int


def affordable(plan: Plan, scenes: Sequence[Scene], random: np.random.Generator) -> list[Scene]:
    """As many of the scenes, chosen at random, as one round may search."""
    order = random.permutation(len(scenes))
    areas = np.array([scenes[index].photo.width * scenes[index].photo.height for index in order])
    costs = areas * (1 / plan.search.first_scale**2 + 1 / 16)  # decoding takes time even when it is reduced
    return [scenes[index] for index in order[costs.cumsum() - costs < plan.recipe.mining_px]]


def negatives(
    plan: Plan, scenes: Sequence[Scene], detector: SlidingDetector | None, round_index: int, merged: bool = False
) -> list[Samples | None]:
    """New negatives for each window, hardest first; None for a window that has none.

    They are single windows, or if `merged` the candidates that neighbouring ones make together.
    """
    scenes = affordable(plan, scenes, plan.random(2, round_index))
    wanted = max(plan.recipe.negatives_per_round // len(plan.windows), 100)
    areas = np.array([scene.photo.width * scene.photo.height for scene in scenes])
    quotas = apportioned(wanted * (_CANDIDATES if detector else 1), areas)
    work = [(scene, quota, index) for index, (scene, quota) in enumerate(zip(scenes, quotas, strict=True)) if quota]
    samples: list[Samples | None] = []
    for by_scene in zip(*spread(partial(_mine, plan, detector, round_index, merged), work), strict=True):
        hardest = sorted((one for found in by_scene for one in found), key=lambda one: -one.margin)[:wanted]
        folds = np.array([one.fold for one in hardest])
        samples.append(Samples(in_batches(plan.describe, [one.patch for one in hardest]), folds) if hardest else None)
    return samples


def _mine(
    plan: Plan, detector: SlidingDetector | None, round_index: int, merged: bool, work: tuple[Scene, int, int]
) -> list[list[_Negative]]:
    (photo, fold), quota, index = work
    random = plan.random(3, round_index, index)
    if plan.options.mirror and round_index % 2:
        photo = mirrored(photo)
    # Each round searches between the scales of the last, where there are new mistakes to find.
    shift = plan.search.scale_factor ** random.random()
    finest_scale = plan.search.finest_scale(photo.width, photo.height)
    # Positives are sometimes grey or blurred, so negatives must be too, or that would be taken for a sign of an object.
    blur_px = random.uniform(0.6, 1.6) * (random.random() < BLURRED_SHARE * plan.options.variation)
    pyramid = pyramid_of(photo, plan.search.colour and random.random() > GREY_SHARE, finest_scale, blur_px)
    if detector:
        scales = detector.scales(photo.width, photo.height, DetectOptions())
        hits = detector.hits(pyramid, [scale * shift for scale in scales])
        hits = detector.merged(hits) if merged else hits
    else:
        hits = _random_windows(plan, photo, finest_scale, 3 * quota, random)
    labels = np.array([window.label for window in plan.windows])[hits.windows]
    hardest = np.argsort(-hits.margins, kind="stable")
    hardest = hardest[_is_background(photo, plan.labels, hits.boxes, labels)[hardest]]
    found = []
    for number, window in enumerate(plan.windows):
        own = hits.only(hardest[hits.windows[hardest] == number][:quota])
        patches = pyramid.views(framed(plan.windows, own, plan.recipe.border_px), *plan.patch_size(window))
        if plan.search.colour and not pyramid.has_colour:
            patches = patches[..., None].repeat(3, axis=3)
        found.append([_Negative(margin, patch, fold) for margin, patch in zip(own.margins, patches, strict=True)])
    return found


def _random_windows(plan: Plan, photo: Photo, finest_scale: float, each: int, random: np.random.Generator) -> Hits:
    windows = np.arange(len(plan.windows)).repeat(each)
    sizes = np.array([(window.width, window.height) for window in plan.windows])[windows]
    coarsest = ((photo.width, photo.height) / sizes).min(axis=1)
    scales = finest_scale * np.maximum(coarsest / finest_scale, 1) ** random.random(len(windows)) ** 2
    covered = sizes * scales[:, None]
    corners = random.random(sizes.shape) * ((photo.width, photo.height) - covered / 3) - covered / 3  # may stick out
    boxes = object_boxes(
        np.array([window.box.row for window in plan.windows])[windows], np.column_stack([corners, scales])
    )
    return Hits(boxes, random.random(len(windows)), windows)


def _is_background(photo: Photo, labels: list[str], boxes: Float64_2D, classes: Int64_1D) -> Bool_1D:
    """Objects of other classes are background, and so is a part of an object, or an object badly framed."""
    drawn = np.array([labels.index(label) if label in labels else -1 for label in photo.box_labels])
    background = np.ones(len(boxes), bool)
    for rows in np.array_split(np.arange(len(boxes)), 1 + len(boxes) * (len(drawn) + len(photo.ignored)) // 10**6):
        on_object = (overlaps(boxes[rows], photo.boxes) > _MOST_OVERLAP) & (classes[rows, None] == drawn)
        ignored = intersections(boxes[rows], photo.ignored) > _MOST_OVERLAP * boxes[rows, 2:3] * boxes[rows, 3:]
        background[rows] = ~on_object.any(axis=1) & ~ignored.any(axis=1)
    return background
