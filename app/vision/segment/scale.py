"""Segmenting a shrunken copy of an image, and bringing the borders back to its full size.

That is what lets one set of defaults suit a thumbnail and a photo.
"""

import math
from typing import Annotated, Any

import cv2
import numpy as np
from pydantic import Field

from app.vision.core.arrays import Array, Int32_2D, Pixels, Uint8_3D
from app.vision.core.cpu import check_deadline
from app.vision.core.extents import extents
from app.vision.core.images import as_rgb, resized
from app.vision.core.kernel import borrowing, kernel
from app.vision.core.regions import Runs

WorkingMegapixels = Annotated[
    float,
    Field(ge=0.001, le=6, description="Regions are found in a copy of this size; raise it to keep thinner ones."),
]
MinArea = Annotated[
    int | None,
    Field(ge=1, le=10**9, description="Regions of fewer pixels join a neighbour. The default suits the image's size."),
]

_NOISE = np.float32(48)
"""A squared colour distance that tells nothing, so that nearness decides."""


class Scales:
    """RGB copies of an image, from `small`, of at most `megapixels`, to the image itself by steps of two or less."""

    def __init__(self, image: Pixels, megapixels: float) -> None:
        height, width = image.shape[:2]
        self.area_px = width * height
        scale = min(1, math.sqrt(megapixels * 1e6 / self.area_px), megapixels * 1e6 / max(width, height))
        goal = max(1, round(width * scale)), max(1, round(height * scale))
        self.levels = [as_rgb(image)]
        while (width, height) != goal:
            width, height = max(goal[0], width // 2), max(goal[1], height // 2)
            self.levels.insert(0, resized(self.levels[0], width, height))
        self.small = self.levels[0]
        self.shrinkage = self.area_px / (width * height)
        """How many of the image's pixels one of `small`'s stands for."""

    def enlarged(self, labels: Int32_2D) -> Runs:
        """`small`'s labels at full size. At each step, a pixel on a border follows the neighbours that look like it."""
        for coarse, fine in zip(self.levels, self.levels[1:], strict=False):
            check_deadline()
            fine_labels = cv2.resize(labels, fine.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)
            _settle_borders(labels, coarse, fine_labels, fine)
            labels = fine_labels
        return Runs.of(labels)


def without_specks(runs: Runs, min_area_px: float) -> Runs:
    """Of an image with no background: its connected pieces, the small ones joined to the one left of or above them."""
    pieces = runs.pieces(diagonal=False)
    areas, _, _, first_runs, _ = extents(pieces)
    starts = pieces.starts[first_runs]
    above = np.searchsorted(pieces.starts, starts - runs.width, side="right") - 1
    neighbours = pieces.labels[np.where(starts % runs.width, first_runs - 1, above)] - 1
    is_kept = areas >= min_area_px
    neighbours[0] = is_kept.argmax()  # the first piece has nothing before it
    owners = np.where(is_kept, np.arange(len(is_kept)), neighbours)
    while not np.array_equal(owners, further := owners[owners]):
        owners = further
    return pieces.relabelled(np.append(0, owners + 1))


@borrowing
def _span(cell: int, cells: int, step: float) -> tuple[Any, Any]:
    """The fine pixels whose centres lie between those of coarse pixels `cell` and `cell + 1`."""
    first, last = max(0, math.ceil((cell + 0.5) * step - 0.5)), math.ceil(min(cell + 1.5, cells) * step - 0.5)
    return np.uint32(first), np.uint32(last)


@borrowing
def squared_distance(first: Array, y: Any, x: Any, second: Array, other_y: Any, other_x: Any) -> np.float32:
    """Between the colours of two pixels."""
    total = np.float32(0)
    for channel in range(3):
        difference = np.float32(first[y, x, channel]) - np.float32(second[other_y, other_x, channel])
        total += difference * difference
    return total


@borrowing
def _winner(labels: tuple[int, int, int, int], votes: tuple[Any, Any, Any, Any]) -> int:
    """The label that has most votes in all."""
    first, second, third, fourth = labels
    for_first = votes[0] + votes[1] * (second == first) + votes[2] * (third == first) + votes[3] * (fourth == first)
    for_second = votes[1] + votes[2] * (third == second) + votes[3] * (fourth == second)
    for_third = votes[2] + votes[3] * (fourth == third)
    upper, lower = first if for_first >= for_second else second, third if for_third >= votes[3] else fourth
    return upper if max(for_first, for_second) >= max(for_third, votes[3]) else lower


@kernel
def _settle_borders(labels: Int32_2D, coarse: Uint8_3D, fine_labels: Int32_2D, fine: Uint8_3D) -> None:
    """Joint bilateral upsampling (Kopf et al. 2007), only where the four coarse pixels round a fine one disagree."""
    rows, columns = labels.shape
    step_y, step_x, one = fine.shape[0] / rows, fine.shape[1] / columns, np.float32(1)
    for row in range(-1, rows):
        top, bottom = np.uint32(max(row, 0)), np.uint32(min(row + 1, rows - 1))
        first_y, last_y = _span(row, rows, step_y)
        for column in range(-1, columns):
            left, right = np.uint32(max(column, 0)), np.uint32(min(column + 1, columns - 1))
            corners = labels[top, left], labels[top, right], labels[bottom, left], labels[bottom, right]
            if (corners[0] == corners[1]) & (corners[1] == corners[2]) & (corners[2] == corners[3]):
                continue
            first_x, last_x = _span(column, columns, step_x)
            for y in range(first_y, last_y):
                down = np.float32((y + 0.5) / step_y - 0.5 - row)
                for x in range(first_x, last_x):
                    across = np.float32((x + 0.5) / step_x - 0.5 - column)
                    votes = (
                        (one - down) * (one - across) / (_NOISE + squared_distance(fine, y, x, coarse, top, left)),
                        (one - down) * across / (_NOISE + squared_distance(fine, y, x, coarse, top, right)),
                        down * (one - across) / (_NOISE + squared_distance(fine, y, x, coarse, bottom, left)),
                        down * across / (_NOISE + squared_distance(fine, y, x, coarse, bottom, right)),
                    )
                    fine_labels[y, x] = _winner(corners, votes)
