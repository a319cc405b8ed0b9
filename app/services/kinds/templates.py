"""Stored templates."""

from app.services.kind import Data, Evaluator, Kind, Trainer
from app.vision.detect.curve_picture import curve_picture
from app.vision.detect.template_metrics import evaluate_templates
from app.vision.match.stored import Templates, train_template

_EVALUATOR = Evaluator(evaluate_templates, Data.BOXES, curve_picture)

KINDS = [Kind("template", Templates, Trainer(train_template, Data.ITEMS), _EVALUATOR, Templates.picture)]
