"""Scoring any classifier on a folder per label."""

from collections.abc import Sequence
from itertools import count

import numpy as np

from app.vision.classify.image import Classification, Classifier, ClassifyOptions
from app.vision.core.cpu import spread
from app.vision.core.errors import InputError
from app.vision.core.model import Progress
from app.vision.core.photos import Photo
from app.vision.core.records import Record

_MOST_MISTAKES = 20


class ClassReport(Record):
    label: str
    images: int
    precision: float | None
    """The share of the images given this label that deserve it; null if none was given it."""
    recall: float | None
    """The share of this class's images that are given its label; null if the dataset has none."""


class Confusion(Record):
    rows: list[str]
    """The true labels."""
    columns: list[str | None]
    """The answers. The last is null."""
    counts: list[list[int]]


class Mistake(Record):
    image: str
    actual: str
    label: str
    score: float


class ClassifierReport(Record):
    accuracy: float | None
    """The share of the known classes' images whose best score is the right one, whether or not it earns a label."""
    named: float | None
    """The share of them that are given the right `label`, at the model's own threshold."""
    strangers_named: float | None
    """The share of the images in folders unknown to the model that are given any `label`; null if there are none."""
    classes: list[ClassReport]
    confusion: Confusion
    worst_mistakes: list[Mistake]
    """Wrong labels, the surest first."""


def evaluate_classifier(model: Classifier, photos: Sequence[Photo], progress: Progress) -> ClassifierReport:
    if not (classes := model.classes):
        raise InputError("The model has no classes yet; add examples first.")
    done = count(1)

    def answer(photo: Photo) -> Classification:
        progress(next(done) / len(photos), f"Classifying {len(photos)} images")
        return model.classify(model.read(photo), ClassifyOptions(limit=1))

    answers = list(zip(photos, spread(answer, photos), strict=True))
    confusion = _confusion(classes, answers)
    known = [(photo.label, answer) for photo, answer in answers if photo.label in classes]
    mistakes = [
        Mistake(image=photo.name, actual=photo.label, label=answer.label, score=answer.scores[0].score)
        for photo, answer in answers
        if answer.label is not None and answer.label != photo.label
    ]
    return ClassifierReport(
        accuracy=_share([bool(answer.scores) and answer.scores[0].label == label for label, answer in known]),
        named=_share([answer.label == label for label, answer in known]),
        strangers_named=_share([answer.label is not None for photo, answer in answers if photo.label not in classes]),
        classes=_class_reports(classes, confusion),
        confusion=confusion,
        worst_mistakes=sorted(mistakes, key=lambda mistake: -mistake.score)[:_MOST_MISTAKES],
    )


def _confusion(classes: list[str], answers: Sequence[tuple[Photo, Classification]]) -> Confusion:
    rows, columns = classes + sorted({photo.label for photo, _ in answers} - set(classes)), [*classes, None]
    counts = np.zeros((len(rows), len(columns)), int)
    row_of, column_of = ({label: index for index, label in enumerate(labels)} for labels in (rows, columns))
    for photo, answer in answers:
        counts[row_of[photo.label], column_of[answer.label]] += 1
    return Confusion(rows=rows, columns=columns, counts=counts.tolist())


def _class_reports(classes: list[str], confusion: Confusion) -> list[ClassReport]:
    counts = np.array(confusion.counts)
    return [
        ClassReport(
            label=label,
            images=images,
            precision=right / given if given else None,
            recall=right / images if images else None,
        )
        for label, right, images, given in zip(classes, counts.diagonal(), counts.sum(1), counts.sum(0), strict=False)
    ]


def _share(outcomes: list[bool]) -> float | None:
    return sum(outcomes) / len(outcomes) if outcomes else None
