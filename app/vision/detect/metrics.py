"""How good a detector is, by the rules of Everingham et al., "The PASCAL Visual Object Classes Challenge" (2010)."""

import time
from collections.abc import Callable, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np

from app.vision.core.arrays import Bool_1D, Float64_1D, Int64_1D, Pixels
from app.vision.core.cpu import spread
from app.vision.core.errors import InputError
from app.vision.core.geometry import intersections, overlaps
from app.vision.core.model import Progress
from app.vision.core.photos import Photo
from app.vision.core.records import Record
from app.vision.detect.objects import Detections, DetectOptions, Detector, Found, detect_objects

_MOST_DETECTIONS = 1000
_CURVE_POINTS = 200
_WORST_IMAGES = 10


class Judged(NamedTuple):
    """One photo's detections, each right or wrong, and the classes of the objects that it holds."""

    name: str
    scores: Float64_1D
    classes: Int64_1D
    right: Bool_1D
    wanted: Int64_1D


class CurvePoint(Record):
    threshold: float
    precision: float
    recall: float


class Quality(Record):
    """Counts and ratios are at `threshold`; average precision is over all thresholds."""

    threshold: float
    true_positives: int
    false_positives: int
    false_negatives: int
    precision: float
    recall: float
    f1: float
    average_precision: float


class Mistakes(Record):
    name: str
    false_positives: int
    false_negatives: int


class Evaluation(Quality):
    """Of all classes together, except that `average_precision` is the mean of the classes' own."""

    images: int
    seconds_per_image: float
    classes: dict[str, Quality]
    curve: list[CurvePoint]
    nearest_ideal: CurvePoint | None
    """The point of the curve nearest to precision 1 and recall 1."""
    worst_images: list[Mistakes]


def evaluate_detector(model: Detector, photos: Sequence[Photo], progress: Progress) -> Evaluation:
    """Score a detector on annotated photos. Boxes of classes that it doesn't know are background."""
    everything = DetectOptions(threshold=0, limit=_MOST_DETECTIONS)

    def find(image: Pixels) -> Found:
        return _as_found(detect_objects(image, model, everything), model.labels)

    return evaluate_finder(find, model.labels, model.threshold, model.uses_colour, photos, progress)


def evaluate_finder(
    find: Callable[[Pixels], Found],
    classes: list[str],
    threshold: float,
    in_colour: bool,
    photos: Sequence[Photo],
    progress: Progress,
) -> Evaluation:
    """`find` gives weak candidates too, each with its place in `classes`."""
    names = {label for photo in photos for label in photo.box_labels}
    if not names:
        raise InputError("The dataset has no boxes to compare detections with; annotate the objects in it.")
    labels = list(names) if len(names) == len(classes) == 1 else classes  # "face" may be called "person"
    if names.isdisjoint(labels):
        raise InputError(
            f"The model finds {', '.join(labels)}, but the dataset has {', '.join(sorted(names))}; rename its classes."
        )
    done = count()

    def detect_and_judge(photo: Photo) -> tuple[Judged, float]:
        progress(next(done) / len(photos), "Detecting")
        image = photo.read(in_colour, 1)
        start = time.perf_counter()
        found = find(image)
        seconds = time.perf_counter() - start
        return judge(photo, found, labels), seconds

    judged, seconds = zip(*spread(detect_and_judge, photos), strict=True)
    return summarise(judged, classes, threshold, float(np.mean(seconds)))


def judge(photo: Photo, found: Found, labels: Sequence[str], min_overlap: float = 0.5) -> Judged:
    """Best first, each detection takes the free box of its class that it overlaps most. Those on ignored boxes go."""
    found = found.only(np.argsort(-found.scores, kind="stable"))
    wanted = np.array([labels.index(name) if name in labels else -1 for name in photo.box_labels], np.int64)
    overlap = overlaps(found.boxes, photo.boxes) * (found.classes[:, None] == wanted)
    right = np.zeros(len(overlap), bool)
    for row in np.flatnonzero((overlap >= min_overlap).any(axis=1)):
        if overlap[row].max() >= min_overlap:
            right[row] = True
            overlap[:, overlap[row].argmax()] = 0
    ignored_share = intersections(found.boxes, photo.ignored) / found.boxes[:, 2:].prod(axis=1, keepdims=True)
    counted = right | (ignored_share < min_overlap).all(axis=1)
    return Judged(photo.name, found.scores[counted], found.classes[counted], right[counted], wanted[wanted >= 0])


def summarise(judged: Sequence[Judged], labels: Sequence[str], threshold: float, seconds: float) -> Evaluation:
    """`seconds` is the time that one image took."""
    scores, classes, right, wanted = (np.concatenate(column) for column in list(zip(*judged, strict=True))[1:])
    by_class = {
        label: _quality(scores[classes == index], right[classes == index], int((wanted == index).sum()), threshold)
        for index, label in enumerate(labels)
    }
    present = [quality.average_precision for index, quality in enumerate(by_class.values()) if index in wanted]
    overall = _quality(scores, right, len(wanted), threshold).model_dump()
    curve = _curve(scores, right, len(wanted))
    shown = curve[np.unique(np.linspace(0, len(curve) - 1, min(len(curve), _CURVE_POINTS)).round().astype(int))]
    nearest = _as_point(curve[np.hypot(*(1 - curve[:, 1:].T)).argmin()]) if len(curve) else None
    mistakes = [_mistakes(photo, threshold) for photo in judged]
    mistakes.sort(key=lambda photo: -photo.false_positives - photo.false_negatives)
    return Evaluation(
        **overall | {"average_precision": float(np.mean(present or [0]))},
        images=len(judged),
        seconds_per_image=seconds,
        classes=by_class,
        curve=[_as_point(row) for row in shown],
        nearest_ideal=nearest,
        worst_images=[photo for photo in mistakes[:_WORST_IMAGES] if photo.false_positives or photo.false_negatives],
    )


def _curve(scores: Float64_1D, right: Bool_1D, wanted: int) -> Float64_1D:
    """Rows of threshold, precision and recall, for each score that a right detection has, from the highest down."""
    thresholds = np.unique(scores[right])[::-1]
    found, true = (len(some) - np.searchsorted(np.sort(some), thresholds) for some in (scores, scores[right]))
    return np.column_stack([thresholds, true / found, true / max(wanted, 1)])


def _quality(scores: Float64_1D, right: Bool_1D, wanted: int, threshold: float) -> Quality:
    found, true = int((scores >= threshold).sum()), int((scores[right] >= threshold).sum())
    _, precisions, recalls = _curve(scores, right, wanted).T
    return Quality(
        threshold=threshold,
        true_positives=true,
        false_positives=found - true,
        false_negatives=wanted - true,
        precision=true / max(found, 1),
        recall=true / max(wanted, 1),
        f1=2 * true / max(found + wanted, 1),
        average_precision=np.diff(recalls, prepend=0) @ np.maximum.accumulate(precisions[::-1])[::-1],
    )


def _mistakes(photo: Judged, threshold: float) -> Mistakes:
    right = photo.right[photo.scores >= threshold]
    true = int(right.sum())
    return Mistakes(name=photo.name, false_positives=len(right) - true, false_negatives=len(photo.wanted) - true)


def _as_point(row: Float64_1D) -> CurvePoint:
    return CurvePoint(threshold=row[0], precision=row[1], recall=row[2])


def _as_found(answer: Detections, labels: list[str]) -> Found:
    return Found(
        np.array([each.box.row for each in answer.detections]).reshape(-1, 4),
        np.array([each.score for each in answer.detections]),
        np.array([labels.index(each.label) for each in answer.detections], np.int64),
    )
