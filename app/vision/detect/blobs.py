"""Blobs as extrema of the scale-normalised Laplacian (Lindeberg, 1998), or of Lowe's difference of Gaussians (2004)."""

import math
from collections.abc import Iterator
from typing import Annotated, Literal

import cv2
import numpy as np
from pydantic import Field, computed_field

from app.vision.core.arrays import Bool_1D, Float32_2D, Float32_3D, Float64_2D, Uint8_2D
from app.vision.core.cpu import check_deadline
from app.vision.core.errors import LimitError
from app.vision.core.geometry import Point
from app.vision.core.kernel import kernel
from app.vision.core.large_images import reduced, reduction
from app.vision.core.options import Limit, Options
from app.vision.core.records import Record
from app.vision.core.results import Hidden, Located, Score
from app.vision.core.suppression import suppress
from app.vision.core.table import Column, Rounded, Table, Words, named

_LAYERS = 3  # to an octave
_STEP = 2 ** (1 / _LAYERS)
_LEAST_RADIUS_PX = 2
_WHITE_DISC = 255 * 2 / math.e  # the response to one, at its own scale
_NEGATIVE_LAPLACIAN = np.array([[-1, -4, -1], [-4, 20, -4], [-1, -4, -1]]) / 6  # the stencil that favours no direction
_MOST_ELONGATION = 6  # of the two curvatures; beyond it lie edges and lines
_MOST_TILT = 0.4  # the slope as a share of the response, both scale-normalised; beside a step it is 1
_FAINTEST, _SHARE_OF_BEST = 0.03, 1 / 3
_MOST_PIXELS, _MOST_CANDIDATES = 25_000_000, 40_000


class BlobOptions(Options):
    operator: Literal["dog", "log"] = "dog"
    """The Laplacian of Gaussian, or the difference of Gaussians, which is close to it and a little faster."""
    polarity: Literal["both", "light", "dark"] = "both"
    """Whether to find blobs that are lighter than their surroundings, or darker."""
    threshold: float | None = Field(None, ge=0, le=1)
    """Least score to return; lower it to find more. Default: a third of the best score."""
    limit: Limit = 100
    min_radius: float | None = Field(None, ge=_LEAST_RADIUS_PX, le=100_000)
    """In pixels; raise it for speed. Default: 0.3% of the longer side, and at least 2."""
    max_radius: float | None = Field(None, ge=_LEAST_RADIUS_PX, le=100_000)
    """In pixels. Default: a quarter of the shorter side."""
    max_overlap: float = Field(0.3, ge=0, le=1)
    """Greatest intersection over union of two blobs' boxes; 0 also drops the weaker of a blob and one inside it."""


class Blob(Record):
    center: Point
    radius: float
    polarity: Literal["light", "dark"]
    score: Score
    """The contrast of a disc that is as strong, where 1 is black to white."""


class Blobs(Located):
    found: Annotated[Float64_2D, Hidden]
    """Rows of x, y, radius and score, which is negative for a dark blob."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def blobs(self) -> Table[Blob]:
        """Best first."""
        columns: dict[str, Column] = {
            "center": named("xy", self.found[:, :2] + self.origin.pixel),
            "radius": self.found[:, 2],
            "polarity": Words(("dark", "light"), (self.found[:, 3] > 0).astype(int)),
            "score": np.minimum(np.abs(self.found[:, 3]), 1),
        }
        return Table(Blob, Rounded(columns, 3))


def detect_blobs(image: Uint8_2D, options: BlobOptions) -> Blobs:
    """Find light and dark spots of any size, with their radii."""
    max_radius_px = options.max_radius or min(image.shape) / 4
    min_radius_px = options.min_radius or max(min(max(image.shape) / 333, max_radius_px / 2), _LEAST_RADIUS_PX)
    found = np.concatenate([np.empty((0, 4)), *_extrema(image, min_radius_px, max_radius_px, options)])
    found = found[(found[:, 2] >= 0.9 * min_radius_px) & (found[:, 2] <= 1.1 * max_radius_px)]
    scores = np.abs(found[:, 3])
    threshold = _SHARE_OF_BEST * scores.max(initial=0) if options.threshold is None else options.threshold
    count = min(np.count_nonzero(scores >= threshold), 500 + 10 * options.limit, _MOST_CANDIDATES)
    found = found[np.argsort(-scores, kind="stable")[:count]]
    boxes = np.hstack([found[:, :2] - found[:, 2:3], 2 * found[:, [2, 2]]])
    return Blobs(found=found[suppress(boxes, np.abs(found[:, 3]), options.max_overlap)[: options.limit]])


def _extrema(image: Uint8_2D, min_radius_px: float, max_radius_px: float, options: BlobOptions) -> Iterator[Float64_2D]:
    """For each octave, rows of x, y, radius and score, which is negative for a dark blob."""
    factor = reduction(min_radius_px / _LEAST_RADIUS_PX)
    if image.size / factor**2 > _MOST_PIXELS:
        raise LimitError(f"That would search over {_MOST_PIXELS // 10**6} megapixels; raise `min_radius` or set `roi`.")
    sigma = min_radius_px / factor / math.sqrt(2) / _STEP  # of the first response, which is only a neighbour
    first_blur = sigma / math.sqrt(_STEP) if options.operator == "dog" else sigma
    floor = _WHITE_DISC * (_FAINTEST if options.threshold is None else max(0.8 * options.threshold, 0.002))
    floors = [math.inf if options.polarity == other else floor for other in ("dark", "light")]
    base = _blurred(reduced(image, factor).astype(np.float32), 0.3, first_blur)
    origin, radius_px = (factor - 1) / 2, min_radius_px
    while radius_px <= max_radius_px * _STEP and min(base.shape) >= 3:
        responses, smooth = _octave(base, first_blur, options.operator)
        base = np.ascontiguousarray(smooth[_LAYERS][::2, ::2])
        found = np.empty((base.size * 2, 4))
        found = found[: _list_extrema(responses, floors[0], floors[1], found)]
        found = found[_is_centred(found, smooth, sigma)]
        radii = radius_px * _STEP ** (found[:, 2] - 1)
        yield np.column_stack([origin + factor * found[:, :2], radii, found[:, 3] / _WHITE_DISC])
        factor, radius_px = 2 * factor, 2 * radius_px


def _octave(smooth: Float32_2D, sigma: float, operator: str) -> tuple[Float32_3D, list[Float32_2D]]:
    """The responses at each scale and at one more either side, and the blurred images that they come from."""
    responses = np.empty((_LAYERS + 2, *smooth.shape), np.float32)
    layers = []
    for layer, response in enumerate(responses):
        check_deadline()
        layers.append(smooth)
        if operator == "log":
            cv2.filter2D(smooth, -1, sigma**2 * _NEGATIVE_LAPLACIAN, response)
            if layer <= _LAYERS:
                smooth = _blurred(smooth, sigma, sigma * _STEP)
        else:
            sharper, smooth = smooth, _blurred(smooth, sigma, sigma * _STEP)
            cv2.addWeighted(sharper, 1 / math.log(_STEP), smooth, -1 / math.log(_STEP), 0, response)
        sigma *= _STEP
    return responses, layers


def _is_centred(found: Float64_2D, smooth: list[Float32_2D], first_sigma: float) -> Bool_1D:
    """The Laplacian also peaks beside edges and in corners, but only amid a blob is the blurred image level."""
    x, y, layers = np.rint(found[:, :3]).astype(np.intp).clip(1, (*np.subtract(smooth[0].shape[::-1], 2), _LAYERS)).T
    slopes = np.empty(len(found))
    for layer in range(1, _LAYERS + 1):
        own = layers == layer
        image, row, column = smooth[layer], y[own], x[own]
        across, down = image[row, column + 1] - image[row, column - 1], image[row + 1, column] - image[row - 1, column]
        slopes[own] = np.hypot(across, down) / 2 * first_sigma * _STEP**layer
    return slopes <= _MOST_TILT * np.abs(found[:, 3])


def _blurred(image: Float32_2D, sigma: float, wanted_sigma: float) -> Float32_2D:
    more = math.sqrt(wanted_sigma**2 - sigma**2)
    size = 2 * math.ceil(3.2 * more) + 1
    return cv2.GaussianBlur(image, (size, size), more, borderType=cv2.BORDER_REPLICATE)


@kernel
def _list_extrema(responses: Float32_3D, light_floor: float, dark_floor: float, found: Float64_2D) -> int:
    """Fill `found` with rows of x, y, layer and response, each placed by a parabola along each axis."""
    layers, height, width = responses.shape
    is_extreme, count = np.zeros(width, np.bool_), 0
    high, low = np.float32(light_floor), np.float32(-dark_floor)
    for layer in range(1, layers - 1):
        for y in range(1, height - 1):
            above, here, below = responses[layer, y - 1], responses[layer, y], responses[layer, y + 1]
            for x in range(width - 2):  # vectorises, and leaves few
                most = max(max(here[x], here[x + 2]), max(above[x + 1], max(below[x + 1], high)))
                least = min(min(here[x], here[x + 2]), min(above[x + 1], min(below[x + 1], low)))
                is_extreme[x] = (here[x + 1] >= most) | (here[x + 1] <= least)
            for x in range(1, width - 1):
                if not is_extreme[x - 1] or count == len(found):
                    continue
                value, is_beaten = here[x], False
                for near in range(27):
                    is_beaten |= (
                        value * (responses[layer - 1 + near // 9, y - 1 + near // 3 % 3, x - 1 + near % 3] - value) > 0
                    )
                xx, yy = here[x - 1] + here[x + 1] - 2 * value, above[x] + below[x] - 2 * value
                xy = (below[x + 1] - below[x - 1] - above[x + 1] + above[x - 1]) / 4
                if is_beaten or (xx + yy) ** 2 * _MOST_ELONGATION >= (_MOST_ELONGATION + 1) ** 2 * (xx * yy - xy * xy):
                    continue
                finer, coarser = responses[layer - 1, y, x], responses[layer + 1, y, x]
                found[count, 3] = value
                sides = ((x, here[x - 1], here[x + 1]), (y, above[x], below[x]), (layer, finer, coarser))
                for axis, (place, before, after) in enumerate(sides):
                    shift = (after - before) / (4 * value - 2 * (before + after)) if after != before else 0.0
                    found[count, axis] = place + shift
                    found[count, 3] += shift * (after - before) / 4
                count += 1
    return count
