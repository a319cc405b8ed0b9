"""Local features and galleries."""

from app.services.kind import Data, Evaluator, Helper, Kind, Trainer
from app.services.overlays.features import report_picture
from app.vision.describe.pca_sift import PatchBasis, train_basis
from app.vision.match.gallery.gallery import Gallery
from app.vision.match.gallery.training import evaluate_gallery, train_gallery
from app.vision.match.gallery.vocabulary import Vocabulary, train_vocabulary

_WORDS = {"vocabulary": Helper((Vocabulary,), lambda options: options.vocabulary)}

KINDS = [
    Kind(
        "gallery",
        Gallery,
        Trainer(train_gallery, Data.ITEMS, needs_dataset=False, helpers=_WORDS),
        Evaluator(evaluate_gallery, Data.ITEMS, report_picture),
    ),
    Kind("vocabulary", Vocabulary, Trainer(train_vocabulary, Data.IMAGES)),
    Kind("pca-sift", PatchBasis, Trainer(train_basis, Data.IMAGES)),
]
