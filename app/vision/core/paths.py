"""Many outlines or chains in one array, and simplifying them (Douglas and Peucker, 1973)."""

from collections.abc import Iterable, Sequence, Sized
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
from typing_extensions import TypedDict

from app.vision.core.arrays import Array, Bool_1D, Float32_2D, Int32_1D
from app.vision.core.geometry import Point
from app.vision.core.kernel import borrowing, kernel
from app.vision.core.table import Lists, named

_DEEPEST = 48  # a stretch that was split so often is split in its middle, or a comb would take quadratic time


class Vertex(TypedDict):
    """A point of an outline or a chain."""

    x: int
    y: int


def starts_of(lists: Iterable[Sized]) -> Int32_1D:
    """Where each would start if they were joined, and then where the last would end."""
    return np.fromiter(accumulate(map(len, lists), initial=0), np.int32)


class Paths(NamedTuple):
    """Path `i` is `points[starts[i] : starts[i + 1]]`: rows of x and y, at least one."""

    points: Array
    starts: Int32_1D

    @classmethod
    def of(cls, paths: Sequence[Array]) -> "Paths":
        points = np.concatenate(paths) if paths else np.empty((0, 2), np.int32)
        return cls(points, starts_of(paths))

    @property
    def sizes(self) -> Int32_1D:
        return self.starts[1:] - self.starts[:-1]

    def split(self) -> list[Array]:
        return [self.points[start:end] for start, end in pairwise(self.starts.tolist())]

    def chosen(self, paths: Array) -> "Paths":
        sizes, starts = self.sizes[paths], np.zeros(len(paths) + 1, np.int32)
        sizes.cumsum(out=starts[1:])
        rows = np.arange(starts[-1]) + (self.starts[paths] - starts[:-1]).repeat(sizes)
        return Paths(self.points.take(rows, axis=0), starts)

    def successors(self) -> Array:
        """For each point, the row of the next one round its path."""
        rows = np.arange(1, len(self.points) + 1)
        rows[self.starts[1:] - 1] = self.starts[:-1]
        return rows

    def steps(self) -> Array:
        """From each point to the next."""
        return np.asarray(self.points.take(self.successors(), axis=0) - self.points)

    def sums(self, values: Array) -> Array:
        """For each path, of a value for each point."""
        return np.add.reduceat(values, self.starts[:-1])

    def perimeters(self) -> Array:
        return self.sums(np.hypot(*self.steps().T))

    def simplified(self, tolerance_px: float, closed: Bool_1D | bool = True, least_points: int = 0) -> "Paths":
        """With no point further than `tolerance_px` from its path. One that would get too few points stays whole."""
        if not tolerance_px:
            return self
        is_kept, starts = np.zeros(len(self.points), np.bool), self.starts.copy()
        are_closed = np.full(len(starts) - 1, closed)
        _simplify(self.points.astype(np.float32), starts, are_closed, float(tolerance_px), least_points, is_kept)
        return Paths(self.points.compress(is_kept, axis=0), starts)

    def column(self, origin: Point) -> Lists:
        """For a table, in the whole image's coordinates."""
        return Lists(named("xy", self.points + origin.pixel), self.starts)


@kernel
def _simplify(
    points: Float32_2D, starts: Int32_1D, are_closed: Bool_1D, tolerance: float, least_points: int, is_kept: Bool_1D
) -> None:
    """Marks the points to keep, and moves `starts` to count only those."""
    waiting = np.empty((2 * _DEEPEST, 3), np.int64)
    start = 0
    for path in range(len(are_closed)):
        end = starts[path + 1]
        own, kept, size = points[start:end], is_kept[start:end], end - start
        first, last, count = 0, size - 1, 0
        if are_closed[path]:  # its two furthest points are surely corners
            first = _furthest(own, 0, size)[0]
            last = _furthest(own, first, first + size)[0]
            count = _push(waiting, count, last, first + size, 0)
        count = _push(waiting, count, first, last, 0)
        kept[first % size] = kept[last % size] = True
        while count:
            count -= 1
            first, last, depth = waiting[count, 0], waiting[count, 1], waiting[count, 2]
            middle, squared_distance = _furthest(own, first, last)
            if squared_distance > tolerance**2:
                middle = middle if depth < _DEEPEST else (first + last) // 2
                kept[_wrapped(middle, size)] = True
                count = _push(waiting, _push(waiting, count, first, middle, depth + 1), middle, last, depth + 1)
        for point in range(size):
            count += kept[point]
        if count < least_points:
            count = size
            kept.fill(True)
        starts[path + 1], start = starts[path] + count, end


@borrowing
def _push(waiting: Array, count: int, first: int, last: int, depth: int) -> int:
    waiting[count, 0], waiting[count, 1], waiting[count, 2] = first, last, depth
    return count + (last - first > 1)


@borrowing
def _wrapped(position: int, size: int) -> np.uint64:
    return np.uint64(position - size if position >= size else position)


@borrowing
def _furthest(points: Float32_2D, first: int, last: int) -> tuple[int, float]:
    """The point between two that is furthest from the segment that joins them, and the square of that distance."""
    start, end = _wrapped(first, len(points)), _wrapped(last, len(points))
    x, y = np.float64(points[start, 0]), np.float64(points[start, 1])
    dx, dy = points[end, 0] - x, points[end, 1] - y
    reach = dx * dx + dy * dy
    dx = dx if reach else 1.0
    furthest, most = first, 0.0
    for position in range(first + 1, last):
        point = _wrapped(position, len(points))
        right, down = points[point, 0] - x, points[point, 1] - y
        along, aside = right * dx + down * dy, right * dy - down * dx
        distance = aside**2 + max(-along, along - reach, 0.0) ** 2
        furthest, most = position if distance > most else furthest, max(distance, most)
    return furthest, most / (dx * dx + dy * dy)
