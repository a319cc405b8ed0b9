"""What every segmenter gives. Regions are measured only when they are asked for, which pictures never do."""

from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, InstanceOf, computed_field

from app.vision.core.arrays import Array, Pixels, Uint8_2D
from app.vision.core.errors import LimitError
from app.vision.core.extents import extents, mean_colours
from app.vision.core.geometry import Box, Point
from app.vision.core.options import Limit, Options
from app.vision.core.outlines import outlines
from app.vision.core.paths import Paths, Vertex
from app.vision.core.records import Record
from app.vision.core.regions import Runs
from app.vision.core.results import Hidden, Raster
from app.vision.core.table import Column, Rounded, Table, named

MOST_VERTICES = 2_000_000


class SegmentOptions(Options):
    limit: Limit = 100
    outline_tolerance: float = Field(1, ge=0, le=1000)
    """Pixels that an outline may stray from the border; 0 follows it exactly, and more gives fewer points."""


class Region(Record):
    id: int
    """Its value in the label image. The largest region is 1."""
    area: int
    """Its number of pixels."""
    box: Box
    centroid: Point
    colour: tuple[float, float, float]
    """Mean red, green and blue, from 0 to 255."""
    outline: list[Vertex]
    """Clockwise round the outside of the region, or of its largest piece, through border pixels."""


class Segmentation(Record):
    runs: Annotated[InstanceOf[Runs], Hidden]
    image: Annotated[Raster, Hidden]
    options: Annotated[InstanceOf[SegmentOptions], Hidden]
    is_scattered: Annotated[bool, Hidden] = False
    """Whether a region may be in several pieces."""

    @classmethod
    def of(cls, runs: Runs, image: Pixels, options: SegmentOptions, **details: Any) -> Self:
        """The labels must be as `Runs.largest_first` leaves them."""
        return cls(runs=runs, image=Raster(values=image), options=options, **details)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def count(self) -> int:
        """How many regions there are. Pictures show them all, whatever the `limit`."""
        return self.runs.highest

    @computed_field  # type: ignore[prop-decorator]
    @property
    def regions(self) -> Table[Region]:
        """Largest first."""
        runs, origin = self.runs, self.image.origin
        if self.count > self.options.limit:
            ids = np.arange(self.count + 1)
            runs = runs.relabelled(ids * (ids <= self.options.limit))
        found = extents(runs)
        borders = _round_largest_pieces(runs) if self.is_scattered else outlines(runs, found.first_runs)
        polygons = borders.simplified(self.options.outline_tolerance, least_points=3)
        if len(polygons.points) > MOST_VERTICES:
            raise LimitError(
                f"The outlines have over {MOST_VERTICES:,} points; lower `limit` or raise `outline_tolerance`."
            )
        columns: dict[str, Column] = {
            "id": np.arange(1, len(found.areas) + 1),
            "area": found.areas,
            "box": named(Box.model_fields, np.add(found.boxes, (*origin.pixel, 0, 0))),
            "centroid": Rounded(named("xy", found.centroids + origin.pixel), 3),
            "colour": Rounded(mean_colours(runs, self.image.values), 2),
            "outline": polygons.column(origin),
        }
        return Table(Region, columns)

    def colours(self) -> Uint8_2D:
        """The mean colour of every region, listed or not."""
        return mean_colours(self.runs, self.image.values).round().astype(np.uint8)

    def raster(self, table: Array | None = None) -> Raster:
        """Each pixel's region id, or `table[id]`."""
        return Raster(values=self.runs.painted(table), origin=self.image.origin)


def _round_largest_pieces(runs: Runs) -> Paths:
    pieces = runs.pieces()
    found = extents(pieces)
    owners, largest = runs.labels[found.first_runs], np.zeros(runs.highest + 1, np.int64)
    np.maximum.at(largest, owners, found.areas)
    contenders = found.first_runs[found.areas == largest[owners]]
    return outlines(pieces, contenders[np.unique(runs.labels[contenders], return_index=True)[1]])
