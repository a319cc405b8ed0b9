"""Evening out the light: a gain that varies smoothly over the image, one offset, and a slight change of gamma.

The gain is a cubic in x and y, too stiff to follow a stain, and colours share it but for a slight tint.
"""

from typing import NamedTuple

import numpy as np

from app.vision.core.arrays import Float32_1D, Float32_2D, Float64_1D, Pixels, Uint8_2D, Uint8_3D
from app.vision.core.equations import solve
from app.vision.core.kernel import borrowing, inlined, kernel
from app.vision.match.golden.samples import MEDIAN_TO_DEVIATION, quantile, scattered
from app.vision.match.golden.tones import bowed, has_many_tones, has_witness, is_plausible
from app.vision.match.least_squares import normal_equations

_DEGREES = np.array([(down, across) for down in range(4) for across in range(4 - down)])
_TERMS = len(_DEGREES)
_OFFSET, _BOW = _TERMS, _TERMS + 1
_SEEN, _EXPECTED, _BOWED, _LIGHTEST_SEEN, _LIGHTEST_EXPECTED, _FIELDS = range(6)

_SAMPLES = 3000
_OUTLIER_LEVELS = (16, 8, 4, 2, 1)  # lenient at first, or the corners, where the light differs most, never get a say
_MOST_TINT, _MOST_BOW = 0.03, 0.35
_PLAIN_LEVELS, _OFFSET_UNIT = 15, 32.0
_LUMA = (0.299, 0.587, 0.114)
_ZERO, _ONE, _WHITE = np.float32(0), np.float32(1), np.float32(255)


class Lighting(NamedTuple):
    """image = gain × tint × (reference + bow × `bowed`(reference)) + offset."""

    gain: Float64_1D
    """Coefficients of Legendre's polynomials, of `_DEGREES` in y and x."""
    tint: Float64_1D
    offset: float
    bow: float
    change: float
    """How much brighter or darker the most changed areas are, as a share of the reference's white."""
    is_plausible: bool
    """False if it takes a part and its background to have been lit differently."""
    has_witness: bool
    """False if the reference is all of one tone, or that and black: another shade would then look the same."""

    def applied(self, image: Pixels, reference: Pixels) -> tuple[Pixels, Pixels]:
        """The image without the highlights and shadows that the reference clipped, and the reference relit."""
        clipped, relit = np.empty_like(image), np.empty_like(reference)
        _relight(self, *(each.reshape(len(image), -1) for each in (image, reference, clipped, relit)))
        return clipped, relit


@kernel
def fit_lighting(image: Uint8_3D, reference: Uint8_3D, ignored: Uint8_2D) -> Lighting:
    """The images have one channel or three."""
    most, channels = min(_SAMPLES, 500 + ignored.size // 64), image.shape[2]
    places, count = np.empty((most, 2), np.int64), 0
    for number in range(most):
        places[count, 0], places[count, 1] = y, x = scattered(number, most, ignored.shape)
        count += not ignored[y, x]
    gain, tint = np.zeros(_TERMS), np.ones(channels)
    gain[0] = 1
    if count < 10 * _TERMS:
        return Lighting(gain, tint, 0.0, 0.0, 0.0, True, True)
    samples, waves = np.zeros((_FIELDS, count), np.float32), np.empty((_TERMS, count), np.float32)
    for at in range(count):
        y, x = places[at, 0], places[at, 1]
        for channel in range(channels):
            seen, expected = np.float32(image[y, x, channel]), np.float32(reference[y, x, channel])
            for field, level in enumerate((seen, expected, bowed(expected))):
                samples[field, at] += level * (_LUMA[channel] if channels > 1 else 1)
            samples[_LIGHTEST_SEEN, at] = max(samples[_LIGHTEST_SEEN, at], seen)
            samples[_LIGHTEST_EXPECTED, at] = max(samples[_LIGHTEST_EXPECTED, at], expected)
        down, across = _waves(y, ignored.shape[0]), _waves(x, ignored.shape[1])
        for term in range(_TERMS):
            waves[term, at] = down[_DEGREES[term, 0]] * across[_DEGREES[term, 1]]
    changes, gains = _fitted(samples, waves), np.ones(count, np.float32)
    for term in range(_TERMS):
        gain[term] += changes[term]
        _add(gains, changes[term], waves[term])
    offset, bow = changes[_OFFSET] * _OFFSET_UNIT, min(max(changes[_BOW] / max(gain[0], 0.1), -_MOST_BOW), _MOST_BOW)

    # What the fit does to each channel gives the tint, and the size of the change.
    grey, shifts, ratios = samples[_EXPECTED], np.zeros(count, np.float32), np.empty(count, np.float32)
    for channel in range(channels):
        usable = 0
        for at in range(count):
            expected = np.float32(reference[places[at, 0], places[at, 1], channel])
            relit = gains[at] * (expected + bow * bowed(expected))
            shifts[at] += (min(max(relit + offset, 0), 255) - expected) * (_LUMA[channel] if channels > 1 else 1)
            ratios[usable] = (image[places[at, 0], places[at, 1], channel] - offset) / (abs(relit) + 1e-3)
            usable += samples[_LIGHTEST_SEEN, at] < 250 and grey[at] > 30
        if channels > 1 and usable:
            tint[channel] = min(max(quantile(ratios[:usable], 0.5), 1 - _MOST_TINT), 1 + _MOST_TINT)
    mean_gain = 0.0
    for at in range(count):
        shifts[at], mean_gain = abs(shifts[at]), mean_gain + gains[at] / count
    change = quantile(shifts, 0.98) / max(quantile(grey, 0.98), 32)
    return Lighting(gain, tint, offset, bow, change, is_plausible(grey, mean_gain, offset, bow), has_witness(grey))


@inlined
def _fitted(samples: Float32_2D, waves: Float32_2D) -> Float64_1D:
    """The changes of gain, offset and bow. By least squares, with pixels that disagree weighted out."""
    seen, expected, count = samples[_SEEN], samples[_EXPECTED], samples.shape[1]
    may_bow = has_many_tones(expected)  # among a few, a curve could explain away a patch of the wrong one
    effects, changes = np.zeros((_BOW + 1, count), np.float32), np.zeros(_BOW + 1)
    errors, weights, relit = np.empty(count, np.float32), np.empty(count, np.float32), np.empty(count, np.float32)
    mean = 0.0
    for at in range(count):
        effects[_OFFSET, at], effects[_BOW, at] = _OFFSET_UNIT, samples[_BOWED, at] * may_bow
        errors[at], mean = (seen[at] + 1) / (expected[at] + 1), mean + expected[at] / count
    for term in range(_TERMS):
        for at in range(count):
            effects[term, at] = waves[term, at] * expected[at]
    changes[0] = quantile(errors, 0.5) - 1
    # On a plain part only noise tells gain from offset, and it would have all of the light be offset.
    offset_prior = (_OFFSET_UNIT * _PLAIN_LEVELS / (mean + 32)) ** 2 / (1 + 9 * may_bow)
    for least_scale in _OUTLIER_LEVELS:
        for at in range(count):
            relit[at] = expected[at]
        for term in range(len(effects)):
            _add(relit, changes[term], effects[term])
        for at in range(count):
            errors[at] = seen[at] - min(max(relit[at], _ZERO), _WHITE)
            weights[at] = abs(errors[at])
        scale, weight = np.float32(2 * MEDIAN_TO_DEVIATION * quantile(weights, 0.5) + least_scale), _ZERO
        for at in range(count):
            would_clip = relit[at] * samples[_LIGHTEST_EXPECTED, at] > _WHITE * expected[at]  # in some channel
            is_clipped = (samples[_LIGHTEST_SEEN, at] >= 254) & would_clip | (seen[at] <= 1) & (relit[at] < 0)
            weights[at] = np.float32(not is_clipped) / (_ONE + (errors[at] / scale) ** 2) ** 2
            weight += weights[at]
        system = normal_equations(effects, weights, errors)
        for term in range(len(effects)):
            prior = 1 + weight * offset_prior * (term == _OFFSET)
            system[term, term] += prior
            system[term, -1] -= prior * changes[term]
        solve(system)
        for term in range(len(effects)):
            changes[term] += system[term, -1]
    return changes


@borrowing
def _add(totals: Float32_1D, share: float, values: Float32_1D) -> None:
    for at in range(len(totals)):
        totals[at] += np.float32(share) * values[at]


@inlined
def _waves(pixel: int, length: int) -> tuple[float, float, float, float]:
    x = 2 * (pixel + 0.5) / length - 1
    return 1.0, x, 1.5 * x * x - 0.5, (2.5 * x * x - 1.5) * x


@kernel
def _relight(lighting: Lighting, image: Uint8_2D, reference: Uint8_2D, clipped: Uint8_2D, relit: Uint8_2D) -> None:
    """Rows hold their channels side by side."""
    (height, length), channels = image.shape, len(lighting.tint)
    across, gains, down = np.empty((4, length), np.float32), np.empty(length, np.float32), np.empty(4, np.float32)
    for at in range(length):
        for degree, wave in enumerate(_waves(at // channels, length // channels)):
            across[degree, at] = wave * lighting.tint[at % channels]
    black, bow = np.float32(lighting.offset + 0.5), np.float32(lighting.bow)
    for y in range(height):
        down.fill(0)
        for term in range(_TERMS):
            down[_DEGREES[term, 1]] += lighting.gain[term] * _waves(y, height)[_DEGREES[term, 0]]
        a, b, c, d = down[0], down[1], down[2], down[3]
        for x in range(length):
            gains[x] = a * across[0, x] + b * across[1, x] + c * across[2, x] + d * across[3, x]
        for x in range(length):
            least = min(black, _WHITE) if reference[y, x] < 4 else _ZERO
            most = max(gains[x] * _WHITE + black, _ZERO) if reference[y, x] > 251 else _WHITE
            clipped[y, x] = np.int32(min(max(np.float32(image[y, x]), least), most))
        for x in range(length):
            level = np.float32(reference[y, x])
            relit[y, x] = np.int32(min(max(gains[x] * (level + bow * bowed(level)) + black, _ZERO), _WHITE))
