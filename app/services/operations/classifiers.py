"""Classifiers and faces."""

from app.services.operation import ModelChoice, Operation, Upload
from app.services.overlays.classifiers import draw_verdict
from app.services.rendering import overlay
from app.vision.classify.image import Classifier, classify_image

OPERATIONS = [
    Operation(
        "classify/image",
        classify_image,
        {"image": Upload("The image.", colour=lambda options, model: model.uses_colour)},
        ModelChoice((Classifier,), "A classifier, or a model of faces or shapes, from /v1/models."),
        {"overlay": overlay(draw_verdict)},
    ),
]
