"""Finding objects with any detector: what detectors promise, and what they all share."""

from abc import abstractmethod
from typing import NamedTuple

import numpy as np
from pydantic import Field

from app.vision.core.arrays import Array, Float64_1D, Float64_2D, Int64_1D, Pixels
from app.vision.core.cpu import spread
from app.vision.core.errors import LimitError
from app.vision.core.geometry import Box, Point, as_points, wrapped_deg
from app.vision.core.model import Model
from app.vision.core.options import AngleRange, Limit
from app.vision.core.pyramid import Pyramid
from app.vision.core.records import Record
from app.vision.core.results import Score
from app.vision.core.suppression import suppress

_MOST_TURNED_PX = 200_000_000
_MOST_TURNED_CANDIDATES = 30_000
_CORNERS = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])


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

    def only(self, rows: Array) -> "Found":
        return Found(self.boxes[rows], self.scores[rows], self.classes[rows])

    def at_least(self, threshold: float) -> "Found":
        return self.only(self.scores >= threshold)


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

    @property
    def angle_step_deg(self) -> float:
        """Between the turns that are searched. It must bear half of this."""
        return 15

    @abstractmethod
    def find(self, image: Pixels, options: DetectOptions) -> Found:
        """Upright objects, each once, in any order. Those under the threshold may be left out."""


class Detection(Record):
    box: Box
    """Upright; it encloses an object that is turned."""
    score: Score
    label: str
    angle: float = 0
    """The turn at which it was found."""
    corners: list[Point] | None = Field(None, exclude_if=lambda corners: corners is None)
    """Only when angles were searched: the centres of the object's corner pixels, clockwise from its own top-left."""


class Detections(Record):
    detections: list[Detection]


def detect_objects(image: Pixels, model: Detector, options: DetectOptions) -> Detections:
    """Find the objects that a detector was trained on."""
    threshold = model.threshold if options.threshold is None else options.threshold
    if options.min_angle or options.max_angle:
        return Detections(detections=_detect_turned(image, model, options, threshold))
    found = model.find(image, options).at_least(threshold)
    best_first = np.argsort(-found.scores, kind="stable")[: options.limit]
    return Detections(
        detections=[
            Detection(box=Box.from_row(box), score=score, label=model.labels[label])
            for box, score, label in zip(*(column[best_first].tolist() for column in found), strict=True)
        ]
    )


def _detect_turned(image: Pixels, model: Detector, options: DetectOptions, threshold: float) -> list[Detection]:
    """Search the image turned back by each angle, and keep the best answer for each object."""
    step_deg = model.angle_step_deg
    steps = np.arange(round(options.min_angle / step_deg), round(options.max_angle / step_deg) + 1)
    searched = sorted({wrapped_deg(a) for a in (steps * step_deg).clip(options.min_angle, options.max_angle)})
    searched.sort(key=abs)  # ties go to the least turn
    each = spread(lambda angle_deg: _find_turned(image, model, options, angle_deg).at_least(threshold), searched)
    found = Found(*map(np.concatenate, zip(*each, strict=True)))
    angles_deg = np.repeat(searched, [len(one.scores) for one in each])
    best = np.argsort(-found.scores, kind="stable")[:_MOST_TURNED_CANDIDATES]
    kept = best[suppress(found.boxes[best], found.scores[best], 0.6, of_smaller=True, angles_deg=angles_deg[best])]
    detections = []
    for row in kept[: options.limit]:
        start, size = found.boxes[row, :2], found.boxes[row, 2:]
        corners = start + (size - 1) / 2 + (_CORNERS * (size - 1) / 2) @ _turn(angles_deg[row]).T
        detections.append(
            Detection(
                box=Box.enclosing(corners),
                score=found.scores[row],
                label=model.labels[found.classes[row]],
                angle=angles_deg[row],
                corners=as_points(corners),
            )
        )
    return detections


def _find_turned(image: Pixels, model: Detector, options: DetectOptions, angle_deg: float) -> Found:
    """Objects turned by about `angle_deg`. Each box is to be turned about its centre."""
    turn, size = _turn(angle_deg), np.array(image.shape[1::-1])
    canvas = np.ceil(np.abs(turn) @ size - 1e-6).astype(int)
    if canvas.prod() > _MOST_TURNED_PX:
        raise LimitError(
            f"Turned by {angle_deg:g}°, the image would cover {canvas.prod() / 1e6:.0f} megapixels, and the limit is "
            f"{_MOST_TURNED_PX / 1e6:.0f}; set `roi` or send a smaller image."
        )
    to_image = np.column_stack([turn, (size - turn @ canvas) / 2])
    found = model.find(Pyramid(image).warped(to_image, *canvas.tolist()), options)
    centres = (found.boxes[:, :2] + found.boxes[:, 2:] / 2) @ turn.T + to_image[:, 2]
    inside = ((centres >= 0) & (centres <= size)).all(axis=1)
    boxes = np.hstack([centres - found.boxes[:, 2:] / 2, found.boxes[:, 2:]])
    return found._replace(boxes=boxes).only(inside)


def _turn(angle_deg: float) -> Float64_2D:
    cosine, sine = np.cos(np.radians(angle_deg)), np.sin(np.radians(angle_deg))
    return np.array([[cosine, sine], [-sine, cosine]])
