"""Drawing silhouettes, their parts and their names, and listing their measurements."""

import cv2
import numpy as np

from app.services.overlays.classifiers import caption_of, pen_for
from app.services.overlays.pen import GREEN, YELLOW, Pen, colour_of
from app.services.rendering import Scene
from app.vision.classify.shapes.model import ShapeModel
from app.vision.classify.shapes.scene import NamedShapes
from app.vision.core.arrays import Uint8_3D
from app.vision.describe.shapes.features import Millimetres, Shape, Shapes
from app.vision.describe.shapes.structure import Structures

_FONT = cv2.FontFace("sans")
_MOST_CAPTIONS = 100
_CELL_PX, _PICTURED_CLASSES, _PICTURED_EXAMPLES = 96, 100, 10
_NUMBERS = [name for name, field in Shape.model_fields.items() if field.annotation in (int, float)]


def draw_shapes(canvas: Uint8_3D, result: Shapes) -> None:
    pen, marker = Pen(canvas, GREEN, 0.5), Pen(canvas, YELLOW, 0.5)
    for shape in result.shapes:
        pen.path(np.array([(vertex["x"], vertex["y"]) for vertex in shape.outline]), closed=True)
    for shape in result.shapes[:_MOST_CAPTIONS]:
        marker.cross(shape.centroid.x, shape.centroid.y)
        pen.caption(shape.box.x, shape.box.y, str(shape.id))


def shape_rows(result: Shapes, _: Scene) -> list[list[object]]:
    """Every number that a shape has just one of, and Hu's moments."""
    has_mm = any(shape.mm for shape in result.shapes)
    places = ["box_x", "box_y", "box_width", "box_height", "centroid_x", "centroid_y"]
    in_mm = [f"{name}_mm" for name in Millimetres.model_fields] * has_mm
    rows: list[list[object]] = [[*_NUMBERS, *places, "concavities", *(f"hu{n}" for n in range(1, 8)), *in_mm]]
    for shape in result.shapes:
        numbers = [getattr(shape, name) for name in _NUMBERS]
        rest = *shape.box.row, shape.centroid.x, shape.centroid.y, len(shape.concavities), *shape.hu_moments
        rows.append([*numbers, *rest, *dict(shape.mm or {}).values()])
    return rows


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
