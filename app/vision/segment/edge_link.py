"""Regions from edges: the faces that Canny's edges enclose, once their gaps are closed."""

import cv2
import numpy as np
from pydantic import Field

from app.vision.core.arrays import Int32_1D, Int32_2D, Pixels, Uint8_2D, Uint8_3D
from app.vision.core.edges import Contrast, canny
from app.vision.core.extents import extents
from app.vision.core.images import as_grey
from app.vision.core.kernel import kernel
from app.vision.core.pixel_lists import places_of
from app.vision.core.regions import Runs
from app.vision.segment.gaps import closed
from app.vision.segment.result import Segmentation, SegmentOptions
from app.vision.segment.scale import MinArea, Scales, WorkingMegapixels, squared_distance, without_specks

_SQUARE = np.ones((3, 3), np.uint8)
_NEIGHBOURS = ((-1, 0), (0, -1), (0, 1), (1, 0))
_TOLERANCES = (8, 16, 32, 64, 512, 512)  # distances between colours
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
    edges = canny(as_grey(scales.small), options.sigma, options.contrast).mask
    min_area_px = max(2, options.min_area or _MIN_AREA_SHARE * scales.area_px)
    faces = _faces(closed(edges, options.max_gap), min_area_px / scales.shrinkage)
    if not faces.highest:
        return Segmentation.of(Runs.of(np.zeros(image.shape[:2], np.bool)), image, options)
    labels = faces.painted()
    _share_out(scales.small, labels, places_of(labels == 0))
    runs = scales.enlarged(labels)
    runs = (without_specks(runs, min_area_px) if scales.shrinkage > 1 else runs).largest_first()
    ids = np.arange(runs.highest + 1)
    background = 1 + extents(runs).frame_lengths.argmax()
    return Segmentation.of(runs.relabelled((ids - (ids > background)) * (ids != background)), image, options)


def _faces(edges: Uint8_2D, min_area_px: float) -> Runs:
    """What the edges enclose, less scraps, and slivers in which every pixel touches an edge."""
    faces = Runs.of(edges == 0).pieces(diagonal=False)
    insides = Runs.of(cv2.dilate(edges, _SQUARE) == 0)
    is_kept = np.zeros(faces.highest + 1, np.bool)
    is_kept[faces.labels_under(insides)] = True
    return faces.relabelled(np.arange(len(is_kept)) * (is_kept & (faces.areas() >= min_area_px)))


@kernel
def _share_out(rgb: Uint8_3D, labels: Int32_2D, waiting: Int32_1D) -> None:
    """Each pixel with no label joins the neighbour that it looks most like, the closest likenesses first.

    Passes run to and fro, so the last two, which take any neighbour, leave none.
    """
    height, width = labels.shape
    for tolerance in _TOLERANCES:
        count = 0
        for pixel in waiting:
            y, x = divmod(np.uint32(pixel), np.uint32(width))
            least, likest = np.float32(tolerance**2), 0
            for down, right in _NEIGHBOURS:
                near_y = np.uint32(min(max(int(y) + down, 0), height - 1))
                near_x = np.uint32(min(max(int(x) + right, 0), width - 1))
                label = labels[near_y, near_x]
                distance = squared_distance(rgb, y, x, rgb, near_y, near_x)
                is_better = (label > 0) & (distance < least)
                least, likest = distance if is_better else least, label if is_better else likest
            labels[y, x], waiting[count] = likest, pixel
            count += likest == 0
        waiting = waiting[:count]
        for first in range(count // 2):
            waiting[first], waiting[-1 - first] = waiting[-1 - first], waiting[first]
