"""A template's score at every position of an image: summed directly if it is small, and by FFT if it is large.

The FFT form is Lewis's, "Fast normalized cross-correlation" (1995), with Padfield's sums for masks and for parts
outside the image, "Masked object registration in the Fourier domain" (2012).
"""

import math
from typing import Any, NamedTuple

import cv2
import numpy as np

from app.vision.core.arrays import Array, Float32_1D, Float32_2D, Int64_1D, Uint8_2D, Uint64_1D
from app.vision.core.cpu import check_deadline
from app.vision.core.kernel import inlined, kernel
from app.vision.match.correlation.metrics import ABSOLUTE_DIFFERENCE, MID_GREY, Metric, score_of
from app.vision.match.correlation.patch import Grid

_FFT_WORK, _MASKED_FFT_WORK = 500, 2500  # as many taps cost the same as the FFT
_CHUNK = 1024  # positions summed at once: their sums and pixels stay in the first-level cache
_GROUP = 8  # taps added in one pass over a chunk, so that its sums are loaded and stored less often
_TAPS_PER_CALL = 4096


class Stamp(NamedTuple):
    """A template at one angle and scale, on the image's own grid: taps, measured from the pixel that is scored."""

    dx: Int64_1D
    dy: Int64_1D
    values: Float32_1D


@kernel
def stamp_of(grid: Grid, angle: float, zoom: float, phase: tuple[float, float]) -> Stamp:
    """The grid turned and zoomed about its middle, which then lies at `phase`."""
    values, shown, (middle_x, middle_y) = grid
    height, width = values.shape
    cos, sin = math.cos(angle), math.sin(angle)
    reach_x = int(zoom * (abs(cos) * width + abs(sin) * height) / 2) + 1
    reach_y = int(zoom * (abs(sin) * width + abs(cos) * height) / 2) + 1
    most, count = int((zoom * width + 2) * (zoom * height + 2)), 0
    dx, dy, taps = np.empty(most, np.int64), np.empty(most, np.int64), np.empty(most, np.float32)
    for row in range(-reach_y, reach_y + 1):
        for column in range(-reach_x, reach_x + 1):
            u = middle_x + (cos * (column - phase[0]) - sin * (row - phase[1])) / zoom
            v = middle_y + (sin * (column - phase[0]) + cos * (row - phase[1])) / zoom
            nearest_x, nearest_y = math.floor(u + 0.5), math.floor(v + 0.5)
            if 0 <= nearest_x < width and 0 <= nearest_y < height and shown[nearest_y, nearest_x]:
                dx[count], dy[count], taps[count] = column, row, _interpolated(values, u, v) - MID_GREY
                count += 1
    return Stamp(dx[:count], dy[:count], taps[:count])


@inlined
def _interpolated(pixels: Uint8_2D, x: float, y: float) -> np.float32:
    """Bilinear. Beyond the edge, the edge's value."""
    last_x, last_y = pixels.shape[1] - 1, pixels.shape[0] - 1
    x, y = min(max(x, 0.0), last_x), min(max(y, 0.0), last_y)
    left, top = np.uint64(int(x)), np.uint64(int(y))
    right, bottom = np.uint64(min(int(x) + 1, last_x)), np.uint64(min(int(y) + 1, last_y))
    across, down = np.float32(x - int(x)), np.float32(y - int(y))
    upper, lower = np.float32(pixels[top, left]), np.float32(pixels[bottom, left])
    upper += across * (np.float32(pixels[top, right]) - upper)
    lower += across * (np.float32(pixels[bottom, right]) - lower)
    return upper + down * (lower - upper)


def work_for(taps: float, masked: bool) -> float:
    """Multiplications for each score, or their equal in FFT time. A stamp that is turned counts as masked."""
    return min(taps, _MASKED_FFT_WORK if masked else _FFT_WORK)


class Band:
    """Some rows of an image, with a border of `reach` so that a stamp can lie on any of their pixels."""

    def __init__(self, image: Uint8_2D, rows: range, reach: tuple[int, int], min_visible: float | None) -> None:
        """With `min_visible`, stamps may hang over the frame, and only the part inside is compared."""
        self._image_shape, self._rows, self._reach, self._min_visible = image.shape, rows, reach, min_visible
        top, bottom = rows.start - reach[1], rows.stop + reach[1] + 1
        inside = np.subtract(image[max(top, 0) : bottom], MID_GREY, dtype=np.float32)
        borders = max(-top, 0), max(bottom - len(image), 0), reach[0], reach[0]
        if min_visible is None:
            self._pixels = cv2.copyMakeBorder(inside, *borders, cv2.BORDER_REPLICATE)
        else:
            self._pixels = cv2.copyMakeBorder(inside, *borders, cv2.BORDER_CONSTANT)
            self._visible = cv2.copyMakeBorder(np.ones_like(inside), *borders, cv2.BORDER_CONSTANT)

    def scores(self, stamp: Stamp, metric: Metric, overhang: int) -> Float32_2D:
        """0 where too little is visible or, without `min_visible`, where the stamp leaves the frame by `overhang`."""
        height, width = self._image_shape
        scores = np.zeros((len(self._rows), width), np.float32)
        if not len(stamp.values):
            return scores
        absolute = metric.kind == ABSOLUTE_DIFFERENCE
        sums = self._sums(self._pixels, stamp, absolute)
        if self._min_visible is None:
            frame = -overhang, -overhang - self._rows.start, width + overhang, height + overhang - self._rows.start
            _score_inside(sums, stamp, metric, frame, scores)
            return scores
        total, count, _ = self._sums(self._visible, stamp, False)
        squares = self._sums(self._visible, stamp._replace(values=stamp.values**2), False)[0]
        if absolute:  # taps outside were compared with 0
            sizes = np.abs(stamp.values)
            sums[0] -= sizes.sum() - self._sums(self._visible, stamp._replace(values=sizes), False)[0]
        _score_visible(sums, np.stack([count, total, squares]), metric, self._min_visible * len(stamp.values), scores)
        return scores

    def _sums(self, pixels: Float32_2D, stamp: Stamp, absolute: bool) -> Float32_2D:
        """The three image sums of `score_of`, each for the band's rows laid end to end, border and all."""
        stride, (reach_x, reach_y) = pixels.shape[1], self._reach
        sums = np.zeros((3, len(self._rows) * stride), np.float32)
        taps = len(stamp.values)
        if (
            absolute
            or taps < _FFT_WORK
            or taps <= work_for(taps, taps < (np.ptp(stamp.dx) + 1) * (np.ptp(stamp.dy) + 1))
        ):
            offsets = ((stamp.dy + reach_y) * stride + (stamp.dx + reach_x)).view(np.uint64)
            for first in range(0, taps, _TAPS_PER_CALL):
                check_deadline()
                some = slice(first, first + _TAPS_PER_CALL)
                _add_taps(pixels.ravel(), offsets[some], stamp.values[some], absolute, sums)
            return sums
        check_deadline()
        left, top = stamp.dx.min(), stamp.dy.min()
        weights, mask = np.zeros((2, stamp.dy.max() - top + 1, stamp.dx.max() - left + 1), np.float32)
        weights[stamp.dy - top, stamp.dx - left], mask[stamp.dy - top, stamp.dx - left] = stamp.values, 1
        width, height = self._image_shape[1], len(self._rows)
        under = pixels[reach_y + top :, reach_x + left :][: height + len(mask) - 1, : width + mask.shape[1] - 1]
        planes = sums.reshape(3, height, stride)[..., :width]
        planes[0] = cv2.matchTemplate(under, weights, cv2.TM_CCORR)
        for plane, power in zip(planes[1:], (under, under * under), strict=True):
            if mask.all():
                total = cv2.boxFilter(power, -1, mask.shape[::-1], anchor=(0, 0), normalize=False)
            else:  # a variance is a small difference of large sums, too small for a single-precision FFT
                total = cv2.filter2D(power.astype(np.float64), -1, mask.astype(np.float64), anchor=(0, 0))
            plane[:] = total[:height, :width]
        return sums


@kernel
def _add_taps(pixels: Float32_1D, offsets: Uint64_1D, values: Float32_1D, absolute: bool, sums: Float32_2D) -> None:
    grouped = 0 if absolute else len(offsets) - len(offsets) % _GROUP
    for start in range(0, sums.shape[1], _CHUNK):
        end = min(start + _CHUNK, sums.shape[1])
        joints, totals, squares, chunk = sums[0, start:end], sums[1, start:end], sums[2, start:end], pixels[start:]
        for first in range(0, grouped, _GROUP):
            group_offsets, group_values = _group(offsets, first), _group(values, first)
            for at in range(np.uint64(end - start)):
                joint, total, square = joints[at], totals[at], squares[at]
                for tap in range(_GROUP):
                    pixel = chunk[np.uint64(at) + group_offsets[tap]]
                    joint, total, square = joint + pixel * group_values[tap], total + pixel, square + pixel * pixel
                joints[at], totals[at], squares[at] = joint, total, square
        for tap in range(grouped, len(offsets)):
            under, value = chunk[offsets[tap] :], values[tap]
            if absolute:
                for at in range(end - start):
                    joints[at] += abs(under[at] - value)
            else:
                for at in range(end - start):
                    pixel = under[at]
                    joints[at] += pixel * value
                    totals[at] += pixel
                    squares[at] += pixel * pixel


@inlined
def _group(row: Array, at: int) -> tuple[Any, ...]:
    """As a tuple, the group is held in registers."""
    return row[at], row[at + 1], row[at + 2], row[at + 3], row[at + 4], row[at + 5], row[at + 6], row[at + 7]


@kernel
def _score_inside(
    sums: Float32_2D, stamp: Stamp, metric: Metric, frame: tuple[int, int, int, int], scores: Float32_2D
) -> None:
    """Score the positions at which every tap lies within `frame`: left, top, right, bottom."""
    left, top, right, bottom = 0, 0, scores.shape[1], scores.shape[0]
    total = square = 0.0
    for tap in range(len(stamp.values)):
        left, right = max(left, frame[0] - stamp.dx[tap]), min(right, frame[2] - stamp.dx[tap])
        top, bottom = max(top, frame[1] - stamp.dy[tap]), min(bottom, frame[3] - stamp.dy[tap])
        total, square = total + stamp.values[tap], square + stamp.values[tap] ** 2
    template_sums = np.float32(len(stamp.values)), np.float32(total), np.float32(square)
    for y in range(top, bottom):
        start = y * (sums.shape[1] // len(scores)) + left
        joints, totals, squares, row = sums[0, start:], sums[1, start:], sums[2, start:], scores[y, left:]
        for x in range(right - left):
            row[x] = score_of(metric, template_sums, (joints[x], totals[x], squares[x]))


@kernel
def _score_visible(sums: Float32_2D, seen: Float32_2D, metric: Metric, least_taps: float, scores: Float32_2D) -> None:
    """`seen` holds the template's sums, over the taps that are inside the frame at each position."""
    for y in range(len(scores)):
        for x in range(scores.shape[1]):
            at = y * (sums.shape[1] // len(scores)) + x
            if seen[0, at] >= least_taps:
                template_sums = seen[0, at], seen[1, at], seen[2, at]
                scores[y, x] = score_of(metric, template_sums, (sums[0, at], sums[1, at], sums[2, at]))
