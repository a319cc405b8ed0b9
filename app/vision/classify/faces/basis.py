"""What is known of faces in general: their eigenfaces, their usual texture, and how to align one."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from app.vision.classify.faces.alignment import Aligner, Placement, fit_aligner
from app.vision.classify.faces.appearance import THUMBNAIL_SIZE, FaceFeatures, described, is_face_vector, portrait
from app.vision.core.arrays import Float32_1D
from app.vision.core.cpu import spread
from app.vision.core.errors import InputError
from app.vision.core.images import resized
from app.vision.core.model import Progress, Trained
from app.vision.core.options import Options, Seed
from app.vision.core.photos import Photo
from app.vision.core.pyramid import Pyramid
from app.vision.describe.whole.eigen import Eigenimages, Eigenspace
from app.vision.describe.whole.encoder import some_of

_LEAST_FACES, _MOST_PHOTOS, _FACES_PER_PHOTO = 20, 6000, 5
_BOX_PX, _CONTEXT_PX = 50, 100


class FaceBasis(Eigenspace):
    aligner: Aligner
    usual_texture: Float32_1D

    @model_validator(mode="after")
    def _is_of_portraits(self) -> Self:
        if (self.basis.width, self.basis.height) != THUMBNAIL_SIZE or not is_face_vector(self.usual_texture, "texture"):
            raise ValueError("a face basis must be of portraits")
        return self

    def usual(self, features: FaceFeatures) -> Float32_1D:
        """The mean of all faces' vectors."""
        return self.usual_texture if features == "texture" else self.basis.space.mean


class FaceBasisOptions(Options):
    components: int = Field(150, ge=1, le=500)
    """Eigenfaces to keep; raise it for closer reconstructions."""
    seed: Seed = 0


def train_face_basis(photos: Sequence[Photo], options: FaceBasisOptions, progress: Progress) -> Trained:
    """Learn general eigenfaces and a face aligner from many upright faces, all boxed alike; no names are needed."""
    progress(0, "Reading faces")
    boxed = [photo for photo in photos if len(photo.boxes)]
    if len(boxed) < _LEAST_FACES:
        raise InputError(f"A face basis needs at least {_LEAST_FACES} photos with boxes, and there are {len(boxed)}.")
    faces = [face for found in spread(_faces_in, some_of(boxed, _MOST_PHOTOS)) for face in found]
    progress(0.1, "Learning to align")
    aligner = fit_aligner(faces, options.seed)
    progress(0.7, "Learning eigenfaces")
    portraits = spread(lambda face: portrait(face[0], aligner.aligned(*face)), faces)
    basis = Eigenimages.fit(np.stack([resized(each, *THUMBNAIL_SIZE) for each in portraits]), options.components)
    usual = np.mean(spread(lambda each: described(each, "texture"), portraits[:: 1 + len(faces) // 2000]), axis=0)
    return Trained(FaceBasis(basis=basis, aligner=aligner, usual_texture=usual))


def _faces_in(photo: Photo) -> list[tuple[Pyramid, Placement]]:
    """Each with enough round it to be placed wrong."""
    image, middle = Pyramid(photo.read(False, 1)), Placement(complex(_CONTEXT_PX, _CONTEXT_PX) / 2, _BOX_PX)
    boxes = photo.boxes[:_FACES_PER_PHOTO].tolist()
    return [(Pyramid(Placement.of(box).view(image, _CONTEXT_PX, _CONTEXT_PX, _BOX_PX)), middle) for box in boxes]
