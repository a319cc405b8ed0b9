"""Colour quantisation. The centres are fitted to a histogram of a sample, and then every pixel takes the nearest."""

from collections.abc import Callable
from typing import Literal

import cv2
import numpy as np
from pydantic import Field, computed_field

from app.vision.core.arrays import Array, Float32_2D, Pixels, Uint8_1D, Uint8_2D, Uint8_3D
from app.vision.core.cpu import spread
from app.vision.core.images import as_rgb
from app.vision.core.kernel import kernel
from app.vision.core.options import Seed
from app.vision.core.records import Record
from app.vision.core.regions import Runs
from app.vision.learn.kmeans import kmeans
from app.vision.segment.result import Segmentation, SegmentOptions

_SAMPLE_PX = 16_000
_LEAST_CELLS_PER_CLUSTER = 48
_RESTARTS = 2
_BAND_PX = 1 << 16
_BLOCK_PX = 512


class KmeansOptions(SegmentOptions):
    clusters: int = Field(8, ge=1, le=256)
    """How many colours to find. An image with fewer gives fewer."""
    space: Literal["rgb", "lab", "hsv"] = "rgb"
    """Where colours are compared: `lab` is nearest to how they look, and `hsv` minds shading least."""
    seed: Seed = 0


class Swatch(Record):
    id: int
    """The region's."""
    colour: str
    """Its mean, as #rrggbb."""
    share: float
    """Of all the pixels, from 0 to 1."""


class Quantised(Segmentation):
    @computed_field  # type: ignore[prop-decorator]
    @property
    def palette(self) -> list[Swatch]:
        """Every cluster, the commonest first."""
        shares = self.runs.areas()[1:] / (self.runs.width * self.runs.height)
        return [
            Swatch(id=label, colour=f"#{colour.tobytes().hex()}", share=share)
            for label, (colour, share) in enumerate(zip(self.colours(), shares, strict=True), 1)
        ]


def _as_hsv_cone(rgb: Uint8_3D) -> Uint8_3D:
    """Hue as an angle, so that it wraps round; and it counts for less towards grey and black, where it is noise."""
    hue, saturation, value = cv2.split(cv2.cvtColor(rgb, cv2.COLOR_RGB2HSV_FULL))
    radius = cv2.multiply(saturation, cv2.LUT(value, _FADE), scale=1 / 255)
    across, up = (cv2.multiply(cv2.LUT(hue, wave), radius, scale=1 / 255, dtype=cv2.CV_8S) for wave in _WAVES)
    return cv2.merge([across.view(np.uint8) ^ 128, up.view(np.uint8) ^ 128, value])


_FADE = np.minimum(np.arange(256) * 3, 255).astype(np.uint8)
_WAVES = [np.rint(127 * wave(np.arange(256) * np.pi / 128)).astype(np.int8) for wave in (np.cos, np.sin)]

# How to get each space's coordinates as bytes, and the length of a step along each.
_SPACES: dict[str, tuple[Callable[[Uint8_3D], Uint8_3D], tuple[float, float, float]]] = {
    "rgb": (lambda rgb: rgb, (1, 1, 1)),
    "lab": (lambda rgb: cv2.cvtColor(rgb, cv2.COLOR_RGB2Lab), (100 / 255, 1, 1)),
    "hsv": (_as_hsv_cone, (1, 1, 0.5)),
}


def segment_kmeans(image: Pixels, options: KmeansOptions) -> Quantised:
    """Cluster the colours by k-means. A region is one cluster, connected or not, and `palette` lists them."""
    convert, steps = _SPACES[options.space]
    pixels = as_rgb(image).reshape(1, -1, 3)
    count = pixels.shape[1]
    rng = np.random.default_rng(options.seed)
    sample = pixels.take(np.sort(rng.integers(count, size=_SAMPLE_PX)), axis=1) if count > _SAMPLE_PX else pixels
    colours, weights = _histogram(convert(sample)[0], _LEAST_CELLS_PER_CLUSTER * options.clusters)
    trials = [kmeans(colours * steps, options.clusters, seed, weights) for seed in rng.integers(2**32, size=_RESTARTS)]
    centres = min(trials, key=lambda trial: trial.distortion).centres

    planes = np.column_stack([centres * steps, np.square(centres).sum(axis=1) / 2]).astype(np.float32)
    labels = np.empty(count, np.uint8)

    def assign(start: int) -> None:
        _nearest_colour(convert(pixels[:, start : start + _BAND_PX])[0], planes, labels[start : start + _BAND_PX])

    spread(assign, range(0, count, _BAND_PX))
    runs = Runs.of(labels.reshape(image.shape[:2]))
    return Quantised.of(runs.relabelled(np.arange(1, 257)).largest_first(), image, options, is_scattered=True)


def _histogram(colours: Uint8_2D, least_cells: int) -> tuple[Array, Array]:
    """The mean colour and the count of each occupied cell, of the coarsest grid that has enough of them."""
    packed = colours.astype(np.int32) @ np.array([1 << 16, 1 << 8, 1], np.int32)
    for kept_bits in (0xF8F8F8, 0xFCFCFC, 0xFFFFFF):
        _, cell, counts = np.unique(packed & kept_bits, return_inverse=True, return_counts=True)
        if len(counts) >= least_cells:
            break
    return np.column_stack([np.bincount(cell, channel) / counts for channel in colours.T]), counts


@kernel
def _nearest_colour(pixels: Uint8_2D, planes: Float32_2D, labels: Uint8_1D) -> None:
    """`learn.kmeans.nearest` for three bytes. A row of `planes` is a centre and half its squared length."""
    block = np.empty((3, _BLOCK_PX), np.float32)
    least, nearest = np.empty(_BLOCK_PX, np.float32), np.empty(_BLOCK_PX, np.int32)
    for start in range(0, len(labels), _BLOCK_PX):
        source, target = pixels[start : start + _BLOCK_PX].ravel(), labels[start : start + _BLOCK_PX]
        for at in range(len(target)):
            block[0, at], block[1, at], block[2, at] = source[3 * at], source[3 * at + 1], source[3 * at + 2]
            least[at] = np.inf
        for centre in range(len(planes)):
            first, second, third, half_norm = planes[centre, 0], planes[centre, 1], planes[centre, 2], planes[centre, 3]
            for at in range(len(target)):
                cost = half_norm - first * block[0, at] - second * block[1, at] - third * block[2, at]
                nearest[at] = np.int32(centre) if cost < least[at] else nearest[at]
                least[at] = min(cost, least[at])
        for at in range(len(target)):
            target[at] = nearest[at]
