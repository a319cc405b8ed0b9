"""A template as edge points, at each resolution that a search asks for."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from app.vision.core.arrays import Float64_2D, Uint8_2D
from app.vision.core.edgels import edgels_of
from app.vision.core.edges import canny, link
from app.vision.core.errors import InputError
from app.vision.core.images import as_grey
from app.vision.match.chamfer.fitting import CONTRAST, NORMAL_U, settle
from app.vision.match.pose.levels import Levels
from app.vision.match.pose.patterns import Pattern

MOST_POINTS, _FEWEST_POINTS, _FEWEST_COARSE_POINTS = 320, 12, 28
_COARSE_RADIUS_PX, _COARSE_SIDE_PX = 13, 8
_FAINTEST_CONTRAST, _SHARE_OF_STRONGEST = 6, 0.25
_MARGIN_PX = 7
_WIDEST_STROKE_PX = 5
_DRAWN_CONTRAST = 40  # a drawing says nothing of the part's contrast


class Outline:
    """Threads and requests may share one."""

    def __init__(
        self, grey: Uint8_2D, shown: Uint8_2D | None = None, stroke_px: float = 0, has_contrast: bool = True
    ) -> None:
        """With `stroke_px`, it is a line drawing, and the middles of its dark strokes stand for a part's edges."""
        self._grey, self._shown, self._stroke_px = grey, shown, stroke_px
        self.has_contrast = has_contrast
        self._counted = np.pad(np.ones_like(grey) if shown is None else cv2.erode(shown, np.ones((3, 3), np.uint8)), 1)
        if not has_contrast:  # a drawing may reach its border
            self._counted.fill(1)
        self._points: dict[float, Float64_2D] = {}
        self.is_usable = len(self.at(1)) >= _FEWEST_POINTS
        self.coarsest = self._coarsest() if self.is_usable else 1.0

    def at(self, spacing: float) -> Float64_2D:
        """As seen every `spacing` pixels, but measured in the template's own. See `fitting` for the columns."""
        spacing = 1 if self._stroke_px else 2 ** (round(4 * math.log2(max(spacing, 1))) / 4)
        if spacing not in self._points:
            points = self._found(spacing)
            self._points[spacing] = points if len(points) >= _FEWEST_POINTS or spacing == 1 else self.at(spacing / 1.4)
        return self._points[spacing]

    def _coarsest(self) -> float:
        """The spacing at which it is small, but still shows edges that are more than a faint blur of fine detail."""
        points = self.at(1)
        extent = np.ptp(points[:, :NORMAL_U], axis=0)
        narrowest = min(extent) / 1.6 if self._stroke_px else min(self._grey.shape)
        spacing = min(radius_of(points) / _COARSE_RADIUS_PX, narrowest / _COARSE_SIDE_PX)
        while spacing > 1.4 and not (
            len(coarse := self.at(spacing)) >= _FEWEST_COARSE_POINTS
            and np.median(coarse[:, CONTRAST]) >= 0.15 * np.median(points[:, CONTRAST])
        ):
            spacing /= 1.4
        return float(2 ** (round(4 * math.log2(max(spacing, 1))) / 4))

    def _found(self, spacing: float) -> Float64_2D:
        margin, middle = math.ceil(_MARGIN_PX * spacing), (np.array(self._grey.shape[::-1]) - 1) / 2
        padded = (
            np.pad(self._grey, margin, constant_values=255) if self._stroke_px else np.pad(self._grey, margin, "edge")
        )
        if self._shown is None:
            level = Levels(padded).at(spacing)
        else:
            level = _without_hidden(padded, np.pad(self._shown, margin), spacing)
        points = self._clear(_edge_points(level), margin, spacing)
        if self._stroke_px:
            points[:, :NORMAL_U] -= points[:, NORMAL_U:CONTRAST] * max(self._stroke_px / 2, 1.2)
        else:
            settle(level, points)
        points = points[points[:, CONTRAST] > 0]
        points[:, :NORMAL_U] = points[:, :NORMAL_U] * spacing - margin - middle
        if not self.has_contrast:
            points[:, CONTRAST] = _DRAWN_CONTRAST
        return thinned(points, MOST_POINTS)

    def _clear(self, points: Float64_2D, margin: int, spacing: float) -> Float64_2D:
        """The points that are on strong edges, and in the part of the template that counts."""
        x, y = (points[:, :NORMAL_U] * spacing - margin + 1).round().astype(int).T
        rows, columns = self._counted.shape
        points = points[self._counted[y.clip(0, rows - 1), x.clip(0, columns - 1)] > 0]
        strongest = np.sort(points[:, CONTRAST])[-max(4, int(max(rows, columns) / spacing)) :]
        least = _SHARE_OF_STRONGEST * strongest.sum() / max(len(strongest), 1)
        return thinned(points[points[:, CONTRAST] >= least], 2 * MOST_POINTS)


def outlines_of(pattern: Pattern) -> list[Outline]:
    """The ways to read a template. Thin strokes may be a drawing of a part's edges, or a picture of thin strokes."""
    outlines: list[Outline] = pattern.prepared.get("outlines", [])
    if outlines:
        return outlines
    grey, shown = as_grey(pattern.pixels), pattern.shown
    photo = Outline(grey, shown)
    if not photo.is_usable and shown is not None:  # a cut-out of one colour, whose shape is all there is
        grey, shown = np.pad(~shown, 1, constant_values=255), None
        photo = Outline(grey, has_contrast=False)
    outlines = [photo]
    if shown is None and (strokes := _strokes(grey)):
        outlines.append(Outline(strokes.picture, None, strokes.width_px, has_contrast=False))
    if not (outlines := [outline for outline in outlines if outline.is_usable]):
        raise InputError(
            f"The template '{pattern.name}' has too few edges; crop it with some background round the part."
        )
    pattern.prepared["outlines"] = outlines
    return outlines


def thinned(points: Float64_2D, most: int) -> Float64_2D:
    return points[np.arange(most) * len(points) // most] if len(points) > most else points


def radius_of(points: Float64_2D) -> float:
    return float(np.hypot(*points[:, :NORMAL_U].T).max())


class _Strokes(NamedTuple):
    picture: Uint8_2D
    """Dark on light."""
    width_px: float


def _strokes(grey: Uint8_2D) -> _Strokes | None:
    """Of an image that is nearly all of one level, but for thin lines."""
    paper = int(np.median(grey))
    ink = cv2.absdiff(grey, np.full_like(grey, paper))
    strongest = int(ink.max())
    is_drawn = (ink > strongest // 2).astype(np.uint8)
    solid = cv2.erode(is_drawn, np.ones((_WIDEST_STROKE_PX + 1,) * 2, np.uint8), borderValue=(0,))
    if strongest < 64 or np.mean(ink > strongest // 10) > 0.35 or solid.sum() > 0.02 * is_drawn.sum():
        return None
    contours, _ = cv2.findContours(is_drawn, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    both_sides_px = sum(cv2.arcLength(contour, closed=True) for contour in contours)
    return _Strokes(cv2.bitwise_not(ink), 2 * int(is_drawn.sum()) / max(both_sides_px, 2))


def _without_hidden(grey: Uint8_2D, shown: Uint8_2D, spacing: float) -> Uint8_2D:
    """Each pixel of the level is a mean of shown pixels only, so the mask's border is no edge."""
    sums, weights = (Levels(each).at(spacing).astype(np.float32) for each in (grey & shown, shown))
    sums, weights = (each + 0.02 * cv2.blur(each, (9, 9)) for each in (sums, weights))
    return np.asarray((255 * sums / (weights + 1e-3)).round().clip(0, 255), np.uint8)


def _edge_points(level: Uint8_2D) -> Float64_2D:
    """In order along their chains, so that thinning leaves them evenly spread."""
    edges = canny(level, 0.8, _FAINTEST_CONTRAST, 1)
    pixels = link(edges.mask, min_length=4).points
    (x, y), (dx, dy, gain) = pixels.T, edges.slopes
    return np.column_stack([edgels_of(edges, pixels).rows, np.hypot(dx[y, x], dy[y, x]) / gain, np.zeros(len(x))])
