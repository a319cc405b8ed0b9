"""What the reference's grey levels allow to be put down to the light."""

import numpy as np

from app.vision.core.arrays import Float32_1D
from app.vision.core.kernel import inlined
from app.vision.match.golden.samples import quantile

_TONES_FOR_GAMMA, _TONE_SHARE = 6, 0.025
_PLAIN_SPREAD, _LEAST_CONTRAST, _SLACK_LEVELS = 10, 24, 2
_NEAR_BLACK, _OTHER_TONE, _WITNESS_SHARE = 24, 1.5, 0.05


@inlined
def bowed(level: np.float32) -> np.float32:
    """What a gamma of a half adds to a level. A slighter gamma adds very nearly a multiple of it."""
    return np.float32(np.sqrt(np.float32(255) * level) - level)


@inlined
def has_many_tones(grey: Float32_1D) -> bool:
    counts, tones = np.zeros(16, np.int64), 0
    for level in grey:
        counts[int(level) // 16] += 1
    for count in counts:
        tones += int(count > _TONE_SHARE * len(grey))
    return tones >= _TONES_FOR_GAMMA


@inlined
def has_witness(grey: Float32_1D) -> bool:
    """Whether there is a second tone, not black, that the light would change too and another shade would not."""
    lit = _within(grey, _NEAR_BLACK, np.inf)
    usual = quantile(lit, 0.5)
    return len(lit) - len(_within(lit, usual / _OTHER_TONE, usual * _OTHER_TONE)) > _WITNESS_SHARE * len(lit)


@inlined
def is_plausible(grey: Float32_1D, gain: float, offset: float, bow: float) -> bool:
    """A gain and an offset explain any change of a part on a plain background. But light moves both, the same way."""
    mean = 0.0
    for level in grey:
        mean += level / len(grey)
    dark, dark_spread = _tone(_within(grey, -np.inf, mean))
    light, light_spread = _tone(_within(grey, mean, np.inf))
    if light - dark < _LEAST_CONTRAST or min(dark_spread, light_spread) > _PLAIN_SPREAD or dark < 0:
        return True
    dark_shift = min(max(gain * (dark + bow * float(bowed(np.float32(dark)))) + offset, 0), 255) - dark
    light_shift = min(max(gain * (light + bow * float(bowed(np.float32(light)))) + offset, 0), 255) - light
    if abs(light_shift) > abs(dark_shift):  # the dark tone moves least under a gain, and the light one under glare
        most, least, share = light_shift, dark_shift, dark / light
    else:
        most, least, share = dark_shift, light_shift, (255 - light) / (255 - dark)
    return bool((least if most > 0 else -least) >= 0.6 * share * abs(most) - _SLACK_LEVELS)


@inlined
def _tone(levels: Float32_1D) -> tuple[float, float]:
    """Their median, or -1 of none, and how far most are from it. It overwrites them."""
    median = quantile(levels, 0.5)
    for at in range(len(levels)):
        levels[at] = abs(levels[at] - median)
    return median if len(levels) else -1.0, quantile(levels, 0.8)


@inlined
def _within(levels: Float32_1D, low: float, high: float) -> Float32_1D:
    chosen, count = np.empty(len(levels), np.float32), 0
    for level in levels:
        chosen[count] = level
        count += (level > low) & (level <= high)
    return chosen[:count]
