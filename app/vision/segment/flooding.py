"""Watersheds of a relief: by flooding from markers (Meyer, 1992), or by rain that runs to deep enough minima.

A minimum's depth is its dynamics (Grimaud, 1992): how far the water rises before it spills into a deeper basin.
"""

import numpy as np

from app.vision.core.arrays import Float32_1D, Int8_2D, Int32_1D, Int32_2D, Uint16_2D
from app.vision.core.kernel import borrowing, kernel
from app.vision.core.regions import Runs, join, root
from app.vision.segment.adjacency import Graph, flatten, region_graph, single_nodes, touching_pixels

DRY = 2**16 - 1
"""The height of ground that is never flooded, and so stays background."""

_NOWHERE = 4  # the middle of the nine ways, which run in reading order from up and left


def flooded(relief: Uint16_2D, markers: Runs) -> Int32_2D:
    """Each pixel gets the label of the marker whose water reaches it first."""
    labels = markers.painted()
    _flood(relief, markers, labels)
    return labels


def basins(relief: Uint16_2D, min_depth: float, min_depth_share: float = 0) -> Runs:
    """Those at least `min_depth` deep, and at least a share of their floor's depth below `DRY`; the rest join them."""
    labels, floors = _catchments(relief, _downhill(relief))
    here, there = touching_pixels(labels)
    passes = np.maximum(relief.take(here), relief.take(there))
    is_wet = passes < DRY
    graph = region_graph(labels.take(here[is_wet]), labels.take(there[is_wet]), passes[is_wet])
    parents = single_nodes(len(floors))
    _merge_shallow(graph, parents, floors, float(min_depth), float(min_depth_share))
    flatten(parents)
    return Runs.of(labels).relabelled(parents)


@kernel
def _downhill(relief: Uint16_2D) -> Int8_2D:
    """The way that rain runs off each pixel: the steepest, and on the flat towards the top left."""
    height, width = relief.shape
    ways = np.full((height, width), _NOWHERE, np.int8)
    steepest = np.empty(width, np.float32)
    for y in range(height):
        steepest.fill(0)
        for way in range(9):
            down, right = way // 3 - 1, way % 3 - 1
            if way != _NOWHERE and 0 <= y + down < height:
                tilt, per_px = np.float32(0.01 * (way < _NOWHERE)), np.float32((down * down + right * right) ** -0.5)
                first, last = max(0, -right), width - max(0, right)
                here, there = relief[y, first:last], relief[y + down, first + right : last + right]
                best, best_ways = steepest[first:last], ways[y, first:last]
                for x in range(len(here)):
                    slope = (np.float32(here[x]) - np.float32(there[x]) + tilt) * per_px
                    best_ways[x] = np.int8(way) if slope > best[x] else best_ways[x]
                    best[x] = max(slope, best[x])
    return ways


@kernel
def _catchments(relief: Uint16_2D, way_image: Int8_2D) -> tuple[Int32_2D, Float32_1D]:
    """Label each pixel by the pit that its rain runs to, and give the pits' heights. Unlike a flood, it stays local."""
    heights, ways = relief.ravel(), way_image.ravel()
    steps = np.array([(way // 3 - 1) * relief.shape[1] + way % 3 - 1 for way in range(9)])
    labels, floors = np.zeros(len(heights), np.int32), [np.float32(DRY)]
    for start in range(len(heights)):
        if heights[start] == DRY or labels[start]:
            continue
        end = start
        while not labels[end] and ways[end] != _NOWHERE:
            end += steps[ways[end]]
        if not labels[end]:
            labels[end] = len(floors)
            floors.append(np.float32(heights[end]))
        pixel = start
        while pixel != end:
            labels[pixel] = labels[end]
            pixel += steps[ways[pixel]]
    return labels.reshape(relief.shape), np.array(floors)


@kernel
def _merge_shallow(
    graph: Graph, parents: Int32_1D, floors: Float32_1D, min_depth: float, min_depth_share: float
) -> None:
    for border in range(len(graph.first)):
        first, second = root(parents, graph.first[border]), root(parents, graph.second[border])
        floor = max(floors[first], floors[second])
        if first != second and graph.strength[border] - floor < max(min_depth, min_depth_share * (DRY - floor)):
            kept, gone = join(parents, first, second)
            floors[kept] = min(floors[kept], floors[gone])


@kernel
def _flood(relief: Uint16_2D, markers: Runs, label_image: Int32_2D) -> None:
    """Each height has a queue, first in first out so that plateaus are shared fairly, linked through `behind`."""
    heights, labels, width = relief.ravel(), label_image.ravel(), relief.shape[1]
    fronts, backs = np.full(DRY + 1, -1, np.int32), np.empty(DRY + 1, np.int32)
    behind = np.empty(len(labels), np.int32)
    for run in range(len(markers.labels)):
        if markers.labels[run]:
            for pixel in range(markers.starts[run], markers.starts[run + 1]):
                _enqueue(fronts, backs, behind, pixel, heights[pixel])
    for level in range(DRY):
        pixel = fronts[level]
        while pixel >= 0:
            x = np.uint32(pixel) % np.uint32(width)
            for near in (pixel - width, pixel - (x > 0), pixel + (x < width - 1), pixel + width):
                if 0 <= near < len(labels) and labels[near] == 0 and heights[near] != DRY:
                    labels[near] = labels[pixel]
                    _enqueue(fronts, backs, behind, near, max(level, heights[near]))
            pixel = behind[pixel]


@borrowing
def _enqueue(fronts: Int32_1D, backs: Int32_1D, behind: Int32_1D, pixel: int, level: int) -> None:
    if fronts[level] < 0:
        fronts[level] = pixel
    else:
        behind[backs[level]] = pixel
    backs[level], behind[pixel] = pixel, -1
