"""A golden image, with what good parts have shown to be normal."""

from typing import Self

import cv2
from pydantic import model_validator

from app.vision.core.arrays import Pixels, Uint8_3D
from app.vision.core.images import as_rgb
from app.vision.core.model import Model


class Golden(Model):
    reference: Pixels
    """The mean of the good parts."""
    tolerances: Uint8_3D
    """How far each pixel may be from it: a plane for brightness and, if it has colour, two for that."""

    @model_validator(mode="after")
    def _planes_agree(self) -> Self:
        if not self.reference.size or self.reference.shape[2:] not in ((), (3,)):
            raise ValueError("the reference must be a grey or RGB image")
        if self.tolerances.shape != (3 if self.reference.ndim == 3 else 1, *self.reference.shape[:2]):
            raise ValueError("the tolerances must have a plane the size of the reference for each of its channels")
        return self

    def picture(self) -> Uint8_3D:
        """The reference, beside its tolerances: the lighter, the more a pixel may vary."""
        tolerances = cv2.convertScaleAbs(self.tolerances.max(axis=0), alpha=4)
        return cv2.hconcat([as_rgb(self.reference), as_rgb(tolerances)])
