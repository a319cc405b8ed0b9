"""Regions from edges: Canny's edges are linked into chains, and each loose end is joined to an edge ahead of it."""

import cv2
import numpy as np
from pydantic import Field

from app.vision.core.arrays import Int32_1D, Int32_2D, Pixels, Uint8_2D, Uint8_3D
from app.vision.core.edges import Contrast, canny, link
from app.vision.core.images import as_grey
from app.vision.core.kernel import kernel
from app.vision.core.regions import Runs, extents
from app.vision.segment.adjacency import Graph, finished, region_graph, single_nodes, touching_pixels
from app.vision.segment.result import Segmentation, SegmentOptions
from app.vision.segment.scale import MinArea, Scales, WorkingMegapixels

_STRIDE_PX = 6  # along a chain, to find which way it points
_EDGE, _END = 1, 2
_MIN_AREA_SHARE = 0.0005


class EdgeLinkOptions(SegmentOptions):
    contrast: Contrast = None
    sigma: float = Field(1.4, ge=0, le=10)
    """Blur, in pixels of the working copy; raise it to ignore texture."""
    max_gap: int = Field(12, ge=0, le=50)
    """Longest gap to close, in pixels of the working copy; raise it if regions leak."""
    min_area: MinArea = None
    working_megapixels: WorkingMegapixels = 0.08


def segment_edge_link(image: Pixels, options: EdgeLinkOptions) -> Segmentation:
    """Link edges, close their gaps and return what they enclose. The region with most of the frame is background."""
    scales = Scales(image, options.working_megapixels)
    edges = _closed(canny(as_grey(scales.small), options.sigma, options.contrast).mask, options.max_gap)
    faces = Runs.of(edges == 0).pieces(diagonal=False)
    first_pixels = np.append(0, faces.starts[extents(faces).first_runs]).astype(np.int32)
    nodes = np.where(edges, single_nodes(edges.size).reshape(edges.shape), faces.painted(first_pixels))

    # Each edge pixel is a region of its own, so it is absorbed by the side that it looks like.
    min_area_px = max(2, options.min_area or _MIN_AREA_SHARE * scales.area_px)
    runs = finished(scales, _colour_graph(nodes, scales.small), nodes.ravel(), min_area_px)
    labels = np.arange(runs.highest + 1)
    labels[1 + extents(runs).frame_lengths.argmax()] = 0
    return Segmentation.of(runs.relabelled(labels).largest_first(), image, options)


def _colour_graph(nodes: Int32_2D, rgb: Uint8_3D) -> Graph:
    here, there = touching_pixels(nodes)
    colours = rgb.reshape(-1, 3)
    differences = np.abs(colours.take(here, axis=0).astype(np.int16) - colours.take(there, axis=0))
    return region_graph(nodes.take(here), nodes.take(there), differences @ np.ones(3, np.int16))


def _closed(edges: Uint8_2D, max_gap_px: int) -> Uint8_2D:
    """The longer chains, with a line across each gap."""
    points, starts = link(edges, _STRIDE_PX + 1)
    tips, headings = _tips(points, starts)
    closed = np.zeros_like(edges)
    closed[points[:, 1], points[:, 0]] = _EDGE
    closed[points[starts[:-1], 1], points[starts[:-1], 0]] = _END
    closed[points[starts[1:] - 1, 1], points[starts[1:] - 1, 0]] = _END
    targets = _ahead(closed, tips, headings, max_gap_px)
    return cv2.polylines(closed, list(np.stack([tips, targets], axis=1)), False, (_EDGE,))


def _tips(points: Int32_2D, starts: Int32_1D) -> tuple[Int32_2D, Int32_2D]:
    """Where chains end, or turn back as they do round the end of a drawn line; and which way they point there."""
    lengths, own = np.diff(starts), np.arange(len(points))
    first, last = starts[:-1].repeat(lengths), starts[1:].repeat(lengths) - 1
    before, after = points[np.maximum(own - _STRIDE_PX, first)], points[np.minimum(own + _STRIDE_PX, last)]
    headings = 2 * points - before - after
    is_tip = (own == first) | (own == last) | (np.square(headings).sum(axis=1) > 2 * _STRIDE_PX**2)
    return points[is_tip], headings[is_tip]


@kernel
def _ahead(edges: Uint8_2D, ends: Int32_2D, headings: Int32_2D, reach_px: int) -> Int32_2D:
    """For each tip, the nearest edge or frame within 60 degrees of its heading, or other end; failing that, itself."""
    height, width = edges.shape
    targets = ends.copy()
    for end in range(len(ends)):
        heading_x, heading_y = headings[end, 0], headings[end, 1]
        nearest = (reach_px + 1) ** 2 + 1
        for ring in range(1, reach_px + 2):
            if ring * ring >= nearest:
                break
            for down in range(-ring, ring + 1):
                for right in range(-ring, ring + 1, 1 if abs(down) == ring else 2 * ring):
                    x, y = ends[end, 0] + right, ends[end, 1] + down
                    met = edges[y, x] if 0 <= x < width and 0 <= y < height else _EDGE
                    if not met:
                        continue
                    squared_gap, onward = right * right + down * down, right * heading_x + down * heading_y
                    is_ahead = onward > 0 and 4 * onward * onward >= squared_gap * (heading_x**2 + heading_y**2)
                    is_beside = met == _END and edges[ends[end, 1], ends[end, 0]] == _END
                    if (is_ahead or is_beside) and squared_gap < nearest:
                        nearest, targets[end, 0], targets[end, 1] = squared_gap, x, y
    return targets
