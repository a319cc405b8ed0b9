"""Telling foreground from background by grey level or by colour.

Otsu's level is from "A threshold selection method from gray-level histograms" (1979).
"""

from typing import Annotated, Literal, NamedTuple, Self

import cv2
import numpy as np
from pydantic import Field, model_validator

from app.vision.core.arrays import Array, Pixels, Uint8_2D
from app.vision.core.images import as_grey, as_rgb, resized
from app.vision.core.options import Options
from app.vision.segment.shading import Side, evened

_Level = Annotated[int, Field(ge=0, le=255)]
_Hue = Annotated[float, Field(ge=0, le=360)]

_SKIN = {"from_hue": 345, "to_hue": 50, "min_saturation": 35, "max_saturation": 190, "min_value": 50}
_LEAST_SATURATION_OF_A_HUE = 40
_WIDEST_EXACT_WINDOW_PX = 64
_SHARE_OF_OTSU = 0.75  # an evened background is far more uniform than its objects, so the level can lie nearer to it


class ColourRange(Options):
    min_red: _Level = 0
    """Least red of the foreground. Setting any bound on a colour chooses `method=range`."""
    max_red: _Level = 255
    """Most red of the foreground."""
    min_green: _Level = 0
    """Least green of the foreground."""
    max_green: _Level = 255
    """Most green of the foreground."""
    min_blue: _Level = 0
    """Least blue of the foreground."""
    max_blue: _Level = 255
    """Most blue of the foreground."""
    from_hue: _Hue = 0
    """Where the foreground's hues start, in degrees: red is 0, green 120 and blue 240."""
    to_hue: _Hue = 360
    """Where they end. They wrap round, so 340 to 20 is red."""
    min_saturation: _Level | None = None
    """Least saturation. By default 0, or 40 with a range of hues, since grey has no hue."""
    max_saturation: _Level = 255
    """Most saturation; lower it to find whites and greys."""
    min_value: _Level = 0
    """Least value, which is the highest of red, green and blue; raise it to leave out shadows."""
    max_value: _Level = 255
    """Most value."""

    @property
    def bounds(self) -> dict[str, float]:
        """Those that were changed."""
        fields = ColourRange.model_fields.items()
        return {name: getattr(self, name) for name, field in fields if getattr(self, name) != field.default}


class LevelOptions(Options):
    method: Literal["auto", "fixed", "mean", "otsu", "adaptive", "range", "skin"] = "auto"
    """`auto` is `fixed` given a `level`, `range` given colour bounds, or else `otsu`, after evening out a plain
    background's shading if need be. `adaptive` suits shadows."""
    level: _Level | None = None
    """The fixed grey level: brighter pixels are bright, and the rest dark."""
    foreground: Literal["auto", "bright", "dark"] = "auto"
    """`auto` is `bright` for a fixed level, and otherwise whichever stands out from the background."""
    window: int | None = Field(None, ge=3, le=100_000)
    """For `adaptive`: the side of the neighbourhood, wider than the objects. By default an eighth of the image."""
    offset: _Level = 10
    """For `adaptive`: grey levels by which the foreground differs from the local mean; raise it to ignore noise."""
    sigma: float = Field(0, ge=0, le=10)
    """Blur to apply first, in pixels; raise it if noise breaks up the objects."""


class ForegroundOptions(ColourRange, LevelOptions):
    @model_validator(mode="after")
    def _nothing_is_ignored(self) -> Self:
        if self.level is not None and self.chosen_method != "fixed":
            raise ValueError(f"`level` is for `method=fixed`, not `{self.method}`; leave one of them out")
        if self.window and self.method != "adaptive":
            raise ValueError("`window` is for `method=adaptive`; set that, or leave it out")
        if self.bounds and self.chosen_method not in ("range", "skin"):
            raise ValueError(f"`{next(iter(self.bounds))}` is for `method=range`; leave out `level` and `method`")
        if self.chosen_method in ("range", "skin") and self.foreground != "auto":
            raise ValueError("the foreground of a colour range is what lies in it; leave out `foreground`")
        if self.method == "range" and not self.bounds:
            raise ValueError("`method=range` needs a bound, such as `from_hue` and `to_hue`, or `min_red`")
        return self

    @property
    def chosen_method(self) -> str:
        if self.method != "auto":
            return self.method
        return "fixed" if self.level is not None else "range" if self.bounds else "otsu"


class Foreground(NamedTuple):
    mask: Uint8_2D
    """1 on the foreground, and 0 elsewhere."""
    level: float | None = None
    side: Side | None = None


def find_foreground(image: Pixels, options: ForegroundOptions) -> Foreground:
    method = options.chosen_method
    is_by_colour = method in ("range", "skin")
    image = as_rgb(image) if is_by_colour else as_grey(image)
    if options.sigma > 0.1:
        image = cv2.GaussianBlur(image, (0, 0), options.sigma)
    if is_by_colour:
        preset = _SKIN if method == "skin" else {}
        return Foreground(_in_range(image, ColourRange().model_copy(update=preset | options.bounds)))

    side = None if options.foreground == "auto" else options.foreground
    if method == "adaptive":
        return _against_neighbourhood(image, options.window or max(15, max(image.shape) // 8), options.offset, side)
    if method == "fixed":
        level, side = 127.0 if options.level is None else options.level, side or "bright"
    elif method == "mean":
        level = cv2.mean(image)[0]
    else:
        level = _otsu_level(image)
        if options.method == "auto" and (even := evened(image, level, side)):
            level = max(_SHARE_OF_OTSU * _otsu_level(even.contrasts), even.noise)
            return Foreground(cv2.threshold(even.contrasts, level, 1, cv2.THRESH_BINARY)[1], side=even.side)
    side = side or ("dark" if np.mean(rim(image) > level) > 0.5 else "bright")
    kind = cv2.THRESH_BINARY if side == "bright" else cv2.THRESH_BINARY_INV
    return Foreground(cv2.threshold(image, level, 1, kind)[1], level, side)


def rim(image: Array) -> Array:
    """The outermost pixels, which are mostly background."""
    return np.concatenate([image[0], image[-1], image[:, 0], image[:, -1]])


def _otsu_level(grey: Uint8_2D) -> float:
    return cv2.threshold(grey, 0, 1, cv2.THRESH_OTSU | cv2.THRESH_DRYRUN)[0]


def _against_neighbourhood(grey: Uint8_2D, window_px: int, offset: int, side: Side | None) -> Foreground:
    """A wide window's mean changes slowly, so it is taken on a shrunken copy."""
    height, width = grey.shape
    step = -(-window_px // _WIDEST_EXACT_WINDOW_PX)
    small = resized(grey, -(-width // step), -(-height // step))
    means = cv2.blur(small, (window_px // step | 1,) * 2, borderType=cv2.BORDER_REFLECT)
    means = cv2.resize(means, (width, height), interpolation=cv2.INTER_LINEAR)
    if side is None:  # objects are the minority, so they lie further from the mean than their background does
        every = 1 + max(width, height) // 512
        gaps = grey[::every, ::every].astype(np.float32) - means[::every, ::every]
        side = "dark" if np.vdot(gaps * gaps, gaps) < 0 else "bright"
    excess = cv2.subtract(grey, means) if side == "bright" else cv2.subtract(means, grey)
    return Foreground(cv2.threshold(excess, offset, 1, cv2.THRESH_BINARY)[1], side=side)


def _in_range(rgb: Pixels, colours: ColourRange) -> Uint8_2D:
    lowest = np.array([colours.min_red, colours.min_green, colours.min_blue])
    inside: Uint8_2D = cv2.inRange(rgb, lowest, np.array([colours.max_red, colours.max_green, colours.max_blue]))
    if any(name.endswith(("hue", "saturation", "value")) for name in colours.bounds):
        inside &= _in_hsv_range(cv2.cvtColor(rgb, cv2.COLOR_RGB2HSV_FULL), colours)
    inside &= 1
    return inside


def _in_hsv_range(hsv: Pixels, colours: ColourRange) -> Uint8_2D:
    first, last = (round(hue * 256 / 360) for hue in (colours.from_hue, colours.to_hue))
    span = last - first if colours.from_hue <= colours.to_hue else last - first + 256
    min_saturation = colours.min_saturation
    if min_saturation is None:
        min_saturation = _LEAST_SATURATION_OF_A_HUE if span < 256 else 0
    hue = cv2.extractChannel(hsv, 0)
    hue -= first % 256  # bytes wrap round as hues do
    lowest, highest = [0, min_saturation, colours.min_value], [255, colours.max_saturation, colours.max_value]
    return cv2.bitwise_and(cv2.inRange(hsv, np.array(lowest), np.array(highest)), (hue <= span).view(np.uint8))
