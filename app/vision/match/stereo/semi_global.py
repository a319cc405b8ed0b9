"""Semi-global matching (Hirschmüller, "Stereo processing by semiglobal matching and mutual information", 2008).

The cost is the Hamming distance of 5×5 census codes (Zabih and Woodfill, 1994). We depart from the paper by following
only the four diagonal paths: a row then depends only on the row before, and 64 pixels advance at once, in bytes.
"""

import cv2
import numpy as np

from app.vision.core.arrays import Int16_1D, Int16_2D, Uint8_1D, Uint8_2D, Uint8_3D
from app.vision.core.cpu import spread
from app.vision.core.kernel import borrowing, kernel
from app.vision.core.vectors import Lanes, aligned_empty, filled, load, store, where

SUBPIXELS, UNKNOWN = 16, -16
MOST_DISPARITIES = 256

_LANES = 64
_SMALL_STEP, _LARGE_STEP = 9, 38  # with a cost of up to 24, four paths still sum within a byte
_BAND_ROWS, _RUN_UP_ROWS = 96, 10
_NEIGHBOURS = np.array([(dy, dx) for dy in range(5) for dx in range(5) if (dy, dx) != (2, 2)])


def semi_global(left: Uint8_2D, right: Uint8_2D, count: int) -> Int16_2D:
    """Disparities from 0 to `count` - 1, in `SUBPIXELS`, or `UNKNOWN`."""
    height, width = left.shape
    padded = -(-width // _LANES) * _LANES

    def match_band(top: int) -> Int16_2D:
        first, end = max(top - _RUN_UP_ROWS, 0), min(top + _BAND_ROWS + _RUN_UP_ROWS, height)
        left_codes, right_codes = _codes(left, first, end, 0, padded), _codes(right, first, end, count, padded)
        disparities = np.empty((min(_BAND_ROWS, height - top), padded), np.int16)
        _match(left_codes, right_codes, top - first, count, disparities)
        return disparities[:, :width]

    return np.vstack(spread(match_band, range(0, height, _BAND_ROWS)))


def _codes(image: Uint8_2D, first: int, end: int, before: int, width: int) -> Uint8_3D:
    """For each row, three planes of census bits, starting `before` pixels left of the image."""
    rows = image[np.arange(first - 2, end + 2).clip(0, len(image) - 1)]
    rows = cv2.copyMakeBorder(rows, 0, 0, before + 2, width - image.shape[1] + 2 + _LANES, cv2.BORDER_REPLICATE)
    codes = np.empty((end - first, 3, before + width + _LANES), np.uint8)
    _census(rows, codes)
    return codes


@kernel
def _census(rows: Uint8_2D, codes: Uint8_3D) -> None:
    stride = rows.shape[1]
    for y in range(len(codes)):
        for x in range(0, codes.shape[2] - _LANES + 1, _LANES):
            middle = load(rows, (y + 2) * stride + x + 2, _LANES)
            for plane in range(3):
                bits = filled(np.uint8(0), _LANES)
                for bit in range(8 * plane, 8 * plane + 8):
                    neighbour = load(rows, (y + _NEIGHBOURS[bit, 0]) * stride + x + _NEIGHBOURS[bit, 1], _LANES)
                    bits = bits + bits + where(neighbour > middle, np.uint8(1), np.uint8(0))
                store(codes, (3 * y + plane) * codes.shape[2] + x, bits)


@kernel
def _match(left: Uint8_3D, right: Uint8_3D, top: int, count: int, disparities: Int16_2D) -> None:
    """Down the band, then up it. Row `top` of the codes is its first."""
    rows, width = disparities.shape
    # The downward sums, in the order that they are made and wanted. The last row takes the run-up's.
    downward = aligned_empty((rows + 1) * count * width, np.uint8).reshape(rows + 1, count * width)
    sums = aligned_empty(count * (width + _LANES), np.uint8).reshape(count, width + _LANES)
    sums.fill(255)  # the margin stays so, for matches beyond the left image
    paths, best = np.empty((2, count + 1, width + len(left)), np.uint8), np.empty((3, width), np.uint8)
    for upward in range(2):
        paths.fill(0)
        for step in range(len(left) - top if upward else top + rows):
            y = len(left) - 1 - step if upward else step
            row = y - top if 0 <= y - top < rows else rows
            _advance(left[y], right[y], paths, step, downward[row], sums, upward > 0)
            if upward and row < rows:
                _winners(sums, best)
                _checked(sums, best, disparities[row])


@borrowing
def _advance(
    left: Uint8_2D, right: Uint8_2D, paths: Uint8_3D, step: int, downward: Uint8_1D, sums: Uint8_2D, is_upward: bool
) -> None:
    """Extend both diagonal paths by a row. A path keeps its column in `paths`, whose last row is its least cost."""
    count, width, stride = len(sums), sums.shape[1] - _LANES, paths.shape[2]
    for x in range(0, width, _LANES):
        from_left, from_right = x + stride - width - step, (count + 1) * stride + x + step
        left_least = load(paths, from_left + count * stride, _LANES)
        right_least = load(paths, from_right + count * stride, _LANES)
        new_left_least = new_right_least = filled(np.uint8(255), _LANES)
        left_below = left_same = load(paths, from_left, _LANES)
        right_below = right_same = load(paths, from_right, _LANES)
        for disparity in range(count):
            cost = _hamming(left, x, right, x + count - disparity)
            here, above = disparity * stride, min(disparity + 1, count - 1) * stride
            left_above, right_above = load(paths, from_left + above, _LANES), load(paths, from_right + above, _LANES)
            leftward = cost + _cheapest(left_below, left_same, left_above, left_least)
            rightward = cost + _cheapest(right_below, right_same, right_above, right_least)
            left_below, left_same, right_below, right_same = left_same, left_above, right_same, right_above
            store(paths, from_left + here, leftward)
            store(paths, from_right + here, rightward)
            new_left_least, new_right_least = min(new_left_least, leftward), min(new_right_least, rightward)
            at = x * count + disparity * _LANES
            if is_upward:
                store(sums, disparity * sums.shape[1] + x, load(downward, at, _LANES) + leftward + rightward)
            else:
                store(downward, at, leftward + rightward)
        store(paths, from_left + count * stride, new_left_least)
        store(paths, from_right + count * stride, new_right_least)


@borrowing
def _cheapest(below: Lanes, same: Lanes, above: Lanes, least: Lanes) -> Lanes:
    return min(min(same, min(below, above) + _SMALL_STEP) - least, _LARGE_STEP)


@borrowing
def _hamming(left: Uint8_2D, left_x: int, right: Uint8_2D, right_x: int) -> Lanes:
    nibbles = filled(np.uint8(0), _LANES)
    for plane in range(3):
        one = load(left, plane * left.shape[1] + left_x, _LANES)
        another = load(right, plane * right.shape[1] + right_x, _LANES)
        differing = (one | another) - (one & another)
        pairs = differing - ((differing >> 1) & 0x55)
        nibbles += (pairs & 0x33) + ((pairs >> 2) & 0x33)
    return (nibbles & 0x0F) + (nibbles >> 4)


@borrowing
def _winners(sums: Uint8_2D, best: Uint8_2D) -> None:
    """Rows of `best`: each left pixel's disparity, its lead over any that is not next to it, each right pixel's."""
    count, width = len(sums), sums.shape[1] - _LANES
    for x in range(0, width, _LANES):
        least = right_least = rival = filled(np.uint8(255), _LANES)
        winner = right_winner = filled(np.uint8(0), _LANES)
        for disparity in range(count):
            own = load(sums, disparity * sums.shape[1] + x, _LANES)
            seen = load(sums, disparity * sums.shape[1] + min(x + disparity, width), _LANES)
            winner, least = where(least > own, np.uint8(disparity), winner), min(least, own)
            right_winner = where(right_least > seen, np.uint8(disparity), right_winner)
            right_least = min(right_least, seen)
        for disparity in range(count):
            apart = max(winner, disparity) - min(winner, disparity)
            rival = min(rival, where(apart > 1, load(sums, disparity * sums.shape[1] + x, _LANES), np.uint8(255)))
        store(best, x, winner)
        store(best, width + x, rival - least)
        store(best, 2 * width + x, right_winner)


@borrowing
def _checked(sums: Uint8_2D, best: Uint8_2D, disparities: Int16_1D) -> None:
    """Keep the clear winners that the right image agrees with, placed between pixels by fitting a V."""
    for x in range(len(disparities)):
        winner = np.int64(best[0, x])
        disparities[x] = UNKNOWN
        if winner <= x and best[1, x] > 1 and abs(best[2, x - winner] - winner) <= 1:
            disparities[x] = SUBPIXELS * winner
            if 0 < winner < len(sums) - 1:
                below, above = np.float32(sums[winner - 1, x]), np.float32(sums[winner + 1, x])
                shift = (below - above) / (2 * (max(below, above) - sums[winner, x]) + 1e-3)
                disparities[x] = int(SUBPIXELS * (winner + shift) + 0.5)
