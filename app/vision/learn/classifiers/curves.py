"""A curve through each class in eigenspace, and the distance to it.

`manifold` interpolates ordered views (Murase and Nayar, "Visual Learning and Recognition of 3-D Objects from
Appearance", 1995), in the universal eigenspace alone. `principal-curve` finds the order by itself (Hastie and
Stuetzle, 1989), with a local linear smoother.
"""

from typing import Literal

import numpy as np

from app.vision.core.arrays import Array, Float32_2D
from app.vision.learn.classifiers.rule import Rule, RuleOptions, Samples, residuals, sampled_pca, squared_norms
from app.vision.learn.pca import Pca

_STEPS_PER_VIEW = 8
_VERTICES, _ROUNDS = 40, 10
_WIDEST_SPAN, _NARROWEST_SPAN = 0.2, 0.04


class Curves(Rule):
    name: Literal["manifold", "principal-curve"]
    space: Pca
    curves: list[Float32_2D]
    """For each class, the vertices of a polyline."""
    closed: bool = False

    def evidence(self, vectors: Float32_2D) -> Array:
        points = self.space.project(vectors)
        within = np.stack([_feet(points, curve)[0] for curve in self.curves], axis=1)
        return np.asarray(-np.sqrt(within + residuals(self.space, vectors, points)[:, None]))

    def position(self, vectors: Float32_2D, owner: int) -> Array:
        """Where the nearest point of a class's curve lies, from 0 at its start to 1 at its end."""
        curve = self.curves[owner]
        return _feet(self.space.project(vectors), curve)[1] / (len(curve) - 1)


def fit_manifold(samples: Samples, options: RuleOptions) -> Curves:
    space = sampled_pca(samples.vectors, options.components)
    curves = [_spline(space.project(views), options.closed) for views in samples.by_class()]
    return Curves(name="manifold", space=space, curves=curves, closed=options.closed)


def fit_principal_curves(samples: Samples, options: RuleOptions) -> Curves:
    space = sampled_pca(samples.vectors, options.components)
    curves = [_principal_curve(space.project(vectors)) for vectors in samples.by_class()]
    return Curves(name="principal-curve", space=space, curves=curves)


def _feet(points: Array, curve: Array) -> tuple[Array, Array]:
    """Each point's squared distance from a polyline, and how many segments along it the nearest place is."""
    starts, steps = curve[:-1], np.diff(curve, axis=0)
    along, lengths = points @ steps.T - (starts * steps).sum(axis=1), squared_norms(steps)
    shares = (along / np.maximum(lengths, 1e-20)).clip(0, 1)
    to_starts = squared_norms(points)[:, None] + squared_norms(starts) - 2 * points @ starts.T
    distances = to_starts + shares * (shares * lengths - 2 * along)
    best = np.arange(len(points)), distances.argmin(axis=1)
    return distances[best].clip(0), best[1] + shares[best]


def _spline(views: Array, closed: bool) -> Float32_2D:
    from scipy.interpolate import CubicSpline

    if len(views) == 1 or not views.size:
        return views[[0, 0]]
    knots = np.vstack([views, views[:1]]) if closed else views
    spline = CubicSpline(np.arange(len(knots)), knots, bc_type="periodic" if closed else "natural")
    return np.asarray(spline(np.arange((len(knots) - 1) * _STEPS_PER_VIEW + 1) / _STEPS_PER_VIEW), np.float32)


def _principal_curve(points: Array) -> Float32_2D:
    """From the first principal component, smooth the points against their order along the curve, ever more finely."""
    line = sampled_pca(points, 1) if points.size else None
    if line is None or not len(line.axes):
        return points[[0, 0]]
    places = line.project(points)[:, 0]
    for span in np.geomspace(_WIDEST_SPAN, _NARROWEST_SPAN, _ROUNDS):
        offsets = np.linspace(0, 1, len(points))[places.argsort().argsort()] - np.linspace(0, 1, _VERTICES)[:, None]
        weights = np.exp(-np.square(offsets / max(span, 1 / len(points))) / 2)
        first, second = ((weights * offsets**power).sum(axis=1, keepdims=True) for power in (1, 2))
        weights *= second - offsets * first
        curve = np.asarray(weights / weights.sum(axis=1, keepdims=True) @ points, np.float32)
        places = _feet(points, curve)[1]
    return curve
