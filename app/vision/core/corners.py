"""Corners, after Moravec (1980), Harris and Stephens (1988), and Shi and Tomasi (1994).

Every measure is rescaled to the contrast of the square corner that would give it, as a share of black to white.
"""

from typing import Literal

import cv2
import numpy as np

from app.vision.core.arrays import Float64_2D, Uint8_2D
from app.vision.core.corner_measures import HARRIS, MARGIN_PX, MORAVEC, SHI_TOMASI, WINDOW_PX, list_peaks
from app.vision.core.cpu import spread
from app.vision.core.geometry import mapped_points
from app.vision.core.kernel import kernel
from app.vision.core.large_images import bands, reduced, reduction
from app.vision.core.records import Frame

Operator = Literal["shi-tomasi", "harris", "moravec"]

_OPERATORS = {"shi-tomasi": (SHI_TOMASI, 1e8, 2), "harris": (HARRIS, 4.4e15, 4), "moravec": (MORAVEC, 5.6e6, 2)}
"""Each measure, its value on a white square's corner on black, and the power of the contrast that it grows with."""
_FAINTEST, _SHARE_OF_BEST = 0.02, 0.25
_MOST_CANDIDATES = 100_000
_REFINEMENT = (cv2.TERM_CRITERIA_COUNT + cv2.TERM_CRITERIA_EPS, 4, 0.05)


def find_corners(
    grey: Uint8_2D,
    limit: int,
    operator: Operator = "shi-tomasi",
    threshold: float | None = None,
    window_px: float | None = None,
    min_distance_px: float | None = None,
) -> Float64_2D:
    """Rows of x, y and score, best first. With no `threshold`, those that reach a quarter of the best score."""
    factor = reduction(max(grey.shape) / 1000 if window_px is None else window_px / WINDOW_PX)
    small = reduced(grey, factor)
    found = _candidates(small, operator, threshold)
    distance_px = float(WINDOW_PX if min_distance_px is None else min_distance_px / factor)
    found = found[: _keep_apart(found, distance_px, limit + limit // 8 + 4)]
    found[:, :2] = mapped_points(_refined(small, found[:, :2], 3), Frame(scale=factor))
    if factor > 1:
        found[:, :2] = _refined(grey, found[:, :2], min(2 * factor, 12))
    found = found[: _keep_apart(found, max(factor * distance_px, 1.0), limit)]  # some will have moved together
    return found


def _refined(grey: Uint8_2D, places: Float64_2D, reach_px: int) -> Float64_2D:
    """Where the edges round each place meet (Förstner and Gülch, 1987)."""
    if not len(places) or min(grey.shape) < 2 * reach_px + 5:
        return places
    return cv2.cornerSubPix(grey, places.astype(np.float32), (reach_px, reach_px), (-1, -1), _REFINEMENT)


def _candidates(grey: Uint8_2D, operator: Operator, threshold: float | None) -> Float64_2D:
    if min(grey.shape) <= 2 * MARGIN_PX:
        return np.empty((0, 3))
    measure, strongest, power = _OPERATORS[operator]
    floor = strongest * (_FAINTEST if threshold is None else max(threshold, 1e-3)) ** power
    share = _SHARE_OF_BEST**power if threshold is None else 0.0

    def search(band: tuple[int, int]) -> Float64_2D:
        top = max(band[0] - MARGIN_PX, 0)
        rows = grey[top : band[1] + MARGIN_PX]
        peaks = np.empty(((len(rows) + 1) // 2 * (rows.shape[1] // 2), 3))
        peaks = peaks[: list_peaks(rows, measure, floor, share, peaks)].copy()
        peaks[:, 1] += top
        return peaks

    found = np.concatenate(spread(search, bands(grey, 64)))
    found = found[found[:, 2] >= share * found[:, 2].max(initial=0)]
    found = found[np.argsort(-found[:, 2])[:_MOST_CANDIDATES]]
    found[:, 2] = np.minimum(found[:, 2] / strongest, 1) ** (1 / power)
    return np.asarray(found)


@kernel
def _keep_apart(corners: Float64_2D, distance: float, limit: int) -> int:
    """Move to the front the first `limit` corners that are `distance` from all those before, and give their number."""
    count = 0
    for row in range(len(corners)):
        x, y, is_crowded = corners[row, 0], corners[row, 1], False
        for kept in range(count):
            is_crowded |= (corners[kept, 0] - x) ** 2 + (corners[kept, 1] - y) ** 2 < distance**2
        if not is_crowded:
            corners[count, 0], corners[count, 1], corners[count, 2] = x, y, corners[row, 2]
            count += 1
            if count == limit:
                break
    return count
