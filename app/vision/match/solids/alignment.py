"""Huttenlocher and Ullman's "Recognizing solid objects by alignment with an image" (1990).

Nothing says which of a model's edges are hidden, so they count against its score.
"""

import math
from typing import Annotated

import numpy as np

from app.vision.core.arrays import Array, Float64_2D, Int64_1D, Int64_2D, Uint8_2D
from app.vision.core.cpu import spread
from app.vision.core.errors import InputError
from app.vision.core.geometry import Box, Point, as_points
from app.vision.core.records import Record
from app.vision.core.results import Hidden, Score
from app.vision.core.suppression import keepers
from app.vision.match.solids.fitting import fitted, probes_along
from app.vision.match.solids.scene import AlignmentScene
from app.vision.match.solids.three_points import cameras_for, fullness, likely_cameras, projected, wide_triples
from app.vision.match.solids.wireframe import AlignmentOptions

_CAMERAS_A_TRIPLE = 8
_MOST_OVERLAP = 0.2  # wrong poses borrow the edges of a right one
_SHARE_OF_SUREST = 0.6  # beside a sure pose, a doubtful one is mostly a part of the same object
_RIVAL_SCORE, _RIVAL_SURPRISE = 0.8, 0.85  # shares of the threshold, and of the best pose's
_MARGIN_OF_LINES = 2.4  # real edges run side by side, and fitting helps a wrong pose too


class Alignment(Record):
    """A model point p is seen at `scale` × (`rotation` p) + `translation`; z runs away from the camera."""

    score: Score
    """The share of the edges' length that lies on the image's edges; with no `edges`, the share of the points."""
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
    points, edges = np.array(options.points.root), np.array(options.edges.root)
    scene = AlignmentScene(image, options.tolerance or max(0.006 * max(image.shape), 3), options.corners)
    if options.pairs:
        cameras = _paired(points, np.array(options.pairs.root))
    else:
        cameras = _searched(points, edges, scene, options)
        cameras = cameras[_sure(projected(cameras, points), edges, scene, options)]
    seen = projected(cameras, points)
    scores = _scores(seen, edges, scene)
    kept = np.flatnonzero(scores >= (0 if options.pairs else options.threshold))
    ranked = kept[np.argsort(-scores[kept], kind="stable")]
    matches = [_alignment(cameras[each], seen[each], scores[each]) for each in ranked[: options.limit]]
    return Alignments(matches=matches, edges=options.edges.root)


def _scores(seen: Array, edges: Int64_2D, scene: AlignmentScene) -> Array:
    def score(places: Array) -> float:
        return scene.lines_covered(places[edges]) if len(edges) else scene.points_covered(places)

    return np.array(spread(score, seen))


def _paired(points: Float64_2D, pairs: Float64_2D) -> Array:
    positions, x, y = pairs.T
    triangle = points[positions.astype(int)]
    for name, corners in (("model", triangle), ("image", np.column_stack([x, y, np.zeros(3)]))):
        if not fullness(corners):
            raise InputError(f"The three {name} points in `pairs` are collinear; choose three that span a triangle.")
    return np.asarray(cameras_for(triangle, (x + 1j * y)[None])[0])


def _searched(points: Float64_2D, edges: Int64_2D, scene: AlignmentScene, options: AlignmentOptions) -> Array:
    rng = np.random.default_rng(options.seed)
    triples = wide_triples(points, edges, options.tries, rng)
    if not len(triples):
        raise InputError("The model's `points` are collinear; give some that span a triangle.")
    if len(points) < 4:
        raise InputError("Any three corners fit a model of three points; add points, or give `pairs`.")
    length = np.linalg.norm(points[:, None] - points, axis=2).max()
    min_scale = float((options.min_size or min(scene.image.shape) / 5) / length)
    evidence = scene.edge_evidence() if len(edges) else scene.corner_evidence()
    probes = probes_along(points[edges]) if len(edges) else np.hstack([rng.permutation(points), np.zeros(points.shape)])
    corners = scene.corners

    def search(triple: Array) -> Array:
        return likely_cameras(points[triple], probes, corners, evidence, min_scale, _CAMERAS_A_TRIPLE)

    cameras = np.concatenate(spread(search, triples))
    return fitted(cameras, probes, scene) if len(edges) else cameras


def _sure(seen: Array, edges: Int64_2D, scene: AlignmentScene, options: AlignmentOptions) -> Int64_1D:
    """The poses that fit too well for luck, and far better than any other of the same place.

    Surprise is minus the logarithm of the probability of so good a fit. A small pose in a texture can outscore the
    right one, but is less of a surprise.
    """

    def surprise(places: Array) -> float:
        of_lines = scene.surprise_of_lines(places[edges]) / _MARGIN_OF_LINES if len(edges) else 0
        return scene.surprise_of_points(places) + of_lines

    hopeful = np.flatnonzero(_scores(seen, edges, scene) >= _RIVAL_SCORE * options.threshold)
    seen, surprises = seen[hopeful], np.array(spread(surprise, seen[hopeful]))
    luck = math.log(2 * options.tries * max(len(scene.corners), 1) ** 3)  # among so many poses, some fit by chance
    least = np.clip(surprises.max(initial=0) * _SHARE_OF_SUREST, luck, 1.5 * luck)
    xy = np.dstack([seen.real, seen.imag])
    keeper = keepers(np.hstack([xy.min(axis=1), np.ptp(xy, axis=1) + 1]), surprises, _MOST_OVERLAP, of_smaller=True)

    def is_unrivalled(best: int) -> bool:
        rivals = seen[(keeper == best) & (surprises > _RIVAL_SURPRISE * surprises[best])]
        apart_px = np.abs(rivals[:, :, None] - seen[best]).min(axis=2).mean(axis=1)  # a symmetry makes no rival
        return bool(apart_px.max() <= scene.tolerance_px)

    return hopeful[[best for best in np.unique(keeper).tolist() if surprises[best] > least and is_unrivalled(best)]]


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
