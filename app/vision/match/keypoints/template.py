"""Finding a flat, textured template from any viewpoint (Lowe, 2004)."""

from functools import cache, partial
from typing import Annotated, Literal

import numpy as np

from app.vision.core.arrays import Uint8_2D
from app.vision.core.images import Cutout
from app.vision.core.records import Record
from app.vision.core.results import Hidden
from app.vision.describe.keypoints import SIZE, Features, unit_rows
from app.vision.describe.orb import OrbOptions, orb
from app.vision.describe.pca_sift import PatchBasis, PcaSiftOptions, pca_sift
from app.vision.describe.sift import SiftOptions, sift
from app.vision.describe.surf import SurfOptions, surf
from app.vision.match.keypoints.search import Scales, Search, SearchOptions, check_findable, described, scale_for
from app.vision.match.keypoints.sightings import KeypointMatch, Target
from app.vision.match.keypoints.warps import Warp

_FAINT = 1.0  # grey levels; the limit on keypoints sets the real bar, so dim images work too
_QUICK_PIXELS, _MOST_QUICK_PIXELS, _FINE_PIXELS = 400_000, 3_000_000, 16_000_000
_QUICK_TEMPLATE, _FINE_TEMPLATE = (_QUICK_PIXELS, 1200), (1_500_000, 3000)  # pixels and keypoints


class KeypointMatchOptions(SearchOptions):
    features: Literal["sift", "surf", "orb", "pca-sift"] = "sift"
    """The kind of keypoint. `sift` (as RootSIFT) finds the most; a US patent may cover `surf`."""


class KeypointMatches(Record):
    matches: list[KeypointMatch]
    """One for each instance."""
    template: Annotated[Uint8_2D, Hidden]


def match_keypoints(
    image: Uint8_2D, template: Cutout, model: PatchBasis, options: KeypointMatchOptions
) -> KeypointMatches:
    """Find every copy of a flat, textured object, at any size, turn or slant, even partly hidden."""
    extract = partial(_extract, options.features, model)
    height, width = template.pixels.shape

    @cache
    def target(fine: bool) -> Target:
        pixels, limit = _FINE_TEMPLATE if fine else _QUICK_TEMPLATE
        scale = scale_for(width * height, pixels)
        features = described(Warp(template.pixels).scaled(scale), extract, limit)
        if template.mask is not None:
            columns, rows = np.rint(features.keypoints[:, :SIZE]).clip(0, (width - 1, height - 1)).astype(int).T
            features = features.chosen(template.mask[rows, columns] > 127)
        return Target(0, width, height, scale, features)

    # A template cut from such an image is best matched at its own scale, as far as that is cheap.
    least = scale_for(image.size, _QUICK_PIXELS)
    alike = min(target(False).scale, scale_for(image.size, _MOST_QUICK_PIXELS))
    scales = Scales(quick=max(least, min(alike, 1)), fine=scale_for(image.size, _FINE_PIXELS), tilted=max(least, alike))
    found = Search(Warp(image), extract, lambda _, fine: [target(fine)], options).run(scales)
    if not found:
        check_findable("template", template.pixels, map(target, (False, True)), extract)
    return KeypointMatches(matches=[KeypointMatch(**sighting.fields()) for sighting in found], template=template.pixels)


def root_sift(grey: Uint8_2D, limit: int) -> Features:
    return sift(grey, SiftOptions(limit=limit, contrast=_FAINT, doubled=False, root=True))


def _extract(kind: str, basis: PatchBasis, grey: Uint8_2D, limit: int) -> Features:
    if kind == "sift":
        keypoints, descriptors = root_sift(grey, limit)
    elif kind == "surf":
        keypoints, descriptors = surf(grey, SurfOptions(limit=limit, contrast=_FAINT))
    elif kind == "pca-sift":
        keypoints, descriptors = pca_sift(grey, basis, PcaSiftOptions(limit=limit, contrast=_FAINT, doubled=False))
    else:
        keypoints, bits = orb(grey, OrbOptions(limit=limit, contrast=8))
        descriptors = np.unpackbits(bits, axis=1) - np.float32(0.5)  # squared distance is then Hamming's
    return Features(keypoints, unit_rows(descriptors))
