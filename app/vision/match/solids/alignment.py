"""Huttenlocher and Ullman's "Recognizing solid objects by alignment with an image" (1990).

Nothing says which of a model's edges are hidden, so they count against its score.
"""

import math
from typing import Annotated

import numpy as np

from app.vision.core.arrays import Array, Float64_2D, Int64_2D, Uint8_2D
from app.vision.core.cpu import check_deadline, spread
from app.vision.core.errors import InputError
from app.vision.core.geometry import Box, Point, as_points
from app.vision.core.records import Record
from app.vision.core.results import Hidden, Score
from app.vision.core.suppression import suppress
from app.vision.match.solids.fitting import fitted, probes_along
from app.vision.match.solids.scene import AlignmentScene
from app.vision.match.solids.three_points import cameras_for, fullness, likely_cameras, projected, wide_triples
from app.vision.match.solids.wireframe import AlignmentOptions

_CAMERAS_A_TRIPLE = 8
_MOST_OVERLAP = 0.2  # wrong poses borrow the edges of a right one
_SHARE_OF_SUREST = 0.6  # beside a sure pose, a doubtful one is mostly a part of the same object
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
        cameras, surprises = _paired(points, np.array(options.pairs.root)), None
    else:
        cameras, surprises = _searched(points, edges, scene, options)
    seen = projected(cameras, points)
    scores = np.zeros(len(seen))
    for each, places in enumerate(seen):
        check_deadline()
        scores[each] = scene.lines_covered(places[edges]) if len(edges) else scene.points_covered(places)

    kept = np.arange(len(seen))
    if surprises is not None:  # a small pose in a texture can outscore the right one, but is less of a surprise
        kept = kept[scores >= options.threshold]
        xy = np.dstack([seen.real, seen.imag])[kept]
        boxes = np.hstack([xy.min(axis=1), np.ptp(xy, axis=1) + 1])
        kept = kept[suppress(boxes, surprises[kept], _MOST_OVERLAP, of_smaller=True)]
    ranked = kept[np.argsort(-scores[kept], kind="stable")]
    matches = [_alignment(cameras[each], seen[each], scores[each]) for each in ranked[: options.limit]]
    return Alignments(matches=matches, edges=options.edges.root)


def _paired(points: Float64_2D, pairs: Float64_2D) -> Array:
    positions, x, y = pairs.T
    triangle = points[positions.astype(int)]
    for name, corners in (("model", triangle), ("image", np.column_stack([x, y, np.zeros(3)]))):
        if not fullness(corners):
            raise InputError(f"The three {name} points in `pairs` are collinear; choose three that span a triangle.")
    return np.asarray(cameras_for(triangle, (x + 1j * y)[None])[0])


def _searched(
    points: Float64_2D, edges: Int64_2D, scene: AlignmentScene, options: AlignmentOptions
) -> tuple[Array, Array]:
    """Cameras, and for each, minus the logarithm of the probability that it fits so well by luck."""
    rng = np.random.default_rng(options.seed)
    triples = wide_triples(points, options.tries, rng)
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

    def surprise(seen: Array) -> float:
        return scene.surprise_of_points(seen) + (scene.surprise_of_lines(seen[edges]) if len(edges) else 0)

    cameras = np.concatenate(spread(search, triples))
    if len(edges):
        cameras = fitted(cameras, probes, scene)
    surprises = np.array(spread(surprise, projected(cameras, points)))
    luck = math.log(2 * len(triples) * max(len(corners), 1) ** 3)  # among so many poses, some fit well by chance
    least = luck * (_MARGIN_OF_LINES if len(edges) else 1)
    is_no_luck = surprises > np.clip(surprises.max(initial=0) * _SHARE_OF_SUREST, least, 1.5 * least)
    return cameras[is_no_luck], surprises[is_no_luck]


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
