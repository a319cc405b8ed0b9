"""Trained detectors, and the descriptor that one of them is built on."""

from dataclasses import replace

from app.services.operation import ModelChoice, Operation, Upload
from app.services.overlays.detectors import draw_detections
from app.services.rendering import overlay
from app.vision.describe.hog import describe_hog
from app.vision.detect.objects import Detector, detect_objects

_IMAGE = {"image": Upload("The image to search.", colour=lambda options, model: model.uses_colour)}
_DETECTOR = ModelChoice((Detector,), "The detector's name, from /v1/models.")
_OUTPUTS = {"overlay": overlay(draw_detections)}

OPERATIONS = [
    Operation("detect/objects", detect_objects, _IMAGE, _DETECTOR, _OUTPUTS),
    Operation(
        "detect/faces",
        detect_objects,
        _IMAGE,
        replace(_DETECTOR, default="faces"),
        _OUTPUTS,
        about="Find faces, with the shipped cascade or any other face model.",
    ),
    Operation(
        "describe/hog",
        describe_hog,
        {"image": Upload("The image.", colour=lambda options, _: options.colour_space != "grey")},
        outputs={"npz": lambda hog, _: {"descriptor": hog.values}, "glyphs": lambda hog, _: hog.glyphs()},
    ),
]
