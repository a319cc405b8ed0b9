"""Where a template may lie, and how that is reported.

Poses are the rows of an array: the x and y of the template's middle, its angle in radians, its scale, and its score.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from pydantic import Field

from app.vision.core.arrays import Float64_1D, Float64_2D, Float64_3D
from app.vision.core.errors import InputError
from app.vision.core.geometry import Box, Point
from app.vision.core.kernel import kernel
from app.vision.core.options import AngleRange, Limit, Threshold
from app.vision.core.records import Record
from app.vision.core.results import Score

X, Y, ANGLE, SCALE, SCORE = range(5)
NO_POSES = np.empty((0, 5))
PERFECT = 0.99999
"""A score of 1, but for rounding."""

_LEAST_AREA_PX = 64  # shrunk any further, a template matches anything
_CORNER_SHARE = 0.02  # the corners of a turned template leave the frame before the part in it does
_BOX = 12  # where a described pose's box starts
_PRECISIONS = np.array([1e3] * (_BOX + 4) + [1e4, 1e5, 1e5])


class PoseOptions(AngleRange):
    threshold: Threshold = 0.8
    limit: Limit = 100
    min_scale: float = Field(1, ge=0.05, le=20)
    """Least size to search, as a multiple of the template's; a wider range is slower."""
    max_scale: float = Field(1, ge=0.05, le=20)
    """Greatest size to search, as a multiple of the template's; 2 for a screen of twice the density."""
    max_overlap: float = Field(0.5, ge=0, le=0.95)
    """Share of a match that a better one may cover; raise it for parts that lie across each other."""
    max_outside: float = Field(0, ge=0, le=0.5)
    """Share of a match that may lie outside the image; raise it to find parts cut off by the frame."""


class PoseRange(NamedTuple):
    """The poses that a search may return, in the form that kernels take."""

    min_angle: float
    max_angle: float
    min_scale: float
    max_scale: float
    min_visible: float

    @classmethod
    def of(cls, options: PoseOptions, name: str, size: tuple[int, int], image_size: tuple[int, int]) -> "PoseRange":
        """What the options allow, less the scales at which the template is too small or can't fit."""
        (width, height), (image_width, image_height) = size, image_size
        low, high = math.radians(options.min_angle), math.radians(options.max_angle)
        visible = 1 - options.max_outside - (_CORNER_SHARE if low or high else 0)
        room = _room(size, image_size, low, high)
        smallest, largest = min(1, math.sqrt(_LEAST_AREA_PX / (width * height))), room / visible
        if largest < options.min_scale:
            raise InputError(
                f"The template '{name}' is {width}×{height} and does not fit in the {image_width}×{image_height} "
                "searched; swap the files, crop the template, or lower `min_scale`."
            )
        if smallest > min(options.max_scale, largest):
            raise InputError(
                f"The template '{name}' would cover under {_LEAST_AREA_PX} pixels, too few to recognise; "
                "raise `max_scale` or send a larger image."
            )
        if high - low >= math.tau - 1e-9:
            low, high = -math.inf, math.inf
        scales = float(max(options.min_scale, smallest)), float(min(options.max_scale, largest))
        return cls(low, high, *scales, float(visible))

    @property
    def turns(self) -> bool:
        return self.min_angle < self.max_angle

    @property
    def zooms(self) -> bool:
        return self.min_scale < self.max_scale

    @property
    def is_fixed(self) -> bool:
        return not self.turns and not self.zooms

    def angles(self, most_apart: float) -> Float64_1D:
        """A grid that holds every right angle in the range, since those are the commonest."""
        per_quarter = math.ceil(math.pi / 2 / most_apart)
        if math.isinf(self.min_angle):
            return np.arange(-2 * per_quarter, 2 * per_quarter) * (math.pi / 2 / per_quarter)
        return _multiples(math.pi / 2 / per_quarter, self.min_angle, self.max_angle)

    def scales(self, most_apart: float) -> Float64_1D:
        """A geometric grid that holds every power of two in the range. `most_apart` is a natural logarithm."""
        per_octave = math.ceil(math.log(2) / most_apart)
        return np.exp2(_multiples(1 / per_octave, math.log2(self.min_scale), math.log2(self.max_scale)))


def _room(size: tuple[int, int], image_size: tuple[int, int], low: float, high: float) -> float:
    """The greatest scale at which a template fits in an image, at any whole degree from `low` to `high`."""
    if low == high == 0:
        return min(image_size[0] / size[0], image_size[1] / size[1])
    angles = np.arange(low, high + math.radians(0.5), math.radians(1))
    cos, sin = np.abs(np.cos(angles)), np.abs(np.sin(angles))
    across, down = image_size[0] / (size[0] * cos + size[1] * sin), image_size[1] / (size[0] * sin + size[1] * cos)
    return float(np.minimum(across, down).max())


def _multiples(step: float, low: float, high: float) -> Float64_1D:
    return np.array([min(max(times * step, low), high) for times in range(round(low / step), round(high / step) + 1)])


class Match(Record):
    score: Score
    label: str
    """The name of the template's file, or its label in a model."""
    center: Point
    """Where the template's middle lies."""
    origin: Point
    """Where a stored template's origin lies: the point to grip or click. Otherwise the same as `center`."""
    angle: float
    """Degrees counter-clockwise."""
    scale: float
    box: Box
    corners: list[Point]
    """The centres of the template's corner pixels, clockwise from its top-left."""


class NearMiss(Record):
    score: Score
    box: Box


class Matches(Record):
    matches: list[Match]
    best_rejected: NearMiss | None = None
    """With no match, the place that came closest, if any came close."""


def as_matches(poses: Float64_2D, labels: Sequence[str], outlines: Float64_3D) -> Matches:
    """`outlines` holds each template's four corners and its origin, measured from the point that its pose places."""
    # Rounding well below the accuracy makes exact copies read as whole numbers; adding 0 clears a minus sign.
    rows, matches = np.rint(_described(poses, outlines) * _PRECISIONS) / _PRECISIONS + 0.0, []
    for label, row in zip(labels, rows.tolist(), strict=True):
        *corners, origin, center = [{"x": row[at], "y": row[at + 1]} for at in range(0, _BOX, 2)]
        x, y, width, height, angle, scale, score = row[_BOX:]
        box = {"x": x, "y": y, "width": width, "height": height}
        placed = {"center": center, "origin": origin, "angle": angle, "scale": scale, "box": box, "corners": corners}
        matches.append({"score": score, "label": label, **placed})
    return Matches.model_validate({"matches": matches})


@kernel
def _described(poses: Float64_2D, outlines: Float64_3D) -> Float64_2D:
    """For each pose: four corners, the origin and the centre; then the box, the angle in degrees, scale and score."""
    rows = np.empty((len(poses), _BOX + 7))
    for index in range(len(poses)):
        pose, row = poses[index], rows[index]
        cos, sin = pose[SCALE] * math.cos(pose[ANGLE]), pose[SCALE] * math.sin(pose[ANGLE])
        for point in range(5):
            u, v = outlines[index, point, 0], outlines[index, point, 1]
            row[2 * point], row[2 * point + 1] = pose[X] + cos * u + sin * v, pose[Y] - sin * u + cos * v
        for axis in range(2):
            corners = row[axis], row[axis + 2], row[axis + 4], row[axis + 6]
            row[_BOX - 2 + axis] = (corners[0] + corners[2]) / 2
            row[_BOX + axis] = min(corners) - (pose[SCALE] - 1) / 2  # round the corner pixels, which are `scale` wide
            row[_BOX + 2 + axis] = max(corners) - min(corners) + pose[SCALE]
        row[-3] = 180 - (1_800_000 - np.rint(math.degrees(pose[ANGLE]) * 1e4)) % 3_600_000 / 1e4
        row[-2], row[-1] = pose[SCALE], pose[SCORE]
    return rows
