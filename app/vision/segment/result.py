"""What every segmenter gives. Regions are measured only when they are asked for, which pictures never do."""

from typing import Annotated, Any, Self

import cv2
import numpy as np
from pydantic import Field, InstanceOf, SkipValidation, computed_field

from app.vision.core.arrays import Array, Pixels, Uint8_2D
from app.vision.core.errors import LimitError
from app.vision.core.geometry import Box, Point
from app.vision.core.options import Limit, Options
from app.vision.core.outlines import Vertex, as_vertices, outlines
from app.vision.core.records import Record
from app.vision.core.regions import Runs, extents, mean_colours
from app.vision.core.results import Hidden, Raster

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
    outline: SkipValidation[list[Vertex]]
    """Clockwise round the outside of the region, or of its largest piece, through border pixels."""


class Segmentation(Record):
    runs: Annotated[InstanceOf[Runs], Hidden]
    image: Annotated[Raster, Hidden]
    options: Annotated[InstanceOf[SegmentOptions], Hidden]

    @classmethod
    def of(cls, runs: Runs, image: Pixels, options: SegmentOptions, **details: Any) -> Self:
        return cls(runs=runs.largest_first(), image=Raster(values=image), options=options, **details)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def count(self) -> int:
        """How many regions there are. Pictures show them all, whatever the `limit`."""
        return int(self.runs.labels.max())

    @computed_field  # type: ignore[prop-decorator]
    @property
    def regions(self) -> list[Region]:
        """Largest first."""
        runs = self.runs.up_to(self.options.limit)
        origin = np.array([self.image.origin.x, self.image.origin.y], np.int32)
        areas, boxes, centroids = extents(runs)
        rows = zip(
            areas.tolist(),
            np.add(boxes, [*origin, 0, 0]).tolist(),
            (centroids + origin).round(3).tolist(),
            mean_colours(runs, self.image.values).round(2).tolist(),
            as_vertices(_polygons(runs, self.options.outline_tolerance), self.image.origin),
            strict=True,
        )
        return [
            Region.model_validate(
                {
                    "id": label,
                    "area": area,
                    "box": {"x": left, "y": top, "width": width, "height": height},
                    "centroid": {"x": x, "y": y},
                    "colour": colour,
                    "outline": outline,
                }
            )
            for label, (area, (left, top, width, height), (x, y), colour, outline) in enumerate(rows, 1)
        ]

    def colours(self) -> Uint8_2D:
        """The mean colour of every region, listed or not."""
        return mean_colours(self.runs, self.image.values).round().astype(np.uint8)

    def raster(self, table: Array | None = None) -> Raster:
        """Each pixel's region id, or `table[id]`."""
        return Raster(values=self.runs.painted(table), origin=self.image.origin)


def _polygons(runs: Runs, tolerance_px: float) -> list[Array]:
    polygons, vertices = [], 0
    for corners in outlines(runs):
        simpler = cv2.approxPolyDP(corners, tolerance_px, closed=True)[:, 0] if tolerance_px else corners
        polygons.append(simpler if len(simpler) >= 3 else corners)
        vertices += len(polygons[-1])
        if vertices > MOST_VERTICES:
            raise LimitError(
                f"The outlines have over {MOST_VERTICES:,} points; lower `limit` or raise `outline_tolerance`."
            )
    return polygons
