"""Ullman and Basri's "Recognition by linear combinations of models" (1991).

Under weak perspective, the x and the y of an object's points in any view are linear combinations of those in stored
views. We combine every stored coordinate where the paper picks three, which evens out their noise.
"""

from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from app.vision.core.arrays import Float64_2D
from app.vision.core.errors import InputError
from app.vision.core.geometry import Point, as_points
from app.vision.core.json_option import AsJson, Coordinate, JsonList
from app.vision.core.options import Options
from app.vision.core.records import Record
from app.vision.core.results import Score

_LEAST_POINTS, _MOST_POINTS = 6, 10_000
_FLAT = 0.005  # an axis this much shorter than the longest is taken for noise
_USUAL_TOLERANCE = 0.03
_TRUST_IN_STORED = 30

_Place = tuple[Coordinate, Coordinate]


class StoredViews(
    JsonList[
        Annotated[list[Annotated[list[_Place], Field(max_length=_MOST_POINTS)]], Field(min_length=2, max_length=3)]
    ]
):
    pass


class NewView(JsonList[Annotated[list[_Place | None], Field(max_length=_MOST_POINTS)]]):
    pass


class ViewOptions(Options):
    views: AsJson[StoredViews] = Field(
        examples=[
            "[[[0,0],[90,0],[0,60],[90,60],[0,0],[90,0],[45,90]], [[0,0],[72,0],[0,60],[72,60],[30,0],[102,0],[51,90]]]"
        ]
    )
    """Two or three stored views, as JSON: for each, a list of [x, y], with the same points in the same order."""
    points: AsJson[NewView] = Field(examples=["[[0,0],[54,0],[0,60],[54,60],[40,0],null,[47,90]]"])
    """The new view's points in that order, as JSON; null for a hidden one, which is then predicted."""
    tolerance: float | None = Field(None, gt=0, le=1e6)
    """Greatest `residual` of the same object, in pixels. Default: 3% of the points' distance from their middle."""
    max_stretch: float = Field(0.1, ge=0, le=1)
    """Greatest `stretch` of the same object; 1 accepts any affine distortion."""

    @model_validator(mode="after")
    def _points_correspond(self) -> Self:
        counts = [*map(len, self.views.root), len(self.points.root)]
        if len(set(counts)) > 1:
            raise ValueError(f"Every view and `points` must list the same points, but their lengths are {counts}")
        if sum(point is not None for point in self.points.root) < _LEAST_POINTS:
            raise ValueError(f"`points` needs at least {_LEAST_POINTS} that are not null, since any four would fit")
        return self


class Coefficients(Record):
    """The weights of x and y in the first stored view, then in the second and any third, and last a constant."""

    x: list[float]
    y: list[float]


class ViewMatch(Record):
    same_object: bool
    score: Score
    """1 for a perfect fit, and 0.5 where the residual or the stretch is at its limit."""
    residual: float
    """The root mean square distance from the predicted points, in pixels, allowing for the coefficients fitted."""
    tolerance: float
    stretch: float
    """How far the view is from any of a rigid object: 0.2 if it is squeezed by a fifth. 0 for a flat object."""
    coefficients: Coefficients
    predicted: list[Point]


def match_views(options: ViewOptions) -> ViewMatch:
    """Decide whether points show the same object as two or three stored views of it, and predict hidden ones."""
    stored = np.hstack(options.views.root, dtype=np.float64)
    is_seen = np.array([point is not None for point in options.points.root])
    seen = np.array([point for point in options.points.root if point is not None])

    shape, lengths, cameras = np.linalg.svd(stored - stored.mean(axis=0), full_matrices=False)
    axes = min(int(np.count_nonzero(lengths > _FLAT * lengths[0] + 1e-9)), 3)
    if axes < 2:
        raise InputError("The stored views' points are collinear; give points that spread over the object.")
    basis = np.column_stack([shape[:, :axes], np.ones(len(stored))])
    camera, _, rank, _ = np.linalg.lstsq(basis[is_seen], seen, rcond=1e-6)
    if rank <= axes:
        raise InputError("The points that are not null lie in one plane or line of the object; give one off it.")
    if np.ptp(seen, axis=0).max() < 1e-6:
        raise InputError("`points` are all in one place; give where each lies in the new view.")

    predicted = basis @ camera
    residual = np.sqrt(np.sum((predicted[is_seen] - seen) ** 2) / (len(seen) - rank))
    tolerance = options.tolerance or _USUAL_TOLERANCE * np.sqrt(seen.var(axis=0).sum())
    stretch = _stretch(np.hstack([lengths[:3, None] * cameras[:3], camera[:3]])) if axes == 3 else 0.0
    excess = max(residual / tolerance, stretch / max(options.max_stretch, 1e-6))
    weights = cameras[:axes].T / lengths[:axes] @ camera[:axes]
    x, y = np.vstack([weights, camera[axes] - stored.mean(axis=0) @ weights]).T.tolist()
    return ViewMatch(
        same_object=bool(excess <= 1),
        score=1 / (1 + min(excess, 1e6) ** 2),
        residual=residual,
        tolerance=tolerance,
        stretch=stretch,
        coefficients=Coefficients(x=x, y=y),
        predicted=as_points(predicted),
    )


def _stretch(cameras: Float64_2D) -> float:
    """The paper's constraint on the coefficients: a rigid view's two axes are perpendicular and equally long.

    Columns are each view's x and y axes, the new view's last. Lengths are measured by the metric that best meets the
    constraint (Tomasi and Kanade, 1992), in which the new view decides only what the stored ones leave open.
    """
    lengths = np.linalg.norm(cameras[:, :-2], axis=1, keepdims=True)
    axes = (cameras[:, 0::2] + 1j * cameras[:, 1::2]) / lengths
    axes /= np.maximum(np.linalg.norm(axes, axis=0), 1e-12)
    axes[:, -1] /= np.sqrt(_TRUST_IN_STORED)
    rows, columns = np.triu_indices(3)
    constraints = (axes[rows] * axes[columns]).T * np.where(rows == columns, 1, 2)
    metric = np.empty((3, 3))
    metric[rows, columns] = metric[columns, rows] = np.linalg.svd(np.vstack([constraints.real, constraints.imag]))[2][
        -1
    ]
    new = cameras[:, -2:] / lengths
    shorter, longer = np.linalg.eigvalsh(new.T @ metric @ new * np.sign(np.trace(metric)))
    return float(1 - np.sqrt(shorter / longer)) if shorter > 0 else 1.0
