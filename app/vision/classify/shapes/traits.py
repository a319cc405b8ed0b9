"""What is kept of a silhouette in order to name it: its outline, and numbers that don't change when it turns."""

from typing import NamedTuple

import numpy as np

from app.vision.core.arrays import Array, Float32_2D, Float32_3D, Pixels
from app.vision.describe.shapes.borders import resampled
from app.vision.describe.shapes.measures import measure
from app.vision.describe.shapes.parts import POINTS
from app.vision.describe.shapes.silhouettes import Silhouettes, find_silhouettes
from app.vision.segment.threshold import ObjectOptions

_HARMONICS = 10
_HU_DEGREES = np.array([1, 2, 2, 2, 4, 3, 4])

HOLE_SIZE, LOG_SIZE = 0, 1
FEATURES = 2 + 6 + len(_HU_DEGREES) + 3 * _HARMONICS


class Traits(NamedTuple):
    outlines: Float32_3D
    features: Float32_2D

    @classmethod
    def of(cls, found: Silhouettes) -> "Traits":
        outlines = np.array([resampled(outline, POINTS) for outline in found.outlines])
        measures, *_, hu = measure(found)
        filled = found.areas + measures["hole_area"]
        columns = [
            np.sqrt(measures["hole_area"] / filled),
            np.log(filled) / 2,
            *(measures[name] for name in ("solidity", "convexity", "rectangularity")),
            *(np.log(measures[name]) for name in ("circularity", "elongatedness", "aspect")),
            # Roots, where logarithms are usual: those would blow up the near zeros of symmetric shapes into noise.
            np.abs(hu) ** (1 / _HU_DEGREES),
            _fourier_descriptors(outlines @ (1, 1j)),
        ]
        return cls(outlines.astype(np.float32), np.column_stack(columns).astype(np.float32))

    @classmethod
    def of_whole(cls, image: Pixels) -> "Traits | None":
        """Of the largest piece that is not the colour of the border, if there is one."""
        found = find_silhouettes(image, None, ObjectOptions(), limit=1, most=1)
        return cls.of(found) if found.total else None


def _fourier_descriptors(outlines: Array) -> Array:
    """The sizes of the first harmonics of the outline, and of its distance from its middle."""
    centred = outlines - outlines.mean(axis=1, keepdims=True)
    centred /= np.abs(centred).mean(axis=1, keepdims=True) + 1e-6
    places, radii = (np.abs(np.fft.fft(each)) / POINTS for each in (centred, np.abs(centred)))
    return np.sqrt(
        np.hstack([places[:, 1 : _HARMONICS + 1], places[:, -_HARMONICS:], radii[:, 1 : _HARMONICS + 1]]) + 0.003
    )
