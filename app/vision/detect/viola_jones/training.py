"""The textbook trainer: Viola and Jones, "Robust Real-Time Face Detection" (2004).

Each stage learns from the windows that pass all those before it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from pydantic import Field, JsonValue

from app.vision.core.arrays import Array, Float32_2D, Pixels
from app.vision.core.cpu import spread
from app.vision.core.errors import InputError
from app.vision.core.images import as_grey
from app.vision.core.model import Progress, Trained
from app.vision.core.photos import Photo
from app.vision.detect.metrics import Judged, judge
from app.vision.detect.objects import DetectOptions
from app.vision.detect.sliding import Search, SlidingDetector, Window
from app.vision.detect.training.calibration import Trial, card_quality
from app.vision.detect.training.learner import Learner, Lesson, Recipe, TrainDetectorOptions
from app.vision.detect.training.trainer import train_detector
from app.vision.detect.training.windows import smallest_object_px, usable_objects
from app.vision.detect.viola_jones.cascade import ViolaJones, objects_among
from app.vision.detect.viola_jones.layout import LEAST_DEVIATION
from app.vision.detect.viola_jones.stage_fitting import Goal, has_contrast, passing, random_features, with_new_stage
from app.vision.detect.viola_jones.stages import Stages

_STEP_PX = 2
_FEATURES_PER_STAGE = 6000
_LEAST_NEGATIVES = 20
_NEIGHBOUR_COUNTS = (1, 2, 3, 4, 6, 8, 11, 15, 20)


class TrainViolaJonesOptions(TrainDetectorOptions):
    stages: int = Field(20, ge=1, le=50)
    """Viola-Jones only: most stages; each drops about half of the false detections that are left, and a few objects."""
    hit_rate: float = Field(0.997, ge=0.9, le=1)
    """Viola-Jones only: the share of objects that each stage must keep; raise it to miss less, with longer stages."""
    false_alarm_rate: float = Field(0.4, ge=0.01, le=0.9)
    """Viola-Jones only: the share of negatives that a stage may pass; lower it for fewer, longer stages."""
    tilted: bool = True
    """Viola-Jones only: use features at 45° too; turn it off for a faster detector."""


def train_viola_jones(photos: Sequence[Photo], options: TrainViolaJonesOptions, progress: Progress) -> Trained:
    """Train a cascade of Haar stumps for one class, which OpenCV 4 can load."""
    if len(labels := usable_objects(photos)[1]) > 1:
        raise InputError(f"A Viola-Jones cascade finds one class; pick one of {', '.join(labels)} with `classes`.")
    recipe = Recipe(
        cell_px=_STEP_PX,
        object_px=float(np.clip(smallest_object_px(photos, options), 16, 24)),
        context=0,  # OpenCV answers with the window itself
        border_px=0,
        scale_factor=1.1,
        copies=10,
        most_positives=6_000,
        rounds=options.stages,
        negatives_per_round=3_000,
        most_negatives=6_000,
        mining_px=3e7,
        uses_colour=False,
    )
    trained = train_detector(photos, _StageLearner(recipe, options), options.model_copy(update={"shapes": 1}), progress)
    model = trained.model
    assert isinstance(model, ViolaJones)
    note = (
        f"It has {len(model.stages.thresholds)} of the {options.stages} stages asked for, with "
        f"{len(model.stages.votes)} stumps in a {model.stages.width}×{model.stages.height} window. In OpenCV, use "
        f"minNeighbors={model.min_neighbors} and a minSize of {model.default_min_size(10**6, 10**6)}."
    )
    return replace(trained, notes=[*trained.notes, note])


class _Unfinished(SlidingDetector):
    """The stages so far, in the form that mining searches with."""

    cascade: ViolaJones

    def margins(self, level: Pixels) -> list[Float32_2D]:
        margins = self.blank_margins(level, self.windows[0])
        margins.fill(-np.inf)
        if margins.size:
            places, passed_by = self.cascade.hits_at_own_size(as_grey(level), _STEP_PX)
            margins[places[:, 1] // _STEP_PX, places[:, 0] // _STEP_PX] = passed_by
        return [margins]


@dataclass
class _StageLearner(Learner[Stages]):
    recipe: Recipe
    options: TrainViolaJonesOptions

    def describe(self, patches: Array) -> Array:
        return patches

    def fit(self, lesson: Lesson[Stages]) -> Stages:
        earlier, positives, negatives = lesson.previous, lesson.positives, lesson.negatives
        if earlier:
            positives, negatives = positives[passing(earlier, positives)], negatives[passing(earlier, negatives)]
            if len(negatives) < _LEAST_NEGATIVES or not len(positives):
                return earlier
        elif (usable := has_contrast(positives)).mean() > 0.5:
            positives = positives[usable]
        else:
            raise InputError(
                f"OpenCV's cascades skip windows whose grey levels deviate by {LEAST_DEVIATION} or less, as most of "
                "these objects' do; draw the boxes with some margin, or train the default cascade."
            )
        options, window = self.options, lesson.window
        pool = random_features(window.width, window.height, _FEATURES_PER_STAGE, options.tilted, lesson.random)
        goal = Goal(options.hit_rate, options.false_alarm_rate)
        return with_new_stage(earlier, positives, negatives, pool, goal, lesson.random)

    def detector(self, labels: list[str], windows: list[Window], search: Search, scorers: list[Stages]) -> _Unfinished:
        cascade = ViolaJones(labels=labels, stages=scorers[0], search=search)
        return _Unfinished(labels=labels, threshold=0.5, windows=windows, search=search, cascade=cascade)

    def finished(self, detector: SlidingDetector, trials: Sequence[Trial]) -> tuple[ViolaJones, dict[str, JsonValue]]:
        """With the `min_neighbors` that gives the best F1; of equals, the middle one."""
        assert isinstance(detector, _Unfinished)
        cascade = detector.cascade
        if not trials:
            return cascade, {}

        def try_counts(photo: Photo) -> list[Judged]:
            grey = as_grey(photo.read(False, 1))
            hits = cascade.raw_hits(grey, DetectOptions())
            return [judge(photo, objects_among(hits, grey, count), cascade.labels) for count in _NEIGHBOUR_COUNTS]

        by_count = zip(*spread(try_counts, [photo for _, photo in trials]), strict=True)
        qualities = [card_quality(judged, cascade.labels, cascade.threshold) for judged in by_count]
        f1s = np.array([quality["f1"] for quality in qualities])
        equals = np.flatnonzero(f1s == f1s.max())
        best = equals[(len(equals) - 1) // 2]
        return cascade.model_copy(update={"min_neighbors": _NEIGHBOUR_COUNTS[best]}), qualities[best]
