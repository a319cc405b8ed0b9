"""Rectangle features drawn on an image, and pictures of what cascades and fragment detectors have learned."""

import cv2
import numpy as np

from app.services.overlays.pen import PALETTE, Pen
from app.vision.core.arrays import Array, Uint8_3D
from app.vision.core.geometry import Box, Point
from app.vision.core.images import as_rgb
from app.vision.describe.fragments.selection import Evidence
from app.vision.describe.haar import HaarResponses
from app.vision.detect.fragments.detector import FragmentDetector
from app.vision.detect.sliding import Window

_TILE_PX, _GAP_PX, _TEXT_PX, _TILES_ACROSS = 184, 8, 13, 6
_MOST_TILES = 300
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


def fragments_picture(model: FragmentDetector) -> Uint8_3D:
    """For each window, its fragments in the order chosen: each in its place, with its information and weight."""
    most = max(_MOST_TILES // len(model.windows), _TILES_ACROSS)
    strips = []
    for window, chosen in zip(model.windows, model.evidence, strict=True):
        heading = _paper(_TILES_ACROSS * (_TILE_PX + _GAP_PX), 3 * _TEXT_PX)
        label = "".join(filter(str.isprintable, model.labels[window.label][:60]))
        _write(heading, f"{label}: {len(chosen)} fragments in a {window.width}×{window.height} window", 2 * _TEXT_PX)
        tiles = [_tile(window, evidence) for evidence in chosen[:most]]
        tiles += [np.full_like(tiles[0], _PAPER)] * (-len(tiles) % _TILES_ACROSS)
        strips += [heading, *(np.hstack(tiles[at : at + _TILES_ACROSS]) for at in range(0, len(tiles), _TILES_ACROSS))]
    return np.pad(np.vstack(strips), ((0, 0), (0, _GAP_PX), (0, 0)), constant_values=_PAPER)


def _tile(window: Window, evidence: Evidence) -> Uint8_3D:
    fragment = evidence.fragment
    (width, height), (across, down) = fragment.size_px, fragment.places(window.width, window.height)
    x, y = min(fragment.x, across[-1]), min(fragment.y, down[-1])
    placed = np.full((window.height, window.width), _WINDOW_GREY, np.uint8)
    placed[y : y + height, x : x + width] = fragment.pixels.repeat(fragment.block_px, 0).repeat(fragment.block_px, 1)
    zoom = _TILE_PX / max(placed.shape)
    columns, rows = max(round(window.width * zoom), 1), max(round(window.height * zoom), 1)
    shown = as_rgb(cv2.resize(placed, (columns, rows), interpolation=cv2.INTER_NEAREST_EXACT))
    Pen(shown, weight=0.5).box(Box.from_row(np.multiply((x, y, width, height), zoom)))
    tile = _paper(_TILE_PX + _GAP_PX, rows + 2 * _TEXT_PX + _GAP_PX)
    tile[:rows, _GAP_PX : _GAP_PX + columns] = shown
    _write(tile, f"{evidence.information_bits:.2f} bit   w {evidence.weight:.2f}", rows + _TEXT_PX + 2)
    return tile


def _paper(width: int, height: int) -> Uint8_3D:
    return np.full((height, width, 3), _PAPER, np.uint8)


def _write(canvas: Uint8_3D, text: str, baseline: int) -> None:
    cv2.putText(canvas, text, (_GAP_PX, baseline), _INK, _FONT, _TEXT_PX)


def _whole_pixels(points: list[Point]) -> Array:
    return np.rint([(point.x, point.y) for point in points]).astype(np.int32)
