"""Integral images: the sum over any rectangle from four look-ups.

Upright (Viola and Jones 2001) and at 45 degrees (Lienhart and Maydt 2002). Entries are `int32` and wrap round, which
leaves a rectangle's sum right so long as that sum itself fits.

A rectangle is x, y, width, height. A tilted one hangs from its top corner (x, y), with its width running down to the
right and its height down to the left, and covers 2 * width * height pixels.
"""

import numpy as np

from app.vision.core.arrays import Array, Int32_1D, Int32_2D, Uint8_1D, Uint8_2D
from app.vision.core.kernel import borrowing, kernel
from app.vision.core.vectors import converted, filled, load, running_sums, store

_LANES = 16


def corners(rectangles: Array, tilted: Array) -> Array:
    """The (x, y) of the entries that sum each rectangle, with signs + - - +. Shape (..., 4) gives (..., 4, 2)."""
    x, y, width, height = np.moveaxis(rectangles.astype(np.int64), -1, 0)
    drop, lean = width * tilted, height * tilted
    columns = np.stack([x, x + width, x - lean, x + width - lean], axis=-1)
    rows = np.stack([y, y + drop, y + height, y + height + drop], axis=-1)
    return np.stack([columns, rows], axis=-1)


@borrowing
def _sum_along(pixels: Uint8_1D, sums: Int32_1D, squared: bool) -> None:
    """Set `sums[x]` to the sum of the first x pixels, or of their squares."""
    whole = len(pixels) // _LANES * _LANES
    running = filled(np.int32(0), _LANES)
    sums[0] = 0
    for x in range(0, whole, _LANES):
        values = converted(load(pixels, x, _LANES), np.int32)
        running = running_sums(values * values if squared else values, running)
        store(sums, x + 1, running)
    for x in range(whole, len(pixels)):
        value = np.int32(pixels[x])
        sums[x + 1] = sums[x] + (value * value if squared else value)


@kernel
def integral(grey: Uint8_2D, squared: bool) -> Int32_2D:
    """Entry (y, x) is the sum of the pixels above row y and left of column x, or of their squares."""
    height, width = grey.shape
    table = np.empty((height + 1, width + 1), np.int32)
    along = np.empty(width + 1, np.int32)
    for x in range(width + 1):
        table[0, x] = 0
    for y in range(height):
        _sum_along(grey[y], along, squared)
        for x in range(width + 1):
            table[y + 1, x] = table[y, x] + along[x]
    return table


@kernel
def tilted_integral(upright: Int32_2D) -> Int32_2D:
    """The 45-degree table, from the upright one.

    Lienhart's entry sums the triangle above a pixel. That is all that lies left of one diagonal, less all that lies
    left of the other. Here diagonals start at the image's edge, which shifts entries by amounts that cancel in any
    rectangle.
    """
    rows, columns = upright.shape
    table = np.zeros((rows, columns), np.int32)
    rising, falling = np.zeros(rows + columns, np.int32), np.zeros(rows + columns, np.int32)
    for y in range(1, rows):
        row, above, right, left = upright[y], upright[y - 1], rising[y:], falling[rows - y :]
        shifted = left[1:]
        for x in range(columns):
            right[x] += row[x] - above[x]
        for x in range(columns - 1):
            shifted[x] += row[x] - above[x]
        for x in range(columns):
            table[y, x] = right[x] - left[x]
    return table
