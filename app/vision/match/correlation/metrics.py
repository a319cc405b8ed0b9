"""The four measures of likeness, each from 0 to 1, computed from sums over the pixels that are compared."""

import math
from typing import Any, Literal, NamedTuple, get_args

import numpy as np

from app.vision.core.arrays import Uint8_1D
from app.vision.core.kernel import inlined

MetricName = Literal["correlation", "cross-correlation", "squared-difference", "absolute-difference"]
CORRELATION, CROSS_CORRELATION, SQUARED_DIFFERENCE, ABSOLUTE_DIFFERENCE = range(4)

MID_GREY = np.float32(128)
"""Subtracted from every pixel before summing, which keeps sums of squares within single precision."""

LEAST_VARIANCE = np.float32(0.02)  # below this is rounding, and a blank window scores 0
_ONE = np.float32(1)
_NAMES = get_args(MetricName)


class Metric(NamedTuple):
    kind: int
    tolerance: np.float32
    """The mean squared or absolute difference that scores 0."""

    @classmethod
    def of(cls, name: MetricName, template_pixels: Uint8_1D) -> "Metric":
        """Differences count against the template's own contrast, so that one threshold suits every template."""
        kind, tolerance = _NAMES.index(name), 1.0
        if kind == SQUARED_DIFFERENCE:
            tolerance = 2 * template_pixels.var() + 24**2
        elif kind == ABSOLUTE_DIFFERENCE:
            tolerance = 2 * np.abs(template_pixels - np.median(template_pixels)).mean() + 32
        return cls(kind, np.float32(tolerance))


Sums = tuple[Any, Any, Any]  # single precision in a scan, and double for a final score


@inlined
def score_of(metric: Metric, template_sums: Sums, image_sums: Sums) -> float:
    """The template's sums are of 1, T and T²; the image's of T·I (or |T - I| for that metric), I and I²."""
    share = _ONE / template_sums[0]
    template, template_square = template_sums[1] * share, template_sums[2] * share
    joint, image, image_square = image_sums[0] * share, image_sums[1] * share, image_sums[2] * share
    if metric.kind == CORRELATION:
        template_variance = max(template_square - template * template, LEAST_VARIANCE)
        image_variance = max(image_square - image * image, LEAST_VARIANCE)
        return float((joint - template * image) / math.sqrt(template_variance * image_variance))
    if metric.kind == CROSS_CORRELATION:
        template_energy = max(template_square + MID_GREY * (template + template + MID_GREY), LEAST_VARIANCE)
        image_energy = max(image_square + MID_GREY * (image + image + MID_GREY), LEAST_VARIANCE)
        return float((joint + MID_GREY * (template + image + MID_GREY)) / math.sqrt(template_energy * image_energy))
    if metric.kind == SQUARED_DIFFERENCE:
        return float(_ONE - (template_square - joint - joint + image_square) / metric.tolerance)
    return float(_ONE - joint / metric.tolerance)
