"""Classifiers and faces."""

from app.services.kind import Data, Evaluator, Helper, Kind, Trainer
from app.services.overlays.classifiers import confusion_picture
from app.vision.classify.categories import ImageClassifier, train_classifier
from app.vision.classify.clusters import Clusters, train_clusters
from app.vision.classify.evaluation import evaluate_classifier
from app.vision.classify.faces.basis import FaceBasis, train_face_basis
from app.vision.classify.faces.people import People
from app.vision.classify.faces.training import train_eigenfaces
from app.vision.describe.whole.codebook import Codebook, train_codebook
from app.vision.describe.whole.eigen import Eigenspace, train_eigenspace
from app.vision.detect.soft_cascade import SoftCascade

CLASSIFIER_EVALUATOR = Evaluator(evaluate_classifier, Data.LABELS, confusion_picture)
GENERAL_CODEBOOK = "general-codebook"

_CODEBOOK = {
    "codebook": Helper(
        (Codebook,), lambda options: options.codebook or (GENERAL_CODEBOOK if options.needs_codebook else None)
    )
}
_FACE_HELPERS = {
    "detector": Helper((SoftCascade,), lambda options: options.detector if options.detect else None),
    "basis": Helper((FaceBasis,), lambda options: options.basis),
}

KINDS = [
    Kind(
        "classifier",
        ImageClassifier,
        Trainer(train_classifier, Data.LABELS, helpers=_CODEBOOK),
        CLASSIFIER_EVALUATOR,
        ImageClassifier.picture,
    ),
    Kind(
        "clusters",
        Clusters,
        Trainer(train_clusters, Data.IMAGES, helpers=_CODEBOOK),
        CLASSIFIER_EVALUATOR,
        Clusters.picture,
    ),
    Kind("codebook", Codebook, Trainer(train_codebook, Data.IMAGES), picture=Codebook.picture),
    Kind("eigenspace", Eigenspace, Trainer(train_eigenspace, Data.IMAGES), picture=Eigenspace.picture),
    Kind(
        "eigenfaces",
        People,
        Trainer(train_eigenfaces, Data.LABELS, needs_dataset=False, helpers=_FACE_HELPERS),
        CLASSIFIER_EVALUATOR,
        People.picture,
    ),
    Kind("face-basis", FaceBasis, Trainer(train_face_basis, Data.BOXES), picture=FaceBasis.picture),
]
