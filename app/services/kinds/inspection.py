"""Golden images and shapes."""

from app.services.kind import Data, Kind, Trainer
from app.services.kinds.classifiers import CLASSIFIER_EVALUATOR
from app.services.overlays.shapes import shapes_picture
from app.vision.classify.shapes.model import ShapeModel
from app.vision.classify.shapes.training import train_shapes
from app.vision.match.golden.model import Golden
from app.vision.match.golden.training import train_golden

KINDS = [
    Kind("golden", Golden, Trainer(train_golden, Data.IMAGES), picture=Golden.picture),
    Kind("shapes", ShapeModel, Trainer(train_shapes, Data.LABELS), CLASSIFIER_EVALUATOR, shapes_picture),
]
