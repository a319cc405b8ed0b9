"""The detector of Viola and Jones (2001), with the extensions that OpenCV's cascade files use.

Like OpenCV and unlike the paper, it shrinks the image rather than enlarging the features.
"""

import numpy as np
from pydantic import Field

from app.vision.core.arrays import Float64_1D, Float64_2D, Int64_2D, Pixels, Uint8_2D
from app.vision.core.cpu import spread
from app.vision.core.errors import LimitError
from app.vision.core.images import as_grey
from app.vision.core.lazy import lazy
from app.vision.detect.objects import DetectOptions, Detector, Found
from app.vision.detect.sliding import Search
from app.vision.detect.viola_jones.grouping import grouped
from app.vision.detect.viola_jones.layout import Layout, layout_for
from app.vision.detect.viola_jones.levels import Band, batches_for
from app.vision.detect.viola_jones.program import Program, compiled
from app.vision.detect.viola_jones.scan import scan
from app.vision.detect.viola_jones.stages import Stages

MOST_HITS = 500_000

Hits = tuple[Int64_2D, Float64_1D]
"""Boxes that passed every stage, and by how much they passed the last."""


class ViolaJones(Detector):
    """A score counts an object's raw hits, and reaches 0.5 when they are more than `min_neighbors`."""

    threshold: float = Field(0.5, ge=0, le=1)
    stages: Stages
    min_neighbors: int = Field(3, ge=0, le=1000)
    search: Search | None = None
    """If it was trained here, says how small its objects come."""

    @lazy
    def program(self) -> Program:
        return compiled(self.stages)

    @lazy
    def layouts(self) -> tuple[Layout, Layout]:
        return layout_for(self.stages, self.program, 1), layout_for(self.stages, self.program, 2)

    def find(self, image: Pixels, options: DetectOptions) -> Found:
        min_neighbors = self.min_neighbors if options.min_neighbors is None else options.min_neighbors
        return objects_among(self.raw_hits(as_grey(image), options), image, min_neighbors)

    def default_min_size(self, width: int, height: int) -> int:
        scale = max(self.search.finest_scale(width, height), 1) if self.search else 1
        return int(min(self.stages.width, self.stages.height) * scale)

    def hits_at_own_size(self, grey: Uint8_2D, step: int) -> Hits:
        """One window must fit."""
        band = Band(1.0, 1.0, 1.0, grey.shape[1], 0, len(grey), step)
        return scan(grey, np.array([band]), self.program, self.layouts)

    def raw_hits(self, grey: Uint8_2D, options: DetectOptions) -> Hits:
        window = self.stages.width, self.stages.height
        size = grey.shape[1], grey.shape[0]
        counts: list[int] = []
        max_size, min_size = options.max_size or max(size), self.default_min_size(*size)
        min_size = options.min_size or (min_size if min_size <= max_size * min(window) / max(window) else min(window))

        def scan_batch(bands: Float64_2D) -> Hits:
            boxes, margins = scan(grey, bands, self.program, self.layouts)
            counts.append(len(boxes))
            if sum(counts) > MOST_HITS:
                raise LimitError(
                    f"The cascade accepts over {MOST_HITS:,} windows of this image; raise `min_size` or "
                    "`scale_factor`, set `roi`, or use a cascade with more stages."
                )
            return boxes, margins

        found = spread(scan_batch, batches_for(size, window, options.scale_factor or 1.1, min_size, max_size))
        boxes, margins = zip((np.empty((0, 4), np.int64), np.empty(0)), *found, strict=True)
        return np.concatenate(boxes), np.concatenate(margins)


def objects_among(hits: Hits, image: Pixels, min_neighbors: int) -> Found:
    groups = grouped(*hits, min_neighbors)
    support = groups.hits + 0.99 * groups.margins / (1 + groups.margins)  # the margin only breaks ties
    boxes = groups.boxes.astype(np.float64)
    boxes[:, 2:] = np.minimum(boxes[:, 2:], image.shape[1::-1] - boxes[:, :2])
    return Found(boxes, support / (support + min_neighbors + 1), np.zeros(len(boxes), np.int64))
