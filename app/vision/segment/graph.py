"""Felzenszwalb and Huttenlocher, "Efficient graph-based image segmentation" (2004).

We depart from it in working on a shrunken copy, and in absorbing slivers.
"""

import cv2
import numpy as np
from pydantic import Field

from app.vision.core.arrays import Int32_1D, Pixels
from app.vision.core.kernel import kernel
from app.vision.core.regions import join, root
from app.vision.segment.adjacency import Graph, finished, pixel_graph, single_nodes
from app.vision.segment.result import Segmentation, SegmentOptions
from app.vision.segment.scale import MinArea, Scales, WorkingMegapixels

_MIN_AREA_SHARE = 0.005


class GraphOptions(SegmentOptions):
    scale: float = Field(800, ge=0, le=1e6)
    """The paper's k, for the working copy; raise it for fewer, larger regions."""
    sigma: float = Field(0.4, ge=0, le=10)
    """Blur, in pixels of the working copy; raise it for noisy or textured images."""
    min_contrast: float = Field(6, ge=0, le=255)
    """Weaker borders always merge, so that noise doesn't divide a plain area; 0 is the paper's method."""
    min_area: MinArea = None
    working_megapixels: WorkingMegapixels = 0.02


def segment_graph(image: Pixels, options: GraphOptions) -> Segmentation:
    """Felzenszwalb's method: regions merge unless the border between them is stronger than the variation inside."""
    scales = Scales(image, options.working_megapixels)
    colours = scales.small.astype(np.float32)
    graph = pixel_graph(cv2.GaussianBlur(colours, (0, 0), options.sigma) if options.sigma > 0.1 else colours, True)
    parents = single_nodes(colours.size // 3)
    _merge_weak_borders(graph, parents, options.scale, options.min_contrast)
    runs = finished(scales, graph, parents, options.min_area or _MIN_AREA_SHARE * scales.area_px)
    return Segmentation.of(runs.largest_first(), image, options)


@kernel
def _merge_weak_borders(graph: Graph, parents: Int32_1D, scale: float, min_contrast: float) -> None:
    sizes, allowed = np.empty(len(parents), np.int32), np.empty(len(parents), np.float32)
    for node in range(len(parents)):
        sizes[node], allowed[node] = 1, scale
    for border in range(len(graph.first)):
        first, second = root(parents, graph.first[border]), root(parents, graph.second[border])
        if first != second and graph.strength[border] <= max(min_contrast, min(allowed[first], allowed[second])):
            kept, gone = join(parents, first, second)
            sizes[kept] += sizes[gone]
            allowed[kept] = graph.strength[border] + scale / sizes[kept]
