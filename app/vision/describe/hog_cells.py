"""The compact HOG that detectors scan: 32 bytes a cell.

After Felzenszwalb, Girshick, McAllester and Ramanan, "Object Detection with Discriminatively Trained Part-Based
Models" (2010): signed and unsigned orientations, each summed over the normalisations by the cell's four blocks. We
depart from it with 16 directions for 18 (they fill a vector register), votes shared between neighbouring directions,
gradients of brightness alone, the cell's share of each block's energy for its texture features, and four colours.
"""

import numpy as np

from app.vision.core.arrays import (
    Float32_1D,
    Float32_2D,
    Float32_3D,
    Pixels,
    Uint8_1D,
    Uint8_2D,
    Uint8_3D,
    Uint16_1D,
    Uint16_2D,
    Uint32_1D,
)
from app.vision.core.images import as_grey, resized
from app.vision.core.kernel import borrowing, inlined, kernel
from app.vision.core.vectors import aligned_empty, filled, load, part, store, total

DIRECTIONS, ORIENTATIONS = 16, 8
ANGLES_DEG = np.arange(ORIENTATIONS) * 180 / ORIENTATIONS
"""Of the gradients in the unsigned channels, counter-clockwise on screen."""
CHANNELS = 32
"""16 signed directions, 8 unsigned ones, 4 textures; then how red, green, yellow and blue the cell is."""
UNITS = 600
"""A channel's byte is its value in the paper times this."""
REACH_CELLS = 2
"""A cell depends on no pixel further away."""
NO_COLOURS = np.empty((0, 0), np.uint8)

_TEXTURES, _COLOURS = DIRECTIONS + ORIENTATIONS, DIRECTIONS + ORIENTATIONS + 4
_CLIP = 0.2
_NOISE_LEVELS = 1.5
"""Blocks whose gradients are weaker than about this are not amplified to full strength."""
_QUARTER_TURN = 32


def _direction_shares() -> Float32_1D:
    """For each step round `_row_gradients`' diamond, its distance from the centre, shared among the directions."""
    quarters = np.arange(4 * _QUARTER_TURN + 1) / _QUARTER_TURN
    downward = 1 - np.abs(quarters - 2)
    rightward = np.where(quarters < 2, 1, -1) * (1 - np.abs(downward))
    offsets = np.arctan2(-downward, rightward)[:, None] * DIRECTIONS / (2 * np.pi) - np.arange(DIRECTIONS)
    distances = np.abs((offsets + ORIENTATIONS) % DIRECTIONS - ORIENTATIONS)
    return np.asarray((1 - distances).clip(0) * np.hypot(rightward, downward)[:, None], np.float32).ravel()


_SHARES = _direction_shares()


def hog_cells(image: Pixels, cell_px: int) -> Uint8_3D:
    """Shape (rows, columns, `CHANNELS`), for the whole cells from the top-left corner on. `cell_px` is even."""
    rows, columns = image.shape[0] // cell_px, image.shape[1] // cell_px
    colours = NO_COLOURS
    if image.ndim == 3 and rows and columns:
        colours = resized(image[: rows * cell_px, : columns * cell_px], columns, rows).reshape(rows, -1)
    return normalised_cells(cell_histograms(as_grey(image), cell_px), cell_px, colours)


@kernel
def cell_histograms(grey: Uint8_2D, cell_px: int) -> Float32_3D:
    """The votes before normalising, of shape (rows, columns, `DIRECTIONS`). `cell_px` is even."""
    rows, columns = grey.shape[0] // cell_px, grey.shape[1] // cell_px
    histograms, shares = aligned_empty(rows * columns * DIRECTIONS, np.float32), aligned_empty(len(_SHARES), np.float32)
    histograms[: columns * DIRECTIONS].fill(0)
    for at in range(len(shares)):
        shares[at] = _SHARES[at]
    span, x = max(columns - 1, 0) * cell_px, cell_px // 2 - 1
    # By whole vectors, which run on into the next line, unless that would read past the image.
    padded = min(-(-span // 32) * 32, span + (cell_px // 2 - 1) * grey.shape[1])
    sizes, angles = np.empty((cell_px, padded), np.float32), np.empty((cell_px, padded), np.uint16)
    for row in range(rows - 1 if columns else 0):
        for line in range(cell_px):
            y = row * cell_px + cell_px // 2 + line
            _row_gradients(grey[y - 1, x:], grey[y, x:], grey[y + 1, x:], sizes[line], angles[line])
        squares = sizes, angles, shares, histograms[row * columns * DIRECTIONS :], columns
        if cell_px == 4:  # for the usual sizes, the compiler unrolls the loops over a square
            _vote(4, *squares)
        elif cell_px == 6:
            _vote(6, *squares)
        elif cell_px == 8:
            _vote(8, *squares)
        else:
            _vote(cell_px, *squares)
    return histograms.reshape(rows, columns, DIRECTIONS)


@borrowing
def _row_gradients(above: Uint8_1D, row: Uint8_1D, below: Uint8_1D, sizes: Float32_1D, angles: Uint16_1D) -> None:
    """Sizes and angles are measured on a diamond, not a circle: one division for a root and an arc tangent."""
    for x in range(len(sizes)):
        run = np.float32(np.int32(np.int32(row[x + 2]) - np.int32(row[x])))
        rise = np.float32(np.int32(np.int32(below[x + 1]) - np.int32(above[x + 1])))
        sizes[x] = size = abs(run) + abs(rise)
        slope = np.float32(_QUARTER_TURN) * rise / (size + np.float32(1e-6))
        angle = np.float32(_QUARTER_TURN + 0.5) + slope if run >= 0 else np.float32(3 * _QUARTER_TURN + 0.5) - slope
        angles[x] = np.int32(angle) * DIRECTIONS


@borrowing
def _vote(
    cell_px: int, sizes: Float32_2D, angles: Uint16_2D, shares: Float32_1D, histograms: Float32_1D, columns: int
) -> None:
    """Share each square of pixels among the four cells whose centres are its corners, in two rows of `histograms`."""
    nothing, per_px = filled(np.float32(0), DIRECTIONS), np.float32(1 / cell_px)
    upper_left = lower_left = nothing
    for column in range(columns):
        whole = upper = left = corner = nothing
        if column < columns - 1:
            for line in range(cell_px):
                votes = ramp = nothing  # a running sum of running sums weights each pixel by its place
                for offset in range(cell_px):
                    pixel = np.uint64(column * cell_px + offset)
                    ramp += votes
                    votes += load(shares, angles[line, pixel], DIRECTIONS) * sizes[line, pixel]
                upper, corner = upper + whole, corner + left
                whole, left = whole + votes, left + (ramp + votes * 0.5)
        upper, corner = (upper + whole * 0.5) * per_px, (corner + left * 0.5) * (per_px * per_px)
        left, at = left * per_px, column * DIRECTIONS
        store(histograms, at, max(load(histograms, at, DIRECTIONS) + (upper_left + corner), 0))
        store(histograms, at + columns * DIRECTIONS, max(lower_left + (left - corner), 0))
        upper_left = upper - corner
        lower_left = whole - left - upper_left


@kernel
def normalised_cells(histograms: Float32_3D, cell_px: int, colours: Uint8_2D) -> Uint8_3D:
    """`colours` has each cell's mean red, green and blue in turn, or is `NO_COLOURS`."""
    rows, columns = histograms.shape[:2]
    energies = np.zeros((rows + 2, columns + 2), np.float32)
    for row in range(rows):
        for column in range(columns):
            signed = load(histograms, (row * columns + column) * DIRECTIONS, DIRECTIONS)
            unsigned = part(signed, 0, 1) + part(signed, ORIENTATIONS, 1)
            energies[row + 1, column + 1] = total(unsigned * unsigned)
    gains, noise_energy = np.empty((rows + 1, columns + 1), np.float32), np.float32((_NOISE_LEVELS * cell_px**2) ** 2)
    for row in range(rows + 1):
        upper, lower = energies[row], energies[row + 1]
        for column in range(columns + 1):
            block = upper[column] + upper[column + 1] + lower[column] + lower[column + 1]
            gains[row, column] = np.float32(UNITS / 2) / np.sqrt(block + noise_energy)
    cells = np.empty((rows, columns, CHANNELS), np.uint8)
    quads, textures, hues = cells.view(np.uint32), np.empty(columns, np.uint32), np.zeros(columns, np.uint32)
    for row in range(rows):
        _set_textures(energies[row + 1, 1:], gains[row], gains[row + 1], textures)
        if len(colours):
            _set_hues(colours[row], hues)
        for column in range(columns):
            cell = row * columns + column
            signed = load(histograms, cell * DIRECTIONS, DIRECTIONS)
            unsigned = part(signed, 0, 1) + part(signed, ORIENTATIONS, 1)
            signed_sum, unsigned_sum = filled(np.float32(0.5), DIRECTIONS), filled(np.float32(0.5), ORIENTATIONS)
            for block in range(4):
                gain = gains[row + block // 2, column + block % 2]
                signed_sum += min(signed * gain, _CLIP * UNITS / 2)
                unsigned_sum += min(unsigned * gain, _CLIP * UNITS / 2)
            store(cells, cell * CHANNELS, signed_sum)
            store(cells, cell * CHANNELS + DIRECTIONS, unsigned_sum)
            quads[row, column, _TEXTURES // 4], quads[row, column, _COLOURS // 4] = textures[column], hues[column]
    return cells


@borrowing
def _set_textures(energies: Float32_1D, upper_gains: Float32_1D, lower_gains: Float32_1D, quads: Uint32_1D) -> None:
    for x in range(len(quads)):
        strength = np.float32(0.6) * np.sqrt(energies[x])
        above, below = (upper_gains[x], upper_gains[x + 1]), (lower_gains[x], lower_gains[x + 1])
        quads[x] = _quad(strength * above[0], strength * above[1], strength * below[0], strength * below[1])


@borrowing
def _set_hues(means: Uint8_1D, quads: Uint32_1D) -> None:
    for x in range(len(quads)):
        red, green, blue = np.float32(means[3 * x]), np.float32(means[3 * x + 1]), np.float32(means[3 * x + 2])
        gain = np.float32(400) / (red + green + blue + np.float32(60))  # so that shade matters little
        redness, yellowness = np.floor((red - green) * gain), np.floor(((red + green) * np.float32(0.5) - blue) * gain)
        quads[x] = _quad(_byte(redness), _byte(-redness), _byte(yellowness), _byte(-yellowness))


@inlined
def _byte(amount: np.float32) -> np.float32:
    return min(max(amount, np.float32(0)), np.float32(255))


@inlined
def _quad(first: np.float32, second: np.float32, third: np.float32, fourth: np.float32) -> np.uint32:
    """Four bytes in one word, so that a loop over cells vectorises."""
    return np.uint32(np.int32(first) | np.int32(second) << 8 | np.int32(third) << 16 | np.int32(fourth) << 24)
