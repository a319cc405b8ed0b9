"""How well stored templates find the objects in annotated photos, measured as a detector is."""

from collections.abc import Sequence

import numpy as np

from app.vision.core.arrays import Pixels
from app.vision.core.images import as_grey
from app.vision.core.model import Progress
from app.vision.core.photos import Photo
from app.vision.detect.metrics import Evaluation, evaluate_finder
from app.vision.detect.objects import Found
from app.vision.match.chamfer.matching import ChamferOptions, match_chamfer
from app.vision.match.stored import Templates
from app.vision.match.template import TemplateOptions, match_template

_WEAKEST, _MOST_MATCHES = 0.4, 300


def evaluate_templates(model: Templates, photos: Sequence[Photo], progress: Progress) -> Evaluation:
    labels, threshold = model.classes, min(_WEAKEST, model.settings.threshold)

    def find(image: Pixels) -> Found:
        if model.settings.method == "chamfer":
            answer = match_chamfer(as_grey(image), [], model, ChamferOptions(threshold=threshold, limit=_MOST_MATCHES))
        else:
            answer = match_template(image, [], model, TemplateOptions(threshold=threshold, limit=_MOST_MATCHES))
        return Found(
            np.reshape([match.box.row for match in answer.matches], (-1, 4)),
            np.array([match.score for match in answer.matches]),
            np.array([labels.index(match.label) for match in answer.matches], np.int64),
        )

    return evaluate_finder(find, labels, model.settings.threshold, True, photos, progress)
