"""A silhouette as a graph: its simple parts, and how they lie to each other."""

from collections.abc import Sequence
from itertools import permutations
from typing import Literal

import cv2
from pydantic import Field

from app.vision.core.arrays import Array, Pixels, Uint8_2D
from app.vision.core.cpu import check_deadline
from app.vision.core.geometry import Box, Point, as_points
from app.vision.core.records import Record
from app.vision.describe.shapes.borders import resampled
from app.vision.describe.shapes.parts import POINTS, PartType, Piece, split
from app.vision.describe.shapes.silhouettes import find_silhouettes
from app.vision.segment.threshold import ObjectOptions

RelationName = Literal["touches", "above", "left-of", "right-of"]

_MOST_SHAPES = 2000
_SLANT = 0.5  # a part that lies diagonally is both above and beside


class StructureOptions(ObjectOptions):
    min_area: int = Field(30, ge=1, le=10**9)
    """Regions of fewer pixels are background; raise it to drop specks."""
    limit: int | None = Field(None, ge=1, le=10_000)
    """Most shapes to return, largest first. By default, all."""


class Part(Record):
    id: int
    type: PartType
    share: float
    """Of the area within the shape's outline."""
    aspect: float
    centroid: Point
    polygon: list[Point]


class Relation(Record):
    """Read it as "part 2 is above part 1"."""

    part: int
    relation: RelationName
    other: int


class Structure(Record):
    box: Box
    parts: list[Part]
    """Largest first."""
    relations: list[Relation]


class Structures(Record):
    shapes: list[Structure]
    """Largest first."""


def describe_structure(image: Pixels, mask: Uint8_2D | None, options: StructureOptions) -> Structures:
    """Split each silhouette into simple parts, and say which part touches, or lies above or beside, which."""
    found = find_silhouettes(image, mask, options, options.limit, _MOST_SHAPES)
    return Structures(shapes=[_structure(*each) for each in zip(found.outlines, found.boxes.tolist(), strict=True)])


def relations(pieces: Sequence[Piece], touching: set[tuple[int, int]]) -> set[tuple[int, RelationName, int]]:
    found: set[tuple[int, RelationName, int]] = set()
    for one, other in permutations(range(len(pieces)), 2):
        right, down = (a - b for a, b in zip(pieces[one].centroid, pieces[other].centroid, strict=True))
        holds: dict[RelationName, bool] = {
            "touches": (min(one, other), max(one, other)) in touching,
            "above": -down > _SLANT * abs(right),
            "left-of": -right > _SLANT * abs(down),
            "right-of": right > _SLANT * abs(down),
        }
        found |= {(one, name, other) for name, is_true in holds.items() if is_true}
    return found


def _structure(outline: Array, box: list[float]) -> Structure:
    check_deadline()
    pieces, touching = split(resampled(outline, POINTS))
    total = sum(piece.area for piece in pieces)
    parts = [
        Part(
            id=number,
            type=piece.type,
            share=round(piece.area / total, 4) if total else 1,
            aspect=round(piece.aspect, 3),
            centroid=Point(x=round(piece.centroid[0], 2), y=round(piece.centroid[1], 2)),
            polygon=as_points(cv2.approxPolyDP(piece.polygon, 1, closed=True).reshape(-1, 2).astype(float).round(1)),
        )
        for number, piece in enumerate(pieces, 1)
    ]
    graph = [Relation(part=a + 1, relation=name, other=b + 1) for a, name, b in sorted(relations(pieces, touching))]
    return Structure(box=Box.from_row(box), parts=parts, relations=graph)
