"""From a face to the vector that is compared.

`texture` is Gabor energy (Liu and Wechsler, 2002) after evening the light much as Tan and Triggs (2010) do, and HOG.
"""

from typing import Literal, Self

import cv2
import numpy as np
from pydantic import model_validator

from app.vision.classify.faces.alignment import Placement
from app.vision.core.arrays import Float32_1D, Float32_2D, Uint8_2D
from app.vision.core.images import resized
from app.vision.core.lazy import lazy
from app.vision.core.pyramid import Pyramid
from app.vision.core.records import Record
from app.vision.describe.gabor import gabor_energy
from app.vision.describe.hog_cells import hog_cells
from app.vision.describe.whole.eigen import normalised
from app.vision.describe.whole.encoder import unit

FaceFeatures = Literal["texture", "pixels"]

WIDTH, HEIGHT = 60, 72
"""Of a portrait: all that is kept of a face."""
THUMBNAIL_SIZE = (40, 48)
"""Of eigenfaces."""

_BOX_PX = 50
_WAVELENGTHS_PX, _SIGMA_WAVELENGTHS, _CELLS = (3.0, 4.5, 7.0), 0.65, 12
_HOG_CELL_PX, _HOG_CHANNELS, _HOG_GAIN = 6, 24, 0.7
_NUDGES = ((2, 1, 0, 1), (-2, -1, 0, 1), (0, 2, 6, 1.05), (0, -2, -6, 0.95))
"""Pixels across and down, degrees, and scale."""


class Face(Record):
    portrait: Uint8_2D
    vector: Float32_1D
    """The mean of its variations."""

    @model_validator(mode="after")
    def _is_a_portrait(self) -> Self:
        if self.portrait.shape != (HEIGHT, WIDTH) or np.abs(self.vector).max() > 1:
            raise ValueError(f"a face needs a {WIDTH}×{HEIGHT} portrait and a vector of length 1 at most")
        return self

    @lazy
    def variations(self) -> Float32_2D:
        """Of its texture. Kept in memory, since they are wanted again whenever anyone is added or removed."""
        return variations(self.portrait, "texture")


def portrait(image: Pyramid, placement: Placement) -> Uint8_2D:
    return placement.view(image, WIDTH, HEIGHT, _BOX_PX)


def described(face: Uint8_2D, features: FaceFeatures) -> Float32_1D:
    if features == "pixels":
        return normalised(resized(face, *THUMBNAIL_SIZE))
    logs = np.log(face + np.float32(2))
    detail = logs - cv2.GaussianBlur(logs, (0, 0), 1.5)
    detail = np.tanh(detail / (0.04 + 2 * cv2.GaussianBlur(np.abs(detail), (0, 0), 4)))
    energies = [gabor_energy(detail, each, _SIGMA_WAVELENGTHS * each, _CELLS, 2) for each in _WAVELENGTHS_PX]
    roots = np.sqrt(energies).reshape(len(energies), -1)
    levels = cv2.normalize(logs, np.empty_like(face), 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
    edges = hog_cells(levels, _HOG_CELL_PX)[..., :_HOG_CHANNELS].astype(np.float32)
    parts = unit(roots - roots.mean(axis=1, keepdims=True)), _HOG_GAIN * unit(edges - edges.mean())
    return unit(np.concatenate(parts))


def variations(face: Uint8_2D, features: FaceFeatures) -> Float32_2D:
    """The face described as it is; for `texture`, also mirrored and nudged, as it might be in the next photo."""
    faces = [face]
    if features == "texture":
        faces.append(cv2.flip(face, 1))
        for across, down, angle_deg, scale in _NUDGES:
            matrix = cv2.getRotationMatrix2D((WIDTH / 2, HEIGHT / 2), angle_deg, scale)
            matrix[:, 2] += across, down
            faces.append(cv2.warpAffine(face, matrix, (WIDTH, HEIGHT), borderMode=cv2.BORDER_REPLICATE))
    return np.stack([described(each, features) for each in faces])


def is_face_vector(vector: Float32_1D, features: FaceFeatures) -> bool:
    """Whether an imported one has the length and the range that `described` gives."""
    return vector.shape == described(np.zeros((HEIGHT, WIDTH), np.uint8), features).shape and np.abs(vector).max() <= 1
