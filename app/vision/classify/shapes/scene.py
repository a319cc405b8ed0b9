"""Naming and counting the silhouettes in a scene."""

from collections import Counter

from pydantic import Field

from app.vision.classify.image import ClassifyOptions, Verdict
from app.vision.classify.shapes.model import ShapeModel
from app.vision.classify.shapes.traits import Traits
from app.vision.core.arrays import Pixels, Uint8_2D
from app.vision.core.geometry import Box, Point
from app.vision.core.records import Record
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


class NamedShapes(Record):
    shapes: list[NamedShape]
    """Surest first."""
    counts: dict[str, int]
    """How many of each class there are, whatever the `limit`."""
    unknown: int


def classify_shapes(
    image: Pixels, mask: Uint8_2D | None, model: ShapeModel, options: ClassifyShapesOptions
) -> NamedShapes:
    """Name and count the silhouettes in a scene. One that is like none of the model's has a null label."""
    found = find_silhouettes(image, mask, options, None, _MOST_SHAPES)
    brief = ClassifyOptions(threshold=options.threshold, limit=_SCORES_PER_SHAPE)
    verdicts = model.verdicts(Traits.of(found), brief) if found.total else []
    shapes = [
        NamedShape(**dict(verdict), box=Box.from_row(box), centroid=Point(x=x, y=y), area=area)
        for verdict, box, (x, y), area in zip(
            verdicts, found.boxes.tolist(), found.centroids.round(3).tolist(), found.areas.tolist(), strict=True
        )
    ]
    counts = Counter(shape.label for shape in shapes)
    return NamedShapes(
        shapes=sorted(shapes, key=lambda shape: -shape.scores[0].score)[: options.limit],
        counts={label: counts[label] for label in model.labels},
        unknown=counts[None],
    )
