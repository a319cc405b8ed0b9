"""A template at each resolution that a search asks for."""

import math

import cv2
import numpy as np

from app.vision.core.arrays import Uint8_2D
from app.vision.core.lazy import lazy
from app.vision.match.correlation.patch import Patch
from app.vision.match.pose.levels import Levels

_MARGIN = 1.4  # in samples: nearer the edge than this, blur brings in whatever surrounds the template in the image
_OPAQUE, _MOSTLY_OPAQUE = 250, 192
_COARSEST_SAMPLES, _FEWEST_SAMPLES = 81, 40
_LEAST_CONTRAST_KEPT = 0.07
_FINEST_SPACING, _TOO_FINE = 1.3, 1.7


class Patches:
    """All the resolutions of one template. It does not depend on the image, so it can be kept and shared."""

    def __init__(self, pixels: Uint8_2D, shown: Uint8_2D | None, background_px: int = 0) -> None:
        """With `background_px`, coarse patches take the template's rim to go on for that far."""
        self.size, self.background_px = (pixels.shape[1], pixels.shape[0]), background_px
        self._margin = 0.0 if background_px else _MARGIN
        self._shown = None if shown is None else Levels(shown)
        if shown is None:
            shown = np.full_like(pixels, 255)
        else:
            pixels = np.where(shown, pixels, np.uint8(cv2.mean(pixels, shown)[0]))
        self._pixels = Levels(cv2.copyMakeBorder(pixels, *(background_px,) * 4, cv2.BORDER_REPLICATE))
        self.whole = Patch(1.0, np.require(pixels, requirements=["C", "W"]), shown)
        self._patches, self._shrunk = {1.0: self.whole}, {1.0: self.whole}

    def at(self, spacing: float) -> Patch:
        """Blurred as `Levels` blurs an image, and without the samples that the blur spoils."""
        spacing = round(spacing, 6) if spacing >= _FINEST_SPACING else 1.0
        if spacing not in self._patches:
            self._patches[spacing] = self._sampled(spacing, self._margin, _OPAQUE)
        return self._patches[spacing]

    def shrunk(self, spacing: float) -> Patch:
        """Out to its very edge, as the template looks in an image where it is `spacing` times smaller."""
        if spacing not in self._shrunk:
            patch = self._sampled(spacing, 0.5, _MOSTLY_OPAQUE) if spacing > 1.1 else self.whole
            self._shrunk[spacing] = patch if patch.count >= _FEWEST_SAMPLES else self.whole
        return self._shrunk[spacing]

    @lazy
    def coarsest(self) -> Patch:
        """The coarsest patch that still has enough samples, and enough of the template's contrast."""
        spacing = self._widest_spacing()
        while spacing >= _FINEST_SPACING:
            patch = self.at(spacing)
            if patch.count >= _FEWEST_SAMPLES and self.contrast_kept(patch) >= _LEAST_CONTRAST_KEPT:
                return patch
            spacing /= 1.25
        return self.whole

    @lazy
    def for_turning(self) -> "Patches":
        """A plain part that is cropped tightly shows only at its rim, which coarse patches leave out. Fine ones cost
        too much at every angle, so its background, if plain, is taken to go on."""
        values, spacing = self.whole.grid.values, self._widest_spacing()
        if self._shown is not None or self.coarsest.spacing > spacing / _TOO_FINE:
            return self
        rim = np.concatenate([values[0], values[-1], values[:, 0], values[:, -1]])
        return Patches(values, None, math.ceil(3 * spacing)) if rim.var() < self.whole.variance / 4 else self

    def contrast_kept(self, patch: Patch) -> float:
        return min(patch.variance / self.whole.variance, 1) if self.whole.variance else 1

    def variation_covered(self, patch: Patch) -> float:
        """The share of the template's sum of squared deviations that is not in the margin that the patch leaves out."""
        if not self.whole.variance:
            return 1
        values, shown, _ = self.whole.grid
        top, left = (
            np.round((values.shape - np.multiply(patch.grid.shown.shape, patch.spacing)) / 2).clip(0).astype(int)
        )
        inner = np.s_[top : len(values) - top, left : values.shape[1] - left]
        under = cv2.resize(patch.grid.shown, values[inner].shape[::-1], interpolation=cv2.INTER_NEAREST) & shown[inner]
        covered = Patch(1, values[inner], under)
        return covered.variance * covered.count / (self.whole.variance * self.whole.count)

    def _widest_spacing(self) -> float:
        """Solves (width / spacing - lost) · (height / spacing - lost) = samples."""
        (width, height), lost = self.size, 2 * _MARGIN - 1
        half_sum = (width + height) / 2
        root = math.sqrt((lost * half_sum) ** 2 + (_COARSEST_SAMPLES - lost**2) * width * height)
        return float(min(width * height / (lost * half_sum + root), min(self.size) / (lost + 2.5)))

    def _sampled(self, spacing: float, margin: float, opaque: int) -> Patch:
        columns, rows = (max(round(side / spacing - 2 * margin) + 1, 1) for side in self.size)
        start = (self.size[0] - 1 - (columns - 1) * spacing) / 2, (self.size[1] - 1 - (rows - 1) * spacing) / 2
        values = self._pixels.grid(
            spacing, (start[0] + self.background_px, start[1] + self.background_px), (columns, rows)
        )
        if self._shown is None:
            return Patch(spacing, values, np.ones_like(values))
        return Patch(spacing, values, (self._shown.grid(spacing, start, (columns, rows)) >= opaque).view(np.uint8))
