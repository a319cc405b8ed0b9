"""Scores that mean something: on photos that the model has not seen, 0.5 parts right answers from wrong ones."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from pydantic import JsonValue

from app.vision.core.arrays import Array, Bool_1D, Float64_1D
from app.vision.core.cpu import spread
from app.vision.core.photos import Photo
from app.vision.detect.metrics import Judged, Quality, judge, summarise
from app.vision.detect.objects import DetectOptions
from app.vision.detect.sliding import SlidingDetector, sigmoid
from app.vision.detect.training.scenes import has_colour, is_cropped, is_in_colour, pyramid_of

Trial = tuple[SlidingDetector, Photo]
"""A photo, and a detector that never saw it."""

_ENOUGH_IN_SCENES = 50
"""With so many objects of each class in whole scenes, crops are not tried: they are easier."""
_MISTAKES_BEYOND_CROPS = 4.0
_EMPTY_PER_BOXED = 3
"""Photos without objects count for at most so many for each one with them."""
_MOST_MISTAKES_IN_A_GAP = 15
_LOOSE_OVERLAP = 0.3
_NEWTON_STEPS = 12
_TYPICAL_LOG_ODDS = 2.5
"""The median object scores 0.92."""


def calibrated(detector: SlidingDetector, trials: Sequence[Trial]) -> tuple[SlidingDetector, dict[str, JsonValue]]:
    """The detector with its scores set, and its quality."""
    trials = _lifelike(detector, trials)
    judged, loosely = zip(*spread(_try, trials), strict=True)
    scores, classes, right, wanted = (np.concatenate(column) for column in list(zip(*loosely, strict=True))[1:])
    log_odds = _logit(scores)
    lowest = float(log_odds.min(initial=0))
    mistake_weights = _mistake_weights([photo for _, photo in trials])
    counts = np.where(right, 1, mistake_weights.repeat([len(one.right) for one in loosely]))
    shifts, units = np.array(
        [
            _operating_point(log_odds[rows], right[rows], counts[rows], int((wanted == label).sum()), lowest)
            for label, rows in enumerate(classes == np.arange(len(detector.labels))[:, None])
        ]
    ).T
    windows = [
        window.model_copy(
            update={
                "even_margin": window.even_margin + float(shifts[window.label]) * window.margin_unit,
                "margin_unit": window.margin_unit * float(units[window.label]),
            }
        )
        for window in detector.windows
    ]
    rescored = [
        one._replace(scores=sigmoid((_logit(one.scores) - shifts[one.classes]) / units[one.classes])) for one in judged
    ]
    quality = card_quality(rescored, detector.labels, detector.threshold)
    return type(detector).model_validate(dict(detector) | {"windows": windows}), quality


def card_quality(judged: Sequence[Judged], labels: Sequence[str], threshold: float) -> dict[str, JsonValue]:
    evaluation = summarise(judged, labels, threshold, seconds=0)
    quality = evaluation.model_dump(include={*Quality.model_fields, "images"})
    if len(labels) > 1:
        quality |= {f"average_precision_of_{name}": one.average_precision for name, one in evaluation.classes.items()}
    return {name: round(value, 4) for name, value in quality.items()}


def _lifelike(detector: SlidingDetector, trials: Sequence[Trial]) -> Sequence[Trial]:
    """Without crops if whole scenes suffice, and without grey backgrounds if the objects come in colour."""
    in_scenes = [(tried, photo) for tried, photo in trials if not is_cropped(photo)]
    counts = Counter(label for _, photo in in_scenes for label in photo.box_labels)
    if all(counts[label] >= _ENOUGH_IN_SCENES for label in detector.labels):
        trials = in_scenes
    if detector.uses_colour and has_colour([photo for _, photo in trials]):
        trials = [(tried, photo) for tried, photo in trials if len(photo.boxes) or is_in_colour(photo)]
    return trials


def _mistake_weights(photos: list[Photo]) -> Float64_1D:
    """What a false detection in each photo counts for. Crops overstate how common objects are, and backgrounds in bulk
    how rare."""
    boxed = np.array([len(photo.boxes) > 0 for photo in photos])
    if np.mean([is_cropped(photo) for photo in photos], where=boxed) > 0.5:
        return np.full(len(photos), _MISTAKES_BEYOND_CROPS)
    return np.where(boxed, 1, min(1, _EMPTY_PER_BOXED * boxed.sum() / max((~boxed).sum(), 1)))


def _try(trial: Trial) -> tuple[Judged, Judged]:
    """Judged for the card, and loosely for the threshold, which can do nothing about a box that fits badly."""
    detector, photo = trial
    pyramid = pyramid_of(photo, detector.uses_colour, detector.search.finest_scale(photo.width, photo.height))
    found = detector.find_in(pyramid, DetectOptions())
    return judge(photo, found, detector.labels), judge(photo, found, detector.labels, _LOOSE_OVERLAP)


def _operating_point(
    log_odds: Float64_1D, right: Bool_1D, counts: Array, wanted: int, lowest: float
) -> tuple[float, float]:
    """The threshold, and the unit that spreads the right answers' scores above it."""
    if right.sum() < 3:
        return 0, 1
    typical = float(np.median(log_odds[right]))
    best_first = np.argsort(-log_odds)[: 20 * wanted]
    ranked = log_odds[best_first], right[best_first], counts[best_first]
    fewest_mistakes = right[best_first].sum() - np.where(right[best_first], 1, -1).cumsum().max()
    if fewest_mistakes > _MOST_MISTAKES_IN_A_GAP:
        best = float(np.clip(_at_even_odds(*ranked), lowest, typical))
    else:
        best = _in_the_gap(*ranked, wanted, lowest, typical)
    return best, max(typical - best, (typical - lowest) / 4, 1e-3) / _TYPICAL_LOG_ODDS


def _in_the_gap(
    log_odds: Float64_1D, right: Bool_1D, counts: Array, wanted: int, lowest: float, typical: float
) -> float:
    """Each detection is counted as blurred over a range of scores, so that the threshold falls in the middle of a gap,
    and doesn't hang on one lucky answer. Wrong answers are imagined at the lowest score, where in life they abound."""
    blur = 0.35 * max(typical - lowest, 1e-3) / max(right.sum(), 1) ** 0.4
    thresholds = np.linspace(lowest, typical, 100)
    passing = sigmoid((log_odds - thresholds[:, None]) / blur)
    imagined = wanted / 2 * sigmoid((lowest - thresholds) / blur)
    return float(thresholds[(passing @ right / (passing @ counts + imagined + wanted)).argmax()])


def _at_even_odds(log_odds: Float64_1D, right: Bool_1D, counts: Array) -> float:
    """Where a detection is as likely right as wrong, by a logistic curve, which is steadier than F1."""
    inputs, line = np.column_stack([log_odds - log_odds.mean(), np.ones(len(right))]), np.zeros(2)
    for _ in range(_NEWTON_STEPS):
        chances = sigmoid(inputs @ line)
        curvature = inputs.T * counts * chances * (1 - chances) @ inputs + 1e-3 * np.eye(2)
        line += np.linalg.solve(curvature, inputs.T @ (counts * (right - chances)) - 1e-3 * line)
    return float(log_odds.mean() - line[1] / max(line[0], 1e-6))


def _logit(scores: Array) -> Array:
    return np.asarray(np.log(scores / (1 - scores)))
