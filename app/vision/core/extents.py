"""Where regions lie, what colour they are, and which gaps in them are holes."""

from typing import NamedTuple

import numpy as np

from app.vision.core.arrays import Float64_2D, Int64_1D, Pixels, Uint8_2D
from app.vision.core.kernel import kernel
from app.vision.core.regions import Runs


class Extents(NamedTuple):
    """Row 0 describes label 1."""

    areas: Int64_1D
    boxes: Float64_2D
    centroids: Float64_2D
    first_runs: Int64_1D
    frame_lengths: Int64_1D
    """How many of its pixels' sides lie on the image's frame."""


def extents(runs: Runs) -> Extents:
    """Of regions whose labels run from 1 with none unused."""
    count = runs.highest
    found = Extents(
        np.zeros(count, np.int64), np.empty((count, 4)), np.zeros((count, 2)), *np.zeros((2, count), np.int64)
    )
    _measure(runs, found)
    return found


def mean_colours(runs: Runs, image: Pixels) -> Float64_2D:
    """Red, green and blue of label 1, label 2, and so on. All three are equal in a grey image."""
    areas = runs.areas()[1:, None]
    return _colour_sums(runs, image.reshape(runs.width * runs.height, -1), len(areas)) / np.maximum(areas, 1)


def holes_filled(mask: Runs, max_area_px: float) -> Runs:
    """A mask of 0 and 1, with the small pieces of background that don't reach the frame filled in."""
    gaps = mask.gaps()
    found = extents(gaps)
    filled = np.ones(len(found.areas) + 1, np.bool)
    filled[1:] = (found.areas <= max_area_px) & (found.frame_lengths == 0)
    return gaps.relabelled(filled)


@kernel
def _measure(runs: Runs, found: Extents) -> None:
    areas, boxes, centroids, first_runs, frame_lengths = found
    y = 0
    for run in range(len(runs.labels)):
        y += runs.starts[run] == (y + 1) * runs.width
        if runs.labels[run]:
            region = np.uint64(runs.labels[run] - 1)
            x, length = runs.starts[run] - y * runs.width, runs.starts[run + 1] - runs.starts[run]
            if not areas[region]:
                first_runs[region], boxes[region, 0], boxes[region, 1], boxes[region, 2] = run, x, y, x
            areas[region] += length
            centroids[region, 0] += length * (x + (length - 1) / 2)
            centroids[region, 1] += length * y
            boxes[region, 0], boxes[region, 2] = min(boxes[region, 0], x), max(boxes[region, 2], x + length)
            boxes[region, 3] = y + 1
            frame_lengths[region] += length * ((y == 0) + (y == runs.height - 1)) + (x == 0)
            frame_lengths[region] += x + length == runs.width
    for row in range(len(areas)):
        for axis in range(2):
            centroids[row, axis] /= areas[row]
            boxes[row, 2 + axis] -= boxes[row, axis]


@kernel
def _colour_sums(runs: Runs, pixels: Uint8_2D, count: int) -> Float64_2D:
    sums = np.zeros((count, 3), np.float64)
    step = pixels.shape[1] // 3  # a grey image's one channel stands for all three
    for run in range(len(runs.labels)):
        region = runs.labels[run] - 1
        if region >= 0:
            red = green = blue = 0
            for pixel in range(np.uint32(runs.starts[run]), np.uint32(runs.starts[run + 1])):
                red += pixels[pixel, 0]
                green += pixels[pixel, step]
                blue += pixels[pixel, 2 * step]
            sums[region, 0] += red
            sums[region, 1] += green
            sums[region, 2] += blue
    return sums
