"""Thresholding, then connected regions."""

from pydantic import Field

from app.vision.core.arrays import Pixels
from app.vision.core.extents import holes_filled
from app.vision.core.regions import Runs
from app.vision.segment.foreground import ForegroundOptions, find_foreground
from app.vision.segment.result import Segmentation, SegmentOptions
from app.vision.segment.shading import Side


class ObjectOptions(ForegroundOptions):
    min_area: int = Field(1, ge=1, le=10**9)
    """Regions of fewer pixels are background; raise it to drop specks."""
    max_area: int | None = Field(None, ge=1, le=10**9)
    """Regions of more pixels are background."""
    max_hole_area: int | None = Field(None, ge=0, le=10**9)
    """Holes of up to this many pixels are filled."""


class ThresholdOptions(SegmentOptions, ObjectOptions):
    pass


class Thresholded(Segmentation):
    level: float | None = None
    """The grey level that divided bright from dark, if one level did."""
    foreground: Side | None = None
    """Which of the two the regions are."""


def segment_threshold(image: Pixels, options: ThresholdOptions) -> Thresholded:
    """The connected regions that are brighter or darker than a level, or within a range of colours."""
    mask, level, side = find_foreground(image, options)
    return Thresholded.of(connected_objects(Runs.of(mask), options), image, options, level=level, foreground=side)


def connected_objects(mask: Runs, options: ObjectOptions, limit: int | None = None) -> Runs:
    """A label for each piece of a mask that is of a wanted size, largest first. Pixels at a corner are connected."""
    filled = holes_filled(mask, options.max_hole_area) if options.max_hole_area else mask
    return filled.pieces().largest_first(options.min_area, options.max_area, limit)
