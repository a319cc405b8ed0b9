"""Any shape, by its outline: vote in a small copy of the image, then fit the peaks to the edges of larger ones."""

import math
from functools import cache

import cv2
import numpy as np

from app.vision.core.arrays import Float64_2D, Uint8_2D
from app.vision.core.cpu import spread
from app.vision.core.edgels import Edgels, edgels_of
from app.vision.core.edges import Contrast, automatic_contrast, canny, link, ridges, smoothed_slopes
from app.vision.core.errors import InputError
from app.vision.core.geometry import mapped_points
from app.vision.core.images import Cutout, shrunk_to
from app.vision.core.large_images import reduced, reduction
from app.vision.core.options import Threshold
from app.vision.core.records import Frame
from app.vision.core.suppression import suppress
from app.vision.detect.outline_fitting import fit_poses
from app.vision.detect.outline_voting import peak_poses, voters_of
from app.vision.match.pose.patterns import Pattern, report
from app.vision.match.pose.poses import ANGLE, SCALE, SCORE, Matches, PoseOptions, PoseRange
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
    scales = allowed.scales(_SCALE_STEP).tolist()
    factors = {scale: reduction(math.sqrt(2) * scale * max(size) / _COARSE_PX) for scale in scales}

    @cache
    def level(factor: int) -> Edgels:
        """However bold the rest of the image is, edges as faint as the template's must show."""
        grey = reduced(image, factor)
        slopes = smoothed_slopes(grey, 1)
        contrast = options.contrast or min(automatic_contrast(grey, slopes, 1), _FADING * template_contrast)
        return edgels_of(ridges(slopes, contrast, weak_share=0.5))

    def best(poses: Float64_2D) -> Float64_2D:
        return poses[np.argsort(-poses[:, SCORE], kind="stable")[: 100 + 4 * options.limit]]

    def refined(poses: Float64_2D, outline: Float64_2D, factor: int) -> Float64_2D:
        edgels, batches = level(factor), range(0, len(poses), _POSES_AT_ONCE)
        spread(lambda row: fit_poses(poses[row : row + _POSES_AT_ONCE], outline, edgels, factor, allowed), batches)
        return poses[poses[:, SCORE] >= 0.7 * options.threshold]

    def search(factor: int) -> Float64_2D:
        voters, floor = voters_of(level(factor)), max(0.5 * options.threshold * allowed.min_visible, 0.15)
        grid = [(sector, scale / factor) for scale in scales if factors[scale] == factor for sector in sectors]
        poses = best(np.concatenate(spread(lambda each: best(peak_poses(voters, coarse, *each, floor)), grid)))
        poses[:, :2], poses[:, SCALE] = mapped_points(poses[:, :2], Frame(scale=factor)), poses[:, SCALE] * factor
        poses = refined(poses, coarse, factor)
        for finer in (factor // 2, factor // 4) if factor >= 4 else (1,):
            poses = refined(poses, fine, finer) if len(poses) else poses
        return poses

    poses = best(np.concatenate([search(factor) for factor in sorted(set(factors.values()))]))
    sizes = poses[:, [SCALE]] * size
    boxes, angles_deg = np.hstack([poses[:, :2] - sizes / 2, sizes]), np.degrees(poses[:, ANGLE])
    poses = poses[suppress(boxes, poses[:, SCORE], options.max_overlap, of_smaller=True, angles_deg=angles_deg)]
    return report([pattern], [Found(poses[poses[:, SCORE] >= options.threshold][: options.limit], poses[:1])], options)


def _outline(pattern: Pattern, border: int, longest_px: int, count: int) -> tuple[Float64_2D, float]:
    """About `count` points along the edges of a copy at most `longest_px` long, and the contrast that most reach."""
    small = shrunk_to(pattern.pixels, longest_px)
    edges = canny(cv2.copyMakeBorder(small, *(_MARGIN_PX,) * 4, border))
    pixels = link(edges.mask, 4).points
    rows = edgels_of(edges, pixels).rows
    if len(rows) < _LEAST_POINTS:
        raise InputError(f"The template '{pattern.name}' has almost no outline; leave a margin round the shape.")
    outline = rows[:: math.ceil(len(rows) / count)].astype(np.float64)
    outline[:, :2] = ((outline[:, :2] + (0.5 - _MARGIN_PX)) / small.shape[::-1] - 0.5) * pattern.size
    return outline, float(np.sort(edges.slopes.contrasts_at(pixels))[len(pixels) // 4])
