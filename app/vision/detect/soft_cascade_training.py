"""Training the soft cascade: each round boosts a longer forest afresh, on all the mistakes so far."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice

import numpy as np
from pydantic import Field

from app.vision.core.arrays import Array, Float64_1D, Int8_3D, Int16_3D, Int64_1D, Uint8_2D
from app.vision.core.kernel import kernel
from app.vision.core.model import Progress, Trained
from app.vision.core.photos import Photo
from app.vision.describe.channels import CELL_PX, REACH_CELLS, RECTANGLE_CELLS, channels, plane_count
from app.vision.detect.sliding import Search, Window
from app.vision.detect.soft_cascade import DEPTH, MOST_TREES, TREES_PER_CHECK, VOTE_UNITS, Forest, SoftCascade
from app.vision.detect.training.learner import Learner, Lesson, Recipe, TrainDetectorOptions
from app.vision.detect.training.trainer import Course, train_detector
from app.vision.detect.training.windows import smallest_object_px
from app.vision.detect.verifier_training import train_verifier
from app.vision.learn.boosting import Boosting, Tree, boost

_FEATURES = 4096
_PAIRED_SHARE = 0.5
_FIRST_TREES = 32
_MARGIN_UNIT = 5.0
"""Until calibration sets it; wide enough that no score saturates."""
_WINDOWS_PER_RANDOM = 200
"""A random negative stands for this many times more windows than a mined one, so the first trees reject those."""
_LOST_SHARE = 0.11
"""The floors may drop this share of the positives. Few objects are lost by that, since each has several windows."""
_HIGHEST_FLOORS = -0.7, 0.9
"""With few examples, and with plenty."""
_TOO_FEW_TO_SPARE, _PLENTY_OF_EXAMPLES = 200, 8000


class TrainSoftCascadeOptions(TrainDetectorOptions):
    trees: int = Field(1024, ge=_FIRST_TREES, le=MOST_TREES)
    """Soft cascades only: trees in the last round; raise it when you have thousands of examples."""
    rounds: int = Field(5, ge=1, le=12)
    """Soft cascades only: fits, each with the mistakes of the one before; raise it for fewer false detections."""
    samples: int = Field(30_000, ge=2_000, le=160_000)
    """Soft cascades only: most windows to learn from, at 10 kB each; raise it when you have thousands of examples."""
    scale_factor: float = Field(2 ** (1 / 4), ge=1.05, le=1.6)
    """Soft cascades only: ratio between the sizes that the model searches; raise it for a faster detector."""
    verify: bool = True
    """Soft cascades only: given 200 boxes or more, take a closer look at the best candidates; turn it off for speed."""


def train_soft_cascade(photos: Sequence[Photo], options: TrainSoftCascadeOptions, progress: Progress) -> Trained:
    recipe = Recipe(
        cell_px=CELL_PX,
        object_px=float(np.clip(smallest_object_px(photos, options), 20, 40)),
        context=0.25,
        border_px=REACH_CELLS * CELL_PX,
        scale_factor=options.scale_factor,
        copies=16,
        most_positives=options.samples // 3,
        rounds=options.rounds,
        negatives_per_round=options.samples * 2 // 3 // options.rounds,
        most_negatives=options.samples * 2 // 3,
        folds=3 if sum(len(photo.boxes) for photo in photos) < _TOO_FEW_TO_SPARE else 1,
    )
    second_stage = _with_verifier if options.verify and recipe.folds == 1 else None
    return train_detector(photos, _ForestLearner(recipe, options.trees), options, progress, second_stage)


def _with_verifier(cascade: SoftCascade, course: Course) -> SoftCascade:
    return cascade.model_copy(update={"verifier": train_verifier(cascade, course)})


@dataclass
class _ForestLearner(Learner[Forest]):
    recipe: Recipe
    trees: int

    def describe(self, patches: Array) -> Uint8_2D:
        colour = patches.ndim == 4
        rows, columns = (side // CELL_PX for side in patches.shape[1:3])
        planes = channels(np.hstack(list(patches)), colour)
        places = _candidates(rows - 2 * REACH_CELLS, columns - 2 * REACH_CELLS, colour)
        first, second = np.ravel_multi_index(tuple(np.add(places, (0, REACH_CELLS, REACH_CELLS)).T), planes.shape)
        features = np.empty((len(patches), _FEATURES), np.uint8)
        _differences(planes, first.copy(), second.copy(), columns, features)
        return features

    def fit(self, lesson: Lesson[Forest]) -> Forest:
        count = np.geomspace(self.trees, _FIRST_TREES, self.recipe.rounds)[::-1][lesson.round]
        # Few examples are soon fitted, and then small votes on few features keep the trees from learning them by heart.
        plenty = min(1, lesson.examples / _PLENTY_OF_EXAMPLES)
        settings = Boosting(
            depth=DEPTH,
            rate=0.13 + 0.17 * plenty,
            eager_trees=3,
            rows_tried=round(4000 + 6000 * plenty),
            features_tried=round(256 + 512 * plenty),
        )
        stands_for = np.where(np.arange(len(lesson.negatives)) < lesson.mistakes, 1.0, _WINDOWS_PER_RANDOM)
        growth = boost(lesson.positives, lesson.negatives, settings, lesson.random, stands_for)
        trees, floors = _grown(growth, round(count / TREES_PER_CHECK), len(lesson.positives), plenty)
        features, levels, votes = map(np.array, zip(*trees, strict=True))
        candidates = _candidates(lesson.window.height // CELL_PX, lesson.window.width // CELL_PX, lesson.colour)
        return Forest(
            places=candidates[features].reshape(len(trees), -1, 3),
            levels=(2 * levels - 127).astype(np.int8),
            votes=np.rint(votes * VOTE_UNITS).astype(np.int8),
            floors=np.rint(np.array(floors) * VOTE_UNITS).astype(np.int16),
        )

    def detector(self, labels: list[str], windows: list[Window], search: Search, scorers: list[Forest]) -> SoftCascade:
        windows = [window.model_copy(update={"margin_unit": _MARGIN_UNIT}) for window in windows]
        return SoftCascade(labels=labels, threshold=0.5, windows=windows, search=search, forests=scorers)


def _grown(
    growth: Iterator[tuple[Tree, Float64_1D]], checks: int, positives: int, plenty: float
) -> tuple[list[Tree], list[float]]:
    """Trees, and for each group of them a floor that drops its allowance of the positives, the early ones most."""
    trees: list[Tree] = []
    floors, alive = [], np.ones(positives, bool)
    # New objects score less than the examples do, and the more so the fewer those are.
    highest = float(np.interp(plenty**0.5, (0, 1), _HIGHEST_FLOORS))
    for lost_share in _LOST_SHARE * np.log1p(np.arange(1, checks + 1) / 2) / np.log1p(checks / 2):
        group, sums = zip(*islice(growth, TREES_PER_CHECK), strict=True)
        trees += group
        running = np.where(alive, sums[-1][:positives], -np.inf)
        lost = max(int(lost_share * positives), positives - int(alive.sum()))
        floors.append(min(np.partition(running, lost)[lost] - 0.02, highest))
        alive = running > floors[-1]
    return trees, floors


@lru_cache(maxsize=128)
def _candidates(rows: int, columns: int, colour: bool) -> Int16_3D:
    """The features to choose from, as pairs of places: a square's sum, alone or less that of another nearby."""
    random = np.random.default_rng(0)
    per_size = plane_count(colour) // len(RECTANGLE_CELLS)
    sizes = random.integers(sum(side <= min(rows, columns) for side in RECTANGLE_CELLS), size=_FEATURES)
    planes = 1 + sizes * per_size + random.integers(-1, per_size, _FEATURES).clip(0)  # brightness is twice as likely
    sides = np.array(RECTANGLE_CELLS)[sizes, None]
    last = (rows, columns) - sides
    first = np.floor(random.beta(1.7, 1.7, last.shape) * (last + 1))  # more on the object than on its context
    second = (first + np.rint(random.normal(0, 1.5 + sides, first.shape))).clip(0, last)
    paired = (random.random(_FEATURES) < _PAIRED_SHARE) & (first != second).any(axis=1)
    return np.stack([np.column_stack([planes, first]), np.column_stack([planes * paired, second])], 1).astype(np.int16)


@kernel
def _differences(planes: Int8_3D, first: Int64_1D, second: Int64_1D, patch_columns: int, features: Uint8_2D) -> None:
    """Halved, so that histograms of them are short."""
    flat = planes.reshape(-1)
    for patch in range(len(features)):
        own = flat[patch * patch_columns :]
        for feature in range(len(first)):
            features[patch, feature] = (own[np.uint64(first[feature])] - own[np.uint64(second[feature])] + 128) >> 1
