"""Template matching: find every copy of a pattern by comparing its pixels with the image's."""

from collections.abc import Sequence
from functools import partial
from typing import Literal

import cv2
import numpy as np

from app.vision.core.arrays import Pixels, Uint8_2D
from app.vision.core.cpu import spread
from app.vision.core.errors import InputError
from app.vision.core.images import Cutout, as_grey
from app.vision.describe.whole.eigen import HasEigenimages
from app.vision.match.correlation.colour import Colours, distance_from
from app.vision.match.correlation.metrics import Metric, MetricName
from app.vision.match.correlation.patches import Template
from app.vision.match.correlation.scorer import Correlation, Pairing
from app.vision.match.correlation.silhouette import MARGIN_PX, silhouette_pairing
from app.vision.match.eigenspace import match_eigenspace
from app.vision.match.pose.levels import Levels
from app.vision.match.pose.patterns import Pattern, one_colour, report
from app.vision.match.pose.poses import ANGLE, Matches, PoseOptions, PoseRange
from app.vision.match.pose.search import Found, search
from app.vision.match.stored import Templates, wanted

_PLAIN_VARIANCE = 3  # no template of one colour has more, so most need no further test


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
    brightness = Levels.of(as_grey(image))
    return report(patterns, spread(lambda pattern: _search(image, brightness, pattern, options), patterns), options)


def _search(image: Pixels, brightness: Levels, pattern: Pattern, options: TemplateOptions) -> Found:
    """The search runs on one plane: brightness, unless that would not show the pattern."""
    allowed = PoseRange.of(options, pattern.name, pattern.size, brightness.size)
    if image.ndim == 2 or pattern.pixels.ndim == 2 or options.ignore_colour:
        image, pattern = brightness.image, pattern._replace(pixels=as_grey(pattern.pixels))
    if (template := pattern.prepared.get("template")) is None:
        template = pattern.prepared["template"] = Template.of(as_grey(pattern.pixels), pattern.shown)
    colour = one_colour(pattern.pixels, pattern.shown) if template.whole.variance < _PLAIN_VARIANCE else None
    if colour is None:
        pairing = _patterned(image, brightness, pattern, template, options.metric, allowed)
    elif pattern.alpha is None:
        pairing = _plain(distance_from(colour, image), pattern, options.metric, allowed)
    else:
        pairing = silhouette_pairing(distance_from(colour, image), pattern.alpha, allowed)
    found = search(Correlation(pairing, options.search == "exhaustive", options.threshold), options)
    for poses in found if colour and pattern.alpha is not None else ():
        poses[:, :ANGLE] -= MARGIN_PX
    return found


def _patterned(
    image: Pixels, levels: Levels, pattern: Pattern, template: Template, metric: MetricName, allowed: PoseRange
) -> Pairing:
    rescore = None
    if image.ndim == 3:
        colours = Colours(pattern.pixels, pattern.shown)
        rescore = partial(colours.lower_scores, image)
        if (mix := colours.hidden_contrast()) is not None:
            levels = Levels.of(cv2.transform(image, mix))
            template = Template.of(cv2.transform(pattern.pixels, mix), pattern.shown)
    plane = template.whole.values
    measure = Metric.of(metric, plane.ravel() if pattern.shown is None else plane[pattern.shown > 0])
    return Pairing(levels, template.for_turning() if allowed.turns else template, measure, allowed, rescore)


def _plain(distances: Uint8_2D, pattern: Pattern, metric: MetricName, allowed: PoseRange) -> Pairing:
    """Nothing correlates with a constant, so a template of one colour is scored by a difference."""
    plane = np.zeros(pattern.size[::-1], np.uint8)
    measure = Metric.of(metric if metric == "absolute-difference" else "squared-difference", plane.ravel())
    return Pairing(Levels.of(distances), Template.of(plane, None), measure, allowed, None)
