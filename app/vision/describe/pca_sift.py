"""PCA-SIFT (Ke and Sukthankar, 2004): SIFT's keypoints, described by the principal components of their gradients.

The patch has 21×21 samples where the paper has 41×41: it is blurred to the keypoint's scale, so more add nothing.
"""

from collections.abc import Callable, Sequence
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from app.vision.core.arrays import Float32_2D, Uint8_2D, Uint16_3D
from app.vision.core.errors import InputError
from app.vision.core.kernel import kernel
from app.vision.core.model import Model, Progress, Trained
from app.vision.core.options import Options, Seed
from app.vision.core.photos import Photo
from app.vision.describe.keypoints import Described, Features, batches
from app.vision.describe.patches import LANES, oriented, sample_patches
from app.vision.describe.sampling import sample_descriptors
from app.vision.describe.scale_space import ScaleSpaceOptions, scale_space_features
from app.vision.learn.pca import Pca, fit_pca

_SIDE, _STEP_SIGMAS = 21, 0.6
_GRADIENTS = 2 * (_SIDE - 2) ** 2
_COMPONENTS = 64
_SAMPLES = 40_000


class PatchBasis(Model):
    pca: Pca

    @model_validator(mode="after")
    def _fits_the_patches(self) -> Self:
        if (
            self.pca.axes.shape != (_COMPONENTS, _GRADIENTS)
            or max(abs(self.pca.axes).max(), abs(self.pca.mean).max()) > 1
        ):
            raise ValueError(f"a PCA-SIFT basis has {_COMPONENTS} unit axes of {_GRADIENTS} values")
        return self


class PcaSiftOptions(ScaleSpaceOptions):
    components: int = Field(36, ge=1, le=_COMPONENTS)
    """Values for each keypoint; fewer are faster to match and less distinctive."""


class BasisOptions(Options):
    seed: Seed = 0


def describe_pca_sift(image: Uint8_2D, model: PatchBasis, options: PcaSiftOptions) -> Described:
    """Find SIFT's keypoints, and describe each by a few principal components of the gradients round it."""
    return Described.of(pca_sift(image, model, options))


def pca_sift(grey: Uint8_2D, basis: PatchBasis, options: PcaSiftOptions) -> Features:
    return _features(grey, options, lambda gradients: basis.pca.project(gradients)[:, : options.components])


def train_basis(photos: Sequence[Photo], options: BasisOptions, progress: Progress) -> Trained:
    """Learn a basis for `describe/pca-sift` from your own kind of image."""

    def gradients(grey: Uint8_2D) -> Float32_2D:
        return _features(grey, PcaSiftOptions(limit=2000), np.asarray).descriptors

    samples = sample_descriptors(photos, gradients, _SAMPLES, _GRADIENTS, options.seed, progress)
    held_out = len(samples) // 10
    pca = fit_pca(samples[held_out:], _COMPONENTS)
    if len(pca.axes) < _COMPONENTS:
        raise InputError("The images repeat the same few patterns; add more varied ones.")
    kept = pca.project(samples[:held_out]).var(axis=0).sum() / samples[:held_out].var(axis=0).sum()
    return Trained(PatchBasis(pca=pca), quality={"variance_kept": round(float(kept), 3)})


def _features(grey: Uint8_2D, options: ScaleSpaceOptions, reduce: Callable[[Float32_2D], Float32_2D]) -> Features:
    def describe(levels: Uint16_3D, peaks: Float32_2D) -> Features:
        keypoints = oriented(levels, peaks)
        return Features(keypoints, np.concatenate([reduce(_gradients(levels, batch)) for batch in batches(keypoints)]))

    return scale_space_features(grey, describe, options)


@kernel
def _gradients(levels: Uint16_3D, keypoints: Float32_2D) -> Float32_2D:
    """For each keypoint, a unit vector of its patch's rightward slopes and then its downward ones."""
    gradients = np.empty((len(keypoints), 2, _SIDE - 2, _SIDE - 2), np.float32)
    for first in range(0, len(keypoints), LANES):
        patches = sample_patches(levels, keypoints[first : first + LANES], int(_SIDE), _STEP_SIGMAS)
        for lane in range(min(LANES, len(keypoints) - first)):
            slopes, energy = gradients[first + lane], np.float32(1e-12)
            for y in range(_SIDE - 2):
                for x in range(_SIDE - 2):
                    slopes[0, y, x] = right = patches[y + 1, x + 2, lane] - patches[y + 1, x, lane]
                    slopes[1, y, x] = down = patches[y + 2, x + 1, lane] - patches[y, x + 1, lane]
                    energy += right * right + down * down
            values, gain = slopes.reshape(-1), np.float32(1) / np.sqrt(energy)
            for at in range(_GRADIENTS):
                values[at] *= gain
    return gradients.reshape(len(keypoints), _GRADIENTS)
