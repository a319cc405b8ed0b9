"""How far each pixel is from the reference, in units of what is normal for the pair.

So a faint scratch counts in a clean photo and a changed letter in a screenshot, but not the ragged edges of a scan.
"""

from typing import NamedTuple

import cv2
import numpy as np

from app.vision.core.arrays import Float32_1D, Pixels, Uint8_2D
from app.vision.core.kernel import kernel
from app.vision.core.vectors import as_bits, load, lowest_bit
from app.vision.match.golden.samples import smoothed
from app.vision.match.golden.tolerances import Planes, Surroundings, Tolerances, measure, room_at, square

AT_TOLERANCE = 32
"""The excess of a pixel that differs by just its tolerance."""

_FAR_SHARE, _FAR_PX = 0.2, 6
_LANES = 64


class Excess(NamedTuple):
    values: Uint8_2D
    """0 within tolerance; otherwise the difference, with `AT_TOLERANCE` for the tolerance."""
    tolerances: Tolerances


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
    expected = Surroundings.of(reference, 1)
    near = cv2.dilate(cv2.subtract(expected.most, expected.least), square(1))
    far = cv2.convertScaleAbs(cv2.dilate(near, square(_FAR_PX)), alpha=_FAR_SHARE)  # JPEG rings well away from an edge
    planes = Planes(Surroundings.of(plane, 1), expected, cv2.max(near, far), learned)
    tolerances = measure(planes, float(tolerance or 0), is_colour)
    if play_px is not None:
        tolerances = tolerances._replace(play_px=float(play_px))
    if (reach_px := round(tolerances.play_px)) > 1:
        planes = planes._replace(seen=Surroundings.of(plane, reach_px), expected=Surroundings.of(reference, reach_px))
    values, exceeds = _excess(planes, tolerances.by_level, min(tolerances.play_px, 1.0))
    if exceeds and (rim_px := round(tolerances.play_px + 0.4)):  # an edge just outside may stray in
        unseen = cv2.threshold(learned, 254, 255, cv2.THRESH_BINARY)[1]
        values = cv2.subtract(values, cv2.dilate(unseen, square(rim_px), borderValue=(255,)))
    return Excess(values, tolerances)


@kernel
def _excess(planes: Planes, by_level: Float32_1D, play: float) -> tuple[Uint8_2D, bool]:
    """Also says whether any pixel is out of tolerance."""
    levels, usuals, (height, width) = planes.seen.levels, planes.expected.levels, planes.learned.shape
    excess, exceeds, least = np.zeros((height, width), np.uint8), False, 255
    for tolerance in by_level:
        least = min(least, int(tolerance))
    differences = np.zeros(width + _LANES, np.uint8)
    for y in range(height):
        for x in range(width):
            differences[x] = max(levels[y, x], usuals[y, x]) - min(levels[y, x], usuals[y, x])
        for start in range(0, width, _LANES):
            doubtful = as_bits(load(differences, start, _LANES) > least)
            while doubtful:
                x, doubtful = start + lowest_bit(doubtful), doubtful & (doubtful - 1)
                tolerance = max(by_level[usuals[y, x]] + play * room_at(planes, y, x), planes.learned[y, x])
                if differences[x] > tolerance:
                    excess[y, x], exceeds = int(min(AT_TOLERANCE * differences[x] / tolerance, 255)), True
    return excess, exceeds
