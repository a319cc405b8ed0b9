"""Blob analysis: the size, shape and moments of each region."""

from typing import Annotated

import numpy as np
from pydantic import Field, InstanceOf, computed_field
from pydantic.json_schema import SkipJsonSchema

from app.vision.core.arrays import Array, Pixels, Uint8_2D
from app.vision.core.extents import mean_colours
from app.vision.core.geometry import Box, Point
from app.vision.core.options import MillimetresPerPixel
from app.vision.core.paths import Vertex
from app.vision.core.records import Record
from app.vision.core.results import Hidden, Raster
from app.vision.core.table import SCIENTIFIC, Column, Lists, Rounded, Table, named
from app.vision.describe.shapes.measures import measure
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


class Concavity(Record):
    """A bay between the outline and its hull."""

    depth: float
    area: float
    deepest: Vertex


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
    raw_moments: dict[str, float]
    central_moments: dict[str, float]
    """`mu21` is the sum of x² × y, from the centroid."""
    normalised_moments: dict[str, float]
    hu_moments: list[float]
    hull: list[Vertex]
    outline: list[Vertex]
    """Clockwise, and within a pixel of the border."""


class Shapes(Record):
    found: Annotated[SkipJsonSchema[InstanceOf[Silhouettes]], Hidden]
    image: Annotated[Raster, Hidden]
    mm_per_pixel: float | None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def shapes(self) -> Table[Shape]:
        """Largest first."""
        found, origin = self.found, self.image.origin
        if not found.total:
            return Table(Shape, {"id": np.arange(0)})
        numbers, borders, central, normalised, hu = measure(found)
        centroids, bays = found.centroids + origin.pixel, borders.concavities
        concavities: dict[str, Column] = {
            "depth": Rounded(bays[:, 0], 2),
            "area": bays[:, 1],
            "deepest": named("xy", bays[:, 2:].astype(int) + origin.pixel),
        }
        columns: dict[str, Column] = {
            "id": np.arange(1, found.total + 1),
            "box": named(Box.model_fields, np.add(found.boxes, (*origin.pixel, 0, 0))),
            "centroid": named("xy", centroids),
            **numbers,
            "rectangle_center": named("xy", borders.rectangles[:, :2] + origin.pixel),
            "mean_colour": Rounded(mean_colours(found.runs, self.image.values), 2),
            "mm": _in_millimetres(numbers, self.mm_per_pixel) if self.mm_per_pixel else None,
            "concavities": Lists(concavities, borders.concavity_starts),
            "raw_moments": Rounded(named(_RAW, raw_moments(found.areas, centroids, central).round()), 1),
            "central_moments": named(_CENTRAL, central),
            "normalised_moments": Rounded(named(_NORMALISED, normalised), 12),
            "hu_moments": Rounded(hu, SCIENTIFIC),
            "hull": borders.hulls.column(origin),
            "outline": borders.polygons.column(origin),
        }
        return Table(Shape, columns)


def describe_shapes(image: Pixels, mask: Uint8_2D | None, options: ShapeOptions) -> Shapes:
    """Measure each region of a thresholded image, or of a mask: its size, shape, holes, moments and outline."""
    found = find_silhouettes(image, mask, options, options.limit, _MOST_SHAPES)
    return Shapes(found=found, image=Raster(values=image), mm_per_pixel=options.mm_per_pixel)


def _in_millimetres(numbers: dict[str, Array], mm_per_pixel: float) -> Column:
    sizes = {name: numbers[name] * mm_per_pixel ** (1 + (name == "area")) for name in Millimetres.model_fields}
    return Rounded(sizes, SCIENTIFIC)
