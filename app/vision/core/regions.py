"""The regions of a label image: numbering them, and finding their connected pieces.

Everything works on runs of equal pixels, so after one pass over the image the cost follows the regions' borders.
"""

from typing import NamedTuple

import numpy as np

from app.vision.core.arrays import Array, Int32_1D, Int64_1D
from app.vision.core.errors import LimitError
from app.vision.core.kernel import borrowing, kernel
from app.vision.core.pixel_lists import decoded, encoded

MOST_RUNS = 30_000_000


class Runs(NamedTuple):
    """A label image as runs of pixels, in reading order, each as long as its row allows. Label 0 is background."""

    starts: Int32_1D
    """Each run's first pixel, as `y * width + x`, and then the number of pixels."""
    labels: Int32_1D
    width: int
    height: int
    highest: int
    """The highest label."""

    @classmethod
    def of(cls, labels: Array) -> "Runs":
        """From a mask, or a label image of any integer type."""
        found = encoded(labels, MOST_RUNS)
        if found is None:
            raise LimitError(
                f"The regions break into over {MOST_RUNS:,} runs of pixels; set `roi`, or blur or shrink the image."
            )
        return cls(found[0], found[1], labels.shape[1], labels.shape[0], found[2])

    def relabelled(self, table: Array) -> "Runs":
        """With `table[label]` for each label, up to the highest."""
        starts, labels = np.empty_like(self.starts), np.empty_like(self.labels)
        count, highest = _relabel(self, table.astype(np.int32, copy=False), starts, labels)
        return Runs(starts[: count + 1], labels[:count], self.width, self.height, highest)

    def painted(self, table: Array | None = None) -> Array:
        """The image of the labels, or of `table[label]`, whose values take one, two or four bytes."""
        table = np.arange(self.highest + 1, dtype=np.int32) if table is None else table
        return decoded(self.starts, self.labels, table).reshape(self.height, self.width)

    def areas(self) -> Int64_1D:
        """The number of pixels with each label, from 0 to the highest."""
        areas = np.zeros(self.highest + 1, np.int64)
        _add_lengths(self, areas)
        return areas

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
        pieces = np.empty_like(self.labels)
        return Runs(self.starts, pieces, self.width, self.height, _connect(self, int(diagonal), pieces))

    def gaps(self) -> "Runs":
        """The same runs, with a label for each piece of the background."""
        return self._replace(labels=(self.labels == 0).astype(np.int32), highest=1).pieces(diagonal=False)

    def largest_first(self, least_px: float = 1, most_px: float | None = None, limit: int | None = None) -> "Runs":
        """With the labels numbered from 1 by falling area. Those outside the bounds or the limit become background."""
        areas = self.areas()
        areas[0] = 0
        wanted = np.flatnonzero((areas >= least_px) & (areas <= (most_px or np.inf)))
        order = wanted[(-areas[wanted]).argsort(kind="stable")[:limit]]
        table = np.zeros(len(areas), np.int32)
        table[order] = np.arange(1, len(order) + 1)
        return self.relabelled(table)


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
def _connect(runs: Runs, reach: int, parents: Int32_1D) -> int:
    """Leaves each run's piece in `parents`, and gives the number of pieces."""
    starts, labels, width = runs.starts, runs.labels, runs.width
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
    return count


@kernel
def _add_lengths(runs: Runs, areas: Int64_1D) -> None:
    for run in range(len(runs.labels)):
        areas[np.uint32(runs.labels[run])] += runs.starts[run + 1] - runs.starts[run]


@kernel
def _relabel(runs: Runs, table: Int32_1D, starts: Int32_1D, labels: Int32_1D) -> tuple[int, int]:
    """Runs side by side that get one label become one. Gives the number left, and the highest label."""
    count = highest = next_row = before = 0
    for run in range(len(runs.labels)):
        start, label = runs.starts[run], table[np.uint32(runs.labels[run])]
        starts[np.uint64(count)], labels[np.uint64(count)] = start, label
        count += (start == next_row) | (label != before)
        highest, next_row, before = max(highest, label), next_row + runs.width * (start == next_row), label
    starts[count] = runs.starts[-1]
    return count, highest
