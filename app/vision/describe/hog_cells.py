"""The compact HOG that detectors scan: 32 bytes a cell.

After Felzenszwalb, Girshick, McAllester and Ramanan, "Object Detection with Discriminatively Trained Part-Based
Models" (2010): signed and unsigned orientations, each summed over the normalisations by the cell's four blocks. We
depart from it with 16 directions for 18 (they fill a vector register), votes shared between neighbouring directions,
gradients of brightness alone, the cell's share of each block's energy for its texture features, and four colours.
"""

import numpy as np

from app.vision.core.arrays import Float32_1D, Float32_3D, Pixels, Uint8_1D, Uint8_2D, Uint8_3D
from app.vision.core.images import as_grey, resized
from app.vision.core.kernel import inlined, kernel
from app.vision.core.vectors import filled, load, part, store, total

DIRECTIONS, ORIENTATIONS = 16, 8
ANGLES_DEG = np.arange(ORIENTATIONS) * 180 / ORIENTATIONS
"""Of the gradients in the unsigned channels, counter-clockwise on screen."""
CHANNELS = 32
"""16 signed directions, 8 unsigned ones, 4 textures; then how red, green, yellow and blue the cell is."""
UNITS = 600
"""A channel's byte is its value in the paper times this."""
REACH_CELLS = 2
"""A cell depends on no pixel further away."""

_TEXTURES, _COLOURS = DIRECTIONS + ORIENTATIONS, DIRECTIONS + ORIENTATIONS + 4
_CLIP = 0.2
_NOISE_LEVELS = 1.5
"""Blocks whose gradients are weaker than about this are not amplified to full strength."""
_QUARTER_TURN = 32


def _direction_shares() -> Float32_1D:
    """How each step of `_row_gradients`' angle is shared among the directions."""
    quarters = np.arange(4 * _QUARTER_TURN + 1) / _QUARTER_TURN
    downward = 1 - np.abs(quarters - 2)
    rightward = np.where(quarters < 2, 1, -1) * (1 - np.abs(downward))
    offsets = np.arctan2(-downward, rightward)[:, None] * DIRECTIONS / (2 * np.pi) - np.arange(DIRECTIONS)
    distances = np.abs((offsets + ORIENTATIONS) % DIRECTIONS - ORIENTATIONS)
    return np.asarray((1 - distances).clip(0), np.float32).ravel()


_SHARES = _direction_shares()


def hog_cells(image: Pixels, cell_px: int, colours: Uint8_3D | None = None) -> Uint8_3D:
    """Shape (rows, columns, `CHANNELS`), for the whole cells from the top-left corner on. `cell_px` is even.

    A caller that has each cell's mean colour already may give those `colours`, with a grey image.
    """
    rows, columns = image.shape[0] // cell_px, image.shape[1] // cell_px
    cells = np.empty((rows, columns, CHANNELS), np.uint8)
    if cells.size:
        _normalise(cell_histograms(as_grey(image), cell_px), np.float32((_NOISE_LEVELS * cell_px**2) ** 2), cells)
        if image.ndim == 3:
            colours = resized(image[: rows * cell_px, : columns * cell_px], columns, rows)
        if colours is not None:
            _add_colours(colours, cells)
    return cells


def cell_histograms(grey: Uint8_2D, cell_px: int) -> Float32_3D:
    """The votes before normalising, of shape (rows, columns, `DIRECTIONS`). `cell_px` is even."""
    histograms = np.zeros((grey.shape[0] // cell_px, grey.shape[1] // cell_px, DIRECTIONS), np.float32)
    if histograms.size:
        _vote(grey, cell_px, _SHARES, histograms)
    return histograms


@inlined
def _row_gradients(above: Uint8_1D, row: Uint8_1D, below: Uint8_1D, magnitudes: Float32_1D, angles: Uint8_1D) -> None:
    """Angles go round a diamond, not a circle, which takes a division in place of an arc tangent."""
    for x in range(len(magnitudes)):
        run = np.float32(row[x + 2]) - np.float32(row[x])
        rise = np.float32(below[x + 1]) - np.float32(above[x + 1])
        magnitudes[x] = np.sqrt(run * run + rise * rise)
        slope = np.float32(_QUARTER_TURN) * rise / (abs(run) + abs(rise) + np.float32(1e-6))
        angle = np.float32(_QUARTER_TURN + 0.5) + slope if run >= 0 else np.float32(3 * _QUARTER_TURN + 0.5) - slope
        angles[x] = np.int32(angle)


@kernel
def _vote(grey: Uint8_2D, cell_px: int, shares: Float32_1D, histograms: Float32_3D) -> None:
    """Each square of pixels between four cells' centres is summed in registers, and shared among those cells."""
    rows, columns = histograms.shape[:2]
    half, span = cell_px // 2, (columns - 1) * cell_px
    magnitudes, angles = np.empty((cell_px, span), np.float32), np.empty((cell_px, span), np.uint8)
    nothing, per_px = filled(np.float32(0), DIRECTIONS), np.float32(1 / cell_px)
    for row in range(rows - 1):
        for line in range(cell_px):
            y, x = row * cell_px + half + line, half - 1
            _row_gradients(grey[y - 1, x:], grey[y, x:], grey[y + 1, x:], magnitudes[line], angles[line])
        upper_left = lower_left = nothing
        for column in range(columns):
            upper_right = lower_right = nothing
            for offset in range(cell_px if column < columns - 1 else 0):
                pixel = np.uint64(column * cell_px + offset)
                votes = ramp = nothing  # a running sum of running sums weights each line by its height
                for line in range(cell_px):
                    votes += load(shares, angles[line, pixel] * DIRECTIONS, DIRECTIONS) * magnitudes[line, pixel]
                    ramp += votes
                upper = (ramp - votes * 0.5) * per_px
                lower = votes - upper
                rightward = (np.float32(offset) + np.float32(0.5)) * per_px
                upper_left += upper * (np.float32(1) - rightward)
                lower_left += lower * (np.float32(1) - rightward)
                upper_right += upper * rightward
                lower_right += lower * rightward
            at = (row * columns + column) * DIRECTIONS
            store(histograms, at, load(histograms, at, DIRECTIONS) + upper_left)
            store(histograms, at + columns * DIRECTIONS, lower_left)
            upper_left, lower_left = upper_right, lower_right


@kernel
def _normalise(histograms: Float32_3D, noise_energy: np.float32, cells: Uint8_3D) -> None:
    rows, columns = histograms.shape[:2]
    energies = np.zeros((rows + 2, columns + 2), np.float32)
    for row in range(rows):
        for column in range(columns):
            signed = load(histograms, (row * columns + column) * DIRECTIONS, DIRECTIONS)
            unsigned = part(signed, 0, 1) + part(signed, ORIENTATIONS, 1)
            energies[row + 1, column + 1] = total(unsigned * unsigned)
    gains = np.empty((rows + 1, columns + 1), np.float32)
    for row in range(rows + 1):
        upper, lower = energies[row], energies[row + 1]
        for column in range(columns + 1):
            block = upper[column] + upper[column + 1] + lower[column] + lower[column + 1]
            gains[row, column] = np.float32(UNITS / 2) / np.sqrt(block + noise_energy)
    for row in range(rows):
        for column in range(columns):
            cell = row * columns + column
            signed = load(histograms, cell * DIRECTIONS, DIRECTIONS)
            unsigned = part(signed, 0, 1) + part(signed, ORIENTATIONS, 1)
            signed_sum, unsigned_sum = filled(np.float32(0.5), DIRECTIONS), filled(np.float32(0.5), ORIENTATIONS)
            strength = np.float32(0.6) * np.sqrt(energies[row + 1, column + 1])
            for block in range(4):
                gain = gains[row + block // 2, column + block % 2]
                signed_sum += min(signed * gain, _CLIP * UNITS / 2)
                unsigned_sum += min(unsigned * gain, _CLIP * UNITS / 2)
                cells[row, column, _TEXTURES + block] = np.int32(strength * gain)
                cells[row, column, _COLOURS + block] = 0
            store(cells, cell * CHANNELS, signed_sum)
            store(cells, cell * CHANNELS + DIRECTIONS, unsigned_sum)


@kernel
def _add_colours(means: Uint8_3D, cells: Uint8_3D) -> None:
    for row in range(len(means)):
        for column in range(means.shape[1]):
            pixel = means[row, column]
            red, green, blue = np.int32(pixel[0]), np.int32(pixel[1]), np.int32(pixel[2])
            gain = 2**16 * 400 // np.uint32(red + green + blue + 60)  # so that shade matters little
            redness, yellowness = (red - green) * gain >> 16, (red + green - 2 * blue) * gain >> 17
            for channel, amount in enumerate((redness, -redness, yellowness, -yellowness)):
                cells[row, column, _COLOURS + channel] = min(max(amount, 0), 255)
