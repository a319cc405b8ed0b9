"""Training the fragment detector."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from pydantic import Field

from app.vision.core.arrays import Array
from app.vision.core.model import Progress, Trained
from app.vision.core.photos import Photo
from app.vision.describe.fragments.selection import evidence_of, random_candidates, select_fragments
from app.vision.detect.fragments.detector import MOST_FRAGMENTS, FragmentDetector, Witnesses
from app.vision.detect.sliding import Search, Window
from app.vision.detect.training.learner import Learner, Lesson, Recipe, TrainDetectorOptions
from app.vision.detect.training.trainer import train_detector
from app.vision.detect.training.windows import smallest_object_px

_GIVEN_UP_SHARE = 0.01
"""Floors lie one fragment's weight below the evidence of all but this share of the positives."""


class TrainFragmentsOptions(TrainDetectorOptions):
    fragments: int = Field(150, ge=1, le=MOST_FRAGMENTS)
    """Most to choose for each window; raise it for accuracy, lower it for a faster detector."""
    candidates: int = Field(4000, ge=10, le=20_000)
    """Fragments to try in each round; raise it for better ones, lower it to train faster."""
    rounds: int = Field(3, ge=1, le=10)
    """Selections, each but the first with the mistakes of the one before; raise it for fewer false detections."""


def train_fragments(photos: Sequence[Photo], options: TrainFragmentsOptions, progress: Progress) -> Trained:
    """Train a detector of informative fragments, whose picture shows which parts of the object it relies on."""
    recipe = Recipe(
        cell_px=1,
        object_px=float(np.clip(smallest_object_px(photos, options), 22, 32)),
        context=0.1,
        border_px=0,
        scale_factor=2 ** (1 / 4),
        copies=6,
        most_positives=3_000,
        rounds=options.rounds,
        negatives_per_round=2_000,
        most_negatives=6_000,
        mining_px=3e7,
        uses_colour=False,
    )
    return train_detector(photos, _FragmentLearner(recipe, options), options, progress)


@dataclass
class _FragmentLearner(Learner[Witnesses]):
    recipe: Recipe
    options: TrainFragmentsOptions

    def describe(self, patches: Array) -> Array:
        return patches

    def fit(self, lesson: Lesson[Witnesses]) -> Witnesses:
        candidates = random_candidates(lesson.positives, self.options.candidates, lesson.random)
        if lesson.previous:
            candidates += [each.fragment for each in lesson.previous.evidence]
        chosen = select_fragments(candidates, lesson.positives, lesson.negatives, self.options.fragments)
        lowest = np.quantile(evidence_of(lesson.positives, chosen).cumsum(axis=0), _GIVEN_UP_SHARE, axis=1)
        slack = np.mean([abs(each.weight) for each in chosen])
        return Witnesses(evidence=chosen, floors=(lowest.clip(max=0) - slack).astype(np.float32))

    def detector(
        self, labels: list[str], windows: list[Window], search: Search, scorers: list[Witnesses]
    ) -> FragmentDetector:
        return FragmentDetector(labels=labels, threshold=0.5, windows=windows, search=search, witnesses=scorers)
