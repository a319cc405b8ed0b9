"""The general segmenter: superpixels, merged two at a time for as long as the cheapest merger is cheap enough.

The scheme is that of Ren and Shakhnarovich, "Image segmentation by cascaded region agglomeration" (2013), with one
fixed cost in place of their learned cascade. Its weights were chosen on 25 photos of BSDS500 (Arbeláez et al., 2011).
"""

import math
from typing import NamedTuple

import numpy as np
from pydantic import Field

from app.vision.core.arrays import Float32_1D, Float32_2D, Int32_1D, Pixels
from app.vision.core.images import as_grey
from app.vision.core.kernel import borrowing, kernel
from app.vision.core.regions import join
from app.vision.segment.adjacency import Borders, borders_between, flatten, single_nodes
from app.vision.segment.cues import edge_strength, grain, histograms
from app.vision.segment.result import Segmentation, SegmentOptions
from app.vision.segment.scale import Scales, without_specks
from app.vision.segment.slic import lab_planes, superpixels

_WORKING_MEGAPIXELS = 0.04
_SUPERPIXELS, _SUPERPIXEL_PX = 800, 49
_USUAL_LEAST_SHARE = 2.5 / _SUPERPIXELS
_USUAL_COST, _COST_RANGE = -0.45, 8


class RegionsOptions(SegmentOptions):
    coarseness: float = Field(0.5, ge=0, le=1)
    """Raise it for fewer, larger regions; lower it to keep small objects."""


class _Regions(NamedTuple):
    shares: Float32_1D
    """Of the image's area."""
    counts: Float32_2D
    side_px: float
    least_share: float
    highest_cost: float


def segment_regions(image: Pixels, options: RegionsOptions) -> Segmentation:
    """The segmenter to use when you don't know which: it weighs colour, texture and edges much as people do."""
    scales = Scales(image, _WORKING_MEGAPIXELS)
    lab = lab_planes(scales.small)
    count = min(max(lab[0].size // _SUPERPIXEL_PX, _SUPERPIXELS // 2), _SUPERPIXELS)
    labels = superpixels(lab, count, compactness=10, iterations=4)
    detail = Scales(scales.levels[:3][-1], 4 * _WORKING_MEGAPIXELS).small
    graininess = grain(as_grey(detail), *labels.shape[::-1])

    regions = _Regions(
        shares=np.bincount(labels.ravel()).astype(np.float32) / labels.size,
        counts=histograms(labels, lab, graininess) / labels.size,
        side_px=math.sqrt(labels.size),
        least_share=_USUAL_LEAST_SHARE * min(2 * options.coarseness, 1) ** 2,
        highest_cost=_USUAL_COST + _COST_RANGE * (options.coarseness - 0.5),
    )
    parents = single_nodes(len(regions.shares))
    _merge_cheapest(borders_between(labels, edge_strength(lab, graininess)), regions, parents)
    flatten(parents)
    runs = without_specks(
        scales.enlarged(parents.take(labels)), max(regions.least_share, 0.25 / _SUPERPIXELS) * scales.area_px
    )
    return Segmentation.of(runs.largest_first(), image, options)


@borrowing
def _cost(borders: Borders, border: int, regions: _Regions) -> float:
    """It rises with the histograms' chi-squared, the edge and the regions' size, and falls with the border's length."""
    shares, counts, side_px, least_share, highest_cost = regions
    first, second = borders.ends[border, 0], borders.ends[border, 1]
    unlikeness = np.float32(0)
    for at in range(counts.shape[1]):
        here, there = counts[first, at] / shares[first], counts[second, at] / shares[second]
        unlikeness += (here - there) * (here - there) / (here + there + np.float32(1e-6))
    size = shares[first] * shares[second] / (shares[first] + shares[second])
    edge = borders.totals[border] / borders.lengths[border]
    contact = borders.lengths[border] / (side_px * math.sqrt(size))
    cost = math.log(unlikeness / 2 + 0.05) + 1.3 * math.log(edge + 0.1) + 0.3 * math.log(size) - 0.4 * math.log(contact)
    if cost > highest_cost and min(shares[first], shares[second]) < least_share:
        return highest_cost - 0.1 / (1 + cost - highest_cost)  # scraps merge last, each with its likest neighbour
    return cost


@borrowing
def _drop(borders: Borders, costs: Float32_1D, border: int, last: int) -> None:
    """Overwrite a border with the last one."""
    borders.ends[border, 0], borders.ends[border, 1] = borders.ends[last, 0], borders.ends[last, 1]
    borders.lengths[border], borders.totals[border] = borders.lengths[last], borders.totals[last]
    costs[border] = costs[last]


@borrowing
def _position_of_least(costs: Float32_1D, count: int) -> int:
    """Each cost, in fixed point, is packed above its position, so that the loop vectorises."""
    least = np.int64(2**62)
    for position in range(count):
        least = min(least, np.int64(np.int32(costs[position] * np.float32(2**24))) << 32 | position)
    return int(least & 0xFFFFFFFF)


@kernel
def _merge_cheapest(borders: Borders, regions: _Regions, parents: Int32_1D) -> None:
    """There are only a few thousand borders, so each merger simply looks through them all."""
    shares, counts = regions.shares, regions.counts
    ends, remaining = borders.ends, len(borders.ends)
    costs = np.empty(remaining, np.float32)
    for border in range(remaining):
        costs[border] = _cost(borders, border, regions)
    border_with = np.full(len(parents), -1, np.int32)
    neighbours = np.empty(len(parents), np.int32)
    while remaining:
        cheapest = _position_of_least(costs, remaining)
        if costs[cheapest] > regions.highest_cost:
            return
        kept, gone = join(parents, ends[cheapest, 0], ends[cheapest, 1])
        shares[kept] += shares[gone]
        for at in range(counts.shape[1]):
            counts[kept, at] += counts[gone, at]
        remaining -= 1
        _drop(borders, costs, cheapest, remaining)

        border = found = 0
        while border < remaining:
            first, second = ends[border, 0], ends[border, 1]
            if (first == kept) | (first == gone) | (second == kept) | (second == gone):
                neighbour = second if (first == kept) | (first == gone) else first
                if border_with[neighbour] >= 0:  # it touched both, and its two borders become one
                    borders.lengths[border_with[neighbour]] += borders.lengths[border]
                    borders.totals[border_with[neighbour]] += borders.totals[border]
                    remaining -= 1
                    _drop(borders, costs, border, remaining)
                    continue
                ends[border, 0], ends[border, 1] = kept, neighbour
                border_with[neighbour], neighbours[found] = border, neighbour
                found += 1
            border += 1
        for neighbour in neighbours[:found]:
            costs[border_with[neighbour]] = _cost(borders, border_with[neighbour], regions)
            border_with[neighbour] = -1
