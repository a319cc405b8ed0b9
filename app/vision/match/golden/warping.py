"""The reference as the image should show it. It is hardly ever turned by much, so most runs of it are read in order."""

import numpy as np

from app.vision.core.arrays import Float32_2D, Float64_2D, Float64_3D, Pixels, Uint8_1D, Uint8_2D
from app.vision.core.cpu import spread
from app.vision.core.kernel import borrowing, kernel
from app.vision.core.vectors import Lanes, as_bits, converted, load, store
from app.vision.match.golden.knots import bend_at, span_of
from app.vision.match.pose.levels import between, plain

_LANES = 16
_IN_ORDER = np.arange(_LANES, dtype=np.int32)
_PIXELS_PER_TASK = 500_000
_GIVE_PX = 0.03


def laid_over(
    reference: Pixels, to_image: Float64_2D, bend: Float64_3D, shape: tuple[int, ...]
) -> tuple[Pixels, Uint8_2D]:
    """Also gives a mask of what lies beyond the reference, where its edge is repeated."""
    (height, width), channels = shape[:2], reference.shape[2:]
    laid, beyond = np.empty((height, width, *channels), np.uint8), np.zeros((height, width), np.uint8)
    source, target = plain(reference).reshape(len(reference), -1), laid.reshape(height, -1)
    rows = _PIXELS_PER_TASK // width + 1
    spread(
        lambda top: _lay(source, to_image, bend, top, min(top + rows, height), target, beyond), range(0, height, rows)
    )
    return laid, beyond


@kernel
def _lay(
    reference: Uint8_2D, to_image: Float64_2D, bend: Float64_3D, top: int, bottom: int, laid: Uint8_2D, beyond: Uint8_2D
) -> None:
    """Rows of the two images hold their channels side by side, and each byte is interpolated alike."""
    (height, width), stride = beyond.shape, reference.shape[1]
    # Rows of `sources`: the x and y that each byte comes from, at the knots above and then at those below.
    channels, padded = laid.shape[1] // width, laid.shape[1] + _LANES
    last_x, last_y, source = stride // channels - 1, len(reference) - 1, reference.ravel()
    right, below = channels * (last_x > 0), stride * (last_y > 0)
    sources, channel = np.zeros((4, padded), np.float32), np.empty(padded, np.int32)
    for at in range(padded):
        channel[at] = at % channels
    row, cells, corners = np.empty(padded, np.uint8), np.empty(_LANES, np.int32), np.empty(4 * _LANES, np.uint8)
    knot = -1
    for y in range(top, bottom):
        above, down = span_of(y, height, len(bend))
        for side in range(2 if above != knot else 0):
            _trace(to_image, bend, beyond.shape, (above + side) * (height - 1) / (len(bend) - 1), sources[2 * side :])
        knot = above
        for at in range(0, laid.shape[1], _LANES):
            xs = between(load(sources, at, _LANES), load(sources, 2 * padded + at, _LANES), down)
            ys = between(load(sources, padded + at, _LANES), load(sources, 3 * padded + at, _LANES), down)
            outside = as_bits(max(max(xs - last_x, xs * -1), max(ys - last_y, ys * -1)) > _GIVE_PX)
            for lane in range(min(_LANES, laid.shape[1] - at) if outside else 0):
                beyond[y, (at + lane) // channels] = 255 * (outside >> lane & 1)
            xs, ys = min(max(xs, 0), last_x), min(max(ys, 0), last_y)
            left = min(converted(xs, np.int32), max(last_x - 1, 0))
            upper = min(converted(ys, np.int32), max(last_y - 1, 0))
            places = upper * stride + left * channels + load(channel, at, _LANES)
            store(cells, 0, places)
            if as_bits(places == load(_IN_ORDER, 0, _LANES) + cells[0]) == (1 << _LANES) - 1:
                levels = _interpolated(source, cells[0], right, below, xs - left, ys - upper)
            else:
                for lane in range(_LANES):
                    for corner, step in enumerate((0, right, below, right + below)):
                        corners[corner * _LANES + lane] = source[np.uint64(cells[lane] + step)]
                levels = _interpolated(corners, 0, _LANES, 2 * _LANES, xs - left, ys - upper)
            store(row, at, levels + 0.5)
        for at in range(laid.shape[1]):
            laid[y, at] = row[at]


@borrowing
def _trace(to_image: Float64_2D, bend: Float64_3D, shape: tuple[int, int], y: float, sources: Float32_2D) -> None:
    """The x and y in the reference of each byte of one row of the image."""
    channels = (sources.shape[1] - _LANES) // shape[1]
    determinant = to_image[0, 0] * to_image[1, 1] - to_image[0, 1] * to_image[1, 0]
    for x in range(shape[1]):
        bend_x, bend_y = bend_at(bend, shape, (float(x), y))
        u, v = (x - bend_x - to_image[0, 2]) / determinant, (y - bend_y - to_image[1, 2]) / determinant
        for at in range(x * channels, (x + 1) * channels):
            sources[0, at] = to_image[1, 1] * u - to_image[0, 1] * v
            sources[1, at] = to_image[0, 0] * v - to_image[1, 0] * u


@borrowing
def _interpolated(pixels: Uint8_1D, first: int, right: int, below: int, across: Lanes, down: Lanes) -> Lanes:
    upper = between(load(pixels, first, _LANES), load(pixels, first + right, _LANES), across)
    lower = between(load(pixels, first + below, _LANES), load(pixels, first + below + right, _LANES), across)
    return between(upper, lower, down)
