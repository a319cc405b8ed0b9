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
from app.vision.core.geometry import Box, Point, wrapped_deg
from app.vision.core.options import AngleRange, Limit, Threshold
from app.vision.core.records import Record
from app.vision.core.results import Score

X, Y, ANGLE, SCALE, SCORE = range(5)
NO_POSES = np.empty((0, 5))
PERFECT = 0.99999
"""A score of 1, but for rounding."""

_LEAST_AREA_PX = 64  # shrunk any further, a template matches anything
_CORNER_SHARE = 0.02  # the corners of a turned template leave the frame before the part in it does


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
        angles = np.radians(np.arange(options.min_angle, options.max_angle + 0.5))
        cos, sin = np.abs(np.cos(angles)), np.abs(np.sin(angles))
        room = np.minimum(image_width / (width * cos + height * sin), image_height / (width * sin + height * cos))
        smallest, largest = min(1, math.sqrt(_LEAST_AREA_PX / (width * height))), float(room.max()) / visible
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


def _multiples(step: float, low: float, high: float) -> Float64_1D:
    return (np.arange(round(low / step), round(high / step) + 1) * step).clip(low, high)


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


def as_matches(poses: Float64_2D, labels: Sequence[str], outlines: Float64_3D) -> list[Match]:
    """`outlines` holds each template's four corners and its origin, measured from the point that its pose places."""
    cos, sin = poses[:, SCALE] * np.cos(poses[:, ANGLE]), poses[:, SCALE] * np.sin(poses[:, ANGLE])
    points = outlines @ np.array([[cos, -sin], [sin, cos]]).transpose(2, 0, 1) + poses[:, None, :ANGLE]
    corners = points[:, :4]
    margins = (poses[:, [SCALE]] - 1) / 2  # the box is round the corner pixels, which are `scale` wide
    starts, ends = corners.min(axis=1) - margins, corners.max(axis=1) + margins + 1
    # Rounding well below the accuracy makes exact copies read as whole numbers; adding 0 clears a minus sign.
    pairs = np.hstack([np.stack([corners.mean(axis=1), starts, ends - starts], axis=1), points]).round(3) + 0
    return [
        Match(
            score=round(pose[SCORE], 5),
            label=label,
            center=Point(x=center[0], y=center[1]),
            origin=Point(x=origin[0], y=origin[1]),
            angle=round(wrapped_deg(round(math.degrees(pose[ANGLE]), 4)), 4),
            scale=round(pose[SCALE], 5),
            box=Box.from_row(start + extent),
            corners=[Point(x=x, y=y) for x, y in placed],
        )
        for pose, label, (center, start, extent, *placed, origin) in zip(
            poses.tolist(), labels, pairs.tolist(), strict=True
        )
    ]
