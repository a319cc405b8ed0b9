"""How far each pixel is from the reference, in units of what the pair itself shows to be normal.

Plain areas show how noisy the pair is, and edges how well they line up. So a faint scratch counts in a clean photo, a
changed letter counts in a screenshot, and the ragged edges of a scan don't.
"""

from typing import NamedTuple

import cv2
import numpy as np

from app.vision.core.arrays import Array, Float32_1D, Pixels, Uint8_2D
from app.vision.core.kernel import kernel
from app.vision.match.golden.samples import quantile, scattered, smoothed

AT_TOLERANCE = 32
"""The excess of a pixel that differs by just its tolerance."""

_SAMPLES = 20_000
_NOISE_DEVIATIONS, _LEAST_TOLERANCE = 3.0, 2.5
_BRIGHTNESS_BANDS = 4
_JPEG_TAIL, _JPEG_MARGIN, _MOST_JPEG_ERROR = 0.98, 2.0, 9
_EDGE_CONTRAST, _USUAL_EDGES, _EDGE_MARGIN = 24, 0.9, 5.0
_USUAL_PLAY_PX, _MOST_PLAY_PX = 0.2, 3.0
_NEAR_SHARE, _FAR_SHARE, _FAR_PX = 0.25, 0.2, 13


class Excess(NamedTuple):
    values: Uint8_2D
    """0 within tolerance; otherwise the difference, with `AT_TOLERANCE` for the tolerance."""
    tolerance: float
    play_px: float
    sharpness: float
    """The energy of the image's edges, as a share of the reference's."""


class _Surroundings(NamedTuple):
    """A smoothed plane, and the least and the most near each pixel."""

    levels: Uint8_2D
    least: Uint8_2D
    most: Uint8_2D

    @classmethod
    def of(cls, plane: Uint8_2D, reach_px: int) -> "_Surroundings":
        square = np.ones((2 * reach_px + 1,) * 2, np.uint8)
        return cls(plane, cv2.erode(plane, square), cv2.dilate(plane, square))


def planes_of(image: Pixels) -> list[Uint8_2D]:
    """Smoothed brightness, then any colour. That is halved first, as cameras and JPEG record it."""
    if image.ndim == 2:
        return [smoothed(image)]
    half = cv2.resize(image, ((image.shape[1] + 1) // 2, (image.shape[0] + 1) // 2))
    _, *colour = cv2.split(cv2.cvtColor(half, cv2.COLOR_RGB2YCrCb))
    return [smoothed(plane) for plane in (cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), *colour)]


def excess_of(
    plane: Uint8_2D,
    reference: Uint8_2D,
    learned: Uint8_2D,
    tolerance: float | None,
    play_px: float | None,
    is_colour: bool,
) -> Excess:
    """`learned` is each pixel's least tolerance, and 255 where it is ignored. What is None is measured."""
    seen, expected = _Surroundings.of(plane, 1), _Surroundings.of(reference, 1)
    near = cv2.dilate(cv2.subtract(expected.most, expected.least), np.ones((3, 3), np.uint8))
    far = cv2.dilate(near, np.ones((_FAR_PX, _FAR_PX), np.uint8))
    contrast = cv2.max(near, cv2.convertScaleAbs(far, alpha=_FAR_SHARE))  # JPEG rings well away from an edge

    rows, columns = scattered(*plane.shape, min(_SAMPLES, 500 + plane.size // 16))
    counted = learned[rows, columns] < 255
    at = rows[counted], columns[counted]
    by_level = (
        _noise_tolerances(plane, reference, contrast, at, is_colour) if tolerance is None else np.full(256, tolerance)
    )
    rises = ((each.most[at] - each.least[at]).astype(np.float64) for each in (seen, expected))
    seen_energy, expected_energy = (np.square(rise[contrast[at] >= _EDGE_CONTRAST]).sum() + 1e4 for rise in rises)
    if play_px is None:
        play_px = _play_px(seen, expected, contrast, by_level, at)
    if (reach_px := round(play_px)) > 1:
        seen, expected = _Surroundings.of(plane, reach_px), _Surroundings.of(reference, reach_px)
    values = np.empty_like(plane)
    _excess(seen, expected, contrast, learned, by_level.astype(np.float32), min(play_px, 1.0), values)
    if rim_px := round(play_px + 0.4):  # an edge just outside may stray in
        unseen = cv2.threshold(learned, 254, 255, cv2.THRESH_BINARY)[1]
        square = np.ones((2 * rim_px + 1,) * 2, np.uint8)
        values = cv2.subtract(values, cv2.dilate(unseen, square, borderValue=(255,)))
    return Excess(values, quantile(by_level, 0.5), play_px, seen_energy / expected_energy)


def _noise_tolerances(
    plane: Uint8_2D, reference: Uint8_2D, contrast: Uint8_2D, at: tuple[Array, Array], is_colour: bool
) -> Array:
    """For each grey level. Only what changes within a few pixels is noise: a broad difference is a defect."""
    rows, columns = at
    beside = np.maximum(rows - 3, 0), np.maximum(columns - 3, 0)
    here, there = (plane[each].astype(np.int16) - reference[each] for each in (at, beside))
    steps, contrasts, bands = np.abs(here - there), contrast[at], reference[at] // (256 // _BRIGHTNESS_BANDS)
    plain = contrasts <= quantile(contrasts, 0.5)

    def deviation(chosen: Array) -> float:
        return float(np.minimum(chosen, 4 * quantile(chosen, 0.5) + 2).mean()) * 1.25 / 2**0.5 if len(chosen) else 0.0

    overall = deviation(steps[plain])
    groups = [steps[plain & (bands == band)] for band in range(_BRIGHTNESS_BANDS)]
    deviations = [deviation(group) if len(group) > 200 else overall for group in groups]
    levels = np.arange(256)
    noise = np.interp(levels, (np.arange(_BRIGHTNESS_BANDS) + 0.5) * 256 / _BRIGHTNESS_BANDS, deviations)
    # JPEG keeps colour so coarsely that its errors, which plain areas don't show, have a long tail.
    least = min(_JPEG_MARGIN * quantile(steps, _JPEG_TAIL), _MOST_JPEG_ERROR) if is_colour else 0
    return np.asarray(np.maximum(np.hypot(_NOISE_DEVIATIONS * noise, _LEAST_TOLERANCE), least))


def _play_px(
    seen: _Surroundings, expected: _Surroundings, contrast: Uint8_2D, by_level: Array, at: tuple[Array, Array]
) -> float:
    """A few times the shift that explains the differences along nearly all edges."""
    on_edge = expected.most[at] - expected.least[at] >= _EDGE_CONTRAST
    at = at[0][on_edge], at[1][on_edge]
    if len(at[0]) < 10:
        return _USUAL_PLAY_PX
    level, least, most, usual, usual_least, usual_most = (each[at].astype(np.int16) for each in (*seen, *expected))
    room = np.where(
        level > usual, np.minimum(usual_most - usual, level - least), np.minimum(usual - usual_least, most - level)
    )
    needed = (np.abs(level - usual) - by_level[usual] / 3).clip(0) / (room + _NEAR_SHARE * contrast[at])
    return min(_EDGE_MARGIN * quantile(needed, _USUAL_EDGES), _MOST_PLAY_PX)


@kernel
def _excess(
    seen: _Surroundings,
    expected: _Surroundings,
    contrast: Uint8_2D,
    learned: Uint8_2D,
    by_level: Float32_1D,
    play: float,
    excess: Uint8_2D,
) -> None:
    """A shift explains a difference only if each image has the other's level nearby, so a missing line counts too."""
    least_tolerance = by_level.min()
    for y in range(excess.shape[0]):
        levels, usuals = seen.levels[y], expected.levels[y]
        for x in range(excess.shape[1]):
            level, usual = np.int64(levels[x]), np.int64(usuals[x])
            excess[y, x] = 0
            if abs(level - usual) <= least_tolerance:
                continue
            if level > usual:
                room = min(expected.most[y, x] - usual, level - seen.least[y, x])
            else:
                room = min(usual - expected.least[y, x], seen.most[y, x] - level)
            tolerance = max(by_level[usual] + play * (room + _NEAR_SHARE * contrast[y, x]), learned[y, x])
            if abs(level - usual) > tolerance:
                excess[y, x] = int(min(AT_TOLERANCE * abs(level - usual) / tolerance, 255))
