"""Evening out the light: a gain that varies smoothly over the image, one offset, and a slight change of gamma.

The gain is a cubic in x and y, too stiff to follow a stain, and colours share it but for a slight tint.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.polynomial.legendre import legvander

from app.vision.core.arrays import Array, Bool_2D, Float32_1D, Float32_2D, Float64_1D, Pixels, Uint8_2D
from app.vision.core.kernel import kernel
from app.vision.match.golden.samples import MEDIAN_TO_DEVIATION, quantile, scattered

_DEGREE = 3
_TERMS: Bool_2D = np.add.outer(np.arange(_DEGREE + 1), np.arange(_DEGREE + 1)) <= _DEGREE
_SAMPLES = 3000
_OUTLIER_LEVELS = (16, 8, 4, 2, 1)  # lenient at first, or the corners, where the light differs most, never get a say
_MOST_TINT = 0.03
_PLAIN_LEVELS, _OFFSET_UNIT = 15, 32.0
_LUMA = {1: np.ones(1), 3: np.array([0.299, 0.587, 0.114])}
_TONES_FOR_GAMMA, _MOST_BOW = 6, 0.35
_PLAIN_SPREAD, _LEAST_CONTRAST, _SLACK_LEVELS = 10, 24, 2


class Lighting(NamedTuple):
    """image = gain × tint × (reference + bow × `_bowed`(reference)) + offset."""

    gain: Array
    """Coefficients of Legendre's polynomials, by their degrees in y and x."""
    tint: Array
    offset: float = 0
    bow: float = 0
    change: float = 0
    """How much brighter or darker the most changed areas are, as a share of the reference's white."""
    is_plausible: bool = True
    """False if it takes a part and its background to have been lit differently."""

    def applied(self, image: Pixels, reference: Pixels) -> tuple[Pixels, Pixels]:
        """The image without the highlights and shadows that the reference clipped, and the reference relit."""
        height, width = image.shape[:2]
        down = (_waves(height) @ self.gain).astype(np.float32)
        across = (_waves(width).T[..., None] * self.tint).reshape(_DEGREE + 1, -1)
        clipped, relit = image.copy(), reference.copy()
        rows = clipped.reshape(height, -1), relit.reshape(height, -1)
        _relight(*rows, down, np.ascontiguousarray(across, np.float32), float(self.offset), float(self.bow))
        return clipped, relit


def fit_lighting(image: Pixels, reference: Pixels, ignored: Uint8_2D) -> Lighting:
    height, width = image.shape[:2]
    rows, columns = scattered(height, width, min(_SAMPLES, 500 + height * width // 64))
    counted = ignored[rows, columns] == 0
    rows, columns = rows[counted], columns[counted]
    gain, tint = np.zeros(_TERMS.shape), np.ones(image.size // (height * width))
    gain[0, 0] = 1
    if len(rows) < 10 * _TERMS.sum():
        return Lighting(gain, tint)
    seen, expected = (each.reshape(height, width, -1)[rows, columns].astype(np.float64) for each in (image, reference))
    waves = (_waves(height)[rows, :, None] * _waves(width)[columns, None])[:, _TERMS]
    *changes, offset, bow = _fitted(seen, expected, waves).tolist()
    gain[_TERMS] += changes
    gains, grey = waves @ gain[_TERMS], expected @ _LUMA[len(tint)]
    bow = min(max(bow / max(gain[0, 0], 0.1), -_MOST_BOW), _MOST_BOW)
    relit, offset = gains[:, None] * (expected + bow * _bowed(expected)), offset * _OFFSET_UNIT
    if image.ndim == 3 and (usable := (seen.max(axis=1) < 250) & (grey > 30)).any():
        ratios = (seen - offset) / (np.abs(relit) + 1e-3)
        tint = np.median(ratios[usable], axis=0).clip(1 - _MOST_TINT, 1 + _MOST_TINT)
    shifts = (relit + offset).clip(0, 255) @ _LUMA[len(tint)] - grey
    change = quantile(np.abs(shifts), 0.98) / max(quantile(grey, 0.98), 32)
    return Lighting(gain, tint, offset, bow, change, _is_plausible(grey, float(gains.mean()), offset, bow))


def _fitted(seen_colours: Array, expected_colours: Array, waves: Array) -> Float64_1D:
    """The changes of gain, offset and bow. By least squares, with pixels that disagree weighted out."""
    luma = _LUMA[seen_colours.shape[1]]
    seen, expected = seen_colours @ luma, expected_colours @ luma
    is_white, expected_most = seen_colours.max(axis=1) >= 254, expected_colours.max(axis=1)
    # Among a few tones, a curve could explain away a patch of the wrong one.
    tones = np.count_nonzero(np.bincount(expected.astype(int) // 16) > 0.025 * len(expected))
    bowed = _bowed(expected_colours) @ luma * (tones >= _TONES_FOR_GAMMA)
    effects = np.vstack([waves.T * expected, np.full(len(seen), _OFFSET_UNIT), bowed])
    change, prior = np.zeros(len(effects)), np.eye(len(effects))
    change[0] = quantile((seen + 1) / (expected + 1), 0.5) - 1
    # On a plain part only noise tells gain from offset, and it would have all of the light be offset.
    offset_prior = (_OFFSET_UNIT * _PLAIN_LEVELS / (expected.mean() + 32)) ** 2 / (1 + 9 * bowed.any())
    for least_scale in _OUTLIER_LEVELS:
        relit = expected + change @ effects
        errors = seen - np.minimum(np.maximum(relit, 0), 255)
        scale = 2 * MEDIAN_TO_DEVIATION * quantile(np.abs(errors), 0.5) + least_scale
        weights = 1 / (1 + (errors / scale) ** 2) ** 2
        is_clipped = is_white & (relit * expected_most > 255 * expected)  # in some channel, and rightly so
        weights[is_clipped | ((seen <= 1) & (relit < 0))] = 0
        weighted, prior[-2, -2] = effects * weights, weights.sum() * offset_prior + 1
        change += np.linalg.solve(weighted @ effects.T + prior, weighted @ errors - prior @ change)
    return change


def _is_plausible(grey: Float64_1D, gain: float, offset: float, bow: float) -> bool:
    """A gain and an offset explain any change of a part on a plain background. But light moves both, the same way."""
    is_light = grey > grey.mean()
    if is_light.all() or not is_light.any():
        return True
    dark, light = quantile(grey[~is_light], 0.5), quantile(grey[is_light], 0.5)
    spread = min(quantile(np.abs(grey[~is_light] - dark), 0.8), quantile(np.abs(grey[is_light] - light), 0.8))
    if light - dark < _LEAST_CONTRAST or spread > _PLAIN_SPREAD:
        return True
    tones = np.array([dark, light])
    dark_shift, light_shift = (gain * (tones + bow * _bowed(tones)) + offset).clip(0, 255) - tones
    if abs(light_shift) > abs(dark_shift):  # the dark tone moves least under a gain, and the light one under glare
        most, least, share = light_shift, dark_shift, dark / light
    else:
        most, least, share = dark_shift, light_shift, (255 - light) / (255 - dark)
    return bool(least * np.sign(most) >= 0.6 * share * abs(most) - _SLACK_LEVELS)


def _bowed(levels: Array) -> Array:
    """What a gamma of a half adds to each level. A slighter gamma adds very nearly a multiple of it."""
    return np.asarray(np.sqrt(255 * levels) - levels)


@lru_cache(16)
def _waves(length: int) -> Array:
    return np.asarray(legvander(2 * (np.arange(length) + 0.5) / length - 1, _DEGREE))


@kernel
def _relight(
    image: Uint8_2D, reference: Uint8_2D, down: Float32_2D, across: Float32_2D, offset: float, bow: float
) -> None:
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
            level = np.float32(expected[x])
            level += np.float32(bow) * (np.sqrt(top * level) - level)
            expected[x] = np.int32(min(max(gains[x] * level + black, zero), top))
