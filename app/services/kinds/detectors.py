"""Trained detectors."""

from app.services.kind import Data, Evaluator, Kind, Trainer
from app.vision.detect.cascade_training import train_cascade
from app.vision.detect.curve_picture import curve_picture
from app.vision.detect.hog import HogDetector
from app.vision.detect.hog_training import train_hog
from app.vision.detect.metrics import evaluate_detector
from app.vision.detect.soft_cascade import SoftCascade
from app.vision.detect.soft_cascade_picture import attention_picture

DETECTOR_EVALUATOR = Evaluator(evaluate_detector, Data.BOXES, curve_picture)

KINDS = [
    Kind("hog", HogDetector, Trainer(train_hog, Data.BOXES), DETECTOR_EVALUATOR, HogDetector.picture),
    Kind("cascade", SoftCascade, Trainer(train_cascade, Data.BOXES), DETECTOR_EVALUATOR, attention_picture),
]
