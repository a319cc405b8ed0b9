"""What a search by keypoints looks for, what it finds, and how that is scored and reported."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple, Self

import cv2
import numpy as np

from app.vision.core.arrays import Array, Float64_2D
from app.vision.core.geometry import Box, Point, as_points, mapped_points
from app.vision.core.lazy import lazy
from app.vision.core.records import Frame, Record
from app.vision.core.results import Hidden, Score
from app.vision.describe.keypoints import SIZE, Features
from app.vision.match.keypoints.verification import Placement, corners_of, projected
from app.vision.match.keypoints.warps import Warp, scaling, shift

_HALF_SCORE_INLIERS = 10
_GRID = 5
_SAME_PLACE_OVERLAP = 0.5


class View(NamedTuple):
    """The features of a picture or an image that was warped, in the warp's own pixels."""

    warp: Warp
    features: Features


class Target(NamedTuple):
    """A picture to look for. Its keypoints are in its own pixels, though they were found at `scale` times its size."""

    key: int
    width: int
    height: int
    scale: float
    features: Features
    slant: View | None = None
    """The picture as a slanted camera sees it, if that is what to look for."""


class KeypointMatch(Record):
    score: Score
    homography: Float64_2D
    """Three rows of three, from the pixels of the template or the enrolled picture to those of the image."""
    corners: list[Point]
    """Of the template or the enrolled picture, clockwise from its top-left."""
    box: Box
    inliers: int
    """How many pairs of keypoints agree on it."""
    mirrored: bool
    stored_points: Annotated[Float64_2D, Hidden]
    seen_points: Annotated[Float64_2D, Hidden]

    def mapped(self, frame: Frame) -> Self:
        homography = shift(frame.x, frame.y) @ scaling(frame.scale, frame.scale) @ self.homography
        moved = {"homography": homography, "seen_points": mapped_points(self.seen_points, frame)}
        return super().mapped(frame).model_copy(update=moved)


@dataclass(frozen=True, eq=False)
class Sighting:
    target: Target
    homography: Float64_2D
    stored_points: Float64_2D
    seen_points: Float64_2D
    coverage: float
    """How much of the target's detail that lies within the image is spanned by the inliers."""

    @classmethod
    def of(cls, target: Target, placement: Placement, warp: Warp, image_shape: tuple[int, ...]) -> Self:
        homography = warp.to_image @ placement.homography
        stored, seen = placement.inliers.stored[:, :SIZE], projected(warp.to_image, placement.inliers.seen)
        expected = projected(homography, target.features.keypoints)
        in_view = target.features.keypoints[((expected >= 0) & (expected < image_shape[::-1])).all(axis=1), :SIZE]
        coverage = _coverage(stored, np.vstack([in_view, stored]))
        return cls(target, homography / homography[2, 2], stored.astype(np.float64), seen, coverage)

    @property
    def inliers(self) -> int:
        return len(self.seen_points)

    @property
    def score(self) -> float:
        """Many inliers are not enough: two covers may share a logo and nothing else."""
        return float(np.sqrt(self.coverage)) * self.inliers / (self.inliers + _HALF_SCORE_INLIERS)

    @lazy
    def corners(self) -> Float64_2D:
        return projected(self.homography, corners_of(self.target.width, self.target.height))

    @lazy
    def _circle(self) -> tuple[Sequence[float], float]:
        return cv2.minEnclosingCircle(self.corners.astype(np.float32))

    def coincides_with(self, other: "Sighting") -> bool:
        (centre, reach), (other_centre, other_reach) = self._circle, other._circle
        if math.dist(centre, other_centre) > max(reach, other_reach):
            return False
        own, others = self.corners.astype(np.float32), other.corners.astype(np.float32)
        shared = cv2.intersectConvexConvex(own, others)[0]
        return bool(shared > _SAME_PLACE_OVERLAP * (cv2.contourArea(own) + cv2.contourArea(others) - shared))

    def fields(self) -> dict[str, Any]:
        """Those of a `KeypointMatch`."""
        return {
            "score": self.score,
            "homography": self.homography,
            "corners": as_points(self.corners),
            "box": Box.enclosing(self.corners),
            "inliers": self.inliers,
            "mirrored": bool(np.linalg.det(self.homography) < 0),
            "stored_points": self.stored_points,
            "seen_points": self.seen_points,
        }


def distinct(sightings: list[Sighting]) -> list[Sighting]:
    """The best in each place, best first."""
    kept: list[Sighting] = []
    for sighting in sorted(sightings, key=lambda sighting: -sighting.score):
        if not any(map(sighting.coincides_with, kept)):
            kept.append(sighting)
    return kept


def _coverage(part: Array, whole: Array) -> float:
    """The lesser share: of the hull, which a banner spans little of, or of a grid, which two far logos fill little."""
    start, span = whole.min(axis=0), np.ptp(whole, axis=0) + 1
    hulls = [cv2.contourArea(cv2.convexHull(np.ascontiguousarray(points))) for points in (part, whole)]
    cells = [len(np.unique(((points - start) / span * _GRID).astype(int) @ (1, _GRID))) for points in (part, whole)]
    return min(hulls[0] / max(hulls[1], 1), cells[0] / cells[1])
