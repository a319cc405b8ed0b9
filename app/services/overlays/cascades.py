"""Rectangle features drawn on an image, and pictures of what cascades and fragment detectors have learned."""

from itertools import pairwise

import cv2
import numpy as np

from app.services.overlays.pen import PALETTE, Pen
from app.vision.core.arrays import Array, Uint8_2D, Uint8_3D
from app.vision.core.geometry import Box, Point
from app.vision.core.images import as_rgb
from app.vision.describe.fragments.selection import Evidence
from app.vision.describe.haar import HaarResponses
from app.vision.detect.fragments.detector import FragmentDetector
from app.vision.detect.sliding import Window
from app.vision.detect.viola_jones.cascade import ViolaJones
from app.vision.detect.viola_jones.stages import HaarTests, Stages

_TILE_PX, _GAP_PX, _TEXT_PX, _TILES_ACROSS = 184, 8, 13, 6
_MOST_TILES, _MOST_STAGES = 300, 3
_PAPER, _INK, _WINDOW_GREY = 255, (30, 30, 30), 215
_FONT = cv2.FontFace("sans")


def draw_haar(canvas: Uint8_3D, result: HaarResponses) -> None:
    """Each feature where it responds most strongly, as the textbooks draw it."""
    for feature, colour in zip(result.features, PALETTE, strict=False):
        strongest, shaded = feature.strongest, canvas.copy()
        cv2.fillPoly(shaded, [_whole_pixels(strongest.outline)], (0, 0, 0))
        for cell in strongest.light:
            cv2.fillPoly(shaded, [_whole_pixels(cell)], (255, 255, 255))
        cv2.addWeighted(shaded, 0.6, canvas, 0.4, 0, canvas)
        pen, (left, top) = Pen(canvas, colour, 0.5), _whole_pixels(strongest.outline).min(axis=0)
        pen.path(strongest.outline, closed=True)
        pen.caption(left, top, f"{feature.pattern} {strongest.response:+.0f}")


def cascade_picture(model: ViolaJones) -> Uint8_3D:
    """The features of the first stages, each in its place in the window."""
    stages, sections = model.stages, []
    first_nodes = model.program.first_nodes.tolist()
    for number, (first, stop) in enumerate(pairwise(first_nodes[: _MOST_STAGES + 1]), start=1):
        nodes = range(first, min(stop, first + _MOST_TILES // _MOST_STAGES))
        heading = f"Stage {number} of {len(stages.thresholds)}: {stop - first} features"
        sections.append((heading, [_feature_tile(stages, node) for node in nodes]))
    return _sheet(sections)


def fragments_picture(model: FragmentDetector) -> Uint8_3D:
    """For each window, its fragments in the order chosen: each in its place, with its information and weight."""
    most, sections = max(_MOST_TILES // len(model.windows), _TILES_ACROSS), []
    for window, chosen in zip(model.windows, model.witnesses, strict=True):
        label = "".join(filter(str.isprintable, model.labels[window.label][:60]))
        heading = f"{label}: {len(chosen.evidence)} fragments in a {window.width}×{window.height} window"
        sections.append((heading, [_fragment_tile(window, evidence) for evidence in chosen.evidence[:most]]))
    return _sheet(sections)


def _feature_tile(stages: Stages, node: int) -> Uint8_3D:
    tests, points = stages.tests, stages.tests.outlines[node]
    if isinstance(tests, HaarTests):
        parts = zip(points.reshape(3, 4, 2)[:, [0, 1, 3, 2]], tests.weights[node], strict=True)
        cells = [(outline, 255 * int(weight > 0)) for outline, weight in parts if weight]
    else:
        grid = points[[0, 1, 3, 2]]
        cells = [(grid, 0), ((grid + 2 * grid.mean(axis=0)) / 3, 255)]
    shown, zoom = _enlarged(np.full((stages.height, stages.width), _WINDOW_GREY, np.uint8))
    for outline, level in cells:
        cv2.fillPoly(shown, [np.rint(outline * zoom).astype(np.int32)], (level,) * 3)
    return _tile(shown, "")


def _fragment_tile(window: Window, evidence: Evidence) -> Uint8_3D:
    fragment = evidence.fragment
    (width, height), (across, down) = fragment.size_px, fragment.places(window.width, window.height)
    x, y = min(fragment.x, across[-1]), min(fragment.y, down[-1])
    placed = np.full((window.height, window.width), _WINDOW_GREY, np.uint8)
    placed[y : y + height, x : x + width] = fragment.pixels.repeat(fragment.block_px, 0).repeat(fragment.block_px, 1)
    shown, zoom = _enlarged(placed)
    Pen(shown, weight=0.5).box(Box.from_row(np.multiply((x, y, width, height), zoom)))
    return _tile(shown, f"{evidence.information_bits:.2f} bit   w {evidence.weight:.2f}")


def _enlarged(window: Uint8_2D) -> tuple[Uint8_3D, float]:
    zoom = _TILE_PX / max(window.shape)
    size = [max(round(side * zoom), 1) for side in window.shape[::-1]]
    return as_rgb(cv2.resize(window, size, interpolation=cv2.INTER_NEAREST_EXACT)), zoom


def _tile(shown: Uint8_3D, caption: str) -> Uint8_3D:
    rows, columns = shown.shape[:2]
    tile = _paper(_TILE_PX + _GAP_PX, rows + _GAP_PX + 2 * _TEXT_PX * bool(caption))
    tile[:rows, _GAP_PX : _GAP_PX + columns] = shown
    _write(tile, caption, rows + _TEXT_PX + 2)
    return tile


def _sheet(sections: list[tuple[str, list[Uint8_3D]]]) -> Uint8_3D:
    """Rows of tiles under their headings."""
    strips = []
    for heading, tiles in sections:
        strips.append(_paper(_TILES_ACROSS * (_TILE_PX + _GAP_PX), 3 * _TEXT_PX))
        _write(strips[-1], heading, 2 * _TEXT_PX)
        tiles = tiles + [np.full_like(tiles[0], _PAPER)] * (-len(tiles) % _TILES_ACROSS)
        strips += [np.hstack(tiles[first : first + _TILES_ACROSS]) for first in range(0, len(tiles), _TILES_ACROSS)]
    return np.pad(np.vstack(strips), ((0, 0), (0, _GAP_PX), (0, 0)), constant_values=_PAPER)


def _paper(width: int, height: int) -> Uint8_3D:
    return np.full((height, width, 3), _PAPER, np.uint8)


def _write(canvas: Uint8_3D, text: str, baseline: int) -> None:
    cv2.putText(canvas, text, (_GAP_PX, baseline), _INK, _FONT, _TEXT_PX)


def _whole_pixels(points: list[Point]) -> Array:
    return np.rint([(point.x, point.y) for point in points]).astype(np.int32)
