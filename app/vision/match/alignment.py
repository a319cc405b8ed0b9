"""Huttenlocher and Ullman's "Recognizing solid objects by alignment with an image" (1990).

Nothing says which of a model's edges are hidden, so they count against its score.
"""

from functools import cached_property
from typing import Annotated

import cv2
import numpy as np

from app.vision.core.arrays import Array, Float64_1D, Int16_2D, Uint8_2D
from app.vision.core.corners import find_corners
from app.vision.core.cpu import spread
from app.vision.core.edgels import Edgels, edgels_of, supporters
from app.vision.core.edges import canny
from app.vision.core.errors import InputError
from app.vision.core.geometry import Box, Point, as_points
from app.vision.core.large_images import reduced, reduction
from app.vision.core.records import Record
from app.vision.core.results import Hidden, Score
from app.vision.core.suppression import suppress
from app.vision.match.three_points import cameras_for, fullness, likely_cameras, wide_triples
from app.vision.match.wireframe import AlignmentOptions

_CELLS_IN_TOLERANCE = 3
_CAMERAS_A_TRIPLE = 12
_MOST_PROBES = 4000
_MAX_TURN_DEG = 20


class Alignment(Record):
    """A model point p is seen at `scale` × (`rotation` p) + `translation`; z runs away from the camera."""

    score: Score
    """The share of the edges' length that lies on the image's edges; with no `edges`, of the points on its corners."""
    scale: float
    """Pixels to a unit of the model."""
    rotation: list[list[float]]
    translation: Point
    points: list[Point]
    """Where each of the model's points is seen."""
    box: Box


class Alignments(Record):
    matches: list[Alignment]
    """Given `pairs`, both mirror solutions, whatever they score."""
    edges: Annotated[list[tuple[int, int]], Hidden]


def match_alignment(image: Uint8_2D, options: AlignmentOptions) -> Alignments:
    """Find the pose of a 3-D model from three of its points, given or searched for, and score it against the image."""
    points, scene = np.array(options.points.root), _Scene(image, options)
    if options.pairs:
        positions, x, y = np.array(options.pairs.root).T
        triangle = points[positions.astype(int)]
        for name, corners in (("model", triangle), ("image", np.column_stack([x, y, 0 * x]))):
            if not fullness(corners):
                raise InputError(
                    f"The three {name} points in `pairs` are collinear; choose three that span a triangle."
                )
        cameras = cameras_for(triangle, (x + 1j * y)[None])[0]
    else:
        cameras = _searched(points, scene, options)

    seen = cameras[:, :3] @ points.T + cameras[:, 3:]
    scores = scene.edge_scores(seen, np.array(options.edges.root)) if options.edges.root else scene.corner_scores(seen)
    ranked = np.argsort(-scores, kind="stable")
    if not options.pairs:
        places = np.dstack([seen.real, seen.imag])
        ranked = suppress(np.hstack([places.min(axis=1), np.ptp(places, axis=1) + 1]), scores, 0.5, of_smaller=True)
        ranked = ranked[scores[ranked] >= options.threshold]
    matches = [_alignment(cameras[each], seen[each], scores[each]) for each in ranked[: options.limit]]
    return Alignments(matches=matches, edges=options.edges.root)


class _Scene:
    """The image's corners and edges, found when first needed."""

    def __init__(self, image: Uint8_2D, options: AlignmentOptions) -> None:
        self.image, self._corner_count = image, options.corners
        self.tolerance_px = options.tolerance or max(0.006 * max(image.shape), 3)

    @cached_property
    def corners(self) -> Array:
        found = find_corners(self.image, self._corner_count, threshold=0.03, min_distance_px=2 * self.tolerance_px)
        return np.asarray(found[:, 0] + 1j * found[:, 1])

    def nearest_corners(self, cell_px: float) -> Int16_2D:
        """The map that `likely_cameras` takes."""
        nearest = np.full([int(side / cell_px) + 3 for side in self.image.shape], len(self.corners), np.int16)
        for position, corner in enumerate(self.corners / cell_px):
            middle = int(corner.real), int(corner.imag)
            cv2.circle(nearest[1:-1, 1:-1], middle, round(self.tolerance_px / cell_px), (position,), cv2.FILLED)
        return nearest

    def corner_scores(self, seen: Array) -> Float64_1D:
        """Three points fit by construction, so they don't count. A corner backs one point at most."""
        if not len(self.corners):
            return np.zeros(len(seen))
        hits = np.empty(len(seen))
        for row, points in enumerate(seen):
            distances = np.abs(points[:, None] - self.corners)
            hits[row] = len(set(distances.argmin(axis=1)[distances.min(axis=1) <= self.tolerance_px]))
        return np.asarray(np.maximum(hits - 3, 0) / max(seen.shape[1] - 3, 1))

    def edge_scores(self, seen: Array, edges: Array) -> Float64_1D:
        factor = reduction(self.tolerance_px / 3)
        edgels = edgels_of(canny(reduced(self.image, factor)))
        ends = (seen + 0.5 + 0.5j) / factor - 0.5 - 0.5j
        return np.array(spread(lambda each: _covered(edgels, each[edges], self.tolerance_px / factor), ends))


def _searched(points: Array, scene: _Scene, options: AlignmentOptions) -> Array:
    if len(points) < 4:
        raise InputError("Any three corners fit a model of three points; add points, or give `pairs`.")
    triples = wide_triples(points, options.tries, options.seed)
    if not len(triples):
        raise InputError("The model's `points` are collinear; give some that span a triangle.")
    length = np.linalg.norm(points[:, None] - points, axis=2).max()
    min_scale = float((options.min_size or min(scene.image.shape) / 5) / length)
    cell_px = max(scene.tolerance_px / _CELLS_IN_TOLERANCE, max(scene.image.shape) / 2000)
    nearest = scene.nearest_corners(cell_px)
    shuffled = np.random.default_rng(options.seed).permutation(len(points))  # so that hidden points don't come in a run

    def search(triple: Array) -> Array:
        positions = np.argsort(shuffled)[triple]
        return likely_cameras(
            points[shuffled], positions, scene.corners, nearest, cell_px, min_scale, _CAMERAS_A_TRIPLE
        )

    return np.concatenate(spread(search, triples))


def _covered(edgels: Edgels, ends: Array, reach_px: float) -> float:
    """The share of the lines' length that lies on edgels, the closer the better. Each edgel counts once."""
    spans = ends[:, 1] - ends[:, 0]
    steps = np.maximum(np.abs(spans.real), np.abs(spans.imag))  # a line has an edgel for each row or column
    reached = steps.cumsum()
    along = np.arange(0.5, reached[-1], max(reached[-1] / _MOST_PROBES, 1))
    line = np.searchsorted(reached, along)
    places = ends[line, 1] - spans[line] * (reached[line] - along) / steps[line]
    normals = 1j * spans[line] / np.abs(spans[line])
    found = supporters(edgels, places, normals, reach_px, _MAX_TURN_DEG)
    rows, first = np.unique(found, return_index=True)
    first = first[rows >= 0]
    misses = ((edgels.rows.view(np.complex64)[found[first], 0] - places[first]) / normals[first]).real / reach_px
    return float(np.sum(1 - misses**2 / 2) / max(len(along), 1))


def _alignment(camera: Array, seen: Array, score: float) -> Alignment:
    scale = np.linalg.norm(camera[:3]) / np.sqrt(2)
    across, down = camera[:3].real / scale, camera[:3].imag / scale
    points = np.column_stack([seen.real, seen.imag]).round(3)
    return Alignment(
        score=round(score, 4),
        scale=scale,
        rotation=np.array([across, down, np.cross(across, down)]).tolist(),
        translation=Point(x=camera[3].real, y=camera[3].imag),
        points=as_points(points),
        box=Box.enclosing(points),
    )
