"""Training a sliding-window detector, whatever the learner: plan, cut positives, fit and mine in turn, calibrate."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from app.vision.core.arrays import Int64_1D
from app.vision.core.cpu import spread
from app.vision.core.errors import InputError
from app.vision.core.model import Progress, Trained
from app.vision.core.photos import Photo
from app.vision.detect.sliding import SlidingDetector
from app.vision.detect.training.augment import greatest_turn_deg
from app.vision.detect.training.learner import Learner, Lesson, TrainDetectorOptions
from app.vision.detect.training.mining import Scene, affordable, negatives
from app.vision.detect.training.samples import Plan, Samples, positives
from app.vision.detect.training.scenes import as_scenes, dealt, has_colour, remembering
from app.vision.detect.training.windows import (
    Objects,
    left_out,
    search_for,
    smallest_object_px,
    usable_objects,
    windows_for,
)

_SET_ASIDE_ONE_IN = 7
_LEAST_SHARE_OF_WINDOW = 0.6
"""Objects smaller than this share of the smallest that is searched for would teach only blur."""


class Course(NamedTuple):
    """What a detector learned from, for a second stage to learn from too."""

    plan: Plan
    photos: Sequence[Photo]
    folds: Int64_1D
    objects: Objects
    scenes: list[Scene]


@dataclass
class _Pupil:
    """One window's samples, and what it has learned so far."""

    number: int
    examples: int
    positives: Samples
    negatives: Samples
    mistakes: int = 0
    """How many negatives were mined."""
    scorer: Any = None
    round: int = 0
    """In which the scorer was fitted."""


def train_detector(
    photos: Sequence[Photo],
    learner: Learner[Any],
    options: TrainDetectorOptions,
    progress: Progress,
    second_stage: Callable[[Any, Course], SlidingDetector] | None = None,
) -> Trained:
    """`second_stage` improves the detector before it is measured. It is for recipes of one fold."""
    recipe, photos = learner.recipe, remembering(photos)
    plan, objects, notes = _plan(photos, learner, options)
    fold_count = recipe.folds if recipe.folds > 1 else _SET_ASIDE_ONE_IN
    fold_of = dealt(photos, fold_count)
    folds = np.array([fold_of[photo] for photo in photos])
    by_fold = [as_scenes([p for p in photos if fold_of[p] == fold], plan.random(4)) for fold in range(fold_count)]
    scenes = [Scene(photo, fold) for fold, in_fold in enumerate(by_fold) for photo in in_fold]
    judges = _judging_folds(objects, folds, range(recipe.folds))
    set_aside = judges if recipe.folds == 1 else []
    objects = objects.only(~np.isin(folds[objects.photos], set_aside))
    taught = [scene for scene in scenes if scene.fold not in set_aside]

    progress(0.02, f"Cutting out {len(objects.boxes)} objects")
    pupils = _pupils(plan, objects, positives(plan, photos, objects, folds), negatives(plan, taught, None, 0))
    detector = _bootstrap(plan, learner, pupils, taught, notes, progress)
    if second_stage:
        progress(0.8, "Fitting a verifier")
        pupils.clear()  # to make room for its samples
        detector = second_stage(detector, Course(plan, photos, folds, objects, taught))

    progress(0.9, "Measuring on photos that it has not seen")
    unseen = _refits(plan, learner, pupils, judges) if recipe.folds > 1 else dict.fromkeys(set_aside, detector)
    tried = affordable(plan, [scene for scene in scenes if scene.fold in unseen], plan.random(5))
    if not any(len(scene.photo.boxes) for scene in tried):
        notes.append("Too few photos have boxes to set any aside, so quality is unmeasured and the threshold a guess.")
        tried = []
    elif set_aside:
        notes.append(f"One photo in {fold_count} was set aside, to measure quality and choose the threshold.")
    else:
        notes.append(f"Quality and the threshold come from {fold_count}-fold cross-validation.")
    model, quality = learner.finished(detector, [(unseen[scene.fold], scene.photo) for scene in tried])
    return Trained(model, quality, notes)


def _plan(
    photos: Sequence[Photo], learner: Learner[Any], options: TrainDetectorOptions
) -> tuple[Plan, Objects, list[str]]:
    recipe = learner.recipe
    objects, labels, notes = usable_objects(photos)
    smallest_px = smallest_object_px(photos, options)
    least_px = _LEAST_SHARE_OF_WINDOW * min(smallest_px, recipe.object_px)
    small = objects.sizes_px < least_px
    small &= np.isin(objects.classes, objects.classes[~small])  # a class keeps all of its boxes rather than none
    notes += left_out(photos, objects.photos[small], f"smaller than {least_px:.0f} pixels square")
    objects = objects.only(~small)
    if all(photo.is_crop and len(photo.boxes) for photo in photos):
        notes.append(
            "Every photo is a crop of an object, so expect false detections in real scenes; add `backgrounds`."
        )
    with_context = np.mean([photos[index].is_crop for index in objects.photos]) < 0.5
    windows = windows_for(objects, recipe, options.shapes, bool(with_context))
    colour = options.colour and recipe.uses_colour and has_colour(photos)
    turn_deg = min(greatest_turn_deg(window, options.variation) for window in windows)
    search = search_for(photos, objects, recipe, smallest_px, colour, turn_deg)
    return Plan(recipe, learner.describe, options, labels, windows, search), objects, notes


def _judging_folds(objects: Objects, folds: Int64_1D, candidates: range) -> list[int]:
    """The folds that every class can do without."""
    classes = set(objects.classes)
    return [fold for fold in candidates if set(objects.classes[folds[objects.photos] != fold]) == classes]


def _pupils(plan: Plan, objects: Objects, good: list[Samples], bad: list[Samples | None]) -> list[_Pupil]:
    pupils = []
    for number, window in enumerate(plan.windows):
        if (background := bad[number]) is None:
            raise InputError("The objects fill the photos, so nothing shows what is not one; add some backgrounds.")
        pupils.append(_Pupil(number, int((objects.classes == window.label).sum()), good[number], background))
    return pupils


def _bootstrap(
    plan: Plan, learner: Learner[Any], pupils: list[_Pupil], scenes: list[Scene], notes: list[str], progress: Progress
) -> SlidingDetector:
    """Fit, add the mistakes to the negatives, and fit again."""
    recipe = plan.recipe
    most = max(recipe.most_negatives // len(pupils), 300)
    for done in range(1, recipe.rounds + 1):
        progress(0.1 + 0.7 * (done - 1) / recipe.rounds, f"Fitting, round {done} of {recipe.rounds}")
        detector, scorers = _fit(plan, learner, pupils, done - 1)
        for pupil, scorer in zip(pupils, scorers, strict=True):
            pupil.scorer, pupil.round = scorer, done - 1
        if done == recipe.rounds:
            break
        progress(0.1 + 0.7 * (done - 0.5) / recipe.rounds, f"Searching for mistakes, round {done} of {recipe.rounds}")
        mined = negatives(plan, scenes, detector, done)
        if not any(mined):
            notes.append(
                f"Negatives ran out after round {done} of {recipe.rounds}, and the model is as it stood then; "
                "more backgrounds would make it more robust."
            )
            break
        for pupil, new in zip(pupils, mined, strict=True):
            if new:
                pairs = zip(new, pupil.negatives, strict=True)
                pupil.negatives = Samples(*(np.concatenate([a, b[: max(most - len(a), 0)]]) for a, b in pairs))
                pupil.mistakes += len(new.folds)
    return detector


def _refits(plan: Plan, learner: Learner[Any], pupils: list[_Pupil], folds: list[int]) -> dict[int, SlidingDetector]:
    """For each fold that leaves every window something to learn from, a detector fitted without its samples."""
    samples = [each for pupil in pupils for each in (pupil.positives, pupil.negatives)]
    folds = [fold for fold in folds if all((each.folds != fold).any() for each in samples)]
    last_round = pupils[0].round
    return dict(zip(folds, spread(lambda fold: _fit(plan, learner, pupils, last_round, fold)[0], folds), strict=True))


def _fit(
    plan: Plan, learner: Learner[Any], pupils: list[_Pupil], round_index: int, without_fold: int | None = None
) -> tuple[SlidingDetector, list[Any]]:
    def fit_window(pupil: _Pupil) -> Any:
        lesson = Lesson(
            window=plan.windows[pupil.number],
            colour=plan.search.colour,
            positives=pupil.positives.outside(without_fold),
            negatives=pupil.negatives.outside(without_fold),
            mistakes=int((pupil.negatives.folds[: pupil.mistakes] != without_fold).sum()),
            examples=pupil.examples,
            round=round_index,
            previous=pupil.scorer if without_fold is None else None,
            random=plan.random(6, round_index, pupil.number),
        )
        return learner.fit(lesson)

    scorers = spread(fit_window, pupils)
    return learner.detector(plan.labels, plan.windows, plan.search, scorers), scorers
