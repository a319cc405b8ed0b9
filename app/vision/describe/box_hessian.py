"""SURF's detector: peaks of the Hessian's determinant, by box filters on the integral image (Bay et al., 2008)."""

import numpy as np

from app.vision.core.arrays import Float32_2D, Int16_2D, Int32_1D, Int32_2D
from app.vision.core.cpu import spread
from app.vision.core.kernel import inlined, kernel
from app.vision.describe.extrema import REACH, UNITS_PER_LEVEL, empty_responses, find_extrema
from app.vision.describe.keypoints import SIZE

_LAYERS = 4
_BAND_ROWS = 512
_ANY_ELONGATION = 1000.0  # the determinant is already small along edges
_DIAGONAL_WEIGHT = 0.9


def find_blobs(integral: Int32_2D, octaves: int, contrast: float) -> Float32_2D:
    """Keypoints, whose size is the side of their filter. `contrast` is the least root of the determinant."""
    height, width = integral.shape[0] - 1, integral.shape[1] - 1

    def search_band(band: tuple[int, int]) -> Float32_2D:
        step, first_row = band
        # Only where the octave's largest filter fits, so that layers can be compared.
        margin = _margin(step)
        rows, columns = _samples(height, step), _samples(width, step)
        start, stop = max(first_row - REACH, 0), min(first_row + _BAND_ROWS + REACH, rows)
        responses = empty_responses(_LAYERS, stop - start, columns)
        for layer, plane in enumerate(responses):
            _respond(integral, 2 * step * (layer + 1) + 1, margin, margin + start * step, step, plane)
        window = 0, first_row - start, columns, first_row - start + _BAND_ROWS
        peaks = find_extrema(responses, window, float(contrast * UNITS_PER_LEVEL), _ANY_ELONGATION)
        peaks[:, :SIZE] = (peaks[:, :SIZE] + np.array([0, start], np.float32)) * step + margin
        peaks[:, SIZE] = 3 * (2 * step * (peaks[:, SIZE] + 1) + 1)
        return peaks

    steps = [2**octave for octave in range(octaves) if _samples(min(height, width), 2**octave) >= 3]
    bands = [(step, row) for step in steps for row in range(0, _samples(height, step), _BAND_ROWS)]
    return np.concatenate([np.empty((0, 5), np.float32), *spread(search_band, bands)])


def _margin(step: int) -> int:
    return 3 * (2 * step * _LAYERS + 1) // 2


def _samples(length: int, step: int) -> int:
    return len(range(_margin(step), length - _margin(step), step))


@kernel
def _respond(integral: Int32_2D, lobe: int, left: int, top: int, step: int, responses: Int16_2D) -> None:
    """The root of the determinant at every `step` pixels, for filters three lobes wide.

    The rows of the integral are combined first, and then the columns, so every loop reads runs of memory.
    """
    width = integral.shape[1]
    for_xx, for_yy, for_xy = np.empty(width, np.int32), np.empty(width, np.int32), np.empty(width, np.int32)
    span = (responses.shape[1] - 1) * step + 1
    roots = np.empty(span, np.int16)
    inner, outer = lobe // 2, 3 * lobe // 2
    units = np.float32(UNITS_PER_LEVEL / (3 * lobe) ** 2)
    for row in range(len(responses)):
        y = top + row * step
        for x in range(width):
            for_xx[x] = _rows(integral, y, 1 - lobe, lobe - 1, x)
        for x in range(width):
            for_yy[x] = _rows(integral, y, -outer, outer, x) - 3 * _rows(integral, y, -inner, inner, x)
        for x in range(width):
            for_xy[x] = _rows(integral, y, 1, lobe, x) - _rows(integral, y, -lobe, -1, x)
        for at in range(span):
            x = left + at
            xx = np.float32(np.int32(_columns(for_xx, x, -outer, outer) - 3 * _columns(for_xx, x, -inner, inner)))
            yy = np.float32(np.int32(_columns(for_yy, x, 1 - lobe, lobe - 1)))
            xy = np.float32(np.int32(_columns(for_xy, x, 1, lobe) - _columns(for_xy, x, -lobe, -1)))
            determinant = xx * yy - np.float32(_DIAGONAL_WEIGHT**2) * xy * xy
            roots[at] = np.int32(units * np.sqrt(max(determinant, np.float32(0))))
        for column in range(responses.shape[1]):
            responses[row, column] = roots[np.uint64(column * step)]


@inlined
def _rows(integral: Int32_2D, y: int, first: int, last: int, x: int) -> int:
    """The sum left of `x`, from row `y + first` to row `y + last`. Overflows cancel once it is cut to 32 bits."""
    return int(integral[y + last + 1, x] - integral[y + first, x])


@inlined
def _columns(sums: Int32_1D, x: int, first: int, last: int) -> int:
    return int(sums[np.uint64(x + last + 1)] - sums[np.uint64(x + first)])
