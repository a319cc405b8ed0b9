"""A silhouette as a graph: its simple parts, and how they lie to each other."""

from collections.abc import Sequence
from itertools import permutations
from typing import Annotated, Literal, get_args

import numpy as np
from pydantic import Field, InstanceOf, computed_field
from pydantic.json_schema import SkipJsonSchema

from app.vision.core.arrays import Float64_2D, Pixels, Uint8_2D
from app.vision.core.cpu import check_deadline
from app.vision.core.geometry import Box, Point
from app.vision.core.paths import Paths, starts_of
from app.vision.core.records import Record
from app.vision.core.results import Hidden, Located
from app.vision.core.table import Column, Lists, Rounded, Table, Words, named
from app.vision.describe.shapes.borders import resampled
from app.vision.describe.shapes.parts import POINTS, PartType, Piece, Split, split
from app.vision.describe.shapes.silhouettes import find_silhouettes
from app.vision.segment.threshold import ObjectOptions

RelationName = Literal["touches", "above", "left-of", "right-of"]

_RELATIONS, _TYPES = get_args(RelationName), get_args(PartType)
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


class Structures(Located):
    boxes: Annotated[Float64_2D, Hidden]
    splits: Annotated[SkipJsonSchema[list[InstanceOf[Split]]], Hidden]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def shapes(self) -> Table[Structure]:
        """Largest first."""
        graphs = [sorted(relations(*each)) for each in self.splits]
        links = [(one + 1, _RELATIONS.index(name), other + 1) for graph in graphs for one, name, other in graph]
        one, names, other = np.array(links, int).reshape(-1, 3).T
        columns: dict[str, Column] = {
            "box": named(Box.model_fields, np.add(self.boxes, (*self.origin.pixel, 0, 0))),
            "parts": _parts([pieces for pieces, _ in self.splits], self.origin),
            "relations": Lists({"part": one, "relation": Words(_RELATIONS, names), "other": other}, starts_of(graphs)),
        }
        return Table(Structure, columns)


def describe_structure(image: Pixels, mask: Uint8_2D | None, options: StructureOptions) -> Structures:
    """Split each silhouette into simple parts, and say which part touches, or lies above or beside, which."""
    found = find_silhouettes(image, mask, options, options.limit, _MOST_SHAPES)
    splits = []
    for outline in found.outlines:
        check_deadline()
        splits.append(split(resampled(outline, POINTS)))
    return Structures(boxes=found.boxes, splits=splits)


def relations(pieces: Sequence[Piece], touching: set[tuple[int, int]]) -> set[tuple[int, RelationName, int]]:
    found: set[tuple[int, RelationName, int]] = set()
    for one, other in touching:
        found |= {(one, "touches", other), (other, "touches", one)}
    for (one, (x, y)), (other, (other_x, other_y)) in permutations(enumerate(piece.centroid for piece in pieces), 2):
        if other_y - y > _SLANT * abs(other_x - x):
            found.add((one, "above", other))
        if abs(other_x - x) > _SLANT * abs(other_y - y):
            found.add((one, "left-of" if x < other_x else "right-of", other))
    return found


def _parts(shapes: list[list[Piece]], origin: Point) -> Lists:
    pieces, starts = [piece for shape in shapes for piece in shape], starts_of(shapes)
    rows = [(_TYPES.index(piece.type), piece.area + 1e-9, piece.aspect, *piece.centroid) for piece in pieces]
    types, areas, aspects, x, y = np.reshape(rows, (-1, 5)).T
    owners = np.arange(len(shapes)).repeat(np.diff(starts))
    columns: dict[str, Column] = {
        "id": np.arange(len(pieces)) - starts[owners] + 1,
        "type": Words(_TYPES, types.astype(int)),
        "share": areas / np.bincount(owners, areas)[owners],
        "aspect": Rounded(aspects, 3),
        "centroid": Rounded({"x": x + origin.x, "y": y + origin.y}, 2),
        "polygon": Rounded(Paths.of([piece.polygon for piece in pieces]).simplified(1).column(origin), 1),
    }
    return Lists(columns, starts)
