"""Classifiers and faces."""

from app.services.kind import Data, Evaluator, Kind
from app.services.overlays.classifiers import confusion_picture
from app.vision.classify.evaluation import evaluate_classifier

CLASSIFIER_EVALUATOR = Evaluator(evaluate_classifier, Data.LABELS, confusion_picture)

KINDS: list[Kind] = []
