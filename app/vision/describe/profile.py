"""A caliper: the grey profile along a line, its edges, and the widths between them.

An edge is a peak of the profile's Gaussian derivative, placed by a parabola through the logarithms of three samples.
"""

import math
from itertools import pairwise
from typing import Literal

import cv2
import numpy as np
from pydantic import Field

from app.vision.core.arrays import Float64_1D, Uint8_2D
from app.vision.core.errors import InputError, LimitError
from app.vision.core.geometry import Point
from app.vision.core.kernel import inlined, kernel
from app.vision.core.options import MillimetresPerPixel, Options, PointOption
from app.vision.core.records import Record

_MOST_SAMPLES = 50_000_000
_NOISE_DEVIATIONS, _FAINTEST_CONTRAST, _SHARE_OF_STRONGEST = 5, 4, 0.15


Polarity = Literal["rising", "falling"]


class ProfileOptions(Options):
    start: PointOption | None = None
    """Where the line starts: x,y. By default, the middle of the image's left side."""
    end: PointOption | None = None
    """Where it ends: x,y. By default, the middle of the right side."""
    width: int = Field(5, ge=1, le=2000)
    """Pixels to average across the line; raise it against noise, if the edges are straight and cross it squarely."""
    sigma: float = Field(1, ge=0.6, le=50)
    """Smoothing along the line, in pixels; raise it for soft or noisy edges, and lower it for close ones."""
    contrast: float | None = Field(None, ge=0.5, le=255)
    """Least step that is an edge, in grey levels; lower it to find more. By default it follows the profile."""
    polarity: Literal["any", Polarity] = "any"
    """Keep only `rising` edges, from dark to light, or `falling` ones: the widths are then pitches."""
    mm_per_pixel: MillimetresPerPixel = None


class Edge(Record):
    distance: float
    """From the line's start, in pixels."""
    point: Point
    polarity: Polarity
    contrast: float
    """The height of the sharp step that would be as steep, in grey levels."""


class Width(Record):
    """From one edge to the next."""

    width: float
    width_mm: float | None
    level: float
    """The mean grey level between them."""


class Profile(Record):
    start: Point
    end: Point
    edges: list[Edge]
    """In order along the line."""
    widths: list[Width]
    contrast: float
    """The least that was used."""
    profile: Float64_1D
    """Grey levels, a pixel apart, from `start` on."""


def describe_profile(image: Uint8_2D, options: ProfileOptions) -> Profile:
    """Measure along a line: its grey levels, its edges to a fraction of a pixel, and the widths between them."""
    rows, columns = image.shape
    start = options.start or Point(x=0, y=(rows - 1) / 2)
    end = options.end or Point(x=columns - 1, y=(rows - 1) / 2)
    if not all(-0.5 <= point.x <= columns - 0.5 and -0.5 <= point.y <= rows - 0.5 for point in (start, end)):
        raise InputError(f"`start` and `end` must lie within the {columns}×{rows} image or `roi`; give each as x,y.")
    length_px = math.hypot(end.x - start.x, end.y - start.y)
    if length_px < 2:
        raise InputError("The line is under 2 pixels long; set `start` and `end` further apart.")
    if length_px * options.width > _MOST_SAMPLES:
        raise LimitError(f"The line's length times `width` is over the limit of {_MOST_SAMPLES:,}; narrow it.")
    dx, dy = (end.x - start.x) / length_px, (end.y - start.y) / length_px
    levels = _levels_along(image, start.x, start.y, dx, dy, int(length_px + 1e-9) + 1, options.width)

    slopes = _slopes(levels, options.sigma)
    contrast = options.contrast or _automatic_contrast(levels, slopes, options.sigma)
    edges = [
        Edge(
            distance=round(distance, 4),
            point=Point(x=round(start.x + distance * dx, 4), y=round(start.y + distance * dy, 4)),
            polarity="rising" if step > 0 else "falling",
            contrast=round(abs(step), 2),
        )
        for distance, step in _peaks(slopes, contrast)
    ]
    edges = [edge for edge in edges if options.polarity in ("any", edge.polarity)]
    widths = [_width(*pair, levels, options.mm_per_pixel) for pair in pairwise(edges)]
    return Profile(
        start=start, end=end, edges=edges, widths=widths, contrast=round(contrast, 2), profile=levels.round(2)
    )


def _slopes(levels: Float64_1D, sigma_px: float) -> Float64_1D:
    """Scaled so that a sharp step gives its height."""
    offsets = np.arange(-math.ceil(4 * sigma_px), math.ceil(4 * sigma_px) + 1)
    weights = offsets * np.exp(-(offsets**2) / (2 * sigma_px**2))
    weights = weights / weights[offsets > 0].sum()
    return cv2.filter2D(levels[None], -1, weights[None], borderType=cv2.BORDER_REPLICATE)[0]  # type: ignore[no-any-return]


def _automatic_contrast(levels: Float64_1D, slopes: Float64_1D, sigma_px: float) -> float:
    """Above the noise, and above the ripples beside the strongest edge, but never above a fine pattern's own edges."""
    noise = np.quantile(np.abs(np.diff(levels, 2)), 0.25) / (0.319 * 6**0.5) * 0.94 / sigma_px**0.5
    strongest = np.abs(slopes).max()
    above_noise = min(_NOISE_DEVIATIONS * noise, max(strongest / 2, 32))
    return float(max(_FAINTEST_CONTRAST, _SHARE_OF_STRONGEST * strongest, above_noise))


def _peaks(slopes: Float64_1D, contrast: float) -> list[list[float]]:
    """Each edge's distance and signed contrast. A steady ramp's ripples are one edge, at its middle."""
    size = np.abs(slopes)
    is_peak = (size[1:-1] >= contrast) & (size[1:-1] > size[:-2]) & (size[1:-1] >= size[2:])
    found: list[list[int]] = []
    for peak in (np.flatnonzero(is_peak) + 1).tolist():
        last = found[-1][-1] if found else 0
        if found and (slopes[last : peak + 1] * np.sign(slopes[peak])).min() > 0.8 * min(size[last], size[peak]):
            found[-1].append(peak)
        else:
            found.append([peak])
    return [[_place(size, group), max(slopes[group].tolist(), key=abs)] for group in found]


def _place(size: Float64_1D, peaks: list[int]) -> float:
    first, last, top = peaks[0], peaks[-1], size[peaks].max()
    while first > 0 and top / 4 < size[first - 1] <= size[first] * 1.001:
        first -= 1
    while last < len(size) - 1 and top / 4 < size[last + 1] <= size[last] * 1.001:
        last += 1
    if len(peaks) == 1 and last - first < 5:
        before, here, after = np.log(size[peaks[0] - 1 : peaks[0] + 2] + 1e-9).tolist()
        return float(peaks[0] + (after - before) / (4 * here - 2 * (before + after) + 1e-12))
    # A soft edge's peak is too flat for three samples to place, so take the centroid of all but its foot.
    return float(np.average(np.arange(first, last + 1), weights=(size[first : last + 1] - top / 4).clip(1e-9)))


def _width(first: Edge, second: Edge, levels: Float64_1D, mm_per_pixel: float | None) -> Width:
    width_px = second.distance - first.distance
    level = levels[int(first.distance + 0.5) : int(second.distance + 0.5) + 1].mean()
    return Width(width=round(width_px, 4), width_mm=mm_per_pixel and width_px * mm_per_pixel, level=round(level, 2))


@kernel
def _levels_along(image: Uint8_2D, x: float, y: float, dx: float, dy: float, count: int, width: int) -> Float64_1D:
    """Cubic interpolation, since bilinear would pull a slanting line's edges toward the pixels' borders."""
    levels = np.zeros(count)
    for step in range(count):
        for lane in range(width):
            aside = lane - (width - 1) / 2
            here_x, here_y = x + step * dx - aside * dy, y + step * dy + aside * dx
            for row in range(math.floor(here_y) - 1, math.floor(here_y) + 3):
                for column in range(math.floor(here_x) - 1, math.floor(here_x) + 3):
                    level = image[min(max(row, 0), image.shape[0] - 1), min(max(column, 0), image.shape[1] - 1)]
                    levels[step] += level * _cubic(row - here_y) * _cubic(column - here_x) / width
    return levels


@inlined
def _cubic(offset: float) -> float:
    """Catmull and Rom's weight."""
    size = abs(offset)
    return (1.5 * size - 2.5) * size * size + 1 if size < 1 else ((2.5 - 0.5 * size) * size - 4) * size + 2
