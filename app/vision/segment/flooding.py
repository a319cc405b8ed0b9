"""Watersheds of a relief: by flooding from markers (Meyer, 1992), or by rain that runs to deep enough minima.

A minimum's depth is its dynamics (Grimaud, 1992): how far the water rises before it spills into a deeper basin.
"""

import cv2
import numpy as np

from app.vision.core.arrays import Float32_1D, Int8_2D, Int32_1D, Int32_2D, Uint16_1D, Uint16_2D
from app.vision.core.kernel import borrowing, kernel
from app.vision.core.regions import Runs, join, root
from app.vision.segment.adjacency import Graph, flatten, region_graph, single_nodes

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
    walled = cv2.copyMakeBorder(relief, 1, 1, 1, 1, cv2.BORDER_CONSTANT, value=(DRY,))
    labels, floors = _catchments(relief, _downhill(walled))
    runs = Runs.of(labels)
    passes = np.empty((3, 3 * np.count_nonzero(runs.labels)), np.int32)
    first, second, heights = passes[:, : _list_passes(runs, relief.ravel(), passes)]
    graph = region_graph(first, second, heights.astype(np.uint16))
    parents = single_nodes(len(floors))
    _merge_shallow(graph, parents, floors, float(min_depth), float(min_depth_share))
    flatten(parents)
    return runs.relabelled(parents)


@kernel
def _downhill(walled: Uint16_2D) -> Int8_2D:
    """The way that rain runs off each pixel within the wall: the steepest, and on the flat towards the top left."""
    ways = np.empty((walled.shape[0] - 2, walled.shape[1] - 2), np.int8)
    for y in range(len(ways)):
        above, row, below, own = walled[y], walled[y + 1], walled[y + 2], ways[y]
        for x in range(len(own)):
            here = row[x + 1]
            upper = max(_rank(here, above[x], 0), _rank(here, above[x + 1], 1), _rank(here, above[x + 2], 2))
            level = max(_rank(here, row[x], 3), _rank(here, here, _NOWHERE), _rank(here, row[x + 2], 5))
            lower = max(_rank(here, below[x], 6), _rank(here, below[x + 1], 7), _rank(here, below[x + 2], 8))
            own[x] = 15 - (max(upper, level, lower) & 15)
    return ways


@borrowing
def _rank(here: int, there: int, way: int) -> np.int32:
    """The slope that way, above four bits that name the way and break ties. A diagonal is 17/12 of a side."""
    return np.int32((np.int32(here) - np.int32(there)) * (17 if way % 2 else 12) * 16 + 15 - way)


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
def _list_passes(runs: Runs, heights: Uint16_1D, passes: Int32_2D) -> int:
    """A column for each two runs of unlike basins that share a side: their labels, and the lowest way between them."""
    starts, labels, width = runs.starts, runs.labels, runs.width
    count = above = 0
    for run in range(len(labels)):
        if not labels[run]:
            continue
        start, end = starts[run], starts[run + 1]
        if labels[run - 1] and np.uint32(start) % np.uint32(width):
            passes[0, count], passes[1, count] = labels[run - 1], labels[run]
            passes[2, count] = max(heights[start - 1], heights[start])
            count += 1
        while starts[above + 1] <= start - width:
            above += 1
        other = above
        while starts[other] < end - width:
            if labels[other] and labels[other] != labels[run]:
                lowest = np.uint16(DRY)
                for pixel in range(max(starts[other], start - width), min(starts[other + 1], end - width)):
                    lowest = min(lowest, max(heights[np.uint64(pixel)], heights[np.uint64(pixel + width)]))
                passes[0, count], passes[1, count], passes[2, count] = labels[other], labels[run], lowest
                count += 1
            other += 1
    return count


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
