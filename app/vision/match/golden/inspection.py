"""Golden-image inspection: align, even out the light, and report what still differs."""

import math
from typing import Self

import cv2
import numpy as np
from pydantic import Field

from app.vision.core.arrays import Pixels, Uint8_2D, Uint8_3D
from app.vision.core.cpu import spread
from app.vision.core.errors import InputError
from app.vision.core.options import BoxOption, Limit
from app.vision.core.records import Frame, Record
from app.vision.match.golden.defects import Defect, Evidence, find_defects
from app.vision.match.golden.differences import Excess, excess_of, planes_of
from app.vision.match.golden.model import Golden
from app.vision.match.golden.pairing import IncomparableError, Pair, Placement, PlacementOptions, paired, size_of
from app.vision.match.golden.tolerances import square

_MOST_TOLERANCE = 24
_LIGHT_ERROR, _MOST_LIGHT_ERROR = 60, 5
_JPEG_COLOUR_ERROR = 4
_LEAST_SHARPNESS = 0.55
_PIXELS_FOR_HELP = 500_000


class GoldenOptions(PlacementOptions):
    threshold: float = Field(0.5, ge=0, le=1)
    """Least score of a defect; lower it to catch fainter and smaller ones."""
    min_area: int = Field(1, ge=1, le=10**8)
    """Least area of a defect, in pixels; raise it to forgive dust."""
    tolerance: float | None = Field(None, ge=0.5, le=255)
    """Grey levels by which a pixel may differ; raise it to forgive more. By default it follows the images' noise."""
    edge_tolerance: float | None = Field(None, ge=0, le=10)
    """Pixels by which an edge may stray; raise it to forgive more. By default it follows how well most edges agree."""
    limit: Limit = 100
    roi: BoxOption | None = None

    def mapped(self, frame: Frame) -> Self:
        """`roi` stays as it was given, to say which part of the reference the image shows."""
        return self


class Inspection(Record):
    passed: bool
    reason: str | None = None
    """Why the images could not be compared, if they could not."""
    defects: list[Defect] = Field(default_factory=list)
    placement: Placement | None = None
    inspected: float = 0
    """The share of the image that was compared: not what `mask` hides, nor what lies beyond a busy reference."""
    light_change: float | None = None
    """How much brighter or darker the image is, as a share: what was put down to the light, and forgiven."""
    tolerance: float | None = None
    edge_tolerance: float | None = None
    """The tolerances that were used."""


def match_golden(
    image: Pixels, reference: Pixels | None, mask: Uint8_2D | None, model: Golden | None, options: GoldenOptions
) -> Inspection:
    """Compare a part or a screen with a known good one, and list the defects. When in doubt, it does not pass."""
    if model and reference is None:
        reference = model.reference
    elif model or reference is None:
        raise InputError("Send either `reference`, an image of a good part, or `model`, from train/golden.")
    if mask is not None and mask.shape != reference.shape[:2]:
        raise InputError(
            f"`mask` is {size_of(mask)} but the reference is {size_of(reference)}; draw it on the reference."
        )
    ignored = None if mask is None else cv2.threshold(mask, 127, 255, cv2.THRESH_BINARY)[1]
    try:
        pair = paired(image, reference, ignored, options, _origin(image, reference, options))
        return _compare(pair, model.tolerances if model else None, options)
    except IncomparableError as error:
        return Inspection(passed=False, reason=str(error))


def _origin(image: Pixels, reference: Pixels, options: GoldenOptions) -> tuple[int, int]:
    x, y = (max(0, math.floor(start)) for start in options.roi.row[:2]) if options.roi else (0, 0)
    shown = reference[y:, x:][: len(image), : image.shape[1]] if options.roi else reference
    if shown.shape[:2] != image.shape[:2]:
        raise IncomparableError(f"The image is not the size of the reference, which is {size_of(reference)}.")
    return x, y


def _compare(pair: Pair, learned: Uint8_3D | None, options: GoldenOptions) -> Inspection:
    inspected = 1 - cv2.countNonZero(cv2.threshold(pair.ignored, 254, 255, cv2.THRESH_BINARY)[1]) / pair.ignored.size
    if not inspected:
        raise IncomparableError("`mask` hides the whole image; make it white only where differences don't count.")
    play_px = options.edge_tolerance
    if play_px is None and (pair.alignment.is_exact or not options.max_shift):
        play_px = 0.0
    light_error = min(round(_LIGHT_ERROR * pair.light_change), _MOST_LIGHT_ERROR)  # the evening out is never perfect
    each = spread if pair.ignored.size > _PIXELS_FOR_HELP else map
    seen, expected = each(planes_of, (pair.seen, pair.expected))

    def excess_in(plane: int) -> Excess:
        least = pair.ignored.clip(light_error)
        if learned is not None and plane < len(learned):
            least = cv2.max(least, pair.alignment.laid_over(learned[plane], least.shape)[0])
        if plane:
            least = cv2.dilate(cv2.resize(least, seen[plane].shape[::-1]), square(1))
            least = least if pair.alignment.is_exact else np.maximum(least, _JPEG_COLOUR_ERROR)
        return excess_of(seen[plane], expected[plane], least, options.tolerance, play_px, is_colour=plane > 0)

    brightness, *colours = each(excess_in, range(len(seen)))
    tolerances = brightness.tolerances
    if options.tolerance is None and tolerances.usual > _MOST_TOLERANCE:
        raise IncomparableError("The images differ all over, or are too noisy to judge; set `tolerance` to insist.")
    in_any = brightness.values
    if colours:
        in_colour = cv2.max(colours[0].values, colours[1].values)
        in_any = cv2.max(in_any, cv2.resize(in_colour, in_any.shape[::-1], interpolation=cv2.INTER_NEAREST))
    evidence = Evidence(brightness.values, in_any, seen[0], expected[0])
    defects = find_defects(evidence, tolerances.play_px, options.threshold, options.min_area, options.limit)
    if not defects and options.edge_tolerance is None and tolerances.sharpness < _LEAST_SHARPNESS:
        raise IncomparableError("The image is blurred, which would hide defects; focus, or set `edge_tolerance`.")
    return Inspection(
        passed=not defects,
        defects=defects,
        placement=pair.placement,
        inspected=round(inspected, 4),
        light_change=round(pair.light_change, 3),
        tolerance=round(tolerances.usual, 1),
        edge_tolerance=round(tolerances.play_px, 2),
    )
