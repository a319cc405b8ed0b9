"""Local features and galleries."""

from app.services.operation import GREY, ModelChoice, Operation, Upload
from app.services.overlays.features import aligned, draw_items, draw_keypoints, draw_pairs
from app.services.rendering import Renderer, overlay
from app.vision.describe.orb import describe_orb
from app.vision.describe.pca_sift import PatchBasis, describe_pca_sift
from app.vision.describe.sift import describe_sift
from app.vision.describe.surf import describe_surf
from app.vision.match.gallery.gallery import ENOUGH_PX, Gallery, match_gallery
from app.vision.match.keypoints.template import match_keypoints

_DESCRIBED: dict[str, Renderer] = {
    "overlay": overlay(draw_keypoints),
    "npz": lambda result, _: {"keypoints": result.rows, "descriptors": result.vectors},
}
_BASIS = ModelChoice((PatchBasis,), "The basis for PCA-SIFT, from `train/pca-sift`.", default="pca-sift")

OPERATIONS = [
    Operation("describe/sift", describe_sift, {"image": GREY}, outputs=_DESCRIBED),
    Operation("describe/surf", describe_surf, {"image": GREY}, outputs=_DESCRIBED),
    Operation("describe/orb", describe_orb, {"image": GREY}, outputs=_DESCRIBED),
    Operation("describe/pca-sift", describe_pca_sift, {"image": GREY}, _BASIS, _DESCRIBED),
    Operation(
        "match/keypoints",
        match_keypoints,
        {
            "image": GREY,
            "template": Upload("The object, seen from the front. Transparent parts are ignored.", cutout=True),
        },
        _BASIS,
        {"overlay": overlay(draw_pairs), "aligned": aligned},
    ),
    Operation(
        "match/gallery",
        match_gallery,
        {"image": Upload("The photo.", enough_px=ENOUGH_PX)},
        ModelChoice((Gallery,), "The gallery to look in."),
        {"overlay": overlay(draw_items)},
    ),
]
