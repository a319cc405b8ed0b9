"""Blob analysis: the size, shape and moments of each region."""

from collections.abc import Iterable
from typing import Annotated, cast

import numpy as np
from pydantic import Field, InstanceOf, computed_field
from pydantic.json_schema import SkipJsonSchema
from typing_extensions import TypedDict

from app.vision.core.arrays import Array, Float64_2D, Pixels, Uint8_2D
from app.vision.core.geometry import Point
from app.vision.core.options import MillimetresPerPixel
from app.vision.core.outlines import Vertex
from app.vision.core.records import Record
from app.vision.core.regions import mean_colours
from app.vision.core.results import Hidden
from app.vision.describe.shapes.measures import Measures, measure
from app.vision.describe.shapes.moments import ORDERS, raw_moments
from app.vision.describe.shapes.silhouettes import Silhouettes, find_silhouettes
from app.vision.segment.threshold import ObjectOptions

_MOST_SHAPES = 30_000
_RAW = ["m00", "m10", "m01", *(f"m{x}{y}" for x, y in ORDERS)]
_CENTRAL, _NORMALISED = ([f"{kind}{x}{y}" for x, y in ORDERS] for kind in ("mu", "nu"))


class ShapeOptions(ObjectOptions):
    limit: int | None = Field(None, ge=1, le=10_000)
    """Most shapes to return, largest first. By default, all."""
    mm_per_pixel: MillimetresPerPixel = None


class Place(TypedDict):
    x: float
    y: float


class Extent(Place):
    width: float
    height: float


class Concavity(TypedDict):
    """A bay between the outline and its hull."""

    depth: float
    area: float
    deepest: Vertex


class Millimetres(TypedDict):
    area: float
    perimeter: float
    thickness: float
    length: float
    width: float


class Shape(TypedDict):
    id: int
    box: Extent
    centroid: Place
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
    rectangle_center: Place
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
    raw_moments: dict[str, float]
    central_moments: dict[str, float]
    """`mu21` is the sum of x² × y, from the centroid."""
    normalised_moments: dict[str, float]
    hu_moments: list[float]
    hull: list[Vertex]
    outline: list[Vertex]
    """Clockwise, and within a pixel of the border."""


class Shapes(Record):
    """The shapes are plain dictionaries, made only when asked for: as records they would take longer than measuring."""

    found: Annotated[SkipJsonSchema[InstanceOf[Silhouettes]], Hidden]
    measures: Annotated[SkipJsonSchema[InstanceOf[Measures] | None], Hidden]
    colours: Annotated[Float64_2D, Hidden]
    mm_per_pixel: float | None
    origin: Annotated[Point, Hidden] = Point(x=0, y=0)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def shapes(self) -> list[Shape]:
        """Largest first."""
        if not self.measures:
            return []
        numbers, rectangle_centres, borders, central, normalised, hu = self.measures
        x, y = origin = int(self.origin.x), int(self.origin.y)
        centroids = self.found.centroids + origin
        columns = {
            "id": range(1, self.found.total + 1),
            "box": _rows(Extent.__annotations__, np.add(self.found.boxes, (x, y, 0, 0))),
            "centroid": _rows("xy", centroids.round(4)),
            **{name: (values.round(4) + 0).tolist() for name, values in numbers.items()},
            "rectangle_center": _rows("xy", (rectangle_centres + origin).round(4)),
            "mean_colour": self.colours.round(2).tolist(),
            "mm": _in_millimetres(numbers, self.mm_per_pixel) if self.mm_per_pixel else [None] * self.found.total,
            "concavities": [_concavities(border.concavities, x, y) for border in borders],
            "raw_moments": _rows(_RAW, raw_moments(self.found.areas, centroids, central).round()),
            "central_moments": _rows(_CENTRAL, central.round(4) + 0),
            "normalised_moments": _rows(_NORMALISED, normalised.round(12) + 0),
            "hu_moments": hu.tolist(),
            "hull": [_vertices(border.hull, x, y) for border in borders],
            "outline": [_vertices(border.polygon, x, y) for border in borders],
        }
        return cast(list[Shape], [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)])


def describe_shapes(image: Pixels, mask: Uint8_2D | None, options: ShapeOptions) -> Shapes:
    """Measure each region of a thresholded image, or of a mask: its size, shape, holes, moments and outline."""
    found = find_silhouettes(image, mask, options, options.limit, _MOST_SHAPES)
    measures, colours = measure(found) if found.total else None, mean_colours(found.runs, image)
    return Shapes(found=found, measures=measures, colours=colours, mm_per_pixel=options.mm_per_pixel)


def _rows(names: Iterable[str], table: Array) -> list[dict[str, float]]:
    return [dict(zip(names, row, strict=True)) for row in table.tolist()]


def _in_millimetres(numbers: dict[str, Array], mm_per_pixel: float) -> list[dict[str, float]]:
    names = Millimetres.__annotations__
    return _rows(names, np.column_stack([numbers[name] * mm_per_pixel ** (1 + (name == "area")) for name in names]))


def _vertices(points: Array, left: int, top: int) -> list[Vertex]:
    return [{"x": x + left, "y": y + top} for x, y in points.tolist()]


def _concavities(table: Array, left: int, top: int) -> list[Concavity]:
    return [
        {"depth": round(depth, 2), "area": area, "deepest": {"x": int(x) + left, "y": int(y) + top}}
        for depth, area, x, y in sorted(table.tolist(), reverse=True)
    ]
