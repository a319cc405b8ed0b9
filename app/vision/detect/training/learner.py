"""What differs from one detector trainer to the next, and the options that all of them take."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np
from pydantic import Field, JsonValue

from app.vision.core.arrays import Array
from app.vision.core.options import Options, Seed
from app.vision.detect.objects import Detector
from app.vision.detect.sliding import Search, SlidingDetector, Window
from app.vision.detect.training.calibration import Trial, calibrated

Scorer = TypeVar("Scorer")
"""What a learner fits for one window."""


class TrainDetectorOptions(Options):
    min_size: int | None = Field(None, ge=8, le=100_000)
    """Smallest object to find by default, in pixels along its shorter side; raise it for a faster detector. Default:
    about the smallest of the boxes."""
    shapes: int = Field(3, ge=1, le=6)
    """Most windows for one class, when its boxes differ in shape; lower it for a faster detector."""
    mirror: bool | None = None
    """Whether an object's mirror image is the same object. Default: if the examples face both ways."""
    variation: float = Field(0.3, ge=0, le=1)
    """How far copies of the examples are turned, blurred, relit and covered; raise it if they are tidier than life."""
    colour: bool = True
    """Use colour, if the photos have it; turn it off when objects may come in colours that the examples don't show."""
    seed: Seed = 0


@dataclass(frozen=True)
class Recipe:
    """A learner's needs. Counts of samples are for all windows together."""

    cell_px: int
    object_px: float
    """The square root of an object's area in its window."""
    context: float
    """How much a window shows on each side of its object, as a share of `object_px`."""
    border_px: int
    """How much more `describe` must see on each side."""
    scale_factor: float
    copies: int
    """Of each example, unless that would pass `most_positives`."""
    most_positives: int
    rounds: int
    """Fits: the first is on random negatives, and each later one adds the mistakes of the one before."""
    negatives_per_round: int
    most_negatives: int
    """The oldest go first."""
    mining_px: float = 3e8
    """About how many pixels one round may search."""
    folds: int = 1
    """With several, the model learns from every photo, and quality comes from refitting without each fold. With one,
    for a learner that is slow to fit, some photos are set aside."""
    uses_colour: bool = True


@dataclass(frozen=True)
class Lesson(Generic[Scorer]):
    """What one window's scorer is fitted to."""

    window: Window
    colour: bool
    positives: Array
    negatives: Array
    """Newest first."""
    mistakes: int
    """How many of the negatives were mined; the rest are random windows."""
    examples: int
    """How many real objects the positives are copies of."""
    round: int
    """From 0."""
    previous: Scorer | None
    random: np.random.Generator


class Learner(ABC, Generic[Scorer]):
    recipe: Recipe

    @abstractmethod
    def describe(self, patches: Array) -> Array:
        """One row of features for each patch. Patches are windows with their border: (n, height, width[, 3])."""

    @abstractmethod
    def fit(self, lesson: Lesson[Scorer]) -> Scorer:
        """May run in several threads at once."""

    @abstractmethod
    def detector(
        self, labels: list[str], windows: list[Window], search: Search, scorers: list[Scorer]
    ) -> SlidingDetector:
        """A model that scans with one scorer for each window. Its `threshold` is 0.5, where calibration will aim."""

    def finished(self, detector: SlidingDetector, trials: Sequence[Trial]) -> tuple[Detector, dict[str, JsonValue]]:
        """The model to keep, and its quality. There are no trials if no photos could be spared."""
        return calibrated(detector, trials) if trials else (detector, {})
