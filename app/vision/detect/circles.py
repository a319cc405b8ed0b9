"""Circles."""

from typing import Annotated

import numpy as np
from pydantic import Field, computed_field

from app.vision.core.arrays import Float32_2D, Float64_2D, Uint8_2D
from app.vision.core.cpu import spread
from app.vision.core.edges import Contrast
from app.vision.core.geometry import Point, mapped_points
from app.vision.core.kernel import kernel
from app.vision.core.large_images import reduced, reduction
from app.vision.core.options import Limit, Options, Threshold
from app.vision.core.records import Frame, Record
from app.vision.core.results import Hidden, Located, Score
from app.vision.core.table import Rounded, Table, named
from app.vision.detect.circle_voting import circles_in

_ENOUGH_SIDE_PX, _ENOUGH_RADIUS_PX = 1000, 5
_COARSE_RADIUS_PX = 14  # shrunk any further, a square begins to pass for a circle
_WIDEST_STROKE_PX = 4.5
_MOST_CANDIDATES = 40_000


class CircleOptions(Options):
    threshold: Threshold = 0.6
    limit: Limit = 100
    min_radius: float | None = Field(None, ge=3, le=100_000)
    """In pixels; lower it to see finer detail too. Default: 0.5% of the longer side, and at least 5."""
    max_radius: float | None = Field(None, ge=3, le=100_000)
    """In pixels. Default: half of the longer side."""
    contrast: Contrast = None


class Circle(Record):
    center: Point
    radius: float
    score: Score
    """The share of it that lies on edges, counting 6 pixels more against it so that tiny circles must be whole."""


class Circles(Located):
    found: Annotated[Float64_2D, Hidden]
    """Rows of x, y, radius and score."""
    accumulator: Annotated[Float32_2D, Hidden]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def circles(self) -> Table[Circle]:
        """Best first."""
        centres, (radii, scores) = self.found[:, :2] + self.origin.pixel, self.found[:, 2:].T
        return Table(Circle, Rounded({"center": named("xy", centres), "radius": radii, "score": scores}, 3))


def detect_circles(image: Uint8_2D, options: CircleOptions) -> Circles:
    """Find circles of any size by the Hough transform, concentric and partly hidden ones too.

    Halved copies are searched as well, where soft or slightly oval outlines become sharp circles.
    """
    longest_px = max(image.shape)
    max_radius_px = options.max_radius or longest_px / 2
    min_radius_px = options.min_radius or min(max(longest_px / 200, _ENOUGH_RADIUS_PX), max_radius_px / 2)
    finest = reduction(min(longest_px / _ENOUGH_SIDE_PX, min_radius_px / _ENOUGH_RADIUS_PX))
    levels = {finest: reduced(image, finest)}
    while min(max_radius_px, min(image.shape) / 2) >= 2 * max(levels) * _COARSE_RADIUS_PX:
        levels[2 * max(levels)] = reduced(levels[max(levels)], 2)

    def search(factor: int) -> tuple[Float64_2D, Float32_2D]:
        least_px = max(min_radius_px / factor, 2 if factor == finest else _COARSE_RADIUS_PX)
        found, votes = circles_in(levels[factor], options.contrast, least_px, max_radius_px / factor)
        fits = (found[:, 2] >= least_px - 0.5) & (found[:, 2] <= max_radius_px / factor + 0.5)
        found = _best_first(found[fits & (found[:, 3] >= options.threshold)])
        centres = mapped_points(found[:, :2], Frame(scale=factor))
        return np.column_stack([centres, found[:, 2] * factor, found[:, 3], np.full(len(found), factor)]), votes

    found, votes = zip(*spread(search, levels), strict=True)
    circles = np.concatenate(found)[:_MOST_CANDIDATES]
    return Circles(found=_best_first(circles[: _merge_repeats(circles)])[: options.limit, :4], accumulator=votes[0])


def _best_first(circles: Float64_2D) -> Float64_2D:
    return circles[np.argsort(-circles[:, 3], kind="stable")]


@kernel
def _merge_repeats(circles: Float64_2D) -> int:
    """Keep one of each circle, and give the number left. Rows are x, y, radius, score and reduction, finest first.

    The two sides of a thin ring give the circle between them. A coarser copy that fits far better takes over.
    """
    count, is_ring = 0, np.zeros(len(circles), np.bool_)
    for row in range(len(circles)):
        score, factor = circles[row, 3], circles[row, 4]
        place = count
        for kept in range(count):
            apart = np.sqrt((circles[row, 0] - circles[kept, 0]) ** 2 + (circles[row, 1] - circles[kept, 1]) ** 2)
            wider = circles[row, 2] - circles[kept, 2]
            is_close = apart + abs(wider) <= min(_WIDEST_STROKE_PX * factor, 0.5 * circles[kept, 2])
            is_same_oval = abs(wider) <= apart + 1.5 * factor and apart < 0.15 * circles[kept, 2]
            if not (is_close or is_same_oval):
                continue
            place = kept if score > circles[kept, 3] + 0.15 else -1
            if factor == circles[kept, 4] and abs(wider) > 1.5 * factor + apart and not is_ring[kept]:
                circles[kept, 2] += wider / 2
                is_ring[kept] = True
            break
        if place >= 0:
            for column in range(5):
                circles[place, column] = circles[row, column]
            count += place == count
    return count
