"""A template as edge points, at each resolution that a search asks for."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from app.vision.core.arrays import Uint8_2D
from app.vision.core.errors import InputError
from app.vision.core.images import as_grey
from app.vision.core.kernel import kernel
from app.vision.match.chamfer.selection import Points, selected
from app.vision.match.pose.levels import Levels, level_at, plain
from app.vision.match.pose.patterns import Pattern

_FEWEST_POINTS, _FEWEST_COARSE_POINTS = 12, 28
_COARSE_RADIUS_PX, _COARSE_SIDE_PX = 13, 8
_MARGIN = 7  # in samples
_WIDEST_STROKE_PX, _FAINTEST_INK, _MOST_INKED = 5, 64, 0.35


class Outline:
    """Threads and requests may share one."""

    def __init__(
        self, grey: Uint8_2D, shown: Uint8_2D | None = None, stroke_px: float = 0.0, has_contrast: bool = True
    ) -> None:
        """With `stroke_px`, it is a line drawing, and the middles of its dark strokes stand for a part's edges."""
        self._stroke_px, self.has_contrast = stroke_px, has_contrast
        self._whole = grey = plain(grey) if shown is None else cv2.bitwise_and(grey, shown)
        self._padding = math.ceil(math.sqrt(grey.size) / 4) + _MARGIN  # beyond the blur of the coarsest level
        if shown is None:
            border = cv2.BORDER_CONSTANT if stroke_px else cv2.BORDER_REPLICATE
            padded = cv2.copyMakeBorder(grey, *(self._padding,) * 4, border, value=(255,))
            self._counted, self._grey, self._shown = np.ones_like(grey), Levels.of(padded), None
        else:
            self._counted = cv2.erode(shown, np.ones((3, 3), np.uint8))
            self._shown = Levels.of(np.pad(shown, self._padding))
            self._grey = Levels.of(np.pad(grey, self._padding))
        self._points: dict[float, Points] = {}
        self.is_usable = len(self.at(1).rows) >= _FEWEST_POINTS
        self.coarsest = self._coarsest() if self.is_usable else 1.0

    def at(self, spacing: float) -> Points:
        """As seen about every `spacing` pixels."""
        spacing = 1.0 if self._stroke_px else _rounded(spacing)
        if spacing not in self._points:
            points = self._found(spacing)
            is_enough = len(points.rows) >= _FEWEST_POINTS or spacing == 1
            self._points[spacing] = points if is_enough else self.at(spacing / 1.4)
        return self._points[spacing]

    def _coarsest(self) -> float:
        """The spacing at which it is small, but still shows edges that are more than a faint blur of fine detail."""
        fine = self.at(1)
        narrowest = fine.narrowest_px / 1.6 if self._stroke_px else min(self._counted.shape)
        spacing = min(fine.radius_px / _COARSE_RADIUS_PX, narrowest / _COARSE_SIDE_PX)
        while spacing > 1.4 and not (
            len((coarse := self.at(spacing)).rows) >= _FEWEST_COARSE_POINTS
            and coarse.median_contrast >= 0.15 * fine.median_contrast
        ):
            spacing /= 1.4
        return _rounded(spacing)

    def _found(self, spacing: float) -> Points:
        (height, width), margin_px = self._counted.shape, float(math.ceil(_MARGIN * spacing))
        shape = int((height + 2 * margin_px - 1) / spacing) + 1, int((width + 2 * margin_px - 1) / spacing) + 1
        start = (self._padding - margin_px,) * 2
        level = level_at(self._grey, spacing, start, shape)
        if self._shown is not None:
            level = _mean_of_shown(level, level_at(self._shown, spacing, start, shape))
        return selected(level, spacing, margin_px, self._whole, self._counted, self._stroke_px, self.has_contrast)


def _rounded(spacing: float) -> float:
    """To a quarter of an octave, so that neighbouring scales share their points."""
    return float(2 ** (round(4 * math.log2(max(spacing, 1))) / 4))


def _mean_of_shown(sums: Uint8_2D, weights: Uint8_2D) -> Uint8_2D:
    """Each pixel of the level is a mean of shown pixels only, so the mask's border is no edge."""
    total, weight = (each + 0.02 * cv2.blur(each.astype(np.float32), (9, 9)) for each in (sums, weights))
    return np.asarray(cv2.convertScaleAbs(total / (weight + 1e-3), alpha=255))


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


class _Strokes(NamedTuple):
    picture: Uint8_2D
    """Dark on light."""
    width_px: float


def _strokes(grey: Uint8_2D) -> _Strokes | None:
    """Of an image that is nearly all of one level, but for thin lines."""
    paper, strongest, inked_share = _ink_of(plain(grey))
    if strongest < _FAINTEST_INK or inked_share > _MOST_INKED:
        return None
    ink = cv2.absdiff(grey, np.full_like(grey, paper))
    is_drawn = (ink > strongest // 2).astype(np.uint8)
    solid = cv2.erode(is_drawn, np.ones((_WIDEST_STROKE_PX + 1,) * 2, np.uint8), borderValue=(0,))
    if solid.sum() > 0.02 * is_drawn.sum():
        return None
    contours, _ = cv2.findContours(is_drawn, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    both_sides_px = sum(cv2.arcLength(contour, closed=True) for contour in contours)
    return _Strokes(cv2.bitwise_not(ink), 2 * int(is_drawn.sum()) / max(both_sides_px, 2))


@kernel
def _ink_of(grey: Uint8_2D) -> tuple[int, int, float]:
    """The median level, the farthest that any pixel is from it, and the share that are over a tenth as far."""
    counts, paper, lighter, strongest, inked = np.zeros(256, np.int64), -1, grey.size, 0, 0
    for level in grey.ravel():
        counts[level] += 1
    while 2 * lighter >= grey.size:
        paper, lighter = paper + 1, lighter - counts[paper + 1]
    for level in range(256):
        strongest = max(strongest, abs(level - paper) if counts[level] else 0)
    for level in range(256):
        inked += counts[level] * (abs(level - paper) > strongest // 10)
    return paper, strongest, inked / grey.size
