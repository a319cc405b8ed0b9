"""Points, boxes and angles.

x runs right and y down, and the centre of the top-left pixel is (0, 0). Angles are degrees, counter-clockwise as seen
on screen. Many boxes at once are the rows of an array: x, y, width, height.
"""

from collections.abc import Iterable
from typing import Self

import numpy as np

from app.vision.core.arrays import Array, Float64_2D
from app.vision.core.records import Frame, Record


class Size(Record):
    width: int
    height: int


class Point(Record):
    x: float
    y: float

    @property
    def pixel(self) -> tuple[int, int]:
        return round(self.x), round(self.y)

    def mapped(self, frame: Frame) -> Self:
        x, y = ((at + 0.5) * frame.scale - 0.5 for at in (self.x, self.y))
        return type(self)(x=x + frame.x, y=y + frame.y)


class Box(Record):
    """`width` by `height` pixels, of which the top-left one is at (`x`, `y`)."""

    x: float
    y: float
    width: float
    height: float

    @classmethod
    def from_row(cls, row: Iterable[float]) -> Self:
        x, y, width, height = row
        return cls(x=x, y=y, width=width, height=height)

    @classmethod
    def enclosing(cls, points: Array) -> Self:
        """The box round the pixels centred on `points`, of shape (n, 2)."""
        return cls.from_row([*points.min(axis=0), *(np.ptp(points, axis=0) + 1)])

    @property
    def row(self) -> tuple[float, float, float, float]:
        return self.x, self.y, self.width, self.height

    def mapped(self, frame: Frame) -> Self:
        x, y, width, height = (value * frame.scale for value in self.row)
        return self.from_row((frame.x + x, frame.y + y, width, height))


def mapped_points(points: Array, frame: Frame) -> Array:
    """Points of shape (..., 2), moved from `frame` to the whole image."""
    return np.add((points + 0.5) * frame.scale - 0.5, (frame.x, frame.y))


def as_points(points: Array) -> list[Point]:
    return [Point(x=x, y=y) for x, y in points.tolist()]


def wrapped_deg(angle_deg: float) -> float:
    """The same direction, in (-180, 180]."""
    return 180 - (180 - angle_deg) % 360


def intersections(first: Array, second: Array) -> Float64_2D:
    """The area that each of `first`'s boxes shares with each of `second`'s."""
    start = np.maximum(first[:, None, :2], second[None, :, :2])
    end = np.minimum(first[:, None, :2] + first[:, None, 2:4], second[None, :, :2] + second[None, :, 2:4])
    return np.asarray((end - start).clip(0).prod(axis=2), np.float64)


def overlaps(first: Array, second: Array) -> Float64_2D:
    """Intersection over union of each of `first`'s boxes with each of `second`'s."""
    shared = intersections(first, second)
    union = first[:, 2:4].prod(axis=1)[:, None] + second[:, 2:4].prod(axis=1) - shared
    return np.asarray(shared / np.maximum(union, 1e-12))
