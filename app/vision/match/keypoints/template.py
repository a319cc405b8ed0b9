"""Finding a flat, textured template from any viewpoint (Lowe, 2004)."""

from functools import cache, partial
from typing import Annotated, Literal

import numpy as np

from app.vision.core.arrays import Array, Uint8_2D
from app.vision.core.images import Cutout
from app.vision.core.records import Record
from app.vision.core.results import Hidden
from app.vision.describe.keypoints import SIZE, Features, unit_rows
from app.vision.describe.orb import OrbOptions, orb
from app.vision.describe.pca_sift import PatchBasis, PcaSiftOptions, pca_sift
from app.vision.describe.sift import SiftOptions, sift, smoothest_patterns
from app.vision.describe.surf import SurfOptions, surf
from app.vision.match.keypoints.search import Scales, Search, SearchOptions, check_findable, described, scale_for
from app.vision.match.keypoints.sightings import KeypointMatch, Target, View
from app.vision.match.keypoints.verification import projected
from app.vision.match.keypoints.warps import Warp

_FAINT = 1.0  # grey levels; the limit on keypoints sets the real bar, so dim images work too
_QUICK_PIXELS, _MOST_QUICK_PIXELS, _FINE_PIXELS = 400_000, 3_000_000, 16_000_000
_QUICK_TEMPLATE, _FINE_TEMPLATE = (_QUICK_PIXELS, 1200), (1_500_000, 3000)  # pixels and keypoints
_SLANTED_TEMPLATE = 200_000, 600
_SIFT_PATTERNS = smoothest_patterns(62)  # pairs as well as all 128 entries, in half the time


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

    def opaque(features: Features, places: Array) -> Features:
        """Those whose `places` lie on the template."""
        columns, rows = np.rint(places[:, :SIZE]).astype(int).T
        inside = np.flatnonzero((columns >= 0) & (columns < width) & (rows >= 0) & (rows < height))
        return features.chosen(
            inside if template.mask is None else inside[template.mask[rows[inside], columns[inside]] > 127]
        )

    @cache
    def scaled(pixels: int) -> Warp:
        return Warp(template.pixels).scaled(scale_for(width * height, pixels))

    @cache
    def target(fine: bool) -> Target:
        pixels, limit = _FINE_TEMPLATE if fine else _QUICK_TEMPLATE
        features = described(scaled(pixels), extract, limit)
        return Target(0, width, height, scale_for(width * height, pixels), opaque(features, features.keypoints))

    def slanted(tilt: float, direction_deg: float) -> Target:
        pixels, limit = _SLANTED_TEMPLATE
        warp = scaled(pixels).tilted(tilt, direction_deg)
        features = extract(warp.pixels, limit)
        return target(False)._replace(slant=View(warp, opaque(features, projected(warp.to_image, features.keypoints))))

    if all(len(target(fine).features.keypoints) < options.min_inliers for fine in (False, True)):
        check_findable("template", template.pixels, map(target, (False, True)), extract)  # before a hopeless search
    # A template cut from such an image is best matched at its own scale, as far as that is cheap.
    alike = min(target(False).scale, scale_for(image.size, _MOST_QUICK_PIXELS), 1)
    scales = Scales(quick=max(scale_for(image.size, _QUICK_PIXELS), alike), fine=scale_for(image.size, _FINE_PIXELS))
    found = Search(Warp(image), extract, lambda _, fine: [target(fine)], options, slanted=slanted).run(scales)
    if not found:
        check_findable("template", template.pixels, map(target, (False, True)), extract)
    return KeypointMatches(matches=[KeypointMatch(**sighting.fields()) for sighting in found], template=template.pixels)


def root_sift(grey: Uint8_2D, limit: int) -> Features:
    return sift(grey, SiftOptions(limit=limit, contrast=_FAINT, doubled=False, root=True))


def _extract(kind: str, basis: PatchBasis, grey: Uint8_2D, limit: int) -> Features:
    if kind == "sift":
        keypoints, entries = root_sift(grey, limit)
        descriptors = entries.astype(np.float32) @ _SIFT_PATTERNS
    elif kind == "surf":
        keypoints, descriptors = surf(grey, SurfOptions(limit=limit, contrast=_FAINT))
    elif kind == "pca-sift":
        keypoints, descriptors = pca_sift(grey, basis, PcaSiftOptions(limit=limit, contrast=_FAINT, doubled=False))
    else:
        keypoints, bits = orb(grey, OrbOptions(limit=limit, contrast=8))
        descriptors = np.unpackbits(bits, axis=1) - np.float32(0.5)  # squared distance is then Hamming's
    return Features(keypoints, unit_rows(descriptors))
