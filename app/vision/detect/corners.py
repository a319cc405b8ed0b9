"""Corners."""

from typing import Annotated

import numpy as np
from pydantic import Field, computed_field

from app.vision.core.arrays import Float64_2D, Uint8_2D
from app.vision.core.corner_measures import WINDOW_PX
from app.vision.core.corners import Operator, find_corners
from app.vision.core.options import Limit, Options
from app.vision.core.records import Record
from app.vision.core.results import Hidden, Located, Score
from app.vision.core.table import Rounded, Table, named


class CornerOptions(Options):
    operator: Operator = "shi-tomasi"
    """How a corner is measured; `moravec` also answers to slanting edges."""
    threshold: float | None = Field(None, ge=0, le=1)
    """Least score to return; lower it to find more. Default: a quarter of the best score."""
    limit: Limit = 100
    window: float | None = Field(None, ge=WINDOW_PX, le=640)
    """Pixels across a corner, rounded down to 5, 10, 20...; raise it for blurred ones. Default: by the image's size."""
    min_distance: float | None = Field(None, ge=0, le=100_000)
    """Least distance between two corners, in pixels; raise it to spread them out. Default: `window`."""


class Corner(Record):
    x: float
    y: float
    score: Score
    """The contrast of a square corner that is as strong, where 1 is black to white."""


class Corners(Located):
    found: Annotated[Float64_2D, Hidden]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def corners(self) -> Table[Corner]:
        """Best first."""
        return Table(Corner, Rounded(named(Corner.model_fields, np.add(self.found, (*self.origin.pixel, 0))), 3))


def detect_corners(image: Uint8_2D, options: CornerOptions) -> Corners:
    """Find corners, placed to a fraction of a pixel where their edges meet."""
    found = find_corners(
        image, options.limit, options.operator, options.threshold, options.window, options.min_distance
    )
    return Corners(found=found)
