"""What tells two regions of a photo apart: histograms of their colour and texture, and the edges between them."""

import cv2
import numpy as np

from app.vision.core.arrays import Float32_1D, Float32_2D, Float32_3D, Int32_2D, Uint8_2D
from app.vision.core.kernel import kernel

# For each plane that is histogrammed: the values of its first and last bin, its bins, and its weight.
_LIGHTNESS, _RED, _YELLOW = (0, 100, 16, 0.5), (83, 188, 16, 1), (73, 198, 16, 0.5)
_GRAIN, _SLOPE = (0, 5, 16, 1), (0, 2.5, 4, 0.5)
_BINNING = np.array([_LIGHTNESS, _RED, _YELLOW, _GRAIN, *[_SLOPE] * 4], np.float32)

_FAINTEST_EDGE = 0.05


def grain(grey: Uint8_2D, width: int, height: int) -> Float32_2D:
    """How much fine texture shrinking to this size takes away, on a log scale."""
    roughness = cv2.convertScaleAbs(cv2.Laplacian(grey, cv2.CV_16S))
    return np.asarray(np.log(cv2.resize(roughness, (width, height)) + np.float32(1)))


def histograms(labels: Int32_2D, lab: Float32_3D, graininess: Float32_2D) -> Float32_2D:
    """For each label, weighted histograms end to end: of L, a, b, grain, and the slope of L in four directions."""
    dx, dy = _slopes(lab[0])
    slopes = np.log(1 + np.abs([dx, dy, 0.7 * (dx + dy), 0.7 * (dx - dy)]))
    planes = np.concatenate([lab, graininess[None], slopes])
    counts = np.zeros((labels.max() + 1, int(_BINNING[:, 2].sum())), np.float32)
    _count(labels, planes, _BINNING, counts)
    return counts


def edge_strength(lab: Float32_3D, graininess: Float32_2D) -> Float32_1D:
    """For each pixel, the change in lightness, colour and grain, judged partly against the image's average."""
    lightness = 0.2 * _steepness(lab[0]) + 0.15 * _steepness(_blurred(lab[0], 1.5))
    colour = 0.4 * cv2.magnitude(*(_steepness(_blurred(plane, 0.8)) for plane in lab[1:]))
    strength = (lightness + colour + 3 * _steepness(_blurred(graininess, 2))).ravel()
    return np.asarray(strength / np.sqrt(strength.mean() + _FAINTEST_EDGE), np.float32)


def _blurred(plane: Float32_2D, sigma_px: float) -> Float32_2D:
    return cv2.GaussianBlur(plane, (0, 0), sigma_px)


def _slopes(plane: Float32_2D) -> tuple[Float32_2D, Float32_2D]:
    return cv2.Sobel(plane, -1, 1, 0, scale=1 / 8), cv2.Sobel(plane, -1, 0, 1, scale=1 / 8)


def _steepness(plane: Float32_2D) -> Float32_2D:
    return cv2.magnitude(*_slopes(plane))


@kernel
def _count(labels: Int32_2D, planes: Float32_3D, binning: Float32_2D, counts: Float32_2D) -> None:
    """Each value is shared between the two bins that it lies between."""
    first_bin = 0
    for plane in range(len(planes)):
        low, high, bins, weight = binning[plane, 0], binning[plane, 1], binning[plane, 2], binning[plane, 3]
        gain, last = (bins - np.float32(1)) / (high - low), bins - np.float32(1.001)
        for y in range(labels.shape[0]):
            for x in range(labels.shape[1]):
                place = min(max((planes[plane, y, x] - low) * gain, np.float32(0)), last)
                label, lower = np.uint32(labels[y, x]), np.uint32(place)
                upper_share = weight * (place - np.float32(lower))
                counts[label, np.uint32(first_bin + lower)] += weight - upper_share
                counts[label, np.uint32(first_bin + lower + 1)] += upper_share
        first_bin += int(bins)
