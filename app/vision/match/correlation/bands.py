"""Scores at every position for a template that is large, by FFT, or that may hang over the frame.

The FFT form is Lewis's, "Fast normalized cross-correlation" (1995), with Padfield's sums for masks and for parts
outside the image, "Masked object registration in the Fourier domain" (2012).
"""

import cv2
import numpy as np

from app.vision.core.arrays import Float32_2D, Float32_3D, Uint8_2D
from app.vision.core.cpu import check_deadline
from app.vision.core.kernel import kernel
from app.vision.match.correlation.metrics import ABSOLUTE_DIFFERENCE, Metric, score_of
from app.vision.match.correlation.score_maps import MOST_DIRECT_TAPS, Stamp, add_taps, bordered, score_inside

_FFT_WORK, _MASKED_FFT_WORK = 500, 2500  # as many taps cost the same as the FFT


def work_for(taps: float, masked: bool) -> float:
    """Multiplications for each score, or their equal in FFT time. A stamp that is turned counts as masked."""
    return min(taps, _MASKED_FFT_WORK if masked else _FFT_WORK)


class Band:
    """Some rows of an image, with a border of `reach` so that a stamp can lie on any of their pixels."""

    def __init__(self, image: Uint8_2D, rows: range, reach: tuple[int, int], min_visible: float | None) -> None:
        """With `min_visible`, stamps may hang over the frame, and only the part inside is compared."""
        self._image_shape, self._rows, self._reach, self._min_visible = image.shape, rows, reach, min_visible
        self._pixels = bordered(image, (rows.start, rows.stop), reach)
        if min_visible is not None:
            self._visible, above = np.zeros_like(self._pixels), reach[1] - rows.start
            self._visible[max(above, 0) : above + len(image), reach[0] : reach[0] + image.shape[1]] = 1
            self._pixels *= self._visible

    def scores(self, stamp: Stamp, metric: Metric, overhang: int) -> Float32_2D:
        """0 where too little is visible or, without `min_visible`, where the stamp leaves the frame by `overhang`."""
        height, width = self._image_shape
        scores = np.zeros((len(self._rows), width), np.float32)
        absolute = metric.kind == ABSOLUTE_DIFFERENCE
        sums = self._sums(self._pixels, stamp, absolute)
        if self._min_visible is None:
            frame = -overhang, -overhang - self._rows.start, width + overhang, height + overhang - self._rows.start
            score_inside(sums, stamp, metric, frame, scores)
            return scores
        total, count, _ = self._sums(self._visible, stamp, False)
        squares = self._sums(self._visible, stamp._replace(values=stamp.values**2), False)[0]
        if absolute:  # taps outside were compared with 0
            sizes = np.abs(stamp.values)
            sums[0] -= sizes.sum() - self._sums(self._visible, stamp._replace(values=sizes), False)[0]
        _score_visible(
            sums, np.stack([count, total, squares]), metric, max(self._min_visible * len(stamp.values), 1.0), scores
        )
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
            for first in range(0, taps, MOST_DIRECT_TAPS):
                check_deadline()
                some = Stamp(*(column[first : first + MOST_DIRECT_TAPS] for column in stamp))
                add_taps(pixels, self._reach, some, absolute, sums)
            return sums
        check_deadline()
        left, top = stamp.dx.min(), stamp.dy.min()
        weights, mask = np.zeros((2, stamp.dy.max() - top + 1, stamp.dx.max() - left + 1), np.float32)
        weights[stamp.dy - top, stamp.dx - left], mask[stamp.dy - top, stamp.dx - left] = stamp.values, 1
        width, height = self._image_shape[1], len(self._rows)
        under = pixels[reach_y + top :, reach_x + left :][: height + len(mask) - 1, : width + mask.shape[1] - 1]
        planes = sums.reshape(3, height, stride)[..., :width]
        planes[0] = cv2.matchTemplate(under, weights, cv2.TM_CCORR)
        if mask.all():
            _add_windows(pixels, (reach_x + left, reach_y + top), mask.shape, sums.reshape(3, height, stride))
            return sums
        for plane, power in zip(planes[1:], (under, under * under), strict=True):
            # A variance is a small difference of large sums, too small for a single-precision FFT.
            total = cv2.filter2D(power.astype(np.float64), -1, mask.astype(np.float64), anchor=(0, 0))
            plane[:] = total[:height, :width]
        return sums


@kernel
def _add_windows(pixels: Float32_2D, start: tuple[int, int], shape: tuple[int, int], sums: Float32_3D) -> None:
    """The second and third of the sums, for a solid stamp whose first tap lies at `start` for the first position."""
    (left, top), (rows, columns) = start, shape
    count = pixels.shape[1] - left
    totals, squares = np.zeros(count + 1), np.zeros(count + 1)
    for y in range(1 - rows, sums.shape[1]):
        entering, leaving, leaves = pixels[top + y + rows - 1, left:], pixels[top + max(y - 1, 0), left:], y > 0
        for x in range(count):
            totals[x] += entering[x] - leaves * leaving[x]
            squares[x] += entering[x] ** 2 - leaves * leaving[x] ** 2
        if y < 0:
            continue
        total = square = 0.0
        for x in range(columns):
            total, square = total + totals[x], square + squares[x]
        totals_in, squares_in, total_row, square_row = totals[columns:], squares[columns:], sums[1, y], sums[2, y]
        for x in range(count - columns + 1):
            total_row[x], square_row[x] = total, square
            total, square = total + (totals_in[x] - totals[x]), square + (squares_in[x] - squares[x])


@kernel
def _score_visible(sums: Float32_2D, seen: Float32_2D, metric: Metric, least_taps: float, scores: Float32_2D) -> None:
    """`seen` holds the template's sums, over the taps that are inside the frame at each position."""
    for y in range(len(scores)):
        for x in range(scores.shape[1]):
            at = y * (sums.shape[1] // len(scores)) + x
            if seen[0, at] >= least_taps:
                template_sums = seen[0, at], seen[1, at], seen[2, at]
                scores[y, x] = score_of(metric, template_sums, (sums[0, at], sums[1, at], sums[2, at]))
