"""Straight lines."""

import math
from typing import Annotated

import numpy as np
from pydantic import Field, computed_field

from app.vision.core.arrays import Float64_1D, Float64_2D, Float64_3D, Int32_2D, Uint8_2D
from app.vision.core.edgels import edgels_of
from app.vision.core.edges import Contrast, canny
from app.vision.core.errors import LimitError
from app.vision.core.geometry import Point, mapped_points
from app.vision.core.kernel import kernel
from app.vision.core.large_images import reduced, reduction
from app.vision.core.options import Limit, Options, Threshold
from app.vision.core.records import Frame, Record
from app.vision.core.results import Hidden, Located, Score
from app.vision.core.table import Column, Rounded, Table, named
from app.vision.detect.line_voting import DIRECTION_ERROR_DEG, line_votes, segments

_ENOUGH_SIDE_PX, _ENOUGH_LENGTH_PX = 800, 20
_LONGEST_SIDE_PX = 50_000
_DOUBT_PX = 10
_WIDEST_STROKE_PX = 5


class LineOptions(Options):
    threshold: Threshold = 0.5
    limit: Limit = 100
    min_length: float | None = Field(None, ge=5, le=100_000)
    """Shortest line, in pixels; lower it to see finer detail too. Default: 5% of the longer side, and at least 20."""
    max_gap: float | None = Field(None, ge=0, le=1000)
    """Longest break in one line, in pixels; raise it to join dashes. Default: 1% of the longer side, and at least 5."""
    contrast: Contrast = None
    vote_spread: int = Field(DIRECTION_ERROR_DEG, ge=DIRECTION_ERROR_DEG, le=90)
    """Degrees either side of its direction that an edge pixel votes for; 90 draws the textbook's sine curves."""


class Line(Record):
    start: Point
    """The left end, or the lower end of an upright line."""
    end: Point
    length: float
    angle: float
    """From `start` to `end`, in degrees counter-clockwise: above -90, and up to 90."""
    score: Score
    """The share of it that lies on edges, counting 10 pixels more against it so that long lines come first."""


class Lines(Located):
    ends: Annotated[Float64_3D, Hidden]
    scores: Annotated[Float64_1D, Hidden]
    accumulator: Annotated[Int32_2D, Hidden]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def lines(self) -> Table[Line]:
        """Best first."""
        start, end = (self.ends + self.origin.pixel).transpose(1, 0, 2)
        across, down = (end - start).T
        columns: dict[str, Column] = {
            "start": named("xy", start),
            "end": named("xy", end),
            "length": np.hypot(across, down),
            "angle": np.degrees(np.arctan2(-down, across)),
            "score": self.scores,
        }
        return Table(Line, Rounded(columns, 3))


def detect_lines(image: Uint8_2D, options: LineOptions) -> Lines:
    """Find straight lines by the Hough transform, with their ends.

    The two sides of a thin stroke are one line, along its middle.
    """
    longest_px = max(image.shape)
    min_length_px = options.min_length or max(longest_px / 20, _ENOUGH_LENGTH_PX)
    max_gap_px = max(longest_px / 100, 5) if options.max_gap is None else options.max_gap
    factor = reduction(min(longest_px / _ENOUGH_SIDE_PX, min_length_px / _ENOUGH_LENGTH_PX))
    if longest_px > factor * _LONGEST_SIDE_PX:
        raise LimitError(f"Lines that short are found in up to {_LONGEST_SIDE_PX:,} pixels a side; raise `min_length`.")
    edgels = edgels_of(canny(reduced(image, factor), contrast=options.contrast))
    votes, backed = line_votes(edgels, options.vote_spread)
    found = segments(edgels, backed, min_length_px / factor, max_gap_px / factor)

    scores = found[:, 4] / (np.hypot(*(found[:, 2:4] - found[:, :2]).T) + _DOUBT_PX)
    best = np.argsort(-scores, kind="stable")[: min(2 * options.limit, np.count_nonzero(scores >= options.threshold))]
    found = np.column_stack([found[best, :4], scores[best]])
    found = found[: _join_sides(found)][: options.limit]
    ends = mapped_points(found[:, :4].reshape(-1, 2, 2), Frame(scale=factor)).round(2)
    across, down = (ends[:, 1] - ends[:, 0]).T
    is_backward = (across < 0) | (across == 0) & (down > 0)
    ends[is_backward] = ends[is_backward, ::-1]
    return Lines(ends=ends, scores=found[:, 4], accumulator=votes)


@kernel
def _join_sides(lines: Float64_2D) -> int:
    """Drop each line that runs close beside a better one, which moves halfway to it. Give the number left."""
    count, is_joined = 0, np.zeros(len(lines), np.bool_)
    for row in range(len(lines)):
        start, end = complex(lines[row, 0], lines[row, 1]), complex(lines[row, 2], lines[row, 3])
        for kept in range(count):
            origin = complex(lines[kept, 0], lines[kept, 1])
            span = complex(lines[kept, 2], lines[kept, 3]) - origin
            length = math.sqrt(span.real**2 + span.imag**2)
            way = span / length
            near, far = (start - origin) * way.conjugate(), (end - origin) * way.conjugate()
            shared = min(max(near.real, far.real), length) - max(min(near.real, far.real), 0)
            is_beside = max(abs(near.imag), abs(far.imag)) <= _WIDEST_STROKE_PX and near.imag * far.imag > 0
            if is_beside and shared > 0.7 * length and not is_joined[kept]:
                shift = way * 1j * (near.imag + far.imag) / 4
                for column in (0, 2):
                    lines[kept, column] += shift.real
                    lines[kept, column + 1] += shift.imag
                is_joined[kept] = True
                break
        else:
            for column in range(5):
                lines[count, column] = lines[row, column]
            count += 1
    return count
