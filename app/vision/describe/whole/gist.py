"""GIST (Oliva and Torralba, "Modeling the Shape of the Scene", 2001), with round Gabor filters on 128×128 pixels."""

from typing import Literal

import cv2
import numpy as np
from pydantic import Field

from app.vision.core.arrays import Float32_1D, Float32_2D, Float32_4D, Pixels
from app.vision.core.images import as_grey, resized
from app.vision.core.mosaic import mosaic
from app.vision.core.options import Options
from app.vision.core.records import Record
from app.vision.describe.gabor import ORIENTATIONS, gabor_energy
from app.vision.describe.hog_glyphs import glyph_picture
from app.vision.describe.whole.encoder import Encoder, unit

_SIDE_PX = 128
_WAVELENGTHS_PX = (2.8, 5.2, 9.6, 17.8)
_SIGMA_WAVELENGTHS = 0.8
_NEIGHBOURHOOD_PX = 4
_FLAT = 0.05


class GistOptions(Options):
    cells: int = Field(4, ge=1, le=8)
    """Cells along each side; raise it to keep more of the layout."""


class Gist(Encoder):
    name: Literal["gist"] = "gist"

    def encode(self, image: Pixels) -> Float32_1D:
        return unit(np.sqrt(_energies(image, 4)))


class GistVector(Record):
    vector: Float32_1D
    """Mean filter energy, in the order of `shape`."""
    shape: list[int]
    """Scales from fine to coarse; orientations, from vertical stripes counter-clockwise; rows; columns."""

    def energies(self) -> Float32_4D:
        return self.vector.reshape(self.shape)

    def picture(self) -> Pixels:
        """For each scale, strokes along the stripes that each cell holds."""
        angles_deg = np.arange(ORIENTATIONS) * 180 / ORIENTATIONS
        return mosaic(np.stack([glyph_picture(np.moveaxis(scale, 0, 2), angles_deg) for scale in self.energies()]), 160)


def describe_gist(image: Pixels, options: GistOptions) -> GistVector:
    """Sum up a scene's layout by how much texture of each scale and direction lies in each cell of a grid."""
    energies = _energies(image, options.cells)
    return GistVector(vector=energies.ravel(), shape=list(energies.shape))


def _energies(image: Pixels, cells: int) -> Float32_4D:
    contrast = _evened(resized(as_grey(image), _SIDE_PX, _SIDE_PX))
    scales = []
    for wavelength_px in _WAVELENGTHS_PX:
        each = max(1, round(_SIDE_PX / cells / wavelength_px))
        scales.append(gabor_energy(contrast, wavelength_px, _SIGMA_WAVELENGTHS * wavelength_px, cells, each))
    return np.stack(scales)


def _evened(grey: Pixels) -> Float32_2D:
    """The logarithm, less its local mean, over its local contrast."""
    logs = np.log1p(grey, dtype=np.float32)
    detail = logs - cv2.GaussianBlur(logs, (0, 0), _NEIGHBOURHOOD_PX)
    return np.asarray(detail / (_FLAT + np.sqrt(cv2.GaussianBlur(detail * detail, (0, 0), _NEIGHBOURHOOD_PX))))
