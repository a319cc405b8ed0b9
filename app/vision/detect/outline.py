"""Any shape, by its outline: vote in a small copy of the image, then fit the peaks to the edges of larger ones."""

import math
from functools import cache

import cv2
import numpy as np

from app.vision.core.arrays import Float64_2D, Uint8_2D
from app.vision.core.cpu import spread
from app.vision.core.edgels import Edgels, edgels_of, supporters
from app.vision.core.edges import Contrast, automatic_contrast, canny, link, ridges, smoothed_slopes
from app.vision.core.errors import InputError
from app.vision.core.geometry import mapped_points
from app.vision.core.images import Cutout, shrunk_to
from app.vision.core.large_images import reduced, reduction
from app.vision.core.options import Threshold
from app.vision.core.records import Frame
from app.vision.core.suppression import suppress
from app.vision.detect.outline_voting import Outline, peak_poses, voters_of
from app.vision.match.pose.patterns import Pattern, report
from app.vision.match.pose.poses import ANGLE, NO_POSES, SCALE, SCORE, Matches, PoseOptions, PoseRange
from app.vision.match.pose.search import Found

_COARSE_PX, _FINE_PX = 48, 192  # the template's longer side
_COARSE_POINTS, _FINE_POINTS, _LEAST_POINTS = 80, 200, 12
_ANGLE_STEP, _SCALE_STEP = math.radians(7.5), 0.1
_ANGLES_A_MAP = 4  # few share one peak, so that a nearly symmetric shape is tried each way round
_POSES_AT_ONCE = 200
_MARGIN_PX = 4
_FADING = 0.7  # of the template's contrast, in the image


class OutlineOptions(PoseOptions):
    threshold: Threshold = 0.7
    contrast: Contrast = None


def detect_outline(image: Uint8_2D, template: Cutout, options: OutlineOptions) -> Matches:
    """Find any shape by the generalised Hough transform, whether it is lighter or darker than its background.

    The outline is the edge of the template's alpha if it has one, and else every edge in it. A match's score is the
    share of the outline that lies on the image's edges.
    """
    if template.mask is not None:
        template = Cutout(template.name, template.mask, (template.mask > 0) * np.uint8(255))
    pattern = Pattern.of(template)
    size, border = pattern.size, cv2.BORDER_REPLICATE if template.mask is None else cv2.BORDER_CONSTANT
    allowed = PoseRange.of(options, pattern.name, size, (image.shape[1], image.shape[0]))
    coarse, _ = _outline(pattern, border, _COARSE_PX, _COARSE_POINTS)
    fine, template_contrast = _outline(pattern, border, _FINE_PX, _FINE_POINTS)
    angles = allowed.angles(_ANGLE_STEP)
    sectors = np.array_split(angles, math.ceil(len(angles) / _ANGLES_A_MAP))
    scales = allowed.scales(_SCALE_STEP)
    factors = np.array([reduction(math.sqrt(2) * scale * max(size) / _COARSE_PX) for scale in scales])

    @cache
    def level(factor: int) -> Edgels:
        """However bold the rest of the image is, edges as faint as the template's must show."""
        grey = reduced(image, factor)
        slopes = smoothed_slopes(grey, 1)
        contrast = options.contrast or min(automatic_contrast(grey, slopes, 1), _FADING * template_contrast)
        return edgels_of(ridges(slopes, contrast, weak_share=0.5))

    def best(poses: Float64_2D) -> Float64_2D:
        return poses[np.argsort(-poses[:, SCORE], kind="stable")[: 100 + 4 * options.limit]]

    def refined(poses: Float64_2D, outline: Outline, factor: int) -> Float64_2D:
        edgels, batches = level(factor), np.array_split(poses, len(poses) // _POSES_AT_ONCE + 1)
        poses = np.concatenate(spread(lambda batch: _fitted(batch, outline, edgels, factor, allowed), batches))
        return poses[poses[:, SCORE] >= 0.7 * options.threshold]

    def search(factor: int) -> Float64_2D:
        voters, floor = voters_of(level(factor)), max(0.5 * options.threshold * allowed.min_visible, 0.15)
        grid = [(sector, scale / factor) for scale in scales[factors == factor] for sector in sectors]
        poses = best(np.concatenate(spread(lambda each: best(peak_poses(voters, coarse, *each, floor)), grid)))
        poses[:, :2], poses[:, SCALE] = mapped_points(poses[:, :2], Frame(scale=factor)), poses[:, SCALE] * factor
        poses = refined(poses, coarse, factor)
        for finer in (factor // 2, factor // 4) if factor >= 4 else (1,):
            poses = refined(poses, fine, finer) if len(poses) else poses
        return poses

    poses = best(np.concatenate([search(factor) for factor in sorted(set(factors.tolist()))]))
    sizes = poses[:, [SCALE]] * size
    boxes, angles_deg = np.hstack([poses[:, :2] - sizes / 2, sizes]), np.degrees(poses[:, ANGLE])
    poses = poses[suppress(boxes, poses[:, SCORE], options.max_overlap, of_smaller=True, angles_deg=angles_deg)]
    return report([pattern], [Found(poses[poses[:, SCORE] >= options.threshold][: options.limit], poses[:1])], options)


def _outline(pattern: Pattern, border: int, longest_px: int, count: int) -> tuple[Outline, float]:
    """About `count` points along the edges of a copy at most `longest_px` long, and the contrast that most reach."""
    width, height = pattern.size
    small = shrunk_to(pattern.pixels, longest_px)
    edges = canny(cv2.copyMakeBorder(small, *(_MARGIN_PX,) * 4, border))
    pixels = link(edges.mask, 4).points
    rows = edgels_of(edges, pixels).rows
    if len(rows) < _LEAST_POINTS:
        raise InputError(f"The template '{pattern.name}' has almost no outline; leave a margin round the shape.")
    x, y, normal_x, normal_y = rows[:: math.ceil(len(rows) / count)].astype(np.float64).T
    x, y = (x - _MARGIN_PX + 0.5) / small.shape[1] - 0.5, (y - _MARGIN_PX + 0.5) / small.shape[0] - 0.5
    dx, dy = (slope[pixels[:, 1], pixels[:, 0]] for slope in edges.slopes[:2])
    contrast = float(np.sort(np.hypot(dx, dy))[len(dx) // 4]) / edges.slopes.gain
    return Outline(x * width + 1j * y * height, normal_x + 1j * normal_y), contrast


def _fitted(poses: Float64_2D, outline: Outline, edgels: Edgels, factor: int, allowed: PoseRange) -> Float64_2D:
    """Move every pose to the least squares of its points' distances from the edges, twice, and score it."""
    scene = edgels.rows.view(np.complex64)
    if not len(scene):
        return NO_POSES
    for reach_px, is_last in ((2.5, False), (1.5, False), (1.2, True)):
        turns = np.exp(-1j * poses[:, [ANGLE]])
        arms, normals = outline.offsets * (turns * poses[:, [SCALE]] / factor), outline.normals * turns
        places = arms + (poses[:, [0]] + 0.5 + 1j * (poses[:, [1]] + 0.5)) / factor - (0.5 + 0.5j)
        found = supporters(edgels, places, normals, reach_px, 25)
        normals *= found >= 0
        misses = ((scene[found, 0] - places) * normals.conj()).real
        if is_last:
            break
        levers = arms * normals.conj()
        slopes = np.stack(
            [normals.real, normals.imag, levers.imag * allowed.turns, levers.real * allowed.zooms], axis=1
        )
        steps = np.linalg.solve(slopes @ slopes.mT + 0.1 * np.eye(4), slopes @ misses[..., None])[..., 0]
        poses[:, :2] += factor * steps[:, :2]
        poses[:, ANGLE] = np.clip(poses[:, ANGLE] + steps[:, 2], allowed.min_angle, allowed.max_angle)
        poses[:, SCALE] = np.clip(poses[:, SCALE] * (1 + steps[:, 3]), allowed.min_scale, allowed.max_scale)

    height, width = edgels.at.shape
    inside = (places.real > -0.5) & (places.real < width - 0.5) & (places.imag > -0.5) & (places.imag < height - 0.5)
    support = np.mean((found >= 0) * (1 - (misses / reach_px) ** 2 / 4), axis=1)
    poses[:, SCORE] = support / np.maximum(inside.mean(axis=1), allowed.min_visible)
    return poses
