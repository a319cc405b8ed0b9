"""Colour quantisation. The centres are fitted to a histogram of a sample, and then every pixel takes the nearest."""

from collections.abc import Callable
from typing import Literal

import cv2
import numpy as np
from pydantic import Field, computed_field

from app.vision.core.arrays import Array, Float64_2D, Pixels, Uint8_2D, Uint8_3D
from app.vision.core.cpu import spread
from app.vision.core.images import as_rgb
from app.vision.core.kernel import kernel
from app.vision.core.options import Seed
from app.vision.core.records import Record
from app.vision.core.regions import Runs
from app.vision.segment.palette import fit_palette, label_pixels
from app.vision.segment.result import Segmentation, SegmentOptions

_SAMPLE_PX = 16_000
_LEAST_CELLS_PER_CLUSTER = 48
_RESTARTS, _ITERATIONS = 3, 30
_BAND_PX = 1 << 19
_SLOTS, _SCRAMBLE = 1 << 15, 0x9E3779B1  # of a hash table, twice the size of the sample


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
    sample = pixels.take(rng.integers(count, size=_SAMPLE_PX), axis=1) if count > _SAMPLE_PX else pixels
    colours, weights = _histogram(convert(sample)[0], _LEAST_CELLS_PER_CLUSTER * options.clusters)
    trials = [fit_palette(colours * steps, weights, options.clusters, _ITERATIONS, rng) for _ in range(_RESTARTS)]
    centres = min(trials, key=lambda trial: trial.distortion).centres
    labels = np.empty(count, np.uint8)

    def assign(start: int) -> None:
        band = slice(start, start + _BAND_PX)
        label_pixels(convert(pixels[:, band])[0], np.array(steps, np.float32), centres, labels[band])

    spread(assign, range(0, count, _BAND_PX))
    runs = Runs.of(labels.reshape(image.shape[:2]))
    return Quantised.of(runs.relabelled(np.arange(1, 257)).largest_first(), image, options, is_scattered=True)


def _histogram(colours: Uint8_2D, least_cells: int) -> tuple[Array, Array]:
    """The mean colour and the count of each occupied cell, of the coarsest grid that has enough of them."""
    for kept_bits in (0xF8F8F8, 0xFCFCFC, 0xFFFFFF):
        cells = np.zeros((len(colours), 4))
        cells = cells[: _sum_cells(colours, kept_bits, cells)]
        if len(cells) >= least_cells:
            break
    return cells[:, :3] / cells[:, 3:], cells[:, 3]


@kernel
def _sum_cells(colours: Uint8_2D, kept_bits: int, cells: Float64_2D) -> int:
    """A row of three sums and a count for each occupied cell, which a hash table finds. Gives their number."""
    keys, rows, count = np.full(_SLOTS, -1, np.int32), np.empty(_SLOTS, np.int32), 0
    for pixel in range(len(colours)):
        key = (np.int64(colours[pixel, 0]) * 65536 + colours[pixel, 1] * 256 + colours[pixel, 2]) & kept_bits
        slot = (key * _SCRAMBLE >> 16) % _SLOTS
        while keys[slot] != key and keys[slot] >= 0:
            slot = (slot + 1) % _SLOTS
        if keys[slot] < 0:
            keys[slot], rows[slot] = key, count
            count += 1
        for channel in range(3):
            cells[rows[slot], channel] += colours[pixel, channel]
        cells[rows[slot], 3] += 1
    return count
