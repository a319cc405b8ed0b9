"""Disparity of a rectified pair: how far to the left each pixel of the left image lies in the right one."""

from typing import Annotated, Literal

import cv2
import numpy as np
from pydantic import Field

from app.vision.core.arrays import Array, Int16_2D, Uint8_2D
from app.vision.core.errors import InputError, LimitError
from app.vision.core.images import resized
from app.vision.core.large_images import filtered_in_bands
from app.vision.core.options import Options
from app.vision.core.records import Record
from app.vision.core.results import Hidden, Raster
from app.vision.match.stereo.semi_global import MOST_DISPARITIES, SUBPIXELS, UNKNOWN, semi_global

_WIDEST_PX = 16_384
_SAMPLES = 50_000
_FAR_MEDIAN_NEAR = np.array([0.01, 0.5, 0.99])


class StereoOptions(Options):
    method: Literal["semi-global", "block"] = "semi-global"
    """`block` compares windows alone: it leaves plain areas unknown, and widens near objects."""
    min_disparity: int = Field(0, ge=-4096, le=4096)
    """Least disparity to search, in pixels; make it negative if the cameras turn inward."""
    max_disparity: int | None = Field(None, ge=-4096, le=8192)
    """Greatest disparity to search; raise it for near objects. By default, an eighth of the width above the least."""
    window: int = Field(11, ge=5, le=51)
    """For `block`: the side of the window; raise it for noisy images, and lower it for detail."""
    min_area: int = Field(60, ge=0, le=100_000)
    """Patches of fewer pixels, at a depth of their own, become unknown; raise it to drop more false matches."""


class Disparity(Record):
    known: float
    """The share of pixels with a disparity. The rest are hidden from one camera, or too plain to match."""
    far: float | None
    median: float | None
    near: float | None
    """The 1st, 50th and 99th percentiles of the disparities, in pixels."""
    min_disparity: int
    max_disparity: int
    """The range that was searched."""
    steps: Annotated[Raster, Hidden]
    """Sixteenths of a matched pixel above `min_disparity`, and negative if unknown."""
    step_px: Annotated[float, Hidden]

    def pixels(self) -> Raster:
        """Disparities in pixels, and NaN where unknown."""
        steps = self.steps.values
        values = np.where(steps < 0, np.float32("nan"), steps * np.float32(self.step_px) + self.min_disparity)
        return self.steps.model_copy(update={"values": values})


def match_stereo(image: Uint8_2D, right: Uint8_2D, options: StereoOptions) -> Disparity:
    """Measure depth from a rectified pair, as the disparity of each pixel of the left image."""
    height, width = image.shape
    least = options.min_disparity
    most = least + max(16, width // 8) if options.max_disparity is None else options.max_disparity
    if width > _WIDEST_PX:
        raise LimitError(
            f"The images are {width} pixels wide, and the limit is {_WIDEST_PX}; shrink them or set `roi`."
        )
    if abs(least) >= width:
        raise InputError(f"`min_disparity` is beyond the images, which are {width} pixels wide; bring it nearer to 0.")
    most = min(most, least + width)
    left, right = _shifted(image, right, least)
    shrink = max(1, (most - least) / (MOST_DISPARITIES - 1))
    size = max(1, round(left.shape[1] / shrink)), max(1, round(height / shrink))
    views, count = (resized(left, *size), resized(right, *size)), round((most - least) / shrink) + 1
    steps = semi_global(*views, count) if options.method == "semi-global" else _block(*views, count, options)
    if options.min_area:
        cv2.filterSpeckles(steps, UNKNOWN, round(options.min_area / shrink**2), 2 * SUBPIXELS)
    if shrink > 1:
        steps = cv2.resize(steps, left.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    step_px = left.shape[1] / size[0] / SUBPIXELS
    steps = _put_back(steps, least, step_px)

    sample = steps.ravel()[:: steps.size // _SAMPLES | 1]
    counts = np.bincount(sample[sample >= 0], minlength=1).cumsum()
    ranked = np.searchsorted(counts, _FAR_MEDIAN_NEAR * counts[-1]) * step_px + least
    far, median, near = ranked.round(2).tolist() if counts[-1] else (None,) * 3
    return Disparity(
        known=round(int(counts[-1]) / len(sample), 4),
        far=far,
        median=median,
        near=near,
        min_disparity=least,
        max_disparity=most,
        steps=Raster(values=steps),
        step_px=step_px,
    )


def _shifted(left: Uint8_2D, right: Uint8_2D, least: int) -> tuple[Uint8_2D, Uint8_2D]:
    """Cropped or padded, so that disparities start at 0."""
    if least >= 0:
        return left[:, least:], right[:, : right.shape[1] - least]
    return np.pad(left, ((0, 0), (-least, 0)), "edge"), np.pad(right, ((0, 0), (0, -least)), "edge")


def _put_back(steps: Int16_2D, least: int, step_px: float) -> Int16_2D:
    """On the left image's own columns, and without matches in the padding."""
    if least >= 0:
        return np.pad(steps, ((0, 0), (least, 0)), constant_values=UNKNOWN) if least else steps
    steps = steps[:, -least:].copy()
    rim = steps[:, least:]
    rim[rim * step_px < np.arange(-least) + 0.5] = UNKNOWN
    return steps


def _block(left: Uint8_2D, right: Uint8_2D, count: int, options: StereoOptions) -> Int16_2D:
    """OpenCV skips as many columns as there are disparities, and half a window all round, so it is given a margin."""
    window, searched = options.window | 1, -(-count // 16) * 16

    def match_band(pair: Array) -> Array:
        margins = window, window, searched + window, window
        views = (cv2.copyMakeBorder(view, *margins, cv2.BORDER_REPLICATE) for view in cv2.split(pair))
        return cv2.StereoBM.create(searched, window).compute(*views)[window:-window, searched + window : -window]

    steps = filtered_in_bands(match_band, cv2.merge([left, right]), window // 2)
    return np.where(steps > SUBPIXELS * np.arange(left.shape[1]).clip(max=count - 0.5), np.int16(UNKNOWN), steps)
