"""Classifiers and faces."""

from app.services.kinds.classifiers import GENERAL_CODEBOOK
from app.services.operation import GREY, ModelChoice, Operation, Upload
from app.services.overlays.classifiers import draw_faces, draw_verdict, draw_words
from app.services.rendering import overlay
from app.vision.classify.faces.people import People, classify_faces
from app.vision.classify.faces.training import GENERAL_BASIS
from app.vision.classify.image import Classifier, classify_image
from app.vision.describe.whole.codebook import Codebook, describe_bow
from app.vision.describe.whole.eigen import HasEigenimages, describe_eigen
from app.vision.describe.whole.encoder import ENOUGH_PX
from app.vision.describe.whole.gist import describe_gist

_AS_THE_MODEL_WANTS = Upload(
    "The image.", colour=lambda options, model: model.uses_colour, enough_px=lambda options, model: model.enough_px
)
_SMALL_GREY = Upload("The image.", enough_px=ENOUGH_PX)

OPERATIONS = [
    Operation(
        "classify/image",
        classify_image,
        {"image": _AS_THE_MODEL_WANTS},
        ModelChoice((Classifier,), "A classifier, or a model of faces or shapes, from /v1/models."),
        {"overlay": overlay(draw_verdict)},
    ),
    Operation(
        "classify/faces",
        classify_faces,
        {"image": GREY},
        ModelChoice((People,), "A model from train/eigenfaces."),
        {"overlay": overlay(draw_faces)},
    ),
    Operation(
        "describe/bow",
        describe_bow,
        {"image": _SMALL_GREY},
        ModelChoice((Codebook,), "A model from train/codebook.", GENERAL_CODEBOOK),
        {"overlay": overlay(draw_words), "npz": lambda bag, scene: dict(bag)},
    ),
    Operation(
        "describe/gist",
        describe_gist,
        {"image": _SMALL_GREY},
        outputs={
            "picture": lambda gist, scene: gist.picture(),
            "npz": lambda gist, scene: {"vector": gist.vector, "energies": gist.energies()},
        },
    ),
    Operation(
        "describe/eigen",
        describe_eigen,
        {"image": Upload("The image.", enough_px=lambda options, model: model.enough_px)},
        ModelChoice(
            (HasEigenimages,), "An eigenspace, a model of faces, or a classifier of `pca` features.", GENERAL_BASIS
        ),
        {
            "reconstruction": lambda projection, scene: projection.reconstruction,
            "eigenimages": lambda projection, scene: projection.basis.picture(),
            "npz": lambda projection, scene: projection.arrays(),
        },
    ),
]
