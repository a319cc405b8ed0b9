"""Template matching."""

from typing import Any

from app.services.operation import Operation, Upload
from app.services.overlays.templates import draw_matches
from app.services.rendering import overlay
from app.vision.match.template import TemplateOptions, match_template


def _in_colour(options: TemplateOptions, _model: Any) -> bool:
    return not options.ignore_colour


_UPLOADS = {
    "image": Upload("The image to search.", colour=_in_colour),
    "template": Upload(
        "What to look for; its transparent pixels play no part. Repeat it for several, each labelled by its file name.",
        colour=_in_colour,
        cutout=True,
        many=True,
    ),
}

OPERATIONS = [Operation("match/template", match_template, _UPLOADS, outputs={"overlay": overlay(draw_matches)})]
