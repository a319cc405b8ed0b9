"""Inspection and measurement."""

from typing import Any

from app.services.operation import COLOUR, GREY, ModelChoice, Operation, Upload
from app.services.overlays import inspection as drawn
from app.services.overlays import shapes
from app.services.rendering import overlay
from app.vision.classify.shapes.model import ShapeModel
from app.vision.classify.shapes.scene import classify_shapes
from app.vision.describe.profile import describe_profile
from app.vision.describe.shapes.features import describe_shapes
from app.vision.describe.shapes.structure import describe_structure
from app.vision.match.golden.inspection import GoldenOptions, match_golden
from app.vision.match.golden.model import Golden
from app.vision.match.stereo.disparity import match_stereo


def _in_colour(options: GoldenOptions, model: Any) -> bool:
    return not options.ignore_colour and (not model or model.reference.ndim == 3)


_SILHOUETTES = {
    "image": COLOUR,
    "mask": Upload("The shapes, in white, in place of thresholding the image.", required=False, covers_image=True),
}

OPERATIONS = [
    Operation(
        "match/golden",
        match_golden,
        {
            "image": Upload("The part or the screen to inspect.", colour=_in_colour),
            "reference": Upload("A good one, of the same size; or set `model`.", colour=_in_colour, required=False),
            "mask": Upload("White where differences don't count; drawn on the reference.", required=False),
        },
        ModelChoice((Golden,), "A model from train/golden, in place of `reference`.", required=False),
        {"overlay": overlay(drawn.draw_inspection)},
    ),
    Operation(
        "describe/profile",
        describe_profile,
        {"image": GREY},
        outputs={"overlay": overlay(drawn.draw_profile), "csv": drawn.profile_rows},
    ),
    Operation(
        "match/stereo",
        match_stereo,
        {"image": Upload("The left image."), "right": Upload("The right image, rectified.", covers_image=True)},
        outputs={
            "overlay": drawn.disparity_overlay,
            "disparity": drawn.disparity_picture,
            "npz": drawn.disparity_arrays,
        },
    ),
    Operation(
        "describe/shapes",
        describe_shapes,
        _SILHOUETTES,
        outputs={"overlay": overlay(shapes.draw_shapes), "csv": shapes.shape_rows},
    ),
    Operation(
        "describe/structure", describe_structure, _SILHOUETTES, outputs={"overlay": overlay(shapes.draw_structures)}
    ),
    Operation(
        "classify/shapes",
        classify_shapes,
        _SILHOUETTES,
        ModelChoice((ShapeModel,), "A model from train/shapes."),
        {"overlay": overlay(shapes.draw_named_shapes)},
    ),
]
