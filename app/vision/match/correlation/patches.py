"""A template at any resolution that a search asks for."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from app.vision.core.arrays import Uint8_2D
from app.vision.core.kernel import kernel
from app.vision.match.pose.levels import Levels, level_at

_MARGIN = 1.4  # in samples: nearer the edge than this, blur brings in whatever surrounds the template in the image
_OPAQUE, _MOSTLY_OPAQUE = 250, 192
_COARSEST_SAMPLES, _FEWEST_SAMPLES = 81, 40
_LEAST_CONTRAST_KEPT = 0.07
_FINEST_SPACING, _FINEST_SHRUNK, _TOO_FINE = 1.3, 1.1, 1.7
_WITH_MARGIN = False
_ALL_SHOWN = Levels(np.empty((0, 0), np.uint8), np.empty(0, np.uint8))


class Patch(NamedTuple):
    """The template sampled every `spacing` of its pixels, about its middle."""

    values: Uint8_2D
    shown: Uint8_2D
    """1 where a value counts, else 0."""
    spacing: float
    count: int  # type: ignore[assignment]
    variance: float
    kurtosis: float

    @property
    def radius(self) -> float:
        return max(math.hypot(self.values.shape[0] - 1, self.values.shape[1] - 1) / 2, 1.0)


class Template(NamedTuple):
    """It does not depend on the image, so it can be kept and shared."""

    whole: Patch
    coarsest: Patch
    """The coarsest patch that still has enough samples, and enough of the template's contrast."""
    pixels: Levels
    shown: Levels
    """Empty if all of it is."""
    background_px: int
    """Coarse patches take the template's rim to go on for this far."""

    @classmethod
    def of(cls, pixels: Uint8_2D, shown: Uint8_2D | None, background_px: int = 0) -> "Template":
        widest = _widest_spacing(*pixels.shape)
        if shown is not None:
            pixels = np.where(shown, pixels, np.uint8(cv2.mean(pixels, shown)[0]))
        if background_px:
            pixels = cv2.copyMakeBorder(pixels, *(background_px,) * 4, cv2.BORDER_REPLICATE)
        levels = Levels.of(pixels), _ALL_SHOWN if shown is None else Levels.of(shown)
        return cls(*_whole_and_coarsest(*levels, background_px, widest), *levels, background_px)

    @property
    def size(self) -> tuple[int, int]:
        return self.whole.values.shape[1], self.whole.values.shape[0]

    def for_turning(self) -> "Template":
        """A plain part that is cropped tightly shows only at its rim, which coarse patches leave out. Fine ones cost
        too much at every angle, so its background, if plain, is taken to go on."""
        values, spacing = self.whole.values, _widest_spacing(*self.size)
        if self.shown.image.size or self.coarsest.spacing > spacing / _TOO_FINE:
            return self
        rim = np.concatenate([values[0], values[-1], values[:, 0], values[:, -1]])
        return Template.of(values, None, math.ceil(3 * spacing)) if rim.var() < self.whole.variance / 4 else self


def _widest_spacing(width: int, height: int) -> float:
    """Solves (width / spacing - lost) · (height / spacing - lost) = samples."""
    lost, half_sum = 2 * _MARGIN - 1, (width + height) / 2
    root = math.sqrt((lost * half_sum) ** 2 + (_COARSEST_SAMPLES - lost**2) * width * height)
    return min(width * height / (lost * half_sum + root), min(width, height) / (lost + 2.5))


@kernel
def patch_at(template: Template, spacing: float, is_shrunk: bool) -> Patch:
    """Blurred as `Levels` blurs an image, and without the samples that the blur spoils.

    Or if `is_shrunk`, out to its very edge, as the template looks in an image where it is `spacing` times smaller.
    """
    whole, _, pixels, mask, background_px = template
    if spacing < (_FINEST_SHRUNK if is_shrunk else _FINEST_SPACING):
        return whole
    margin = 0.5 if is_shrunk else 0.0 if background_px else _MARGIN
    height, width = whole.values.shape
    shape = max(round(height / spacing - 2 * margin) + 1, 1), max(round(width / spacing - 2 * margin) + 1, 1)
    x, y = (width - 1 - (shape[1] - 1) * spacing) / 2, (height - 1 - (shape[0] - 1) * spacing) / 2
    values = level_at(pixels, spacing, (x + background_px, y + background_px), shape)
    opacity = level_at(mask, spacing, (x, y), shape) if mask.image.size else mask.image
    patch = measured(values, opacity, _MOSTLY_OPAQUE if is_shrunk else _OPAQUE, spacing)
    return whole if is_shrunk and patch.count < _FEWEST_SAMPLES else patch


@kernel
def measured(values: Uint8_2D, opacity: Uint8_2D, opaque: int, spacing: float) -> Patch:
    """The patch of the values whose opacity, if that is not empty, reaches `opaque`."""
    shown = np.ones(values.shape, np.uint8)
    levels, opacities, counted = values.ravel(), opacity.ravel(), shown.ravel()
    for at in range(len(opacities)):
        counted[at] = opacities[at] >= opaque
    count = total = np.int64(0)
    for at in range(len(levels)):
        count, total = count + np.int64(counted[at]), total + np.int64(counted[at] * levels[at])
    mean, squares, fourths = total / max(int(count), 1), 0.0, 0.0
    for at in range(len(levels)):
        square = counted[at] * (levels[at] - mean) ** 2
        squares, fourths = squares + square, fourths + square * square
    variance = squares / count if squares > 1e-6 else 0.0
    return Patch(values, shown, spacing, int(count), variance, fourths * count / squares**2 if variance else 0.0)


@kernel
def _whole_and_coarsest(pixels: Levels, shown: Levels, background_px: int, spacing: float) -> tuple[Patch, Patch]:
    height, width = pixels.image.shape
    values = pixels.image[background_px : height - background_px, background_px : width - background_px].copy()
    # A bare constant would be a type of its own to Numba, and compile the kernel that is called once more.
    whole = measured(values, shown.image, int(_OPAQUE), 1.0)
    while spacing >= _FINEST_SPACING:
        patch = patch_at(Template(whole, whole, pixels, shown, background_px), spacing, bool(_WITH_MARGIN))
        if patch.count >= _FEWEST_SAMPLES and patch.variance >= _LEAST_CONTRAST_KEPT * whole.variance:
            return whole, patch
        spacing /= 1.25
    return whole, whole
