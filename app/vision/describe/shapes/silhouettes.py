"""Finding the silhouettes in an image."""

from typing import NamedTuple

from app.vision.core.arrays import Array, Pixels, Uint8_2D
from app.vision.core.errors import LimitError
from app.vision.core.extents import extents
from app.vision.core.outlines import outlines
from app.vision.core.paths import Paths
from app.vision.core.regions import Runs
from app.vision.segment.foreground import find_foreground
from app.vision.segment.threshold import ObjectOptions, connected_objects


class Silhouettes(NamedTuple):
    """Regions that don't touch each other, largest first."""

    runs: Runs
    total: int
    areas: Array
    boxes: Array
    centroids: Array
    borders: Paths

    @property
    def outlines(self) -> list[Array]:
        return self.borders.split()


def find_silhouettes(
    image: Pixels, mask: Uint8_2D | None, options: ObjectOptions, limit: int | None, most: int
) -> Silhouettes:
    """The largest `limit` pieces of the mask, or of the image's foreground. More than `most` are refused."""
    foreground = find_foreground(image, options).mask if mask is None else mask > mask.max() // 2
    runs = connected_objects(Runs.of(foreground), options, limit)
    if (total := runs.highest) > most:
        raise LimitError(f"The image has {total:,} shapes, and the limit is {most:,}; raise `min_area` or set `roi`.")
    areas, boxes, centroids, first_runs, _ = extents(runs)
    return Silhouettes(runs, total, areas, boxes, centroids, outlines(runs, first_runs))
