"""Filters, primitives, image statistics, and recognising solids from their points."""

from dataclasses import replace

from app.services.operation import COLOUR, GREY, Operation, Upload
from app.services.overlays import operators as pictures
from app.services.overlays.templates import draw_matches
from app.services.rendering import overlay
from app.vision.describe.spectrum import describe_spectrum
from app.vision.describe.statistics import describe_statistics
from app.vision.detect.blobs import detect_blobs
from app.vision.detect.circles import detect_circles
from app.vision.detect.corners import detect_corners
from app.vision.detect.edges import detect_edges
from app.vision.detect.lines import detect_lines
from app.vision.detect.outline import detect_outline
from app.vision.filter.pipeline import apply_filter
from app.vision.match.solids.alignment import match_alignment
from app.vision.match.solids.views import match_views

_IMAGE = {"image": GREY}

OPERATIONS = [
    Operation(
        "detect/edges",
        detect_edges,
        _IMAGE,
        outputs={
            "overlay": overlay(pictures.draw_edges),
            "mask": lambda result, scene: result.mask.placed(scene.size),
            "strength": lambda result, scene: result.strength().placed(scene.size),
        },
    ),
    Operation(
        "detect/lines",
        detect_lines,
        _IMAGE,
        outputs={"overlay": overlay(pictures.draw_lines), "accumulator": pictures.accumulator_picture},
    ),
    Operation(
        "detect/circles",
        detect_circles,
        _IMAGE,
        outputs={"overlay": overlay(pictures.draw_circles), "accumulator": pictures.accumulator_picture},
    ),
    Operation(
        "detect/outline",
        detect_outline,
        _IMAGE | {"template": Upload("The shape: a silhouette, a drawing, a photo or a cut-out.", cutout=True)},
        outputs={"overlay": overlay(draw_matches)},
    ),
    Operation("detect/blobs", detect_blobs, _IMAGE, outputs={"overlay": overlay(pictures.draw_blobs)}),
    Operation("detect/corners", detect_corners, _IMAGE, outputs={"overlay": overlay(pictures.draw_corners)}),
    Operation("describe/statistics", describe_statistics, {"image": COLOUR}),
    Operation(
        "describe/spectrum",
        describe_spectrum,
        _IMAGE,
        outputs={
            "amplitude": pictures.amplitude_picture,
            "phase": pictures.phase_picture,
            "wavelet": pictures.wavelet_picture,
            "npz": pictures.spectrum_arrays,
        },
    ),
    Operation("match/alignment", match_alignment, _IMAGE, outputs={"overlay": overlay(pictures.draw_alignments)}),
    Operation("match/views", match_views, {}),
    Operation(
        "filter",
        apply_filter,
        {
            "image": replace(COLOUR, colour=lambda options, _: options.uses_colour),
            "reference": Upload("A second image, for arithmetic.", colour=True, required=False, covers_image=True),
            "mask": Upload("For the step `mask`: white keeps, and black hides.", required=False, covers_image=True),
        },
        outputs={"image": lambda result, _: result.pixels, "npz": lambda result, _: {"pixels": result.pixels}},
        default_output="image",
    ),
]
