"""The watershed transform (Beucher and Meyer, 1993), of the distance from the background or of the gradient."""

from typing import Literal

import cv2
import numpy as np
from pydantic import Field

from app.vision.core.arrays import Pixels, Uint8_3D, Uint16_2D
from app.vision.core.distances import STEPS_PER_PX, distances
from app.vision.core.errors import InputError
from app.vision.core.extents import holes_filled
from app.vision.core.images import Cutout
from app.vision.core.regions import Runs
from app.vision.segment.flooding import DRY, basins, flooded
from app.vision.segment.foreground import find_foreground
from app.vision.segment.result import Segmentation
from app.vision.segment.scale import Scales, WorkingMegapixels, without_specks
from app.vision.segment.threshold import ThresholdOptions

_LEAST_NECK_DEPTH_PX = 1.2  # the pixel grid alone leaves shallower dents
_FLAW_SHARE = 0.02  # of the squared radius; the gap amid three touching discs is 0.16
_SPECK_PX, _SPECK_SHARE = 10, 5e-5
_STEPS_PER_LEVEL = 4


class WatershedOptions(ThresholdOptions):
    relief: Literal["auto", "distance", "gradient"] = "auto"
    """`distance` thresholds the image and parts objects at their necks. `gradient` divides the whole image along its
    edges, and ignores the options of thresholding. `auto` is `gradient` given `markers`, or else `distance`."""
    neck: float = Field(0.88, ge=0, le=1)
    """For `distance`: objects part where they narrow to this share of the smaller's width; raise it to part more."""
    depth: float = Field(10, ge=0, le=255)
    """For `gradient`: the least contrast, in grey levels, of the edge round a region; raise it for fewer regions."""
    working_megapixels: WorkingMegapixels = 0.1
    sigma: float = Field(1, ge=0, le=10)
    """Blur to apply first, in pixels (of the working copy, for `gradient`); raise it if noise breaks up objects."""
    min_area: int | None = Field(None, ge=1, le=10**9)  # type: ignore[assignment]
    """Regions of fewer pixels are dropped. Default: 10, or more in a large image of large objects."""
    max_hole_area: int | None = Field(None, ge=0, le=10**9)
    """For `distance`: holes of up to this many pixels are filled. By default, those tiny beside the objects."""


def segment_watershed(image: Pixels, markers: Cutout | None, options: WatershedOptions) -> Segmentation:
    """Part objects that touch, or grow regions from the markers that you paint until they meet at edges."""
    seeds = None if markers is None else _labelled(markers)
    min_area_px: float = options.min_area or _SPECK_PX
    if options.relief == "gradient" or (options.relief == "auto" and seeds):
        runs = _along_edges(image, seeds, min_area_px, options)
    else:
        relief = _distance_relief(Runs.of(find_foreground(image, options).mask), options.max_hole_area)
        least_depth = _LEAST_NECK_DEPTH_PX * STEPS_PER_PX
        runs = Runs.of(flooded(relief, seeds)) if seeds else basins(relief, least_depth, 1 - options.neck)
        if not (options.min_area or seeds):
            min_area_px = max(_SPECK_PX, min(_FLAW_SHARE * _radius_px(relief) ** 2, _SPECK_SHARE * relief.size))
    return Segmentation.of(runs.largest_first(min_area_px, options.max_area), image, options, is_scattered=bool(seeds))


def _labelled(markers: Cutout) -> Runs:
    """Strokes of one shade share a label, unless all are of one shade. A stroke's shade is its brightest pixel."""
    shades = markers.pixels if markers.mask is None else np.where(markers.mask > 127, np.maximum(markers.pixels, 1), 0)
    strokes = Runs.of(shades > 0).pieces()
    if not strokes.labels.any():
        raise InputError("`markers` is empty; paint a spot in each region, on black or on a transparent layer.")
    brightest = strokes.maxima(shades)
    return strokes.relabelled(brightest) if np.ptp(brightest[1:]) else strokes


def _distance_relief(mask: Runs, max_hole_area_px: float | None) -> Uint16_2D:
    """Deepest in the middle of each object. A pinhole would shatter its object, so flaws are filled first."""
    if max_hole_area_px is not None:
        return ~distances(holes_filled(mask, max_hole_area_px), framed=False)
    relief = ~distances(mask, framed=False)
    filled = holes_filled(mask, _FLAW_SHARE * _radius_px(relief) ** 2)
    return ~distances(filled, framed=False) if len(filled.labels) < len(mask.labels) else relief


def _radius_px(relief: Uint16_2D) -> float:
    """Of the largest object."""
    return (DRY - int(relief.min())) / STEPS_PER_PX


def _along_edges(image: Pixels, seeds: Runs | None, min_area_px: float, options: WatershedOptions) -> Runs:
    scales = Scales(image, options.working_megapixels)
    relief = _gradient_relief(scales.small, options.sigma)
    if seeds is None:
        labels = basins(relief, options.depth * _STEPS_PER_LEVEL).painted()
        return without_specks(scales.enlarged(labels), max(min_area_px, 2 * scales.shrinkage))

    seed_image = seeds.painted()
    marked = np.flatnonzero(seed_image > 0)
    marks = seed_image.take(marked)
    y, x = np.divmod(marked, seeds.width)
    small_seeds = np.zeros(relief.shape, np.int32)
    small_seeds[y * relief.shape[0] // seeds.height, x * relief.shape[1] // seeds.width] = marks
    labels = scales.enlarged(flooded(relief, Runs.of(small_seeds))).painted()
    labels.put(marked, marks)  # however thin, a marker stays in its own region
    return Runs.of(labels)


def _gradient_relief(rgb: Uint8_3D, sigma_px: float) -> Uint16_2D:
    """The range of levels round each pixel, in the channel where it is widest."""
    fine = rgb.astype(np.uint16) * _STEPS_PER_LEVEL
    smooth = cv2.GaussianBlur(fine, (0, 0), sigma_px) if sigma_px > 0.1 else fine
    red, green, blue = cv2.split(cv2.morphologyEx(smooth, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)))
    return cv2.max(red, cv2.max(green, blue))
