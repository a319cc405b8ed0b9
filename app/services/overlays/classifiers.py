"""Verdicts on the image, and the confusion matrix."""

import cv2
import numpy as np

from app.services.overlays.pen import GREEN, RED, YELLOW, Pen, colour_of
from app.vision.classify.evaluation import ClassifierReport
from app.vision.classify.faces.people import NamedFaces
from app.vision.classify.image import Verdict
from app.vision.core.arrays import Uint8_3D
from app.vision.describe.whole.codebook import Bag

_FONT = cv2.FontFace("sans")
_MARGIN_PX, _LARGEST_CELL_PX, _LEGIBLE_CELL_PX, _MATRIX_PX = 150, 44, 16, 1600


def caption_of(verdict: Verdict) -> str:
    return "unknown" if verdict.label is None else f"{verdict.label} {verdict.scores[0].score:.2f}"


def pen_for(canvas: Uint8_3D, verdict: Verdict) -> Pen:
    return Pen(canvas, RED if verdict.label is None else colour_of(verdict.label))


def draw_verdict(canvas: Uint8_3D, verdict: Verdict) -> None:
    pen_for(canvas, verdict).caption(0, 0, caption_of(verdict))


def draw_faces(canvas: Uint8_3D, result: NamedFaces) -> None:
    for face in reversed(result.faces):
        pen_for(canvas, face).box(face.box, caption_of(face))


def draw_words(canvas: Uint8_3D, bag: Bag) -> None:
    """A dot at each patch, in its word's own colour."""
    colours = np.random.default_rng(0).integers(30, 256, (bag.counts.shape[1], 3)).tolist()
    radius_px = max(1, round(float(np.ptp(bag.points, axis=0).mean()) / 150)) if len(bag.points) else 1
    for point, word in zip(np.rint(bag.points).astype(int).tolist(), bag.words.tolist(), strict=True):
        cv2.circle(canvas, point, radius_px, colours[word], cv2.FILLED)


def confusion_picture(report: ClassifierReport) -> Uint8_3D:
    """A row for each true label and a column for each answer: green where right, red where wrong, yellow for null."""
    rows, columns, counts = report.confusion.rows, report.confusion.columns, np.array(report.confusion.counts)
    colours = np.full((*counts.shape, 3), RED)
    colours[:, -1] = YELLOW
    colours[np.arange(len(rows)), np.arange(len(rows)).clip(max=len(columns) - 1)] = GREEN
    strength = np.sqrt(counts / counts.sum(axis=1, keepdims=True).clip(1))[..., None]
    cell_px = max(1, min(_LARGEST_CELL_PX, _MATRIX_PX // max(counts.shape)))
    matrix = (248 + (colours - 248) * strength).astype(np.uint8).repeat(cell_px, axis=0).repeat(cell_px, axis=1)
    if cell_px < _LEGIBLE_CELL_PX:
        return np.asarray(matrix)
    matrix[::cell_px] = matrix[:, ::cell_px] = 255
    for row, column in np.argwhere(counts).tolist():
        _write(matrix[row * cell_px :, column * cell_px :][:cell_px, :cell_px], str(counts[row, column]), 0.5)
    corner = np.full((_MARGIN_PX, _MARGIN_PX, 3), 255, np.uint8)
    _write(corner[-24:], "true label", 0.9)
    _write(corner[-64:-40], "answer >", 0.9)
    heads = np.rot90(_names([label or "(null)" for label in columns], cell_px, 0.05))
    return np.vstack([np.hstack([corner, heads]), np.hstack([_names(rows, cell_px, 0.95), matrix])])


def _names(names: list[str], cell_px: int, alignment: float) -> Uint8_3D:
    strips = np.full((len(names), cell_px, _MARGIN_PX, 3), 255, np.uint8)
    for strip, name in zip(strips, names, strict=True):
        _write(strip, "".join(filter(str.isprintable, name[:20])), alignment)
    return strips.reshape(-1, _MARGIN_PX, 3)


def _write(area: Uint8_3D, text: str, alignment: float) -> None:
    """`alignment` runs from 0 for the left to 1 for the right."""
    size_px = min(13, len(area) * 2 // 3)
    spare_px = area.shape[1] - cv2.getTextSize((0, 0), text, (0, 0), _FONT, size_px)[2]
    origin = max(0, round(spare_px * alignment)), (len(area) + size_px) // 2 - 1
    cv2.putText(area, text, origin, (0, 0, 0), _FONT, size_px)
