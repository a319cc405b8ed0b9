"""Training the HOG detector."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from pydantic import Field

from app.vision.core.arrays import Array, Uint8_2D
from app.vision.core.model import Progress, Trained
from app.vision.core.photos import Photo
from app.vision.describe.hog_cells import CHANNELS, REACH_CELLS, UNITS, hog_cells
from app.vision.detect.hog import HogDetector, Template
from app.vision.detect.sliding import Search, Window
from app.vision.detect.training.learner import Learner, Lesson, Recipe, TrainDetectorOptions
from app.vision.detect.training.trainer import train_detector
from app.vision.detect.training.windows import smallest_object_px
from app.vision.learn.linear_svm import fit_linear_svm


class TrainHogOptions(TrainDetectorOptions):
    cost: float = Field(0.02, ge=1e-4, le=100)
    """The SVM's C; raise it to fit the examples more closely, lower it if some are mislabelled."""
    rounds: int = Field(4, ge=1, le=10)
    """Fits, each but the first with the mistakes of the one before; raise it for fewer false detections."""
    object_size: int | None = Field(None, ge=16, le=96)
    """The square root of an object's area in the window, in pixels; raise it for detail. Default: from the boxes."""
    cell_size: int | None = Field(None, ge=4, le=16, multiple_of=2)
    """In pixels; raise it for speed, and for objects that bend. Default: 4, or 6 for large objects."""


def train_hog(photos: Sequence[Photo], options: TrainHogOptions, progress: Progress) -> Trained:
    """Train a HOG detector: quick, and good for objects that keep their outline, even from a few dozen boxes."""
    object_px = options.object_size or float(np.clip(0.8 * smallest_object_px(photos, options), 24, 56))
    cell_px = options.cell_size or (4 if object_px < 48 else 6)
    samples = round(32_000 * min(1, 12 * cell_px / object_px) ** 2)  # fewer if they are long
    recipe = Recipe(
        cell_px=cell_px,
        object_px=object_px,
        context=0.17,
        border_px=REACH_CELLS * cell_px,
        scale_factor=2 ** (1 / 3),
        copies=12,
        most_positives=samples * 3 // 8,
        rounds=options.rounds,
        negatives_per_round=samples // 8,
        most_negatives=samples * 5 // 8,
        mining_px=1e8,
        folds=4,
    )
    return train_detector(photos, _HogLearner(recipe, options.cost), options, progress)


@dataclass
class _HogLearner(Learner[Template]):
    recipe: Recipe
    cost: float

    def describe(self, patches: Array) -> Uint8_2D:
        cells = hog_cells(np.hstack(list(patches)), self.recipe.cell_px)
        by_patch = cells.reshape(len(cells), len(patches), -1, CHANNELS).swapaxes(0, 1)
        return by_patch[:, REACH_CELLS:-REACH_CELLS, REACH_CELLS:-REACH_CELLS].reshape(len(patches), -1)

    def fit(self, lesson: Lesson[Template]) -> Template:
        weights, bias = fit_linear_svm(lesson.positives, lesson.negatives, self.cost / UNITS**2, lesson.random)
        rows = lesson.window.height // self.recipe.cell_px
        return Template(weights=weights.reshape(rows, -1, CHANNELS), bias=bias)

    def detector(
        self, labels: list[str], windows: list[Window], search: Search, scorers: list[Template]
    ) -> HogDetector:
        return HogDetector(labels=labels, threshold=0.5, windows=windows, search=search, templates=scorers)
