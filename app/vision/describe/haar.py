"""Rectangle features: those of Viola and Jones (2001), and Lienhart and Maydt's (2002) at 45 degrees.

A feature is a grid of equal cells, some light and some dark. It is summed as the whole grid with weight -1, plus its
light part weighted so that a flat image gives 0.
"""

from typing import Literal, NamedTuple, Self, get_args

import numpy as np
from pydantic import Field

from app.vision.core.arrays import Array, Float32_2D, Int32_2D, Pixels
from app.vision.core.cpu import spread
from app.vision.core.errors import InputError, LimitError
from app.vision.core.geometry import Point, as_points
from app.vision.core.images import as_grey
from app.vision.core.integral import corners, integral, tilted_integral
from app.vision.core.options import Options
from app.vision.core.records import Frame, Record

PatternName = Literal["edge-x", "edge-y", "line-x", "line-y", "centre", "checker"]

_MOST_RESPONSES = 10_000_000


class Pattern(NamedTuple):
    columns: int
    rows: int
    light_cells: tuple[tuple[int, int], ...]
    """At most two, each as its column and row."""

    @property
    def weights(self) -> Array:
        light = self.columns * self.rows / len(self.light_cells)
        return np.array([-1, light, light * (len(self.light_cells) - 1)], np.float32)

    def rectangles(self, cells: Array, tilted: Array) -> Array:
        """From the grids' first cells, of shape (n, 4), to the rectangles that go with `weights`: (n, 3, 4)."""
        rectangles = np.zeros((len(cells), 3, 4), np.int32)
        rectangles[:, 0] = cells * (1, 1, self.columns, self.rows)
        for place, (column, row) in enumerate(self.light_cells, start=1):
            before = cells * (1, 1, column, row)
            rectangles[:, place] = np.hstack([corners(before, tilted)[:, 3], cells[:, 2:]])
        return rectangles


PATTERNS: dict[PatternName, Pattern] = {
    "edge-x": Pattern(2, 1, ((1, 0),)),
    "edge-y": Pattern(1, 2, ((0, 1),)),
    "line-x": Pattern(3, 1, ((1, 0),)),
    "line-y": Pattern(1, 3, ((0, 1),)),
    "centre": Pattern(3, 3, ((1, 1),)),
    "checker": Pattern(2, 2, ((0, 0), (1, 1))),
}


class HaarOptions(Options):
    pattern: Literal["all", PatternName] = "all"
    """Which feature. `x` and `y` name the direction in which its cells follow one another."""
    cell_width: int = Field(8, ge=1, le=512)
    """Of each of the feature's cells, in pixels; match it to the structure that you are after."""
    cell_height: int = Field(8, ge=1, le=512)
    """Of each of the feature's cells, in pixels."""
    tilted: bool = False
    """Turn the feature 45° clockwise. A cell's sides are then counted in diagonal steps."""
    step: int | None = Field(None, ge=1, le=10_000)
    """Pixels between placements; lower it for a finer map. Default: the cell's shorter side."""


class FeaturePlace(Record):
    response: float
    outline: list[Point]
    light: list[list[Point]]
    """The outlines of its light cells."""

    def mapped(self, frame: Frame) -> Self:
        light = [[point.mapped(frame) for point in cell] for cell in self.light]
        return super().mapped(frame).model_copy(update={"light": light})


class ResponseMap(Record):
    pattern: PatternName
    origin: Point
    """The centre of the first placement; the others follow `step` pixels apart."""
    step: int
    responses: Float32_2D
    """Rows of the light cells' mean grey level less the dark cells'."""
    strongest: FeaturePlace
    """Where the response is farthest from 0."""


class HaarResponses(Record):
    features: list[ResponseMap]


def describe_haar(image: Pixels, options: HaarOptions) -> HaarResponses:
    """Measure Haar-like rectangle features all over an image."""
    names = get_args(PatternName) if options.pattern == "all" else [options.pattern]
    step = options.step or min(options.cell_width, options.cell_height)
    if (count := len(names) * image.shape[0] * image.shape[1] // step**2) > _MOST_RESPONSES:
        raise LimitError(
            f"That is about {count:,} responses, and the limit is {_MOST_RESPONSES:,}; raise `step`, pick one "
            "`pattern` or set `roi`."
        )
    table = integral(as_grey(image), False)
    if options.tilted:
        table = tilted_integral(table)
    return HaarResponses(features=spread(lambda name: _response_map(table, name, step, options), names))


def _response_map(table: Int32_2D, name: PatternName, step: int, options: HaarOptions) -> ResponseMap:
    pattern, tilted = PATTERNS[name], np.array([options.tilted])
    rectangles = pattern.rectangles(np.array([[0, 0, options.cell_width, options.cell_height]]), tilted)[0]
    points = corners(rectangles[: 1 + len(pattern.light_cells)], tilted)
    points -= points[0].min(axis=0)
    width, height = points[0].max(axis=0)
    rows, columns = table.shape[0] - height, table.shape[1] - width
    if min(rows, columns) < 1:
        raise InputError(
            f"The {name} feature covers {width}×{height} pixels but the image is {table.shape[1] - 1}×"
            f"{table.shape[0] - 1}; lower `cell_width` and `cell_height`."
        )

    def rectangle_sums(four_corners: Array) -> Array:
        first, second, third, fourth = (table[y : y + rows : step, x : x + columns : step] for x, y in four_corners)
        return np.asarray(first - second - third + fourth)

    whole, *parts = map(rectangle_sums, points)
    light, cell_area = (
        np.sum(parts, axis=0, dtype=np.int32),
        options.cell_width * options.cell_height * (1 + options.tilted),
    )
    dark_cells = pattern.columns * pattern.rows - len(parts)
    responses = ((light / len(parts) - (whole - light) / dark_cells) / cell_area).astype(np.float32)

    row, column = np.unravel_index(np.abs(responses).argmax(), responses.shape)
    outlines = points[:, [0, 1, 3, 2]] - ((1, 0.5) if options.tilted else 0.5) * np.ones(2)
    outline, *cells = map(as_points, outlines + np.array([column, row]) * step)
    return ResponseMap(
        pattern=name,
        origin=as_points(outlines[0].mean(axis=0, keepdims=True))[0],
        step=step,
        responses=responses,
        strongest=FeaturePlace(response=responses[row, column], outline=outline, light=cells),
    )
