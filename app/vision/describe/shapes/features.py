"""Blob analysis: the size, shape and moments of each region."""

from typing import Self

import numpy as np
from pydantic import Field, SkipValidation, computed_field

from app.vision.core.arrays import Array, Pixels, Uint8_2D
from app.vision.core.geometry import Box, Point
from app.vision.core.options import MillimetresPerPixel
from app.vision.core.records import Frame, Record
from app.vision.core.regions import mean_colours
from app.vision.describe.shapes.measures import measure
from app.vision.describe.shapes.moments import ORDERS, raw_moments
from app.vision.describe.shapes.silhouettes import find_silhouettes
from app.vision.segment.result import Vertex
from app.vision.segment.threshold import ObjectOptions

_MOST_SHAPES = 30_000
_CENTRAL, _NORMALISED = ([f"{kind}{x}{y}" for x, y in ORDERS] for kind in ("mu", "nu"))


class ShapeOptions(ObjectOptions):
    limit: int | None = Field(None, ge=1, le=10_000)
    """Most shapes to return, largest first. By default, all."""
    mm_per_pixel: MillimetresPerPixel = None


class Concavity(Record):
    """A bay between the outline and its hull."""

    depth: float
    area: float
    deepest: Point


class Millimetres(Record):
    area: float
    perimeter: float
    thickness: float
    length: float
    width: float


class Shape(Record):
    id: int
    box: Box
    centroid: Point
    area: int
    """The count of its pixels."""
    perimeter: float
    """Of the outer border."""
    circularity: float
    """4π × area / perimeter², which is 1 for a disc."""
    thickness: float
    """Twice the radius of the disc that erodes it away."""
    elongatedness: float
    """area / thickness², which is high for a thread however it winds."""
    orientation: float
    """Of the major axis, in degrees counter-clockwise from -90 to 90; 0 if there is none, as in a square or a disc."""
    major_axis: float
    minor_axis: float
    eccentricity: float
    """Of the ellipse with the same moments."""
    rectangle_center: Point
    rectangle_angle: float
    length: float
    width: float
    """The least rectangle round it, at any angle; `rectangle_angle` is that of its longer side."""
    aspect: float
    """length / width."""
    rectangularity: float
    """The share of that rectangle that it fills."""
    hull_area: int
    hull_perimeter: float
    solidity: float
    """area / hull_area."""
    convexity: float
    """hull_perimeter / perimeter."""
    holes: int
    hole_area: int
    mean_colour: list[float]
    """Red, green and blue."""
    mm: Millimetres | None
    """With `mm_per_pixel`: the sizes in millimetres, and the area in square millimetres."""
    concavities: list[Concavity]
    """Deepest first."""
    central_moments: dict[str, float]
    """`mu21` is the sum of x² × y, from the centroid."""
    normalised_moments: dict[str, float]
    hu_moments: list[float]
    hull: SkipValidation[list[Vertex]]
    outline: SkipValidation[list[Vertex]]
    """Clockwise, and within a pixel of the border."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def raw_moments(self) -> dict[str, float]:
        return raw_moments(self.area, self.centroid.x, self.centroid.y, list(self.central_moments.values()))

    def mapped(self, frame: Frame) -> Self:
        moved = {
            name: [{"x": each["x"] + int(frame.x), "y": each["y"] + int(frame.y)} for each in vertices]
            for name, vertices in (("hull", self.hull), ("outline", self.outline))
        }
        return super().mapped(frame).model_copy(update=moved)


class Shapes(Record):
    shapes: list[Shape]
    """Largest first."""


def describe_shapes(image: Pixels, mask: Uint8_2D | None, options: ShapeOptions) -> Shapes:
    """Measure each region of a thresholded image, or of a mask: its size, shape, holes, moments and outline."""
    found = find_silhouettes(image, mask, options, options.limit, _MOST_SHAPES)
    if not found.total:
        return Shapes(shapes=[])
    measures, centres, borders, central, normalised, hu = measure(found)
    scale = options.mm_per_pixel
    in_mm = [measures[name] * (scale or 1) ** (2 if name == "area" else 1) for name in Millimetres.model_fields]
    columns = {name: (values.round(4) + 0).tolist() for name, values in measures.items()} | {
        "id": range(1, found.total + 1),
        "box": _rows(list(Box.model_fields), found.boxes),
        "centroid": _rows(["x", "y"], found.centroids),
        "rectangle_center": _rows(["x", "y"], centres.round(4)),
        "mean_colour": mean_colours(found.runs, image).round(2).tolist(),
        "mm": _rows(list(Millimetres.model_fields), np.column_stack(in_mm)) if scale else [None] * found.total,
        "concavities": [_concavities(border.concavities) for border in borders],
        "central_moments": _rows(_CENTRAL, central),
        "normalised_moments": _rows(_NORMALISED, normalised),
        "hu_moments": hu.tolist(),
        "hull": [_vertices(border.hull) for border in borders],
        "outline": [_vertices(border.polygon) for border in borders],
    }
    rows = zip(*columns.values(), strict=True)
    return Shapes.model_validate({"shapes": [dict(zip(columns, row, strict=True)) for row in rows]})


def _rows(names: list[str], table: Array) -> list[dict[str, float]]:
    return [dict(zip(names, row, strict=True)) for row in table.tolist()]


def _vertices(points: Array) -> list[Vertex]:
    return [{"x": x, "y": y} for x, y in points.tolist()]


def _concavities(table: Array) -> list[dict[str, object]]:
    rows = sorted(table.tolist(), reverse=True)
    return [{"depth": round(depth, 2), "area": area, "deepest": {"x": x, "y": y}} for depth, area, x, y in rows]
