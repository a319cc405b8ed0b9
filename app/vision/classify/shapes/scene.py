"""Naming and counting the silhouettes in a scene."""

from typing import Annotated, Any

import numpy as np
from pydantic import Field, computed_field

from app.vision.classify.image import ClassifyOptions, Verdict
from app.vision.classify.shapes.model import ShapeModel
from app.vision.classify.shapes.traits import Traits
from app.vision.core.arrays import Float64_2D, Int64_1D, Pixels, Uint8_2D
from app.vision.core.geometry import Box, Point
from app.vision.core.results import Hidden, Located
from app.vision.core.table import SCIENTIFIC, Column, Lists, Rounded, Table, Words, named
from app.vision.describe.shapes.silhouettes import find_silhouettes
from app.vision.segment.threshold import ObjectOptions

_MOST_SHAPES, _SCORES_PER_SHAPE = 10_000, 5


class ClassifyShapesOptions(ClassifyOptions, ObjectOptions):
    min_area: int = Field(30, ge=1, le=10**9)
    """Regions of fewer pixels are background; raise it to drop specks."""


class NamedShape(Verdict):
    box: Box
    centroid: Point
    area: int


class NamedShapes(Located):
    counts: dict[str, int]
    """How many of each class there are, whatever the `limit`."""
    unknown: int
    choices: Annotated[Int64_1D, Hidden]
    """Each shape's class, or the number of classes for none."""
    scores: Annotated[Float64_2D, Hidden]
    places: Annotated[Float64_2D, Hidden]
    """Rows of a box, a centroid and an area."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def shapes(self) -> Table[NamedShape]:
        """Surest first."""
        labels: list[Any] = [*self.counts, None]
        best = np.argsort(-self.scores, kind="stable")[:, :_SCORES_PER_SHAPE]
        scores = Rounded(np.take_along_axis(self.scores, best, 1).ravel().clip(0, 1), SCIENTIFIC)
        ranked: Column = {"label": Words(labels, best.ravel()), "score": scores}
        columns: Column = {
            "label": Words(labels, self.choices),
            "scores": Lists(ranked, np.arange(len(best) + 1) * best.shape[1]),
            "box": named(Box.model_fields, self.places[:, :4] + np.append(self.origin.pixel, (0, 0))),
            "centroid": Rounded(named("xy", self.places[:, 4:6] + self.origin.pixel), 3),
            "area": self.places[:, 6].astype(int),
        }
        return Table(NamedShape, columns)


def classify_shapes(
    image: Pixels, mask: Uint8_2D | None, model: ShapeModel, options: ClassifyShapesOptions
) -> NamedShapes:
    """Name and count the silhouettes in a scene. One that is like none of the model's has a null label."""
    found, classes = find_silhouettes(image, mask, options, None, _MOST_SHAPES), len(model.labels)
    scores = model.scores(Traits.of(found)) if found.total else np.empty((0, classes))
    choices = model.choices(scores, options.threshold)
    *counts, unknown = np.bincount(choices, minlength=classes + 1).tolist()
    surest = np.argsort(-scores.max(axis=1), kind="stable")[: options.limit]
    return NamedShapes(
        counts=dict(zip(model.labels, counts, strict=True)),
        unknown=unknown,
        choices=choices[surest],
        scores=scores[surest],
        places=np.column_stack([found.boxes, found.centroids, found.areas]).astype(np.float64)[surest],
    )
