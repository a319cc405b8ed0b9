"""Fitting a wireframe's pose to an image's edges. Three points alone leave its far ends several pixels out.

After Lowe, "Three-dimensional object recognition from single two-dimensional images" (1987), under weak perspective.
Cameras and probes are as in `three_points`.
"""

import numpy as np

from app.vision.core.arrays import Array, Float64_2D
from app.vision.match.solids.scene import AlignmentScene
from app.vision.match.solids.three_points import projected

_EDGE_PROBES = 64
_GOLDEN_SECTION = 0.618034
_REACHES = (3, 2, 2, 1.5, 1, 1)  # tolerances
_DAMPING = 0.1


def probes_along(ends: Array) -> Float64_2D:
    """Probes on the edges, in an order in which the first few already cover the whole model."""
    spans = ends[:, 1] - ends[:, 0]
    lengths = np.linalg.norm(spans, axis=1)
    along = np.arange(1, _EDGE_PROBES + 1) * _GOLDEN_SECTION % 1 * lengths.sum()
    edge = np.searchsorted(lengths.cumsum(), along)
    share_left = (lengths.cumsum()[edge] - along) / lengths[edge]
    return np.hstack([ends[edge, 1] - spans[edge] * share_left[:, None], spans[edge]])


def fitted(cameras: Array, probes: Float64_2D, scene: AlignmentScene) -> Array:
    """Move each camera to the least squares of its probes' distances from the edges."""
    middle = probes[:, :3].mean(axis=0)
    arms = probes[:, :3] - middle
    axes, centres = cameras[:, :3], projected(cameras, middle[None])
    for tolerances in _REACHES:
        depth_axes = np.cross(axes.real, axes.imag) / np.linalg.norm(axes.real, axis=1, keepdims=True)
        offsets, normals = axes @ arms.T, 1j * np.exp(1j * np.angle(axes @ probes[:, 3:].T))
        misses = scene.misses(centres + offsets, normals, tolerances)
        size = np.abs(offsets).max(axis=1, keepdims=True)

        # Three complex steps: a shift, a turn and zoom in the image's plane, and a tilt out of it.
        levers = np.stack([np.ones_like(offsets), offsets / size, depth_axes @ arms.T / size], axis=2)
        slopes = (levers.conj() * (normals * np.isfinite(misses))[..., None]).view(np.float64)
        steps = np.linalg.solve(slopes.mT @ slopes + _DAMPING * np.eye(6), slopes.mT @ np.nan_to_num(misses)[..., None])
        shift, turn, tilt = np.hsplit(steps[..., 0].view(np.complex128), 3)
        axes, centres = _rigid(axes + (axes * turn + depth_axes * tilt) / size), centres + shift
    return np.hstack([axes, centres - axes @ middle[:, None]])


def _rigid(axes: Array) -> Array:
    """The nearest images of three unit vectors that a rotation and a scale can give."""
    left, scales, right = np.linalg.svd(np.stack([axes.real, axes.imag], axis=1), full_matrices=False)
    return np.asarray(np.array([1, 1j]) @ (left @ right) * scales.mean(axis=1, keepdims=True))
