"""Drawing silhouettes, their parts and their names, and listing their measurements."""

import json
from collections.abc import Iterator
from typing import Any, get_args

import cv2
import numpy as np

from app.services.overlays.classifiers import caption_of, pen_for
from app.services.overlays.pen import GREEN, YELLOW, Pen, colour_of
from app.services.rendering import Scene
from app.vision.classify.shapes.model import ShapeModel
from app.vision.classify.shapes.scene import NamedShapes
from app.vision.core.arrays import Uint8_3D
from app.vision.core.paths import Paths
from app.vision.describe.shapes.features import Shapes
from app.vision.describe.shapes.parts import PartType
from app.vision.describe.shapes.structure import Structures

_FONT = cv2.FontFace("sans")
_MOST_CAPTIONS = 100
_CELL_PX, _PICTURED_CLASSES, _PICTURED_EXAMPLES = 96, 100, 10


def draw_shapes(canvas: Uint8_3D, result: Shapes) -> None:
    pen, found, origin = Pen(canvas, GREEN, 0.5), result.found, result.image.origin.pixel
    pen.paths(found.outlines, closed=True, origin=origin)
    Pen(canvas, YELLOW, 0.5).crosses(found.centroids[:_MOST_CAPTIONS] + origin)
    for number, (left, top) in enumerate((found.boxes[:_MOST_CAPTIONS, :2] + origin).tolist(), 1):
        pen.caption(left, top, str(number))


def shape_rows(result: Shapes, _: Scene) -> list[list[object]]:
    """A column for each of a shape's numbers, named as `centroid_x` is. Outlines are left out."""
    rows = [dict(_columns(shape)) for shape in json.loads(result.shapes.json())]
    return [list(rows[0]) if rows else ["id"], *(list(row.values()) for row in rows)]


def _columns(shape: dict[str, Any]) -> Iterator[tuple[str, object]]:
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
    pieces = [numbered for pieces, _ in result.splits for numbered in enumerate(pieces, 1)]
    for name in get_args(PartType):
        polygons = Paths.of([piece.polygon for _, piece in pieces if piece.type == name]).simplified(0.5)
        Pen(canvas, colour_of(name)).paths(polygons.split(), closed=True, origin=result.origin.pixel)
    for number, piece in pieces[:_MOST_CAPTIONS]:
        x, y = np.add(piece.centroid, result.origin.pixel)
        Pen(canvas, colour_of(piece.type)).caption(x, y, f"{number} {piece.type}")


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
