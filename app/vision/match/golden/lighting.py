"""Evening out the light: a gain that varies smoothly over the image, and one offset.

The gain is a cubic in x and y, too stiff to follow a stain, and colours share it but for a slight tint.
"""

from typing import NamedTuple

import numpy as np
from numpy.polynomial.legendre import legvander

from app.vision.core.arrays import Array, Bool_2D, Float32_1D, Float32_2D, Pixels, Uint8_2D
from app.vision.core.images import as_grey
from app.vision.core.kernel import kernel
from app.vision.match.golden.samples import MEDIAN_TO_DEVIATION, scattered

_DEGREE = 3
_TERMS: Bool_2D = np.add.outer(np.arange(_DEGREE + 1), np.arange(_DEGREE + 1)) <= _DEGREE
_SAMPLES = 3000
_OUTLIER_LEVELS = (16, 8, 4, 2, 1)  # lenient at first, or the corners, where the light differs most, never get a say
_MOST_TINT = 0.03
_PLAIN_LEVELS = 15


class Lighting(NamedTuple):
    """image = gain × tint × reference + offset."""

    gain: Array
    """Coefficients of Legendre's polynomials, by their degrees in y and x."""
    offset: float
    tint: Array
    change: float
    """How much brighter or darker the most changed areas are, as a share of the reference's white."""

    def applied(self, image: Pixels, reference: Pixels) -> tuple[Pixels, Pixels]:
        """The image without the highlights and shadows that the reference clipped, and the reference relit."""
        height, width = image.shape[:2]
        down = (_waves(np.arange(height), height) @ self.gain).astype(np.float32)
        across = (_waves(np.arange(width), width).T[..., None] * self.tint).reshape(_DEGREE + 1, -1)
        clipped, relit = image.copy(), reference.copy()
        rows = clipped.reshape(height, -1), relit.reshape(height, -1)
        _relight(*rows, down, np.ascontiguousarray(across, np.float32), self.offset)
        return clipped, relit


def fit_lighting(image: Pixels, reference: Pixels, ignored: Uint8_2D) -> Lighting:
    """By least squares, with pixels that disagree weighted out."""
    height, width = image.shape[:2]
    rows, columns = scattered(height, width, min(_SAMPLES, 500 + height * width // 64))
    counted = ignored[rows, columns] == 0
    rows, columns = rows[counted], columns[counted]
    gain, tint = np.zeros(_TERMS.shape), np.ones(image.size // (height * width))
    gain[0, 0] = 1
    if len(rows) < 10 * _TERMS.sum():
        return Lighting(gain, 0.0, tint, 0.0)
    colours = image[rows, columns][None], reference[rows, columns][None]
    seen, expected = (as_grey(each)[0].astype(np.float64) for each in colours)
    seen_most, expected_most = (each.reshape(len(rows), -1).max(axis=1) for each in colours)
    waves = (_waves(rows, height)[:, :, None] * _waves(columns, width)[:, None])[:, _TERMS]
    effects = np.column_stack([waves * expected[:, None], np.full(len(rows), 32.0)])
    change = np.zeros(effects.shape[1])
    change[0] = np.median((seen + 1) / (expected + 1)) - 1
    for least_scale in _OUTLIER_LEVELS:
        relit = expected + effects @ change
        errors = seen - relit.clip(0, 255)
        weights = 1 / (1 + (errors / (2 * MEDIAN_TO_DEVIATION * np.median(np.abs(errors)) + least_scale)) ** 2) ** 2
        is_clipped = (seen_most >= 254) & (relit * expected_most > 255 * expected)  # in some channel, and rightly so
        weights[is_clipped | ((seen <= 1) & (relit < 0))] = 0
        weighted = effects.T * weights
        # On a plain part only noise tells gain from offset, and it would have all of the light be offset.
        prior = np.diag(
            [1] * (len(change) - 1) + [weights.sum() * (32 * _PLAIN_LEVELS / (expected.mean() + 32)) ** 2 + 1]
        )
        change += np.linalg.solve(weighted @ effects + prior, weighted @ errors - prior @ change)
    gain[_TERMS] += change[:-1]
    offset, gains = 32 * float(change[-1]), waves @ gain[_TERMS]
    usable = (seen_most < 250) & (expected > 30)
    if image.ndim == 3 and usable.any():
        ratios = (colours[0][0] - offset) / (np.abs(gains)[:, None] * colours[1][0] + 1e-3)
        tint = np.median(ratios[usable], axis=0).clip(1 - _MOST_TINT, 1 + _MOST_TINT)
    shifts = np.abs((gains * expected + offset).clip(0, 255) - expected)
    return Lighting(gain, offset, tint, float(np.quantile(shifts, 0.98) / max(np.quantile(expected, 0.98), 32)))


def _waves(positions: Array, length: int) -> Array:
    return np.asarray(legvander(2 * (positions + 0.5) / length - 1, _DEGREE))


@kernel
def _relight(image: Uint8_2D, reference: Uint8_2D, down: Float32_2D, across: Float32_2D, offset: float) -> None:
    black, zero, top = np.float32(offset + 0.5), np.float32(0), np.float32(255)
    gains: Float32_1D = np.empty(image.shape[1], np.float32)
    for y in range(len(image)):
        seen, expected = image[y], reference[y]
        a, b, c, d = down[y, 0], down[y, 1], down[y, 2], down[y, 3]
        for x in range(len(gains)):
            gains[x] = a * across[0, x] + b * across[1, x] + c * across[2, x] + d * across[3, x]
        for x in range(len(gains)):
            least = min(black, top) if expected[x] < 4 else zero
            most = max(gains[x] * top + black, zero) if expected[x] > 251 else top
            seen[x] = np.int32(min(max(np.float32(seen[x]), least), most))
        for x in range(len(gains)):
            expected[x] = np.int32(min(max(gains[x] * np.float32(expected[x]) + black, zero), top))
