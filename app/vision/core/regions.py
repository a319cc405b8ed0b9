"""The regions of a label image: its connected pieces, and their areas, boxes, centroids and colours.

Everything works on runs of equal pixels, so after one pass over the image the cost follows the regions' borders.
"""

from typing import NamedTuple

import numpy as np

from app.vision.core.arrays import Array, Float64_2D, Int32_1D, Int64_1D, Pixels, Uint8_2D
from app.vision.core.errors import LimitError
from app.vision.core.kernel import borrowing, kernel

MOST_RUNS = 30_000_000


class Runs(NamedTuple):
    """A label image as runs of pixels, in reading order and none longer than its row. Label 0 is background."""

    starts: Int32_1D
    """Each run's first pixel, as `y * width + x`, and then the number of pixels."""
    labels: Int32_1D
    width: int
    height: int

    @classmethod
    def of(cls, labels: Array) -> "Runs":
        """From a mask, or a label image of any integer type."""
        height, width = labels.shape
        flat = labels.ravel()
        begins = np.empty(flat.size + 1, bool)
        np.not_equal(flat[1:], flat[:-1], out=begins[1:-1])
        begins[::width] = True
        if flat.size > MOST_RUNS and np.count_nonzero(begins) > MOST_RUNS:
            raise LimitError(
                f"The regions break into over {MOST_RUNS:,} runs of pixels; set `roi`, or blur or shrink the image."
            )
        starts = np.flatnonzero(begins)
        return cls(starts.astype(np.int32), flat[starts[:-1]].astype(np.int32), width, height)

    def relabelled(self, table: Array) -> "Runs":
        """With `table[label]` for each label."""
        return self._replace(labels=table.astype(np.int32).take(self.labels))

    def painted(self, table: Array | None = None) -> Array:
        """The image of the labels, or of `table[label]`, which may be a colour."""
        values = self.labels if table is None else table.take(self.labels, axis=0)
        return np.repeat(values, np.diff(self.starts), axis=0).reshape(self.height, self.width, *values.shape[1:])

    def areas(self) -> Int64_1D:
        """The number of pixels with each label, from 0 to the highest."""
        return _areas(self, int(self.labels.max()))

    def frame_lengths(self) -> Array:
        """For each run, how many of its pixels' sides lie on the image's frame."""
        y, x = np.divmod(self.starts, self.width)
        rows = (y[:-1] == 0).astype(np.int32) + (y[:-1] == self.height - 1)
        return np.asarray(rows * np.diff(self.starts) + (x[:-1] == 0) + (x[1:] == 0))

    def pieces(self, diagonal: bool = True) -> "Runs":
        """With a label for each connected piece of each region, from 1 in reading order."""
        return self._replace(labels=_connect(self, int(diagonal)))

    def first_runs(self) -> Int64_1D:
        """Of `pieces`: the first run of piece 1, of piece 2, and so on."""
        return np.flatnonzero(np.diff(np.maximum.accumulate(self.labels), prepend=0))

    def largest_first(self) -> "Runs":
        """With the labels numbered from 1 by falling area, and none unused."""
        areas = self.areas()
        table = np.zeros(len(areas), np.int32)
        table[1 + np.argsort(-areas[1:], kind="stable")] = np.arange(1, len(areas))
        return self.relabelled(table)

    def up_to(self, last_label: int) -> "Runs":
        """With higher labels as background."""
        return self._replace(labels=np.where(self.labels <= last_label, self.labels, 0))


class Extents(NamedTuple):
    """Row 0 describes label 1."""

    areas: Int64_1D
    boxes: Float64_2D
    centroids: Float64_2D


def extents(runs: Runs) -> Extents:
    """Of regions whose labels run from 1 with none unused."""
    areas = runs.areas()[1:]
    sums, least, most = np.hsplit(_coordinate_sums_and_bounds(runs, len(areas)), 3)
    return Extents(areas, np.hstack([least, most - least + 1]), sums / areas[:, None])


def mean_colours(runs: Runs, image: Pixels) -> Float64_2D:
    """Red, green and blue of label 1, label 2, and so on. All three are equal in a grey image."""
    areas = runs.areas()[1:, None]
    return _colour_sums(runs, image.reshape(runs.width * runs.height, -1), len(areas)) / np.maximum(areas, 1)


def holes_filled(mask: Runs, max_area_px: float) -> Runs:
    """A mask of 0 and 1, with the small pieces of background that don't reach the frame filled in."""
    gaps = mask._replace(labels=(mask.labels == 0).astype(np.int32)).pieces(diagonal=False)
    filled = gaps.areas() <= max_area_px
    filled[gaps.labels[gaps.frame_lengths() > 0]] = False
    filled[0] = True
    return gaps.relabelled(filled)


@borrowing
def root(parents: Int32_1D, node: int) -> int:
    """The node that stands for a set, in a union-find forest. Halves the path on the way."""
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node


@borrowing
def join(parents: Int32_1D, first_root: int, second_root: int) -> tuple[int, int]:
    """Gives the root that stays and the one that goes. The lower stays, so a parent always comes before its child."""
    kept, gone = min(first_root, second_root), max(first_root, second_root)
    parents[gone] = kept
    return kept, gone


@kernel
def _connect(runs: Runs, reach: int) -> Int32_1D:
    starts, labels, width, _ = runs
    parents = np.empty(len(labels), np.int32)
    above = row_start = 0
    for run in range(len(labels)):
        parents[run] = run
        if starts[run] == row_start + width:
            row_start += width
        if labels[run] == 0:
            continue
        if starts[run] > row_start and labels[run - 1] == labels[run]:
            parents[run] = parents[run - 1]
        low = max(starts[run] - reach, row_start) - width
        high = min(starts[run + 1] + reach, row_start + width) - width
        while starts[above + 1] <= low:
            above += 1
        other = above
        while starts[other] < high:
            if labels[other] == labels[run]:
                join(parents, root(parents, other), root(parents, run))
            other += 1

    count = 0
    for run in range(len(labels)):  # parents come first, so theirs are piece numbers already
        if labels[run] == 0:
            parents[run] = 0
        elif parents[run] == run:
            count += 1
            parents[run] = count
        else:
            parents[run] = parents[parents[run]]
    return parents


@kernel
def _areas(runs: Runs, count: int) -> Int64_1D:
    areas = np.zeros(count + 1, np.int64)
    for run in range(len(runs.labels)):
        areas[runs.labels[run]] += runs.starts[run + 1] - runs.starts[run]
    return areas


@kernel
def _coordinate_sums_and_bounds(runs: Runs, count: int) -> Float64_2D:
    """For each region, the sum, the least and the most of x and y."""
    table = np.zeros((count, 6), np.float64)
    for region in range(count):
        table[region, 2], table[region, 3] = runs.width, runs.height
    for run in range(len(runs.labels)):
        if runs.labels[run]:
            row = table[runs.labels[run] - 1]
            y, x = divmod(runs.starts[run], runs.width)
            length = runs.starts[run + 1] - runs.starts[run]
            row[0] += length * (x + (length - 1) / 2)
            row[1] += length * y
            row[2], row[3] = min(row[2], x), min(row[3], y)
            row[4], row[5] = max(row[4], x + length - 1), y
    return table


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
