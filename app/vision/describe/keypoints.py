"""What every kind of local feature gives: keypoints, and a descriptor for each."""

from collections.abc import Sequence
from typing import Annotated, NamedTuple, Self

import numpy as np
from pydantic import Field, InstanceOf, computed_field
from pydantic.json_schema import SkipJsonSchema

from app.vision.core.arrays import Array, Float32_2D
from app.vision.core.errors import LimitError
from app.vision.core.geometry import mapped_points
from app.vision.core.options import Options
from app.vision.core.records import Frame, Record
from app.vision.core.results import Hidden
from app.vision.core.table import Table, named

X, Y, SIZE, ANGLE, SCORE = range(5)
MOST_KEYPOINTS = 250_000

_BATCH = 128


class Features(NamedTuple):
    keypoints: Float32_2D
    """Rows of x, y, size, angle and score."""
    descriptors: Array

    def chosen(self, rows: Array) -> "Features":
        return Features(self.keypoints[rows], self.descriptors[rows])


def joined(parts: Sequence[Features]) -> Features:
    return Features(*(np.concatenate(arrays) for arrays in zip(*parts, strict=True)))


def batches(keypoints: Float32_2D) -> list[Float32_2D]:
    """Few enough to describe within the cache. There is at least one, though it be empty."""
    return [keypoints[start : start + _BATCH] for start in range(0, max(len(keypoints), 1), _BATCH)]


def check_count(count: int, limit: int | None) -> None:
    if limit is None and count > MOST_KEYPOINTS:
        raise LimitError(f"The image has more than the limit of {MOST_KEYPOINTS:,} keypoints; set `limit` or `roi`.")


def strongest(keypoints: Float32_2D, limit: int | None) -> Array:
    """The indices of the best keypoints, best first."""
    check_count(len(keypoints), limit)
    return np.argsort(-keypoints[:, SCORE], kind="stable")[:limit]


def unit_rows(vectors: Array) -> Float32_2D:
    vectors = np.asarray(vectors, np.float32)
    return np.asarray(vectors / np.sqrt(np.einsum("ij,ij->i", vectors, vectors) + 1e-12)[:, None])


class KeypointOptions(Options):
    limit: int | None = Field(None, ge=1, le=MOST_KEYPOINTS)
    """Most keypoints to return, strongest first. Default: all."""


class Keypoint(Record):
    """`size` is the diameter of the feature in pixels, and `angle` its direction in degrees counter-clockwise."""

    x: float
    y: float
    size: float
    angle: float
    score: float


class Described(Record):
    rows: Annotated[Float32_2D, Hidden]
    vectors: Annotated[SkipJsonSchema[InstanceOf[np.ndarray]], Hidden]

    @classmethod
    def of(cls, features: Features) -> Self:
        return cls(rows=features.keypoints, vectors=features.descriptors)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def keypoints(self) -> Table[Keypoint]:
        """Strongest first."""
        return Table(Keypoint, named(Keypoint.model_fields, self.rows))

    @computed_field  # type: ignore[prop-decorator]
    @property
    def descriptors(self) -> Table[list[float]]:
        """One for each keypoint."""
        return Table(list[float], self.vectors)

    def mapped(self, frame: Frame) -> Self:
        rows = self.rows.copy()
        rows[:, :SIZE] = mapped_points(rows[:, :SIZE], frame)
        rows[:, SIZE] *= frame.scale
        return self.model_copy(update={"rows": rows})
