"""Template and chamfer matching, and tracking."""

from dataclasses import replace
from typing import Any

from app.services.operation import ModelChoice, Operation, Upload
from app.services.overlays.templates import draw_matches, draw_track
from app.services.rendering import overlay
from app.vision.describe.whole.eigen import HasEigenimages
from app.vision.match.chamfer.matching import match_chamfer
from app.vision.match.stored import Templates
from app.vision.match.template import TemplateOptions, match_template
from app.vision.match.track import match_track


def _in_colour(options: TemplateOptions, _model: Any) -> bool:
    return not options.ignore_colour


_TEMPLATES = Upload(
    "What to look for; its transparent pixels play no part. Repeat it for several, each labelled by its file name.",
    cutout=True,
    many=True,
    required=False,
)
_OUTPUTS = {"overlay": overlay(draw_matches)}

OPERATIONS = [
    Operation(
        "match/template",
        match_template,
        {
            "image": Upload("The image to search.", colour=_in_colour),
            "template": replace(_TEMPLATES, colour=_in_colour),
        },
        ModelChoice(
            (Templates, HasEigenimages), "Stored templates or an eigenspace, in place of `template`.", required=False
        ),
        _OUTPUTS,
    ),
    Operation(
        "match/chamfer",
        match_chamfer,
        {"image": Upload("The image to search."), "template": _TEMPLATES},
        ModelChoice((Templates,), "Stored templates, in place of `template`.", required=False),
        _OUTPUTS,
    ),
    Operation(
        "match/track",
        match_track,
        {
            "image": Upload("A frame. Repeat it for each, in order.", colour=True, many=True),
            "template": Upload("What to follow, in place of `box`.", colour=True, cutout=True, required=False),
        },
        outputs={"overlay": overlay(draw_track)},
    ),
]
