"""A segmentation as a picture or an array."""

import cv2
import numpy as np

from app.services.overlays.pen import PALETTE, YELLOW
from app.services.rendering import Scene
from app.vision.core.arrays import Array, Uint8_3D
from app.vision.core.errors import LimitError
from app.vision.core.results import Raster
from app.vision.segment.result import Segmentation

_MOST_LABELS = 2**16 - 1


def label_image(result: Segmentation, scene: Scene) -> Array:
    if result.count > _MOST_LABELS:
        raise LimitError(
            f"There are {result.count:,} regions, and a label image holds at most {_MOST_LABELS:,}; "
            "ask for `output=npz`, or raise `min_area`."
        )
    return result.raster(np.arange(result.count + 1, dtype=np.uint16)).placed(scene.size)


def label_array(result: Segmentation, scene: Scene) -> dict[str, Array]:
    return {"labels": result.raster().placed(scene.size)}


def foreground_mask(result: Segmentation, scene: Scene) -> Array:
    return result.raster((np.arange(result.count + 1) > 0) * np.uint8(255)).placed(scene.size)


def flat_colours(result: Segmentation, scene: Scene) -> Array:
    """Each region in its mean colour, on black."""
    return Raster(values=_in_mean_colours(result), origin=result.image.origin).placed(scene.size)


def cutout(result: Segmentation, scene: Scene) -> Array:
    """The background is erased as well as made transparent, so the file doesn't carry it."""
    return cv2.copyTo(cv2.cvtColor(scene.canvas(), cv2.COLOR_RGB2RGBA), foreground_mask(result, scene))


def draw_palette(canvas: Uint8_3D, result: Segmentation) -> None:
    """Clusters are too scattered to outline."""
    _window(canvas, result)[:] = _in_mean_colours(result)


def draw_regions(canvas: Uint8_3D, result: Segmentation) -> None:
    """A tint for each region, and a line along each border."""
    window = _window(canvas, result)
    ids = np.arange(result.count + 1)
    shades = result.runs.painted(np.where(ids, 1 + (ids - 1) % 255, 0).astype(np.uint8))
    tints = np.array(PALETTE, np.uint8)[np.arange(-1, 255) % len(PALETTE), None]
    cv2.copyTo(cv2.addWeighted(window, 0.75, cv2.applyColorMap(shades, tints), 0.25, 0), shades, window)

    side_px = 2 + max(canvas.shape[:2]) // 1200
    borders = cv2.morphologyEx(shades, cv2.MORPH_GRADIENT, np.ones((side_px, side_px), np.uint8))
    cv2.subtract(window, np.full(4, 255.0), window, borders)
    cv2.add(window, np.array([*YELLOW, 0.0]), window, borders)


def _window(canvas: Uint8_3D, result: Segmentation) -> Uint8_3D:
    x, y = result.image.origin.pixel
    return canvas[y : y + result.runs.height, x : x + result.runs.width]


def _in_mean_colours(result: Segmentation) -> Uint8_3D:
    table = np.zeros((result.count + 1, 4), np.uint8)
    table[1:, :3] = result.colours()
    return cv2.cvtColor(result.runs.painted(table.view(np.uint32))[..., None].view(np.uint8), cv2.COLOR_RGBA2RGB)
