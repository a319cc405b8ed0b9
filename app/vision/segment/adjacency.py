"""The region adjacency graph. Its nodes start as pixels or as a label image's regions, and merge in a forest."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from app.vision.core.arrays import Array, Float32_1D, Float32_3D, Int32_1D, Int32_2D, Int64_1D
from app.vision.core.kernel import kernel
from app.vision.core.regions import Runs, join, root
from app.vision.segment.scale import Scales, squared_distance, without_specks

_STEPS_PER_LEVEL = 16
_LEVELS = 512  # more than the diagonal of the colour cube
_ONWARD = np.array([(1, 0), (0, 1), (1, 1), (-1, 1)])  # x and y to the neighbours that come after a pixel


class Graph(NamedTuple):
    """Pairs of nodes that touch, and how strong the border between them is. The weakest border comes first."""

    first: Int32_1D
    second: Int32_1D
    strength: Float32_1D


class Borders(NamedTuple):
    """Each pair of regions that touch, once, with sums that stay right when two borders become one."""

    ends: Int32_2D
    lengths: Float32_1D
    totals: Float32_1D
    """Of the edge strength along each."""


def borders_between(labels: Int32_2D, edge_strength: Float32_1D) -> Borders:
    here, there = touching_pixels(labels)
    first, second, count = labels.take(here), labels.take(there), np.int64(labels.max() + 1)
    pairs, border = np.unique(np.minimum(first, second) * count + np.maximum(first, second), return_inverse=True)
    totals = np.bincount(border, np.maximum(edge_strength[here], edge_strength[there]))
    ends = np.column_stack(np.divmod(pairs, count)).astype(np.int32)
    return Borders(ends, np.bincount(border).astype(np.float32), totals.astype(np.float32))


def touching_pixels(labels: Int32_2D) -> tuple[Int64_1D, Int64_1D]:
    """The flat indices of each two pixels that share a side but not a label."""
    flat, width = labels.ravel(), labels.shape[1]
    differs = flat[:-1] != flat[1:]
    differs[width - 1 :: width] = False
    left, upper = np.flatnonzero(differs), np.flatnonzero(flat[:-width] != flat[width:])
    return np.concatenate([left, upper]), np.concatenate([left + 1, upper + width])


def region_graph(first: Array, second: Array, strength: Array) -> Graph:
    order = np.argsort(strength, kind="stable")
    return Graph(first[order], second[order], strength[order].astype(np.float32))


def single_nodes(count: int) -> Int32_1D:
    """A forest in which nothing has merged: each node is its own parent."""
    return np.arange(count, dtype=np.int32)


def finished(scales: Scales, graph: Graph, parents: Int32_1D, min_area_px: float) -> Runs:
    """From a forest of `scales.small`'s pixels to regions at full size, of which none is small.

    Slivers go too, however long: shrinking and blurring leave one along each sharp edge.
    """
    flatten(parents)
    labels = parents.reshape(scales.small.shape[:2])
    if min_area_px > 1:
        sizes = np.bincount(parents, minlength=len(parents)) * _has_inside(labels)
        _absorb_small(graph, parents, sizes, min_area_px / scales.shrinkage)
        flatten(parents)
    return without_specks(scales.enlarged(labels + 1), min_area_px)


def _has_inside(labels: Int32_2D) -> Array:
    """For each node, whether it labels a pixel and all eight round it."""
    values = labels.astype(np.float32)  # exact, since there are under 2**24 nodes
    is_inside = cv2.morphologyEx(values, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) == 0
    return np.bincount(labels[is_inside], minlength=labels.size) > 0


@kernel
def pixel_graph(colours: Float32_3D, diagonal: bool) -> Graph:
    """Each pixel with its four or eight neighbours, counting-sorted by the distance between their colours."""
    height, width = colours.shape[:2]
    ways = 4 if diagonal else 2
    keys = np.empty((ways, height, width), np.uint16)
    places = np.zeros(_LEVELS * _STEPS_PER_LEVEL, np.int64)
    for way in range(ways):
        right, down = _ONWARD[way, 0], _ONWARD[way, 1]
        for y in range(height - down):
            for x in range(max(0, -right), width - max(0, right)):
                key = int(math.sqrt(squared_distance(colours, y, x, colours, y + down, x + right)) * _STEPS_PER_LEVEL)
                keys[way, y, x] = key
                places[key + 1] += 1
    for key in range(1, len(places)):
        places[key] += places[key - 1]

    first, second = np.empty(places[-1], np.int32), np.empty(places[-1], np.int32)
    strength = np.empty(places[-1], np.float32)
    for y in range(height):
        for way in range(ways):
            right, down = _ONWARD[way, 0], _ONWARD[way, 1]
            if y + down < height:
                for x in range(max(0, -right), width - max(0, right)):
                    key = keys[way, y, x]
                    place = places[key]
                    places[key] += 1
                    first[place], second[place] = y * width + x, (y + down) * width + x + right
                    strength[place] = key / _STEPS_PER_LEVEL
    return Graph(first, second, strength)


@kernel
def flatten(parents: Int32_1D) -> None:
    """Make each node's parent its root."""
    for node in range(len(parents)):
        parents[node] = parents[parents[node]]


@kernel
def _absorb_small(graph: Graph, parents: Int32_1D, sizes: Int64_1D, least_size: float) -> None:
    for border in range(len(graph.first)):
        if parents[graph.first[border]] != parents[graph.second[border]]:
            first, second = root(parents, graph.first[border]), root(parents, graph.second[border])
            if first != second and min(sizes[first], sizes[second]) < least_size:
                kept, gone = join(parents, first, second)
                sizes[kept] += sizes[gone]
