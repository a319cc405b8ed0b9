"""Making an image and its reference comparable: the same place, the same light."""

import math
from typing import NamedTuple

import cv2
import numpy as np
from pydantic import Field

from app.vision.core.arrays import Pixels, Uint8_2D
from app.vision.core.errors import LimitError
from app.vision.core.images import as_grey, as_rgb
from app.vision.core.options import Options
from app.vision.core.records import Record
from app.vision.match.golden.alignment import Alignment, align
from app.vision.match.golden.lighting import Lighting, fit_lighting
from app.vision.match.golden.tolerances import square
from app.vision.match.pose.levels import plain

_LEAST_AGREEMENT = 0.7
_MOST_ZOOM = 0.02
_MOST_LIGHT_CHANGE, _MOST_UNWITNESSED_CHANGE = 0.25, 0.12
_PLAIN_RIM_LEVELS, _BEYOND_TOLERANCE, _BLACK_FILL = 20, 32, 10
_LONGEST_PX = 32_000  # OpenCV's remap


class PlacementOptions(Options):
    max_shift: float = Field(0.05, ge=0, le=0.3)
    """How far the part may be out of place, as a share of the image's longer side. 0 compares it where it lies."""
    max_turn: float = Field(10, ge=0, le=180)
    """How far the part may be turned, in degrees; 180 accepts any way up."""
    max_light_change: float | None = Field(None, ge=0, le=1)
    """How much brighter or darker the light may be, as a share. 0 compares grey levels as they are. Default: 0.25, or
    0.12 if the reference is all of one tone, since a part of another shade would look just the same."""
    ignore_colour: bool = False
    """Set it to compare brightness alone."""


class Placement(Record):
    shift_x: float
    shift_y: float
    """How far the middle of the part is from where the reference has it, in pixels."""
    angle: float
    """Degrees counter-clockwise."""
    scale: float


class IncomparableError(Exception):
    """The image can't be compared with the reference, for the reason given."""


class Pair(NamedTuple):
    """An image, and the reference as it would look in the same place and light."""

    seen: Pixels
    expected: Pixels
    ignored: Uint8_2D
    """255 where a pixel is not compared, and otherwise its least tolerance."""
    alignment: Alignment
    placement: Placement
    light_change: float


def paired(
    image: Pixels, reference: Pixels, ignored: Uint8_2D | None, options: PlacementOptions, origin: tuple[int, int]
) -> Pair:
    """`origin` is where the image's top-left pixel should be in the reference."""
    if max(reference.shape) > _LONGEST_PX:
        raise LimitError(f"The reference is {size_of(reference)}, and the limit is {_LONGEST_PX} a side; cut it up.")
    in_colour = max(image.ndim, reference.ndim) == 3 and not options.ignore_colour
    image, reference = (plain(as_rgb(each) if in_colour else as_grey(each)) for each in (image, reference))
    alignment = Alignment(np.array([[1.0, 0, -origin[0]], [0, 1, -origin[1]], [0, 0, 1]]))
    if options.max_shift:
        alignment = align(as_grey(image), as_grey(reference), ignored, alignment.to_image, options.max_turn)
    placement = _placement(alignment, image, origin, options.max_shift * max(reference.shape[:2]), options.max_turn)
    expected, beyond = alignment.laid_over(reference, image.shape)
    hidden = unseen = _grown(beyond, 1)
    if _has_plain_rim(reference):  # then the background should go on, and nothing stand on it
        is_fill = cv2.threshold(as_grey(image), _BLACK_FILL, 255, cv2.THRESH_BINARY_INV)[1]  # left by a warp
        hidden = cv2.min(unseen, _grown(is_fill & unseen, 2) | _BEYOND_TOLERANCE)
    if ignored is not None:
        laid = alignment.laid_over(ignored, image.shape)[0]
        masked = _grown(cv2.threshold(laid, 8, 255, cv2.THRESH_BINARY)[1], 1)
        hidden, unseen = hidden | masked, unseen | masked
    light_change = 0.0
    if options.max_light_change != 0 and not alignment.is_exact:
        lighting = fit_lighting(image.reshape(*unseen.shape, -1), expected.reshape(*unseen.shape, -1), unseen)
        _check(lighting, options.max_light_change)
        light_change, (image, expected) = lighting.change, lighting.applied(image, expected)
    return Pair(image, expected, hidden, alignment, placement, light_change)


def _check(lighting: Lighting, max_change: float | None) -> None:
    if lighting.change > (max_change or _MOST_LIGHT_CHANGE):
        raise IncomparableError(
            f"The image is {lighting.change:.0%} brighter or darker than the reference, or shows something else; "
            "check the light, or raise `max_light_change`."
        )
    if not lighting.is_plausible:
        raise IncomparableError(
            "The part is lighter or darker against its background than the reference is, which no change of "
            "light explains; check its finish, and the camera's contrast."
        )
    if max_change is None and not lighting.has_witness and lighting.change > _MOST_UNWITNESSED_CHANGE:
        raise IncomparableError(
            f"The part is {lighting.change:.0%} lighter or darker than the reference, and nothing else in view shows "
            "that the light is the cause; check its finish, show some grey background, or set `max_light_change`."
        )


def _grown(mask: Uint8_2D, reach_px: int) -> Uint8_2D:
    return cv2.dilate(mask, square(reach_px))


def _has_plain_rim(reference: Pixels) -> bool:
    rim = np.concatenate([reference[0], reference[:, -1], reference[-1, ::-1], reference[::-1, 0]])
    return bool(np.ptp(cv2.blur(rim[None], (7, 1)), axis=1).max() <= _PLAIN_RIM_LEVELS)


def _placement(
    alignment: Alignment, image: Pixels, origin: tuple[int, int], max_shift_px: float, max_turn_deg: float
) -> Placement:
    if alignment.agreement < _LEAST_AGREEMENT:
        raise IncomparableError(
            "The image can't be aligned with the reference: it shows something else, or the part is too far out of "
            "place for `max_shift` and `max_turn`."
        )
    middle_x, middle_y = (image.shape[1] - 1) / 2, (image.shape[0] - 1) / 2
    cos, sin = alignment.to_image[0, :2].tolist()
    x, y, _ = (alignment.to_image @ (middle_x + origin[0], middle_y + origin[1], 1) - (middle_x, middle_y, 1)).tolist()
    angle_deg, scale = math.degrees(math.atan2(sin, cos)), math.hypot(cos, sin)
    if math.hypot(x, y) > max_shift_px + 0.5 or abs(angle_deg) > max_turn_deg + 0.1:
        raise IncomparableError(
            f"The part is {math.hypot(x, y):.1f} pixels and {abs(angle_deg):.1f}° out of place; move it, or raise "
            "`max_shift` or `max_turn`."
        )
    if abs(scale - 1) > _MOST_ZOOM:
        raise IncomparableError(
            f"The part is {scale:.1%} of the reference's size; check it, and the camera's distance."
        )
    return Placement(shift_x=round(x, 2), shift_y=round(y, 2), angle=round(angle_deg, 3), scale=round(scale, 4))


def size_of(image: Pixels) -> str:
    return f"{image.shape[1]}×{image.shape[0]}"
