"""Merging regions for as long as they stay homogeneous: from single pixels, or from the leaves of a quadtree.

Region merging follows Brice and Fennema (1970), but takes the weakest borders first, as Nock and Nielsen (2004) do.
Split-and-merge follows Horowitz and Pavlidis (1976); the quadtree is built from its leaves, so each pixel is read once.
"""

from typing import Literal, get_args

import numpy as np
from pydantic import Field

from app.vision.core.arrays import Float32_1D, Float32_2D, Int32_1D, Pixels, Uint8_3D
from app.vision.core.kernel import borrowing, kernel
from app.vision.core.regions import join, root
from app.vision.segment.adjacency import Graph, finished, pixel_graph, single_nodes
from app.vision.segment.result import Segmentation, SegmentOptions
from app.vision.segment.scale import MinArea, Scales, WorkingMegapixels

Test = Literal["mean", "deviation", "range"]
_MEAN_TEST, _DEVIATION_TEST, _RANGE_TEST = range(3)
_USUAL_TOLERANCE = {"mean": 28, "deviation": 20, "range": 80}
_MIN_AREA_SHARE = 0.001

# A region's statistics are a row: its size, then each of these for red, green and blue.
_SIZE, _MEAN, _VARIANCE, _LEAST, _MOST, _COLUMNS = 0, 1, 4, 7, 10, 13


class MergeOptions(SegmentOptions):
    test: Test = "mean"
    """What must stay within `tolerance` in each channel: the difference of two regions' means, the standard deviation
    of each about their joint mean, or the range from their lowest value to their highest."""
    tolerance: float | None = Field(None, ge=0, le=255)
    """In grey levels; raise it for fewer, larger regions. By default 28 for mean, 20 for deviation and 80 for range."""
    min_area: MinArea = None
    working_megapixels: WorkingMegapixels = 0.08


def segment_region_merge(image: Pixels, options: MergeOptions) -> Segmentation:
    """Region merging, from the bottom up: every pixel starts alone, and neighbours merge while they pass a test."""
    return _merged(image, options, from_quadtree=False)


def segment_split_merge(image: Pixels, options: MergeOptions) -> Segmentation:
    """Split and merge: squares are quartered until they pass a test, then neighbours merge while they still do."""
    return _merged(image, options, from_quadtree=True)


def _merged(image: Pixels, options: MergeOptions, from_quadtree: bool) -> Segmentation:
    scales = Scales(image, options.working_megapixels)
    height, width = scales.small.shape[:2]
    test = get_args(Test).index(options.test)
    tolerance = float(_USUAL_TOLERANCE[options.test] if options.tolerance is None else options.tolerance)
    statistics, parents = _pixel_statistics(scales.small), single_nodes(width * height)
    if from_quadtree:
        _join_quadrants(width, height, parents, statistics, test, tolerance)
    graph = pixel_graph(scales.small.astype(np.float32), False)
    _merge_alike(graph, parents, statistics, test, tolerance)
    runs = finished(scales, graph, parents, options.min_area or _MIN_AREA_SHARE * scales.area_px)
    return Segmentation.of(runs.largest_first(), image, options)


@kernel
def _pixel_statistics(image: Uint8_3D) -> Float32_2D:
    colours = image.reshape(-1, 3)
    statistics = np.zeros((len(colours), _COLUMNS), np.float32)
    for pixel in range(len(colours)):
        statistics[pixel, _SIZE] = 1
        for channel in range(3):
            for column in (_MEAN, _LEAST, _MOST):
                statistics[pixel, column + channel] = colours[pixel, channel]
    return statistics


@borrowing
def _passes(first: Float32_1D, second: Float32_1D, test: int, tolerance: float) -> bool:
    second_share = second[_SIZE] / (first[_SIZE] + second[_SIZE])
    for channel in range(3):
        gap = abs(first[_MEAN + channel] - second[_MEAN + channel])
        if test == _DEVIATION_TEST:  # each part on its own: in the joint variance, a large region hides a small one
            first_variance = first[_VARIANCE + channel] + (gap * second_share) ** 2
            gap = max(first_variance, second[_VARIANCE + channel] + (gap - gap * second_share) ** 2) ** 0.5
        elif test == _RANGE_TEST:
            least = min(first[_LEAST + channel], second[_LEAST + channel])
            gap = max(first[_MOST + channel], second[_MOST + channel]) - least
        if gap > tolerance:
            return False
    return True


@borrowing
def _include(kept: Float32_1D, gone: Float32_1D) -> None:
    kept[_SIZE] += gone[_SIZE]
    share = gone[_SIZE] / kept[_SIZE]
    for channel in range(3):
        gap = gone[_MEAN + channel] - kept[_MEAN + channel]
        kept[_MEAN + channel] += share * gap
        variance = kept[_VARIANCE + channel]
        kept[_VARIANCE + channel] += share * (gone[_VARIANCE + channel] - variance + (gap - share * gap) * gap)
        kept[_LEAST + channel] = min(kept[_LEAST + channel], gone[_LEAST + channel])
        kept[_MOST + channel] = max(kept[_MOST + channel], gone[_MOST + channel])


@kernel
def _merge_alike(graph: Graph, parents: Int32_1D, statistics: Float32_2D, test: int, tolerance: float) -> None:
    for border in range(len(graph.first)):
        first, second = root(parents, graph.first[border]), root(parents, graph.second[border])
        if first != second and _passes(statistics[first], statistics[second], test, tolerance):
            kept, gone = join(parents, first, second)
            _include(statistics[kept], statistics[gone])


@kernel
def _join_quadrants(
    width: int, height: int, parents: Int32_1D, statistics: Float32_2D, test: int, tolerance: float
) -> None:
    """A square stays whole if its quadrants did and together pass the test. Its top-left pixel stands for it."""
    quadrants, joint = np.empty(4, np.int32), np.empty(_COLUMNS, np.float32)
    side = 1
    while side < max(width, height):
        for top in range(0, height, 2 * side):
            for left in range(0, width, 2 * side):
                count = 0
                for quadrant in range(4):
                    x, y = left + side * (quadrant & 1), top + side * (quadrant >> 1)
                    if x >= width or y >= height:
                        continue
                    own = statistics[y * width + x]
                    is_whole = own[_SIZE] == min(side, width - x) * min(side, height - y)
                    if not is_whole or (count and not _passes(joint, own, test, tolerance)):
                        break
                    if count:
                        _include(joint, own)
                    else:
                        for column in range(_COLUMNS):
                            joint[column] = own[column]
                    quadrants[count] = y * width + x
                    count += 1
                else:
                    for quadrant in range(1, count):
                        join(parents, quadrants[0], quadrants[quadrant])
                    for column in range(_COLUMNS):
                        statistics[quadrants[0], column] = joint[column]
        side *= 2
