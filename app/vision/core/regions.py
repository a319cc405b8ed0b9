"""The regions of a label image: its connected pieces, and their areas, boxes, centroids and colours.

Everything works on runs of equal pixels, so after one pass over the image the cost follows the regions' borders.
"""

from typing import NamedTuple

import numpy as np

from app.vision.core.arrays import Array, Float64_2D, Int32_1D, Int64_1D, Pixels, Uint8_2D
from app.vision.core.errors import LimitError
from app.vision.core.kernel import borrowing, kernel
from app.vision.core.pixel_lists import places_of, repeated

MOST_RUNS = 30_000_000


class Runs(NamedTuple):
    """A label image as runs of pixels, in reading order, each as long as its row allows. Label 0 is background."""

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
        starts = places_of(begins)
        return cls(starts, flat.take(starts[:-1]).astype(np.int32), width, height)

    @property
    def highest(self) -> int:
        """The highest label."""
        return int(self.labels.max())

    def relabelled(self, table: Array) -> "Runs":
        """With `table[label]` for each label."""
        starts, labels = np.empty_like(self.starts), table.astype(np.int32).take(self.labels)
        count = _join_equal(self._replace(labels=labels), starts)
        return Runs(starts[: count + 1], labels[:count], self.width, self.height)

    def painted(self, table: Array | None = None) -> Array:
        """The image of the labels, or of `table[label]`, whose values take up to four bytes."""
        values = self.labels if table is None else table.take(self.labels)
        return repeated(values, self.starts).reshape(self.height, self.width)

    def areas(self) -> Int64_1D:
        """The number of pixels with each label, from 0 to the highest."""
        return _areas(self, self.highest)

    def maxima(self, values: Array) -> Array:
        """The greatest under each label, from 0 to the highest, of an image of values that are not negative."""
        maxima = np.zeros(self.highest + 1, values.dtype)
        np.maximum.at(maxima, self.labels, np.maximum.reduceat(values.ravel(), self.starts[:-1]))
        return maxima

    def labels_under(self, marks: "Runs") -> Int32_1D:
        """At the first pixel of each run of `marks` that is not background."""
        return self.labels[self.starts.searchsorted(marks.starts[:-1][marks.labels > 0], side="right") - 1]

    def pieces(self, diagonal: bool = True) -> "Runs":
        """With a label for each connected piece of each region, from 1 in reading order."""
        return self._replace(labels=_connect(self, int(diagonal)))

    def gaps(self) -> "Runs":
        """The same runs, with a label for each piece of the background."""
        return self._replace(labels=(self.labels == 0).astype(np.int32)).pieces(diagonal=False)

    def largest_first(self, least_px: float = 1, most_px: float | None = None, limit: int | None = None) -> "Runs":
        """With the labels numbered from 1 by falling area. Those outside the bounds or the limit become background."""
        areas = self.areas()
        areas[0] = 0
        wanted = np.flatnonzero((areas >= least_px) & (areas <= (most_px or np.inf)))
        order = wanted[(-areas[wanted]).argsort(kind="stable")[:limit]]
        table = np.zeros(len(areas), np.int32)
        table[order] = np.arange(1, len(order) + 1)
        return self.relabelled(table)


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
def _join_equal(runs: Runs, starts: Int32_1D) -> int:
    """Move the labels of the joined runs to the front, fill `starts` to match, and give their number."""
    count = next_row = before = 0
    for run in range(len(runs.labels)):
        start, label = runs.starts[run], runs.labels[run]
        starts[np.uint64(count)], runs.labels[np.uint64(count)] = start, label
        count += (start == next_row) | (label != before)
        next_row, before = next_row + runs.width * (start == next_row), label
    starts[count] = runs.starts[-1]
    return count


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
