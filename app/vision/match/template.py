"""Template matching: find every copy of a pattern by comparing its pixels with the image's."""

from collections.abc import Sequence
from functools import partial
from typing import Literal

import cv2
import numpy as np

from app.vision.core.arrays import Pixels
from app.vision.core.cpu import spread
from app.vision.core.errors import InputError
from app.vision.core.images import Cutout, as_grey
from app.vision.describe.whole.eigen import HasEigenimages
from app.vision.match.correlation.colour import Colours, distance_from, one_colour
from app.vision.match.correlation.metrics import Metric, MetricName
from app.vision.match.correlation.pairing import Pairing
from app.vision.match.correlation.patches import Patches
from app.vision.match.correlation.scorer import Correlation
from app.vision.match.eigenspace import match_eigenspace
from app.vision.match.pose.levels import Levels
from app.vision.match.pose.patterns import Pattern, report
from app.vision.match.pose.poses import Matches, PoseOptions, PoseRange
from app.vision.match.pose.search import search
from app.vision.match.stored import Templates, wanted


class TemplateOptions(PoseOptions):
    metric: MetricName = "correlation"
    """`correlation` (the coefficient) ignores brightness and contrast, and `cross-correlation` only gain. Choose
    `squared-difference` when grey levels must agree, or `absolute-difference` to forgive a few wrong pixels too."""
    ignore_colour: bool = False
    """Set it to match on brightness alone. Otherwise a different colour lowers the score, if both files have colour."""
    search: Literal["pyramid", "exhaustive"] = "pyramid"
    """`exhaustive` scores every position at full size, by FFT: far slower, for checking a doubtful miss."""


def match_template(
    image: Pixels, template: Sequence[Cutout], model: Templates | HasEigenimages | None, options: TemplateOptions
) -> Matches:
    """Find every copy of each template, to a fraction of a pixel, at any angle and scale in the range given."""
    if isinstance(model, HasEigenimages):
        if template:
            raise InputError("Send either `template` or `model`, not both.")
        return match_eigenspace(image, model.eigenimages(), options, find_templates)
    return _find(image, *wanted(template, model, options))


def find_templates(image: Pixels, templates: Sequence[Cutout], options: TemplateOptions) -> Matches:
    return _find(image, [Pattern.of(template) for template in templates], options)


def _find(image: Pixels, patterns: list[Pattern], options: TemplateOptions) -> Matches:
    brightness = Levels(as_grey(image))
    found = spread(lambda pattern: search(_scorer(image, brightness, pattern, options), options), patterns)
    return report(patterns, found, options)


def _scorer(image: Pixels, brightness: Levels, pattern: Pattern, options: TemplateOptions) -> Correlation:
    """The search runs on one plane: brightness, unless that would not show the pattern."""
    allowed = PoseRange.of(options, pattern.name, pattern.size, (brightness.width, brightness.height))
    in_colour = image.ndim == pattern.pixels.ndim == 3 and not options.ignore_colour
    levels, plane, metric_name, rescore = brightness, as_grey(pattern.pixels), options.metric, None
    if colour := one_colour(pattern.pixels if in_colour else plane, pattern.shown):
        levels, plane = Levels(distance_from(colour, image if in_colour else levels.at(1))), np.zeros_like(plane)
        if metric_name != "absolute-difference":  # nothing correlates with a constant
            metric_name = "squared-difference"
    elif in_colour:
        colours = Colours(pattern.pixels, pattern.shown)
        rescore = partial(colours.lower_scores, image)
        if (mix := colours.hidden_contrast()) is not None:
            levels, plane = Levels(cv2.transform(image, mix)), cv2.transform(pattern.pixels, mix)
    metric = Metric.of(metric_name, plane.ravel() if pattern.shown is None else plane[pattern.shown > 0])
    if levels is not brightness or allowed.min_scale != 1 or allowed.max_scale != 1:  # scales are too many to keep
        patches = Patches(plane, pattern.shown)
    else:
        patches = pattern.prepared.get("patches") or pattern.prepared.setdefault(
            "patches", Patches(plane, pattern.shown)
        )
    pairing = Pairing(levels, patches, metric, allowed, rescore)
    return Correlation(pairing, exhaustive=options.search == "exhaustive")
