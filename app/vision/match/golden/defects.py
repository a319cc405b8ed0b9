"""From pixels that are out of tolerance to defects."""

from typing import Literal, NamedTuple

import cv2
import numpy as np

from app.vision.core.arrays import Float64_2D, Int32_2D, Uint8_2D
from app.vision.core.geometry import Box
from app.vision.core.kernel import kernel
from app.vision.core.records import Record
from app.vision.core.results import Score
from app.vision.match.golden.differences import AT_TOLERANCE
from app.vision.match.golden.tolerances import square

_JOINED_PX = 3
_CLEAR_EVIDENCE, _RAGGED_EVIDENCE = 4.0, 5.0
_LEFT, _TOP, _RIGHT, _BOTTOM, _AREA, _EVIDENCE, _DIFFERENCE, _IN_COLOUR = range(8)


class Defect(Record):
    box: Box
    score: Score
    area: int
    """Pixels that are out of tolerance."""
    change: Literal["brighter", "darker", "colour"]
    """How the image differs from the reference there."""
    difference: float
    """The mean difference in brightness, in grey levels."""


class Evidence(NamedTuple):
    """Excesses in brightness and in either brightness or colour, and the two images' brightness."""

    in_brightness: Uint8_2D
    in_any: Uint8_2D
    seen: Uint8_2D
    expected: Uint8_2D


def find_defects(evidence: Evidence, play_px: float, threshold: float, min_area: int, limit: int) -> list[Defect]:
    """Nearby pixels are one defect, so that the pieces of a faint scratch add up.

    Where edges are ragged, the imaging itself makes specks, so a defect needs more evidence.
    """
    x, y, width, height = cv2.boundingRect(evidence.in_any)
    if not width:
        return []
    joined = cv2.dilate(evidence.in_any[y : y + height, x : x + width], square(_JOINED_PX))
    count, labels = cv2.connectedComponents(joined)
    sums = _sums(evidence, labels, (x, y), count)[1:]
    scores = sums[:, _EVIDENCE] / (sums[:, _EVIDENCE] + _CLEAR_EVIDENCE + _RAGGED_EVIDENCE * min(play_px, 2) ** 2)
    kept = np.flatnonzero((scores >= threshold) & (sums[:, _AREA] >= min_area))
    kept = kept[np.argsort(-scores[kept], kind="stable")[:limit]]
    return [
        Defect(
            box=Box.from_row((left, top, right - left + 1, bottom - top + 1)),
            score=round(score, 4),
            area=int(area),
            change="colour" if in_colour > area / 2 else "brighter" if difference > 0 else "darker",
            difference=round(difference / area, 1),
        )
        for (left, top, right, bottom, area, _, difference, in_colour), score in zip(
            sums[kept].tolist(), scores[kept].tolist(), strict=True
        )
    ]


@kernel
def _sums(evidence: Evidence, labels: Int32_2D, corner: tuple[int, int], count: int) -> Float64_2D:
    """`labels` covers the part of the image that starts at `corner`."""
    sums = np.zeros((count, 8))
    for y in range(corner[1], corner[1] + labels.shape[0]):
        for x in range(corner[0], corner[0] + labels.shape[1]):
            excess = evidence.in_any[y, x]
            if not excess:
                continue
            label = labels[y - corner[1], x - corner[0]]
            if not sums[label, _AREA]:
                sums[label, _LEFT], sums[label, _TOP] = x, y
            sums[label, _LEFT], sums[label, _RIGHT] = min(sums[label, _LEFT], x), max(sums[label, _RIGHT], x)
            sums[label, _BOTTOM] = y
            sums[label, _AREA] += 1
            sums[label, _EVIDENCE] += min(excess / AT_TOLERANCE - 1, 1)  # capped, so that no one pixel is a defect
            sums[label, _DIFFERENCE] += np.float64(evidence.seen[y, x]) - evidence.expected[y, x]
            sums[label, _IN_COLOUR] += excess > evidence.in_brightness[y, x]
    return sums
