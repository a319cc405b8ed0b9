"""Following an object through frames by correlation, searching where it should be before anywhere else.

The template follows the object's changing looks, but always keeps a share of the first, which stops it from drifting
(after Matthews, Ishikawa and Baker, "The template update problem", 2004).
"""

import math
from collections.abc import Sequence

import cv2
import numpy as np
from pydantic import Field

from app.vision.core.arrays import Array, Pixels
from app.vision.core.cpu import check_deadline
from app.vision.core.errors import InputError, LimitError
from app.vision.core.images import Cutout, as_grey, as_rgb
from app.vision.core.options import BoxOption, Options
from app.vision.core.records import Frame, Record
from app.vision.match.pose.poses import Match
from app.vision.match.template import TemplateOptions, find_templates

_NEAREST_PX, _WIDER = 8, 4
_MOST_OUTSIDE = 0.4
_STRICTER_AFAR, _NEARLY_AS_GOOD, _DISTANCE_COST = 0.3, 0.1, 0.05
_FIRST_LOOK_SHARE = 0.35
_MOST_FRAMES_OF_CHANGE = 4


class TrackOptions(Options):
    box: BoxOption | None = None
    """What to follow, in the first frame: x,y,width,height. Or send `template`."""
    threshold: float = Field(0.7, ge=0, le=1)
    """Least score at which it is still there; lower it if it gets lost, and raise it if it jumps to something else."""
    max_turn: float = Field(6, ge=0, le=45)
    """Degrees that it may turn from one frame to the next; 0 is faster."""
    max_zoom: float = Field(0.04, ge=0, le=0.3)
    """Share by which it may grow or shrink from one frame to the next; 0 is faster."""
    adapt: float = Field(0.3, ge=0, le=1)
    """How fast the template follows the object's looks; 0 keeps the first."""


class Sighting(Record):
    frame: int
    """Counted from 0, in the order of upload."""
    lost: bool
    match: Match | None


class Track(Record):
    frames: list[Sighting]
    lost_at: int | None
    """The first frame in which it was not found, if there is one."""


def match_track(image: Sequence[Pixels], template: Cutout | None, options: TrackOptions) -> Track:
    """Follow a box or a template through frames, and say when it is lost and when it is found again."""
    tracker = _Tracker(*_start(image[0], template, options), options)
    matches = [tracker.follow(frame) for frame in image]
    frames = [Sighting(frame=number, lost=not match, match=match) for number, match in enumerate(matches)]
    return Track(frames=frames, lost_at=matches.index(None) if None in matches else None)


def _start(first: Pixels, template: Cutout | None, options: TrackOptions) -> tuple[Cutout, Array | None]:
    """The template, and where its middle is in the first frame, if that is known."""
    if template and not options.box:
        if template.pixels.shape[0] > first.shape[0] or template.pixels.shape[1] > first.shape[1]:
            raise InputError("The template is larger than the frames; crop it.")
        return template, None
    if template or not options.box:
        raise InputError("Send either `box`, round the object in the first frame, or `template`, a picture of it.")
    x, y, width, height = map(round, options.box.row)
    left, top = max(x, 0), max(y, 0)
    pixels = first[top : max(y + height, 0), left : max(x + width, 0)].copy()
    if min(pixels.shape[:2]) < 8:
        raise InputError("`box` must cover at least 8×8 pixels of the first frame; give x,y,width,height.")
    return Cutout("box", pixels), (left, top) + (np.array(pixels.shape[1::-1]) - 1) / 2


class _Tracker:
    def __init__(self, template: Cutout, centre: Array | None, options: TrackOptions) -> None:
        self._first = self._template = template
        self._recent = template.pixels.astype(np.float32)
        self._centre, self._velocity, self._options = centre, np.zeros(2), options
        self._angle_deg, self._scale, self._score = 0.0, 1.0, 1.0
        self._frames_since = 0 if centre is not None else 1

    def follow(self, frame: Pixels) -> Match | None:
        check_deadline()
        if match := self._find(frame):
            self._learn(frame, match)
        self._frames_since = 1 if match else self._frames_since + 1
        return match

    def _find(self, frame: Pixels) -> Match | None:
        """In ever wider windows, until one holds a match about as good as the last."""
        size, threshold = np.array(frame.shape[1::-1]), self._options.threshold
        if self._centre is None:
            return self._best_within(frame, size / 2, float(size.max()), threshold)
        expected = (self._centre + self._velocity * self._frames_since).clip(0, size - 1)
        radius_px = _NEAREST_PX + self._scale * min(self._recent.shape[:2]) / 4 + np.hypot(*self._velocity) / 2
        as_good = max(self._score - _NEARLY_AS_GOOD, threshold)
        if best := self._best_within(frame, expected, radius_px, as_good):  # a high bar makes for a quick search
            return best
        if as_good > threshold:
            best = self._best_within(frame, expected, radius_px, threshold)
        afar = 1 - (1 - _STRICTER_AFAR) * (1 - threshold)  # far more places could match by chance
        while radius_px < size.max() and not (best and best.score >= as_good):
            radius_px *= _WIDER
            other = self._best_within(frame, expected, radius_px, threshold)
            if other and other.score >= (max(afar, best.score + _NEARLY_AS_GOOD) if best else afar):
                best = other
            if best:
                break
        return best

    def _best_within(self, frame: Pixels, centre: Array, radius_px: float, threshold: float) -> Match | None:
        frames = min(self._frames_since, _MOST_FRAMES_OF_CHANGE)
        turn_deg, zoom = self._options.max_turn * frames, (1 + self._options.max_zoom) ** frames
        reach_px = radius_px + self._scale * zoom * math.hypot(*self._recent.shape[:2]) / 2 + 2
        (left, top), (right, bottom) = (centre - reach_px).clip(0).astype(int), (centre + reach_px + 1).astype(int)
        window = np.ascontiguousarray(frame[top:bottom, left:right])
        search = TemplateOptions(
            threshold=threshold,
            limit=4,
            min_angle=self._angle_deg - turn_deg,
            max_angle=self._angle_deg + turn_deg,
            min_scale=max(self._scale / zoom, 0.05),
            max_scale=min(self._scale * zoom, 20),
            max_outside=_MOST_OUTSIDE if min(window.shape[:2]) < 2 * reach_px - 2 else 0,
        )
        try:
            found = find_templates(window, [self._template], search).mapped(Frame(int(left), int(top)))
        except LimitError:
            raise
        except InputError:  # it has outgrown the frame, or shrunk to nothing
            if self._centre is None:
                raise
            return None

        def away(match: Match) -> float:
            return float(np.abs(centre - (match.center.x, match.center.y)).max() / radius_px)

        near = [match for match in found.matches if away(match) <= 1]
        return max(near, key=lambda match: match.score - _DISTANCE_COST * away(match), default=None)

    def _learn(self, frame: Pixels, match: Match) -> None:
        centre = np.array([match.center.x, match.center.y])
        if self._centre is not None and self._frames_since:
            self._velocity = centre - self._centre if self._frames_since == 1 else np.zeros(2)
        self._centre, self._angle_deg, self._scale, self._score = centre, match.angle, match.scale, match.score
        if match.score < (1 + self._options.threshold) / 2:  # it may be partly hidden
            return
        middle = (np.array(self._recent.shape[1::-1]) - 1) / 2
        to_frame = cv2.getRotationMatrix2D(middle.tolist(), match.angle, match.scale)
        to_frame[:, 2] += centre - middle
        flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
        seen = cv2.warpAffine(frame, to_frame, self._recent.shape[1::-1], None, flags, cv2.BORDER_REPLICATE)
        seen = as_rgb(seen) if self._recent.ndim == 3 else as_grey(seen)
        self._recent += self._options.adapt * (seen - self._recent)
        blend = _FIRST_LOOK_SHARE * self._first.pixels + (1 - _FIRST_LOOK_SHARE) * self._recent
        self._template = self._first._replace(pixels=blend.round().astype(np.uint8))
