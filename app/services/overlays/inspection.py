"""Drawing defects, calipers and depth."""

import cv2
import numpy as np

from app.services.overlays.pen import GREEN, PALETTE, RED, YELLOW, Pen
from app.services.rendering import Scene
from app.vision.core.arrays import Array, Uint8_3D
from app.vision.describe.profile import Profile
from app.vision.match.golden.inspection import Inspection
from app.vision.match.stereo.disparity import Disparity

_MOST_CAPTIONS = 50


def draw_inspection(canvas: Uint8_3D, result: Inspection) -> None:
    for rank, defect in reversed(list(enumerate(result.defects))):
        x, y, width, height = defect.box.row
        box = defect.box.from_row((x - 4, y - 4, width + 8, height + 8))  # so that the defect itself still shows
        Pen(canvas, RED).box(box, f"{defect.change} {defect.score:.2f}" if rank < _MOST_CAPTIONS else "")
    Pen(canvas, GREEN if result.passed else RED).caption(0, 0, "passed" if result.passed else result.reason or "failed")


def draw_profile(canvas: Uint8_3D, result: Profile) -> None:
    """The line, a cross on each edge, and the grey levels as a curve beside it."""
    start, end = np.array([(result.start.x, result.start.y), (result.end.x, result.end.y)])
    along = (end - start) / np.linalg.norm(end - start)
    heights = result.profile * (min(canvas.shape[:2]) / 5 / 255)
    Pen(canvas, PALETTE[1], 0.5).path(
        start + np.outer(np.arange(len(heights)), along) + np.outer(heights, along[::-1] * (1, -1))
    )
    Pen(canvas, YELLOW, 0.5).path([result.start, result.end])
    for edge in result.edges:
        Pen(canvas, GREEN if edge.polarity == "rising" else RED).cross(edge.point.x, edge.point.y)
    room_px = max(50, max(canvas.shape) / 18)  # for a caption
    for edge, width in zip(result.edges, result.widths, strict=False):
        if width.width < room_px and len(result.widths) > 1:
            continue
        caption = f"{width.width:.2f}" if width.width_mm is None else f"{width.width_mm:.4g} mm"
        Pen(canvas, YELLOW).caption(edge.point.x + 4, edge.point.y + 24, caption)


def profile_rows(result: Profile, _: Scene) -> list[tuple[object, ...]]:
    return [("distance", "level"), *enumerate(result.profile.tolist())]


def disparity_picture(result: Disparity, scene: Scene) -> Uint8_3D:
    """Near is red, far is blue, and unknown is black."""
    steps = result.steps.values
    far, near = ((each or 0) - result.min_disparity for each in (result.far, result.near))
    gain = 254 / max(near - far, 1)
    shades = cv2.addWeighted(steps, gain * result.step_px, steps, 0, 1 - gain * far, dtype=cv2.CV_8U).clip(1)
    shades[steps < 0] = 0
    colours = cv2.applyColorMap(np.arange(256, dtype=np.uint8), cv2.COLORMAP_TURBO).reshape(256, 1, 3)[..., ::-1].copy()
    colours[0] = 0
    return result.steps.model_copy(update={"values": cv2.applyColorMap(shades, colours)}).placed(scene.size)


def disparity_overlay(result: Disparity, scene: Scene) -> Uint8_3D:
    return cv2.addWeighted(scene.canvas(), 0.45, disparity_picture(result, scene), 0.55, 0)


def disparity_arrays(result: Disparity, scene: Scene) -> dict[str, Array]:
    found = result.pixels()
    x, y = int(found.origin.x), int(found.origin.y)
    whole = np.full((scene.size.height, scene.size.width), np.nan, np.float32)
    whole[y:, x:][: found.values.shape[0], : found.values.shape[1]] = found.values
    return {"disparity": whole}
