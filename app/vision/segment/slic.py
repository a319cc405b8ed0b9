"""Achanta et al., "SLIC superpixels compared to state-of-the-art superpixel methods" (2012).

We depart from it in working on a copy in which a superpixel is at most 16 pixels wide, and in not nudging the seeds.
"""

import math

import cv2
import numpy as np
from pydantic import Field

from app.vision.core.arrays import Float32_2D, Float32_3D, Int32_2D, Pixels, Uint8_3D
from app.vision.core.cpu import check_deadline
from app.vision.core.kernel import kernel
from app.vision.core.regions import Runs
from app.vision.segment.result import Segmentation, SegmentOptions
from app.vision.segment.scale import Scales, without_specks

_WORKING_AREA_PX = 16 * 16
_SPECK_SHARE = 0.25


class SlicOptions(SegmentOptions):
    superpixels: int = Field(400, ge=1, le=50_000)
    """About how many to make; raise `limit` too, to have them all listed."""
    compactness: float = Field(15, ge=0.1, le=1000)
    """Raise it for squarer superpixels, and lower it to follow colour more closely."""
    iterations: int = Field(5, ge=1, le=20)
    """More fit the image slightly better, and take longer."""


def segment_slic(image: Pixels, options: SlicOptions) -> Segmentation:
    """SLIC superpixels: compact regions of about one size, whose borders follow the image's."""
    scales = Scales(image, options.superpixels * _WORKING_AREA_PX / 1e6)
    labels = superpixels(lab_planes(scales.small), options.superpixels, options.compactness, options.iterations)
    runs = without_specks(scales.enlarged(labels), _SPECK_SHARE * scales.area_px / options.superpixels)
    return Segmentation.of(runs.largest_first(), image, options)


def lab_planes(image: Uint8_3D) -> Float32_3D:
    """L from 0 to 100, and a and b about 128."""
    planes = np.array(cv2.split(cv2.cvtColor(image, cv2.COLOR_RGB2Lab)), np.float32)
    planes[0] *= 100 / 255
    return planes


def superpixels(lab: Float32_3D, count: int, compactness: float, iterations: int) -> Int32_2D:
    """A label image of connected regions, numbered from 1."""
    height, width = lab.shape[1:]
    rows = min(max(round(math.sqrt(count * height / width)), 1), height, count)
    columns = min(max(round(count / rows), 1), width)
    cell_y, cell_x = np.arange(height) * rows // height, np.arange(width) * columns // width
    labels = np.add.outer(cell_y * columns, cell_x, dtype=np.int32)
    cell_px = height / rows, width / columns
    for _ in range(iterations):
        check_deadline()
        centres = _centres(lab, labels, rows * columns)
        _assign(lab, centres, cell_px, np.float32((compactness / max(cell_px)) ** 2), labels)
    return without_specks(Runs.of(labels + 1), _SPECK_SHARE * math.prod(cell_px)).largest_first().painted()


@kernel
def _centres(lab: Float32_3D, labels: Int32_2D, count: int) -> Float32_2D:
    """Each cluster's sums of L, a, b, x and y, and its number of pixels."""
    sums = np.zeros((count, 6), np.float32)
    for y in range(labels.shape[0]):
        for x in range(labels.shape[1]):
            cluster = np.uint32(labels[y, x])
            for channel in range(3):
                sums[cluster, channel] += lab[channel, y, x]
            sums[cluster, 3] += np.float32(x)
            sums[cluster, 4] += np.float32(y)
            sums[cluster, 5] += np.float32(1)
    return sums


@kernel
def _assign(
    lab: Float32_3D, sums: Float32_2D, reach: tuple[float, float], nearness: np.float32, labels: Int32_2D
) -> None:
    """Each cluster claims the pixels within its reach that no other is closer to."""
    height, width = labels.shape
    closest = np.full((height, width), np.inf, np.float32)
    for cluster in range(len(sums)):
        size = sums[cluster, 5]
        if size == 0:
            continue
        lightness, a, b = sums[cluster, 0] / size, sums[cluster, 1] / size, sums[cluster, 2] / size
        centre_x, centre_y = sums[cluster, 3] / size, sums[cluster, 4] / size
        left, right = np.uint32(max(0, centre_x - reach[1] + 1)), np.uint32(min(width, centre_x + reach[1] + 1))
        for y in range(np.uint32(max(0, centre_y - reach[0] + 1)), np.uint32(min(height, centre_y + reach[0] + 1))):
            down = np.float32(y) - centre_y
            for x in range(left, right):
                across = np.float32(x) - centre_x
                lighter, redder, yellower = lab[0, y, x] - lightness, lab[1, y, x] - a, lab[2, y, x] - b
                distance = lighter * lighter + redder * redder + yellower * yellower
                distance += nearness * (across * across + down * down)
                labels[y, x] = np.int32(cluster) if distance < closest[y, x] else labels[y, x]
                closest[y, x] = min(distance, closest[y, x])
