"""Rother, Kolmogorov and Blake, "GrabCut: interactive foreground extraction using iterated graph cuts" (2004).

We depart from it in three ways. It iterates on a small copy, and at each larger size cuts again only in a band round
the border (Lombaert et al., 2005). The background's colours come from near the box. There is no border matting.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np
from pydantic import Field

from app.vision.core.arrays import Int32_1D, Int64_1D, Pixels, Uint8_2D, Uint8_3D
from app.vision.core.cpu import check_deadline
from app.vision.core.errors import InputError
from app.vision.core.geometry import Box
from app.vision.core.images import Cutout
from app.vision.core.kernel import kernel
from app.vision.core.options import BoxOption, Seed
from app.vision.core.regions import Runs
from app.vision.segment.foreground import rim
from app.vision.segment.maxflow import Network, source_side
from app.vision.segment.mixture import Mixtures, first_mixtures
from app.vision.segment.result import Segmentation, SegmentOptions
from app.vision.segment.scale import Scales, squared_distance

_WORKING_MEGAPIXELS = 0.02
_MARGIN_SHARE = 0.15
_BAND = np.ones((5, 5), np.uint8)
_LARGEST_BAND_PX = 1_000_000  # only speckle has so much border, and it is not worth refining
_STEPS_PER_COST = 32  # capacities are whole numbers
_STRONGEST_PULL = 1000
_DARKEST_WHITE, _LIGHTEST_BLACK = 224, 31
_WAYS = np.array([(1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (-1, -1), (-1, 1), (1, -1)])  # opposites side by side
_SMALL_SMOOTHNESS_SHARE = 0.2  # a small copy has more border for its area
_CRUMB_SHARE = 0.02


class GrabcutOptions(SegmentOptions):
    box: BoxOption | None = None
    """x,y,width,height, snugly round the object; all outside is background. By default the whole image."""
    iterations: int = Field(5, ge=1, le=30)
    """Most rounds of fitting colours and cutting; raise it if background stays inside a loose box."""
    smoothness: float = Field(50, ge=0, le=500)
    """The paper's gamma; lower it to keep thin parts, and raise it for a smoother border."""
    seed: Seed = 0


class _Known(NamedTuple):
    """Masks of the pixels whose side is given."""

    inside: Uint8_2D
    outside: Uint8_2D

    def shrunk(self, width: int, height: int) -> "_Known":
        """By two or less. However thin a stroke is it remains, unless it meets one of the other side."""
        inside, outside = (cv2.resize(mask * 255, (width, height), interpolation=cv2.INTER_LINEAR) > 0 for mask in self)
        return _Known((inside > outside).view(np.uint8), (outside > inside).view(np.uint8))


def segment_grabcut(image: Pixels, mask: Cutout | None, options: GrabcutOptions) -> Segmentation:
    """Cut out the object in a box. Strokes in `mask` correct it, and `output=cutout` gives a transparent PNG."""
    known = _known(image, mask, options.box)
    window = _window(known.outside)
    scales = Scales(np.ascontiguousarray(image[window]), _WORKING_MEGAPIXELS)
    knowns = [_Known(known.inside[window], known.outside[window])]
    for level in scales.levels[-2::-1]:
        knowns.insert(0, knowns[0].shrunk(*level.shape[1::-1]))

    chosen, mixtures = _iterate(scales.small, knowns[0], options)
    for level, (inside, outside) in zip(scales.levels[1:], knowns[1:], strict=True):
        check_deadline()
        chosen = (cv2.resize(chosen, level.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT) | inside) & ~outside
        band = cv2.morphologyEx(chosen, cv2.MORPH_GRADIENT, _BAND) > (inside | outside)
        if np.count_nonzero(band) <= _LARGEST_BAND_PX:
            _cut(level, np.flatnonzero(band), mixtures, options.smoothness, chosen)

    whole = np.zeros(image.shape[:2], np.uint8)
    whole[window] = chosen
    return Segmentation.of(_without_crumbs(Runs.of(whole).pieces(), known.inside), image, options)


def _known(image: Pixels, strokes: Cutout | None, box: Box | None) -> _Known:
    """A white stroke counts even outside the box."""
    outside = np.full(image.shape[:2], box is not None, np.uint8)
    if box:
        left, top, right, bottom = (max(0, round(at)) for at in (box.x, box.y, box.x + box.width, box.y + box.height))
        outside[top:bottom, left:right] = 0
        if outside.all():
            raise InputError("`box` lies outside the image or its `roi`; give x,y,width,height in pixels.")
    if strokes is None:
        return _Known(np.zeros(outside.shape, np.uint8), outside)
    is_painted = True if strokes.mask is None else strokes.mask > 127
    inside = ((strokes.pixels >= _DARKEST_WHITE) & is_painted).view(np.uint8)
    outside = (outside | (strokes.pixels <= _LIGHTEST_BLACK) & is_painted) & ~inside
    if (inside | outside).all():
        raise InputError(
            "`mask` leaves nothing to decide; paint the object white and the background black, "
            "and leave the rest grey or transparent."
        )
    return _Known(inside, outside)


def _window(outside: Uint8_2D) -> tuple[slice, slice]:
    """All that may be the object, and a margin of background."""
    x, y, width, height = cv2.boundingRect(outside ^ 1)
    margin = 4 + round(_MARGIN_SHARE * math.sqrt(width * height))
    return slice(max(0, y - margin), y + height + margin), slice(max(0, x - margin), x + width + margin)


def _iterate(rgb: Uint8_3D, known: _Known, options: GrabcutOptions) -> tuple[Uint8_2D, Mixtures]:
    """The object's mask, and the colours that gave it."""
    colours, free = rgb.reshape(-1, 3), np.flatnonzero((known.inside | known.outside) == 0)
    background = rgb[known.outside != 0]
    if len(background) < len(frame := rim(rgb)[rim(known.inside) == 0]):
        background = np.concatenate([background, frame])  # too little lies outside the box, so the frame stands in
    mixtures = first_mixtures(rgb[known.inside != 0], colours[free], background, options.seed)
    smoothness = options.smoothness * _SMALL_SMOOTHNESS_SHARE
    chosen, pulls = known.outside ^ 1, np.zeros(len(free), np.int32)
    network = _network(rgb, chosen, free, smoothness)
    for _ in range(options.iterations):
        check_deadline()
        before, old_pulls, pulls = chosen.copy(), pulls, _pulls(rgb, free, mixtures)
        network.supplies[:] += pulls - old_pulls  # the flow so far still holds (Kohli and Torr, 2005)
        chosen.put(free, source_side(network))
        if not chosen.any():  # a faint object is not worth the price of its border
            smoothness, pulls = smoothness / 4, np.zeros_like(pulls)
            network = _network(rgb, chosen, free, smoothness)
        elif np.array_equal(before, chosen):
            break
        else:
            is_object = chosen.ravel() != 0
            mixtures = mixtures.refitted(colours.compress(is_object, axis=0), colours.compress(~is_object, axis=0))
    return chosen, mixtures


def _without_crumbs(pieces: Runs, inside: Uint8_2D) -> Runs:
    """Pieces that are tiny beside the largest go, unless a stroke is on them."""
    areas = pieces.areas()
    is_kept = areas >= _CRUMB_SHARE * areas[1:].max(initial=0)
    is_kept[pieces.labels_under(Runs.of(inside))] = True
    return pieces.relabelled(np.arange(len(areas)) * is_kept).largest_first()


def _cut(rgb: Uint8_3D, free: Int64_1D, mixtures: Mixtures, smoothness: float, chosen: Uint8_2D) -> None:
    """Decide the `free` pixels of `chosen`, given the rest."""
    network = _network(rgb, chosen, free, smoothness)
    network.supplies[:] += _pulls(rgb, free, mixtures)
    chosen.put(free, source_side(network))


def _pulls(rgb: Uint8_3D, free: Int64_1D, mixtures: Mixtures) -> Int32_1D:
    pulls = mixtures.pulls(rgb.reshape(-1, 3).take(free, axis=0)).clip(-_STRONGEST_PULL, _STRONGEST_PULL)
    return np.asarray(pulls * _STEPS_PER_COST, np.int32)


@kernel
def _network(rgb: Uint8_3D, chosen: Uint8_2D, free: Int64_1D, smoothness: float) -> Network:
    """A node for each free pixel. Its link to a pixel that is already decided pulls it to that side."""
    height, width = chosen.shape
    total, samples = np.float32(1), 1
    for y in range(0, height - 1, 1 + height // 128):
        for x in range(0, width - 1, 1 + width // 128):
            total += squared_distance(rgb, y, x, rgb, y, x + 1) + squared_distance(rgb, y, x, rgb, y + 1, x + 1)
            samples += 2
    beta = np.float32(samples / (2 * total))

    neighbours, capacities = np.full((len(free), 8), -1, np.int32), np.zeros((len(free), 8), np.int32)
    supplies = np.zeros(len(free), np.int32)
    cursors = np.zeros(8, np.int64)  # `free` is sorted, so the search for each way's neighbour only moves on
    for node in range(len(free)):
        y, x = divmod(free[node], width)
        for way in range(8):
            near_x, near_y = x + _WAYS[way, 0], y + _WAYS[way, 1]
            if neighbours[node, way] >= 0 or not (0 <= near_x < width and 0 <= near_y < height):
                continue
            likeness = math.exp(-beta * squared_distance(rgb, y, x, rgb, near_y, near_x))
            capacity = int(smoothness * _STEPS_PER_COST * likeness * (1 if way < 4 else math.sqrt(0.5)))
            near = cursors[way]
            while near < len(free) - 1 and free[near] < near_y * width + near_x:
                near += 1
            cursors[way] = near
            if free[near] == near_y * width + near_x:
                neighbours[node, way], neighbours[near, way ^ 1] = near, node
                capacities[node, way] = capacities[near, way ^ 1] = capacity
            else:
                supplies[node] += capacity if chosen[near_y, near_x] else -capacity
    return Network(neighbours, capacities, supplies)
