"""Training a verifier: linear SVMs that tell fresh copies of the examples from the cascade's own false candidates."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import cv2
import numpy as np

from app.vision.core.arrays import Array, Int8_4D, Uint8_2D
from app.vision.core.geometry import Box
from app.vision.describe.channels import GREY_CHANNELS
from app.vision.describe.parts import SIDE_PX, learn_words, part_features, squares_of, tint_features
from app.vision.detect.sliding import SlidingDetector, Window
from app.vision.detect.training.mining import negatives
from app.vision.detect.training.samples import Plan, in_batches, positives
from app.vision.detect.training.trainer import Course
from app.vision.detect.verifier import Rules, Verifier
from app.vision.learn.linear_svm import fit_linear_svm

_LEAST_SAMPLES = 500
"""Of each side, for each window."""
_PARTS_COST, _TINTS_COST = 0.25, 0.03
"""The SVMs' C, for features whose variances add up to 1."""
_PARTS_WEIGHT, _TINTS_WEIGHT = 3.3, 1.0
"""In the cascade's margins. Tints count for less: they change with the light, and other things share them."""
_SHARE_OF_SAMPLES = 0.75
"""Of what the cascade had, since these rows are longer."""


def train_verifier(detector: SlidingDetector, course: Course) -> Verifier | None:
    """None if the detector makes too few mistakes to learn from."""
    plan = _plan(course.plan)
    searches = [negatives(plan, course.scenes, detector, search, merged=True) for search in range(2)]
    found = [[each.features for each in by_search if each] for by_search in zip(*searches, strict=True)]
    if min(sum(map(len, each)) for each in found) < _LEAST_SAMPLES:
        return None
    bad = [np.concatenate(each) for each in found]
    good = [each.features for each in positives(plan, course.photos, course.objects, course.folds)]
    random = plan.random(7)
    words = learn_words(np.concatenate(good), random)
    sides = list(zip(good, bad, strict=True))
    by_parts = _rules(partial(part_features, words=words), sides, _PARTS_COST, _PARTS_WEIGHT, random)
    sides = [_tinted(*each, random) for each in sides]
    enough = min(len(each[0]) for each in sides) >= _LEAST_SAMPLES
    by_tints = _rules(tint_features, sides, _TINTS_COST, _TINTS_WEIGHT, random) if enough else None
    return Verifier(words=words, by_parts=by_parts, by_tints=by_tints, mirror=bool(plan.options.mirror))


def _plan(cascades: Plan) -> Plan:
    """The cascade's plan, with windows of the verifier's size, any colour that there is, and other random copies."""
    recipe, options = cascades.recipe, cascades.options
    windows = [_of_verifiers_area(window) for window in cascades.windows]
    recipe = replace(
        recipe,
        object_px=max(math.sqrt(window.box.width * window.box.height) for window in windows),
        cell_px=3,
        border_px=0,
        most_positives=round(_SHARE_OF_SAMPLES * recipe.most_positives),
        negatives_per_round=round(_SHARE_OF_SAMPLES * recipe.most_negatives / 2),
    )
    return replace(
        cascades,
        recipe=recipe,
        describe=_squares,
        options=options.model_copy(update={"seed": options.seed + 1}),
        windows=windows,
        search=cascades.search.model_copy(update={"colour": options.colour}),
    )


def _of_verifiers_area(window: Window) -> Window:
    zoom = SIDE_PX / math.sqrt(window.width * window.height)
    size = np.rint(zoom * np.array([window.width, window.height]))
    box = np.multiply(window.box.row, np.tile(size / (window.width, window.height), 2))
    return Window(label=window.label, width=size[0], height=size[1], box=Box.from_row(box))


def _squares(patches: Array) -> Int8_4D:
    return squares_of(np.array([cv2.resize(patch, (SIDE_PX, SIDE_PX)) for patch in patches]))


def _tinted(good: Int8_4D, bad: Int8_4D, random: np.random.Generator) -> tuple[Int8_4D, Int8_4D]:
    """The samples in colour. As many of each side, so that colour is evidence only, and its absence means nothing."""
    good, bad = (side[np.ptp(side[..., GREY_CHANNELS:], axis=(1, 2, 3)) > 0] for side in (good, bad))
    count = min(len(good), len(bad))
    return random.permutation(good)[:count], random.permutation(bad)[:count]


def _rules(
    describe: Callable[[Int8_4D], Uint8_2D],
    sides: list[tuple[Int8_4D, Int8_4D]],
    cost: float,
    weight: float,
    random: np.random.Generator,
) -> Rules:
    """`sides` has each window's positives and negatives."""
    fits = []
    for each in sides:
        good, bad = (in_batches(describe, side) for side in each)
        variance = float(good[:: 1 + len(good) // 1000].var(axis=0).sum())
        fits.append(fit_linear_svm(good, bad, cost / (variance + 1), random))
    weights, biases = (np.array(column, np.float32) * np.float32(weight) for column in zip(*fits, strict=True))
    return Rules(weights=weights, biases=biases)
