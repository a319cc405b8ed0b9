"""Learning silhouettes from a few examples of each."""

from collections.abc import Sequence
from itertools import count
from typing import Literal, Self

import numpy as np
from pydantic import JsonValue, model_validator

from app.vision.classify.shapes.model import MOST_EXAMPLES, SURELY_ALIKE, THRESHOLD, Examples, Nearness, ShapeModel
from app.vision.classify.shapes.traits import Traits
from app.vision.core.cpu import spread
from app.vision.core.errors import InputError, LimitError
from app.vision.core.model import Progress, Trained
from app.vision.core.photos import Photo
from app.vision.learn.classifiers.calibration import Fence, fit_sharpness
from app.vision.learn.classifiers.fitting import fit_classifier
from app.vision.learn.classifiers.rule import RuleOptions

_NEIGHBOURS, _MOST_LISTED = 6, 20


class TrainShapesOptions(RuleOptions):
    compare: Literal["auto", "outline", "features", "structure"] = "auto"
    """`outline` is the most accurate, and `auto` chooses it unless `classifier` is set, which decides from `features`.
    `structure` compares upright parts and their arrangement, and forgives their proportions."""
    mirror: bool = True
    """`outline`: whether a mirror image is the same shape. Unset it to tell a left part from a right one."""
    use_size: bool = False
    """Set it to tell like shapes apart by their size in pixels, if the camera is fixed."""

    @model_validator(mode="after")
    def _rule_has_features(self) -> Self:
        if self.compare in ("outline", "structure") and self.sets_a_rule:
            raise ValueError("`classifier`, `priors` and `costs` are for `compare=features`; leave one of them out")
        return self

    @property
    def sets_a_rule(self) -> bool:
        return self.classifier != "auto" or bool(self.priors or self.costs)


def train_shapes(photos: Sequence[Photo], options: TrainShapesOptions, progress: Progress) -> Trained:
    """Learn to name silhouettes, at any angle and size, from a folder of examples for each."""
    if len(photos) > MOST_EXAMPLES:
        raise LimitError(f"The dataset has {len(photos):,} images, and the limit for shapes is {MOST_EXAMPLES:,}.")
    done = count(1)

    def measure(photo: Photo) -> Traits | None:
        progress(0.6 * next(done) / len(photos), "Measuring the shapes")
        return Traits.of_whole(photo.read(False, 1))

    measured = list(zip(photos, spread(measure, photos), strict=True))
    blank = [photo.name for photo, traits in measured if not traits]
    notes = [f"Left out {len(blank)} ({', '.join(blank[:_MOST_LISTED])}), as they are blank."] if blank else []
    labels = [photo.label for photo, traits in measured if traits]
    if not labels:
        raise InputError("Every image is blank; each must show one shape on a plain background.")
    names, owners = np.unique(labels, return_inverse=True)
    compare = options.compare if options.compare != "auto" else "features" if options.sets_a_rule else "outline"
    examples = Examples(
        outlines=np.concatenate([traits.outlines for _, traits in measured if traits]),
        features=np.concatenate([traits.features for _, traits in measured if traits]),
        owners=owners.astype(np.int32),
        compare=compare,
        mirror=options.mirror,
        use_size=options.use_size,
    )
    progress(0.6, "Comparing each shape with the others")
    if compare == "features":
        rule, quality = fit_classifier(examples.standardised(examples.features), labels, options)
        return Trained(ShapeModel(labels=names.tolist(), examples=examples, rule=rule), quality, notes)
    nearness, quality = _calibrated(examples, options.null_rate)
    return Trained(ShapeModel(labels=names.tolist(), examples=examples, nearness=nearness), quality, notes)


def _calibrated(examples: Examples, null_rate: float) -> tuple[Nearness, dict[str, JsonValue]]:
    """By leaving each example out in turn. A shape is known if it is about as near to one as they are to each other."""
    farthest = SURELY_ALIKE[examples.compare]
    sharpness, reaches = 10 / farthest, np.ones(len(examples.owners))
    has_fellow = np.bincount(examples.owners)[examples.owners] > 1
    if not has_fellow.any():
        return Nearness(reaches=reaches, sharpness=sharpness, fence=Fence(least=-farthest, width=farthest / 12)), {}
    comparisons = examples.compared(Traits(examples.outlines, examples.features), skip_self=True)
    room = np.array([np.sort(each.distances)[:_NEIGHBOURS].mean() for each in comparisons]).clip(farthest)
    reaches = np.sqrt(room / np.median(room), dtype=np.float64).clip(0.6, 1.6)
    likeness = examples.likeness(comparisons, reaches)[has_fellow]
    owners = examples.owners[has_fellow]
    farthest = max(farthest, -(1.1 + 2 / len(owners)) * float(np.quantile(likeness.max(axis=1), null_rate)))
    if likeness.shape[1] > 1:
        sharpness = max(fit_sharpness(likeness, owners)[0], 4 / farthest)
    nearness = Nearness(reaches=reaches, sharpness=sharpness, fence=Fence(least=-farthest, width=farthest / 12))
    scores = nearness.scores(likeness)
    return nearness, {
        "accuracy": float(np.mean(scores.argmax(axis=1) == owners)),
        "null_rate": float(np.mean(scores.max(axis=1) < THRESHOLD)),
        "held_out": len(owners),
    }
