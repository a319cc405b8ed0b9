"""Drawing primitives and poses, and picturing accumulators and spectra."""

import cv2
import numpy as np

from app.services.overlays.pen import GREEN, PALETTE, Pen
from app.services.rendering import Scene
from app.vision.core.arrays import Array, Uint8_2D, Uint8_3D
from app.vision.describe.spectrum import Spectrum
from app.vision.detect.blobs import Blobs
from app.vision.detect.circles import Circles
from app.vision.detect.corners import Corners
from app.vision.detect.edges import EdgeMap
from app.vision.detect.lines import Lines
from app.vision.match.solids.alignment import Alignments


def draw_edges(canvas: Uint8_3D, result: EdgeMap) -> None:
    mask, (x, y) = result.mask.values, result.mask.origin.pixel
    width_px = 1 + max(canvas.shape[:2]) // 1500  # a thinner line vanishes when the picture is fitted to a screen
    mask = cv2.dilate(mask, np.ones((width_px, width_px), np.uint8))
    canvas[y : y + mask.shape[0], x : x + mask.shape[1]][np.divmod(np.flatnonzero(mask != 0), mask.shape[1])] = GREEN


def draw_lines(canvas: Uint8_3D, result: Lines) -> None:
    Pen(canvas).paths(result.ends, origin=result.origin.pixel)


def draw_circles(canvas: Uint8_3D, result: Circles) -> None:
    pen, centres = Pen(canvas), result.found[:, :2] + result.origin.pixel
    for (x, y), radius in zip(centres.tolist(), result.found[:, 2].tolist(), strict=True):
        pen.circle(x, y, radius)
    Pen(canvas, weight=0.5).crosses(centres)


def draw_blobs(canvas: Uint8_3D, result: Blobs) -> None:
    light, dark = Pen(canvas, PALETTE[0]), Pen(canvas, PALETTE[1])
    for x, y, radius, signed_score in result.found.tolist():
        (light if signed_score > 0 else dark).circle(x + result.origin.x, y + result.origin.y, radius)


def draw_corners(canvas: Uint8_3D, result: Corners) -> None:
    Pen(canvas, weight=0.5).crosses(result.found[:, :2] + result.origin.pixel)


def draw_alignments(canvas: Uint8_3D, result: Alignments) -> None:
    for rank, match in reversed(list(enumerate(result.matches))):  # the best goes on top
        pen = Pen(canvas, PALETTE[rank % len(PALETTE)], weight=0.5 if rank else 1)
        for start, end in result.edges:
            pen.path([match.points[start], match.points[end]])
        for point in match.points:
            pen.cross(point.x, point.y)
        pen.caption(match.box.x, match.box.y, f"{match.score:.2f}")


def accumulator_picture(result: Lines | Circles, _: Scene) -> Uint8_2D:
    """By the square root of the votes, so that weak peaks show."""
    return _stretched(np.sqrt(result.accumulator, dtype=np.float32))


def amplitude_picture(result: Spectrum, _: Scene) -> Uint8_2D:
    """By its logarithm."""
    return result.amplitude(lambda amplitudes: _stretched(np.log(1 + amplitudes * result.grey.size**0.5)))


def phase_picture(result: Spectrum, _: Scene) -> Uint8_2D:
    """Black is -180 degrees, and white is 180."""
    return result.phase(lambda phases: cv2.convertScaleAbs(phases, alpha=127.5 / 180, beta=127.5))


def wavelet_picture(result: Spectrum, _: Scene) -> Uint8_2D:
    """The average at the top left, with each level's detail round it: vertical to the right, horizontal below."""
    average, details = result.haar()
    picture = cv2.convertScaleAbs(average, alpha=0.5 ** len(details))
    for level, bands in reversed(list(enumerate(details))):
        horizontal, vertical, diagonal = (cv2.convertScaleAbs(band, alpha=2 * 0.5**level) for band in bands)
        picture = np.block([[picture[: len(vertical), : vertical.shape[1]], vertical], [horizontal, diagonal]])
    return picture


def spectrum_arrays(result: Spectrum, _: Scene) -> dict[str, Array]:
    average, details = result.haar()
    arrays = {"amplitude": result.amplitude(), "phase": result.phase(), "average": average}
    for level, bands in enumerate(details, 1):
        arrays |= dict(zip((f"horizontal_{level}", f"vertical_{level}", f"diagonal_{level}"), bands, strict=True))
    return arrays


def _stretched(values: Array) -> Uint8_2D:
    return cv2.convertScaleAbs(values, alpha=255 / max(float(values.max()), 1e-6))
