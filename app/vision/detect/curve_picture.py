"""A detector's precision-recall curve as a picture."""

import cv2
import numpy as np

from app.vision.core.arrays import Uint8_3D
from app.vision.detect.metrics import Evaluation

_PLOT_PX, _MARGIN_PX = 480, 70
_INK, _GRID, _CURVE, _DEFAULT, _IDEAL = (40, 40, 40), (225, 225, 225), (30, 100, 200), (220, 90, 20), (20, 140, 70)


def curve_picture(evaluation: Evaluation) -> Uint8_3D:
    """The curve, with the threshold in use and the point nearest to (1, 1) marked on it."""
    picture = np.full((_PLOT_PX + 2 * _MARGIN_PX,) * 2 + (3,), 255, np.uint8)

    def write(text: str, recall: float, precision: float, colour: tuple[int, int, int] = _INK) -> None:
        cv2.putText(picture, text, _place(recall, precision), cv2.FONT_HERSHEY_SIMPLEX, 0.5, colour, 1, cv2.LINE_AA)

    for tick in np.linspace(0, 1, 6):
        cv2.line(picture, _place(tick, 0), _place(tick, 1), _GRID)
        cv2.line(picture, _place(0, tick), _place(1, tick), _GRID)
        write(f"{tick:.1f}", tick - 0.02, -0.05)
        write(f"{tick:.1f}", -0.07, tick - 0.01)
    write("recall", 0.46, -0.11)
    write("precision", -0.12, 1.05)
    write(f"average precision {evaluation.average_precision:.3f}", 0.32, 1.08)
    if best := evaluation.nearest_ideal:
        line = np.array([_place(point.recall, point.precision) for point in evaluation.curve])
        cv2.polylines(picture, [np.vstack([(_MARGIN_PX, line[0, 1]), line])], False, _CURVE, 2, cv2.LINE_AA)
        cv2.circle(picture, _place(best.recall, best.precision), 8, _IDEAL, 2, cv2.LINE_AA)
        write(f"nearest to (1, 1): threshold {best.threshold:.3f}", 0.03, 0.04, _IDEAL)
    cv2.circle(picture, _place(evaluation.recall, evaluation.precision), 4, _DEFAULT, cv2.FILLED, cv2.LINE_AA)
    write(f"in use: threshold {evaluation.threshold:.3f}, F1 {evaluation.f1:.3f}", 0.03, 0.09, _DEFAULT)
    return picture


def _place(recall: float, precision: float) -> tuple[int, int]:
    return round(_MARGIN_PX + recall * _PLOT_PX), round(_MARGIN_PX + (1 - precision) * _PLOT_PX)
