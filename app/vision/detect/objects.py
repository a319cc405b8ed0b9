"""Finding objects with any detector: what detectors promise, and what they all share."""

from abc import abstractmethod
from typing import NamedTuple

import numpy as np
from pydantic import Field

from app.vision.core.arrays import Float64_1D, Float64_2D, Int64_1D, Pixels
from app.vision.core.geometry import Box
from app.vision.core.model import Model
from app.vision.core.options import AngleRange, Limit
from app.vision.core.records import Record
from app.vision.core.results import Score


class DetectOptions(AngleRange):
    threshold: float | None = Field(None, ge=0, le=1)
    """Least score to return. Default: the model's own; 0 returns weak candidates too."""
    limit: Limit = 100
    min_size: int | None = Field(None, ge=4, le=100_000)
    """Smallest object, in pixels along its shorter side; raise it for speed. Default: the model's own. A size below
    the model's window enlarges the image."""
    max_size: int | None = Field(None, ge=4, le=100_000)
    """Largest object, in pixels along its longer side. Default: the whole image."""
    scale_factor: float | None = Field(None, ge=1.01, le=4)
    """Ratio between the sizes tried; raise it for speed, lower it to miss less. Default: the model's own."""
    min_neighbors: int | None = Field(None, ge=0, le=1000)
    """OpenCV cascades only: an object needs more raw hits than this; raise it to drop false ones. Default: 3."""


class Found(NamedTuple):
    """Objects as arrays, one row each."""

    boxes: Float64_2D
    scores: Float64_1D
    """From 0 to 1."""
    classes: Int64_1D
    """Indices into the detector's labels."""


class Detector(Model):
    labels: list[str] = Field(min_length=1)
    threshold: float = Field(ge=0, le=1)

    @property
    def classes(self) -> list[str]:
        return self.labels

    @property
    def uses_colour(self) -> bool:
        """Whether `find` wants RGB. It must take grey in any case."""
        return False

    @abstractmethod
    def find(self, image: Pixels, options: DetectOptions) -> Found:
        """Upright objects, each once, in any order. Those under the threshold may be left out."""


class Detection(Record):
    box: Box
    score: Score
    label: str


class Detections(Record):
    detections: list[Detection]


def detect_objects(image: Pixels, model: Detector, options: DetectOptions) -> Detections:
    """Find the objects that a detector was trained on."""
    found = model.find(image, options)
    threshold = model.threshold if options.threshold is None else options.threshold
    best_first = np.argsort(-found.scores, kind="stable")[: options.limit]
    return Detections(
        detections=[
            Detection(
                box=Box.from_row(found.boxes[row]), score=found.scores[row], label=model.labels[found.classes[row]]
            )
            for row in best_first
            if found.scores[row] >= threshold
        ]
    )
