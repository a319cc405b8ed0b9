"""Eigenimages: principal components of the pixels (Sirovich and Kirby, 1987; Turk and Pentland, 1991)."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from typing import Annotated, Literal, Self

import cv2
import numpy as np
from pydantic import Field, model_validator

from app.vision.core.arrays import Array, Float32_1D, Float32_2D, Pixels, Uint8_2D, Uint8_3D
from app.vision.core.errors import InputError
from app.vision.core.images import as_grey, resized
from app.vision.core.lazy import lazy
from app.vision.core.model import Model, Progress, Trained
from app.vision.core.mosaic import mosaic, stretched
from app.vision.core.options import Options
from app.vision.core.photos import Photo
from app.vision.core.records import Record
from app.vision.core.results import Hidden
from app.vision.describe.keypoints import unit_rows
from app.vision.describe.whole.encoder import ENOUGH_PX, Encoder, from_each, some_of
from app.vision.learn.kmeans import kmeans
from app.vision.learn.pca import Pca, fit_pca

_MOST_PHOTOS, _MOST_TRIED = 2000, 300
_MOST_PICTURED, _TYPICAL_LOOKS = 53, 6
_NOISE_LEVELS = 0.5
_LONGEST_PX = 4096

_Length = Annotated[int, Field(ge=1, le=_LONGEST_PX)]


class Eigenimages(Encoder):
    """Of grey images of one size, each brought to a mean of 0 and a length of 1, so that exposure plays no part."""

    name: Literal["pca"] = "pca"
    width: int = Field(ge=2, le=256)
    height: int = Field(ge=2, le=256)
    space: Pca
    typical: Float32_2D
    """The weights of a few looks that stand for the rest."""
    usual_likeness: float = Field(gt=0, le=1)
    """The `detail_likeness` that two in three of its images reach."""
    usual_size: tuple[_Length, _Length]
    """The width and height of the images that it was learned from."""

    @model_validator(mode="after")
    def _space_is_of_its_pixels(self) -> Self:
        if len(self.space.mean) != self.width * self.height or not 0 < self.space.total_variance <= 4:
            raise ValueError("eigenimages need a value for each pixel, and some variance")
        if not 1 <= len(self.typical) <= _TYPICAL_LOOKS or self.typical.shape[1] != len(self.space.axes):
            raise ValueError("eigenimages need a few typical looks, each with a weight for every eigenimage")
        if max(np.abs(values).max() for values in (self.space.mean, self.space.axes, self.typical)) > 2.01:
            raise ValueError("eigenimages must be of images of length 1")
        return self

    @classmethod
    def fit(cls, thumbnails: Uint8_3D, components: int, usual_size: tuple[int, int] | None = None) -> Self:
        _, height, width = thumbnails.shape
        pixels = normalised(thumbnails)
        if not len((space := fit_pca(pixels, components)).axes) or space.total_variance < 1e-9:
            raise InputError("Eigenimages need at least two images that differ in more than exposure.")
        typical = kmeans(space.project(pixels), _TYPICAL_LOOKS).centres
        size = usual_size or (width, height)
        untried = cls(width=width, height=height, space=space, typical=typical, usual_likeness=1, usual_size=size)
        likeness = untried.detail_likeness(pixels[:: -(-len(pixels) // _MOST_TRIED)])
        usual = float(np.quantile(likeness, 1 / 3).clip(0.01, 1))
        return untried.model_copy(update={"usual_likeness": usual})

    def detail_likeness(self, pixels: Float32_2D) -> Float32_1D:
        """For each row of normalised pixels, how its fine detail correlates with that of the likest typical look."""
        return np.asarray((self._detail(pixels) @ self._typical_detail.T).max(axis=1))

    @lazy
    def _typical_detail(self) -> Float32_2D:
        return self._detail(self.space.reconstruct(self.typical))

    def _detail(self, pixels: Float32_2D) -> Float32_2D:
        """Square-rooted, so that one strong edge can't stand in for the rest."""
        images = pixels.reshape(-1, self.height, self.width)
        bands = [cv2.GaussianBlur(image, (0, 0), 1.2) - cv2.GaussianBlur(image, (0, 0), 1.9) for image in images]
        return unit_rows(np.copysign(np.sqrt(np.abs(bands)), bands).reshape(len(images), -1))

    def thumbnail(self, image: Pixels) -> Uint8_2D:
        return resized(as_grey(image), self.width, self.height)

    def encode(self, image: Pixels) -> Float32_1D:
        return self.space.project(normalised(self.thumbnail(image)))

    def picture(self) -> Pixels:
        """The mean, then the eigenimages."""
        tiles = np.vstack([self.space.mean, self.space.axes[:_MOST_PICTURED]])
        return mosaic(stretched(tiles.reshape(-1, self.height, self.width)), 80)


def normalised(thumbnails: Array) -> Array:
    """From shape (..., height, width) to (..., pixels). A blank one stays near zero."""
    pixels = thumbnails.reshape(*thumbnails.shape[:-2], -1).astype(np.float32)
    pixels -= pixels.mean(axis=-1, keepdims=True)
    return np.asarray(pixels / np.sqrt(np.square(pixels).sum(-1, keepdims=True) + pixels.shape[-1] * _NOISE_LEVELS**2))


def fit_eigenimages(photos: Sequence[Photo], side_px: int, components: int, progress: Progress) -> Eigenimages:
    """Thumbnails have the photos' usual shape, and as many pixels as a square of `side_px`."""
    usual = np.median([(photo.width, photo.height) for photo in photos], axis=0)
    usual_width, usual_height = (usual * min(1, _LONGEST_PX / usual.max())).clip(1)
    stretch = math.sqrt(min(max(usual_width / usual_height, 1 / 4), 4))
    size = round(side_px * stretch), round(side_px / stretch)
    thumbnails = from_each(some_of(photos, _MOST_PHOTOS), False, lambda grey: resized(grey, *size), progress)
    return Eigenimages.fit(np.stack(thumbnails), components, (round(usual_width), round(usual_height)))


class HasEigenimages(Model):
    @property
    def enough_px(self) -> int | None:
        """The longer side beyond which more pixels add nothing, if there is one."""
        return ENOUGH_PX

    @abstractmethod
    def eigenimages(self) -> Eigenimages:
        """Raises `InputError` if this one has none."""

    def subject(self, image: Pixels) -> Pixels:
        """The part of an image that the eigenimages are of."""
        return image


class Eigenspace(HasEigenimages):
    basis: Eigenimages

    def eigenimages(self) -> Eigenimages:
        return self.basis

    def picture(self) -> Pixels:
        return self.basis.picture()


class EigenspaceOptions(Options):
    components: int = Field(20, ge=1, le=500)
    """Eigenimages to keep; raise it to cover more looks, lower it to match fewer other things."""
    side: int = Field(48, ge=8, le=128)
    """Images are brought to as many pixels as a square of this side; raise it to keep finer detail."""


def train_eigenspace(photos: Sequence[Photo], options: EigenspaceOptions, progress: Progress) -> Trained:
    """Learn the eigenimages of crops of one thing, for `describe/eigen` and as a template for `match/template`."""
    basis = fit_eigenimages(photos, options.side, options.components, progress)
    kept = float(basis.space.variances.sum()) / basis.space.total_variance
    return Trained(Eigenspace(basis=basis), notes=[f"Its eigenimages hold {kept:.0%} of the images' variance."])


class EigenOptions(Options):
    components: int | None = Field(None, ge=0, le=500)
    """Eigenimages to use; lower it for a coarser reconstruction. Default: all."""


class Projection(Record):
    coefficients: Float32_1D
    """The weight of each eigenimage, for the image brought to a mean of 0 and a length of 1."""
    error: float
    """The root mean square of what the reconstruction misses, in grey levels."""
    distance: float
    """The same as a share of the image's own contrast: the distance from the eigenspace. Near 0, it lies within."""
    reconstruction: Annotated[Uint8_2D, Hidden]
    basis: Annotated[Eigenimages, Hidden]

    def arrays(self) -> dict[str, Array]:
        space, shape = self.basis.space, self.reconstruction.shape
        used = space.axes[: len(self.coefficients)].reshape(-1, *shape)
        own = {"coefficients": self.coefficients, "reconstruction": self.reconstruction}
        return own | {"mean": space.mean.reshape(shape), "eigenimages": used}


def describe_eigen(image: Pixels, model: HasEigenimages, options: EigenOptions) -> Projection:
    """Express an image as a mean plus weighted eigenimages, and say how much of it they can't express."""
    basis = model.eigenimages()
    thumbnail = basis.thumbnail(model.subject(image))
    pixels = normalised(thumbnail)
    coefficients = basis.space.project(pixels)[: options.components]
    rebuilt = basis.space.mean + coefficients @ basis.space.axes[: len(coefficients)]
    distance, contrast = float(np.linalg.norm(pixels - rebuilt)), float(thumbnail.std())
    levels = thumbnail.mean() + rebuilt.reshape(thumbnail.shape) * contrast * math.sqrt(len(pixels))
    reconstruction = np.rint(levels).clip(0, 255).astype(np.uint8)
    return Projection(
        coefficients=coefficients,
        error=distance * contrast,
        distance=distance,
        reconstruction=reconstruction,
        basis=basis,
    )
