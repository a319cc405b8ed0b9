"""Segmentation."""

from app.services.operation import COLOUR, Operation, Upload
from app.services.overlays.segments import (
    cutout,
    draw_palette,
    draw_regions,
    flat_colours,
    foreground_mask,
    label_array,
    label_image,
)
from app.services.rendering import Renderer, overlay
from app.vision.segment.edge_link import segment_edge_link
from app.vision.segment.general import segment_regions
from app.vision.segment.grabcut import segment_grabcut
from app.vision.segment.graph import segment_graph
from app.vision.segment.homogeneity import segment_region_merge, segment_split_merge
from app.vision.segment.kmeans import segment_kmeans
from app.vision.segment.slic import segment_slic
from app.vision.segment.threshold import segment_threshold
from app.vision.segment.watershed import segment_watershed


def _strokes(description: str) -> Upload:
    return Upload(f"A PNG of the image's size. {description}", cutout=True, required=False, covers_image=True)


_IMAGE = {"image": COLOUR}
_MARKERS = _strokes("A spot in each region, on black or transparent. Given several shades, each shade is one region.")
_MASK = _strokes("White strokes are the object and black ones the background; the rest is grey or transparent.")

_REGIONS: dict[str, Renderer] = {
    "overlay": overlay(draw_regions),
    "labels": label_image,
    "colours": flat_colours,
    "npz": label_array,
}
_FOREGROUND = _REGIONS | {"mask": foreground_mask, "cutout": cutout}

OPERATIONS = [
    Operation("segment/regions", segment_regions, _IMAGE, outputs=_REGIONS),
    Operation("segment/threshold", segment_threshold, _IMAGE, outputs=_FOREGROUND),
    Operation("segment/kmeans", segment_kmeans, _IMAGE, outputs=_REGIONS | {"overlay": overlay(draw_palette)}),
    Operation("segment/region-merge", segment_region_merge, _IMAGE, outputs=_REGIONS),
    Operation("segment/split-merge", segment_split_merge, _IMAGE, outputs=_REGIONS),
    Operation("segment/edge-link", segment_edge_link, _IMAGE, outputs=_FOREGROUND),
    Operation("segment/watershed", segment_watershed, _IMAGE | {"markers": _MARKERS}, outputs=_FOREGROUND),
    Operation("segment/slic", segment_slic, _IMAGE, outputs=_REGIONS),
    Operation("segment/graph", segment_graph, _IMAGE, outputs=_REGIONS),
    Operation("segment/grabcut", segment_grabcut, _IMAGE | {"mask": _MASK}, outputs=_FOREGROUND),
]
