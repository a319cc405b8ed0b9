"""Keypoints, the pairs that place an object, and a gallery's report."""

import cv2
import numpy as np

from app.services.overlays.pen import GREEN, RED, YELLOW, Pen, colour_of
from app.services.rendering import Scene
from app.vision.core.arrays import Uint8_3D
from app.vision.core.errors import InputError
from app.vision.core.images import as_rgb, resized
from app.vision.describe.keypoints import Described
from app.vision.match.gallery.gallery import GalleryMatches
from app.vision.match.gallery.training import GalleryReport
from app.vision.match.keypoints.sightings import KeypointMatch
from app.vision.match.keypoints.template import KeypointMatches
from app.vision.match.keypoints.verification import projected, stretches
from app.vision.match.keypoints.warps import scaling, shift

_MOST_DRAWN = 5000  # more would hide the image
_MOST_LINES = 40
_HAND_AND_RING = np.append(0, np.exp(1j * np.linspace(0, 2 * np.pi, 17)))
_INSET_SHARE = 0.3


def draw_keypoints(canvas: Uint8_3D, result: Described) -> None:
    """A circle of each keypoint's size, with a hand for its angle."""
    x, y, size, angle_deg, _ = result.rows[:_MOST_DRAWN].T[..., None]
    outlines = x + 1j * y + size / 2 * np.exp(-1j * np.radians(angle_deg)) * _HAND_AND_RING
    Pen(canvas, weight=0.5).paths(np.stack([outlines.real, outlines.imag], axis=2))


def draw_pairs(canvas: Uint8_3D, result: KeypointMatches) -> None:
    """The template is set into the corner farthest from the best match, and lines join some of the pairs."""
    if not result.matches:
        return
    room, size = np.array(canvas.shape[1::-1]), np.array(result.template.shape[::-1])
    inset = np.maximum(size * (_INSET_SHARE * room / size).min(), 1).astype(int)
    left, top = np.where(result.matches[0].seen_points.mean(axis=0) < room / 2, room - inset, 0)
    canvas[top : top + inset[1], left : left + inset[0]] = as_rgb(resized(result.template, *inset.tolist()))
    to_inset = shift(left, top) @ scaling(*inset / size)
    for match in result.matches:
        pairs = np.stack([projected(to_inset, match.stored_points), match.seen_points], axis=1)
        for pair in pairs[:: 1 + len(pairs) * len(result.matches) // _MOST_LINES]:
            Pen(canvas, YELLOW, weight=0.5).path(pair)
    for match in result.matches:
        _outline(Pen(canvas), match, f"{match.score:.2f}")


def draw_items(canvas: Uint8_3D, result: GalleryMatches) -> None:
    for match in result.matches:
        dots = Pen(canvas, YELLOW, weight=0.5)
        for x, y in match.seen_points.tolist():
            dots.cross(x, y)
        _outline(Pen(canvas, colour_of(match.label)), match, f"{match.label} {match.score:.2f}")


def aligned(result: KeypointMatches, scene: Scene) -> Uint8_3D:
    """The image as the best match's template would show it. What lies outside the image is black."""
    if not result.matches:
        raise InputError("The template was not found, so there is nothing to align; `output=json` gives no matches.")
    canvas, homography = scene.canvas(), result.matches[0].homography
    (rows, columns), (height, width) = canvas.shape[:2], result.template.shape
    if (stretch := min(stretches(homography, width, height))) > 2:  # shrink first, or the warp would alias
        canvas = resized(canvas, max(1, round(columns / stretch)), max(1, round(rows / stretch)))
        homography = scaling(canvas.shape[1] / columns, canvas.shape[0] / rows) @ homography
    return cv2.warpPerspective(canvas, homography, (width, height), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)


def report_picture(report: GalleryReport) -> Uint8_3D:
    """A bar for each share."""
    shares = [
        ("right", report.top1, GREEN),
        ("wrong", report.wrong, RED),
        ("missed", report.missed, YELLOW),
        ("strangers named", report.strangers_named, RED),
    ]
    canvas = np.full((len(shares), 56, 540, 3), 255, np.uint8)
    for strip, (name, share, colour) in zip(canvas, shares, strict=True):
        strip[26:46, 20:520] = 235
        strip[26:46, 20 : 20 + round(500 * (share or 0))] = colour
        Pen(strip, (255, 255, 255)).caption(17, 25, f"{name}: {'no such photos' if share is None else f'{share:.1%}'}")
    return canvas.reshape(-1, *canvas.shape[2:])


def _outline(pen: Pen, match: KeypointMatch, caption: str) -> None:
    pen.path(match.corners, closed=True)
    pen.caption(match.corners[0].x, match.corners[0].y, caption)
