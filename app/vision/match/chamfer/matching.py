"""Chamfer matching: find a part by how near its edges lie to the image's.

Barrow and others (1977), coarse to fine as Borgefors did it ("Hierarchical chamfer matching", 1988), with edges of each
orientation kept apart (Gavrila, 1998). We depart from them by discounting clutter, and by ending with a least-squares
fit to the edges themselves.
"""

from collections.abc import Sequence
from typing import Literal

from pydantic import Field

from app.vision.core.arrays import Uint8_2D
from app.vision.core.cpu import spread
from app.vision.core.images import Cutout
from app.vision.match.chamfer.outline import Outline, outlines_of
from app.vision.match.chamfer.probing import Rules
from app.vision.match.chamfer.scorer import Chamfer
from app.vision.match.pose.levels import Levels
from app.vision.match.pose.patterns import Pattern, report
from app.vision.match.pose.poses import Matches, PoseOptions, PoseRange
from app.vision.match.pose.search import Found, search
from app.vision.match.stored import Templates, wanted

_FAINTEST_CONTRAST, _CONTRAST_SHARE = 4.0, 0.2
_SETTLED_PX, _MOST_TOLERANCE_PX = 0.01, 12


class ChamferOptions(PoseOptions):
    contrast: float | None = Field(None, ge=1, le=255)
    """Least step that is an edge, in grey levels; lower it for dim parts. Default: a fifth of the template's."""
    tolerance: float | None = Field(None, ge=3, le=100)
    """About how far an edge may stray before it earns nothing, in pixels; lower it to tell like parts apart.
    By default it follows the template's size."""
    polarity: Literal["any", "same"] = "any"
    """`same` wants each edge dark on the same side as in the template, which tells a hole from a peg."""
    clutter: float = Field(1, ge=0, le=2)
    """How much it costs to lie among edges that the template lacks; lower it for a wire part on a busy background."""


def match_chamfer(
    image: Uint8_2D, template: Sequence[Cutout], model: Templates | None, options: ChamferOptions
) -> Matches:
    """Find every copy of a part by its edges, when partly hidden or in any light. The template may be a drawing."""
    (patterns, options), levels = wanted(template, model, options), Levels.of(image)
    readings = [(pattern, outline) for pattern in patterns for outline in outlines_of(pattern)]
    found = spread(lambda reading: _search(levels, *reading, options), readings)
    return report([pattern for pattern, _ in readings], found, options)


def _search(levels: Levels, pattern: Pattern, outline: Outline, options: ChamferOptions) -> Found:
    rules = Rules(
        step_px=1.0,
        settled_px=_SETTLED_PX,
        least_contrast=options.contrast or _FAINTEST_CONTRAST,
        contrast_share=0.0 if options.contrast else _CONTRAST_SHARE,
        keeps_polarity=options.polarity == "same" and outline.has_contrast,
        clutter=options.clutter,
    )
    allowed = PoseRange.of(options, pattern.name, pattern.size, levels.size)
    tolerance_px = options.tolerance or min(outline.coarsest, _MOST_TOLERANCE_PX)
    return search(Chamfer(levels, outline, pattern.size, allowed, rules, tolerance_px), options)
