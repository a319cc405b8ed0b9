"""Sums of brightness, gradient and colour over small rectangles, as planes of bytes: what boosted cascades look at.

After Dollár, Appel, Belongie and Perona, "Fast Feature Pyramids for Object Detection" (2014). We depart from it with
brightness taken relative to its surroundings, orientations by projection, and rectangles of three sizes.
"""

import cv2
import numpy as np

from app.vision.core.arrays import Float32_1D, Int8_3D, Int8_4D, Pixels, Uint8_2D, Uint8_3D, Uint16_3D
from app.vision.core.images import as_grey
from app.vision.core.kernel import borrowing, inlined, kernel
from app.vision.core.vectors import Lanes, converted, filled, load, part, square_root, store

CELL_PX = 2
RECTANGLE_CELLS = (1, 2, 4)
"""The sides of the squares that are summed."""
CHANNEL_NAMES = ["brightness", "gradient", *(f"edges at {(90 - 30 * n) % 180}°" for n in range(6)), "red", "yellow"]
GREY_CHANNELS, COLOUR_CHANNELS = 8, 10
REACH_CELLS = 4
"""A cell depends on no pixel further away."""

_ORIENTATIONS = 6
_NEAR = REACH_CELLS - 1
"""A cell's surroundings reach this many cells each way."""
_NOISE = 12
"""Surroundings whose gradients are weaker than this, summed over a cell, are not amplified to full strength."""
_SPARE_BYTES = 64
_RUN_PX = 32
_RUN_CELLS = _RUN_PX // CELL_PX
_COSINES, _SINES = (
    wave(np.arange(_ORIENTATIONS) * np.pi / _ORIENTATIONS).astype(np.float32) for wave in (np.cos, np.sin)
)


def plane_count(colour: bool) -> int:
    return 1 + len(RECTANGLE_CELLS) * (COLOUR_CHANNELS if colour else GREY_CHANNELS)


def channels(image: Pixels, colour: bool) -> Int8_3D:
    """Values from 0 to 127, of shape (planes, rows, columns); there may be more columns than the image has cells.

    Plane 0 is all zeros. Then come the channels for each size of square, which has its top-left cell at that place.
    A row and 64 bytes more may be read past the end, so that a scan needs no special last step.
    """
    rows, cells_across = image.shape[0] // CELL_PX, image.shape[1] // CELL_PX
    columns = -(-image.shape[1] // _RUN_PX) * _RUN_PX // CELL_PX
    padded = cv2.copyMakeBorder(as_grey(image), 1, 1, 1, columns * CELL_PX - image.shape[1] + 1, cv2.BORDER_REPLICATE)
    count = COLOUR_CHANNELS if colour else GREY_CHANNELS
    size = plane_count(colour) * rows * columns
    planes = np.empty(size + columns + _SPARE_BYTES, np.int8)[:size].reshape(-1, rows, columns)
    planes[0] = 0
    _fill_grey_channels(padded, planes[1:])
    if colour:
        planes[1 + GREY_CHANNELS : 1 + count] = 64
    if colour and image.ndim == 3:
        means = cv2.resize(image[: rows * CELL_PX, : cells_across * CELL_PX], (cells_across, rows))
        _add_colours(means, planes[1 + GREY_CHANNELS :])
    _widen(planes[1:].reshape(len(RECTANGLE_CELLS), count, rows, columns))
    return planes


@kernel
def _fill_grey_channels(padded: Uint8_2D, planes: Int8_3D) -> None:
    _, rows, columns = planes.shape
    sums = np.empty((GREY_CHANNELS, rows, columns), np.uint16)
    _sum_cells(padded, sums)
    brightness, contrast = np.empty(columns + 2 * _NEAR, np.float32), np.empty(columns + 2 * _NEAR, np.float32)
    for row in range(rows):
        _sum_down(sums, 0, row, brightness)
        _sum_down(sums, 1, row, contrast)
        for x in range(0, columns, _RUN_CELLS):
            _normalise(sums, row * columns + x, _mean_across(brightness, x), _mean_across(contrast, x), planes)


@borrowing
def _sum_cells(padded: Uint8_2D, sums: Uint16_3D) -> None:
    _, rows, columns = sums.shape
    pitch, plane = padded.shape[1], rows * columns
    for row in range(rows):
        for x in range(0, columns * CELL_PX, _RUN_PX):
            at, cell = (row * CELL_PX + 1) * pitch + x + 1, row * columns + x // CELL_PX
            upper, lower = _gradient(padded, at, pitch), _gradient(padded, at + pitch, pitch)
            store(sums, cell, _in_pairs(_pixels(padded, at) + _pixels(padded, at + pitch)))
            store(sums, plane + cell, _in_pairs(upper[2] + lower[2]))
            for orientation in range(_ORIENTATIONS):
                votes = _in_pairs(_vote(*upper, orientation) + _vote(*lower, orientation))
                store(sums, (2 + orientation) * plane + cell, votes * (1 / (1 - _COSINES[1])))


@inlined
def _pixels(padded: Uint8_2D, at: int) -> Lanes:
    return converted(load(padded, at, _RUN_PX), np.float32)


@inlined
def _gradient(padded: Uint8_2D, at: int, pitch: int) -> tuple[Lanes, Lanes, Lanes]:
    run = _pixels(padded, at + 1) - _pixels(padded, at - 1)
    rise = _pixels(padded, at + pitch) - _pixels(padded, at - pitch)
    return run, rise, square_root(run * run + rise * rise)


@inlined
def _vote(run: Lanes, rise: Lanes, size: Lanes, orientation: int) -> Lanes:
    """Greatest for a gradient along the orientation, and nothing for one along the next."""
    along = run * _COSINES[orientation] + rise * _SINES[orientation]
    return max(max(along, along * -1) - size * _COSINES[1], 0)


@inlined
def _in_pairs(values: Lanes) -> Lanes:
    return part(values, 0, 2) + part(values, 1, 2)


@borrowing
def _sum_down(sums: Uint16_3D, channel: int, row: int, line: Float32_1D) -> None:
    """Each column's sum over the rows near `row`. Edges are repeated, both down and at the ends of `line`."""
    _, rows, columns = sums.shape
    for x in range(0, columns, _RUN_CELLS):
        summed = filled(np.uint16(0), _RUN_CELLS)
        for near in range(row - _NEAR, row + _NEAR + 1):
            summed += load(sums, (channel * rows + min(max(near, 0), rows - 1)) * columns + x, _RUN_CELLS)
        store(line, _NEAR + x, summed)
    for x in range(_NEAR):
        line[x], line[_NEAR + columns + x] = line[_NEAR], line[_NEAR + columns - 1]


@borrowing
def _mean_across(line: Float32_1D, x: int) -> Lanes:
    summed = load(line, x, _RUN_CELLS)
    for near in range(1, 2 * _NEAR + 1):
        summed += load(line, x + near, _RUN_CELLS)
    return summed * (1 / (2 * _NEAR + 1) ** 2)


@borrowing
def _normalise(sums: Uint16_3D, at: int, brightness: Lanes, contrast: Lanes, planes: Int8_3D) -> None:
    plane = sums.shape[1] * sums.shape[2]
    gain = filled(np.float32(1), _RUN_CELLS) / (contrast + _NOISE)
    relative = converted(load(sums, at, _RUN_CELLS), np.float32) - brightness
    store(planes, at, min(max(relative * gain * 32 + 64, 0), 127))
    for channel in range(1, GREY_CHANNELS):
        values = gain * load(sums, channel * plane + at, _RUN_CELLS)
        store(planes, channel * plane + at, min(values * (40 if channel == 1 else 56), 127))


@kernel
def _add_colours(means: Uint8_3D, planes: Int8_3D) -> None:
    for row in range(len(means)):
        pixels, redness, yellowness = means[row].reshape(-1), planes[0, row], planes[1, row]
        for column in range(means.shape[1]):
            red, green, blue = (
                np.float32(pixels[3 * column]),
                np.float32(pixels[3 * column + 1]),
                np.float32(pixels[3 * column + 2]),
            )
            gain = np.float32(150) / (red + green + blue + np.float32(60))  # so that shade matters little
            redness[column] = _centred((red - green) * gain)
            yellowness[column] = _centred(((red + green) * np.float32(0.5) - blue) * gain)


@inlined
def _centred(value: np.float32) -> int:
    return min(max(int(value) + 64, 0), 127)


@kernel
def _widen(by_size: Int8_4D) -> None:
    """Each size of square is the mean of four of the size before."""
    columns = by_size.shape[3]
    for size in range(1, len(by_size)):
        small, large = by_size[size - 1].reshape(-1).view(np.uint8), by_size[size].reshape(-1).view(np.uint8)
        step = 2 ** (size - 1)
        right, below, beyond = small[step:], small[step * columns :], small[step * columns + step :]
        for at in range(len(beyond)):
            large[at] = (small[at] + right[at] + below[at] + beyond[at] + np.uint8(2)) >> np.uint8(2)
        for at in range(len(beyond), len(large)):
            large[at] = 0
