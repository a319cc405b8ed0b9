from app.services.overlays.pen import Pen, colour_of
from app.vision.core.arrays import Uint8_3D
from app.vision.detect.objects import Detections


def draw_detections(canvas: Uint8_3D, result: Detections) -> None:
    for detection in reversed(result.detections):
        Pen(canvas, colour_of(detection.label)).box(detection.box, f"{detection.label} {detection.score:.2f}")
