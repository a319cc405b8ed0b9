from app.services.overlays.pen import Pen, colour_of
from app.vision.core.arrays import Uint8_3D
from app.vision.detect.objects import Detections


def draw_detections(canvas: Uint8_3D, result: Detections) -> None:
    for detection in reversed(result.detections):
        pen, caption = Pen(canvas, colour_of(detection.label)), f"{detection.label} {detection.score:.2f}"
        if corners := detection.corners:
            pen.path(corners, closed=True)
            pen.caption(corners[0].x, corners[0].y, caption)
        else:
            pen.box(detection.box, caption)
