"""Drawing silhouettes, their parts and their names, and listing their measurements."""

from collections.abc import Iterator

import cv2
import numpy as np

from app.services.overlays.classifiers import caption_of, pen_for
from app.services.overlays.pen import GREEN, YELLOW, Pen, colour_of
from app.services.rendering import Scene
from app.vision.classify.shapes.model import ShapeModel
from app.vision.classify.shapes.scene import NamedShapes
from app.vision.core.arrays import Uint8_3D
from app.vision.describe.shapes.features import Shape, Shapes
from app.vision.describe.shapes.structure import Structures

_FONT = cv2.FontFace("sans")
_MOST_CAPTIONS = 100
_CELL_PX, _PICTURED_CLASSES, _PICTURED_EXAMPLES = 96, 100, 10


def draw_shapes(canvas: Uint8_3D, result: Shapes) -> None:
    pen, marker, origin = Pen(canvas, GREEN, 0.5), Pen(canvas, YELLOW, 0.5), (result.origin.x, result.origin.y)
    for outline in result.found.outlines:
        pen.path(outline + origin, closed=True)
    for row in range(min(result.found.total, _MOST_CAPTIONS)):
        marker.cross(*(result.found.centroids[row] + origin))
        left, top = result.found.boxes[row, :2] + origin
        pen.caption(left, top, str(row + 1))


def shape_rows(result: Shapes, _: Scene) -> list[list[object]]:
    """A column for each of a shape's numbers, named as `centroid_x` is. Outlines are left out."""
    rows = [dict(_columns(shape)) for shape in result.shapes]
    return [list(rows[0]) if rows else ["id"], *(list(row.values()) for row in rows)]


def _columns(shape: Shape) -> Iterator[tuple[str, object]]:
    for name, value in shape.items():
        if name == "concavities":
            yield name, len(shape["concavities"])
        elif isinstance(value, int | float):
            yield name, value
        elif isinstance(value, dict):
            yield from ((part if name.endswith("moments") else f"{name}_{part}", each) for part, each in value.items())
    yield from zip(("red", "green", "blue"), shape["mean_colour"], strict=True)
    yield from ((f"hu{number}", value) for number, value in enumerate(shape["hu_moments"], 1))


def draw_structures(canvas: Uint8_3D, result: Structures) -> None:
    parts = [part for shape in result.shapes for part in shape.parts]
    for part in parts:
        Pen(canvas, colour_of(part.type)).path(part.polygon, closed=True)
    for part in parts[:_MOST_CAPTIONS]:
        Pen(canvas, colour_of(part.type)).caption(part.centroid.x, part.centroid.y, f"{part.id} {part.type}")


def draw_named_shapes(canvas: Uint8_3D, result: NamedShapes) -> None:
    for shape in reversed(result.shapes):
        pen_for(canvas, shape).box(shape.box, caption_of(shape))


def shapes_picture(model: ShapeModel) -> Uint8_3D:
    """A row of examples for each class."""
    labels, examples = model.labels[:_PICTURED_CLASSES], model.examples
    columns = min(np.bincount(examples.owners).max(), _PICTURED_EXAMPLES)
    picture = np.full((len(labels) * _CELL_PX, max(columns, 2) * _CELL_PX, 3), 255, np.uint8)
    for row, label in enumerate(labels):
        for column, outline in enumerate(examples.outlines[examples.owners == row][:columns]):
            fitted = (outline - outline.min(axis=0)) * (0.72 * _CELL_PX / (np.ptp(outline, axis=0).max() + 1))
            placed = fitted + np.array([column + 0.1, row + 0.22]) * _CELL_PX
            cv2.fillPoly(picture, [placed.round().astype(np.int32)], (60, 60, 60), cv2.LINE_AA)
        cv2.putText(picture, "".join(filter(str.isprintable, label)), (4, row * _CELL_PX + 15), (0, 0, 0), _FONT, 13)
    return picture
