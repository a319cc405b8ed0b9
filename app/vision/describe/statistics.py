"""Histograms, contrast and information content."""

from functools import cache, reduce

import cv2
import numpy as np
from pydantic import Field

from app.vision.core.arrays import Int64_1D, Int64_2D, Pixels, Uint8_1D, Uint8_2D
from app.vision.core.cpu import spread
from app.vision.core.images import as_grey, as_rgb
from app.vision.core.kernel import kernel
from app.vision.core.large_images import bands
from app.vision.core.options import Options
from app.vision.core.records import Record
from app.vision.describe.huffman import huffman_code

_LEVELS = np.arange(256)
_ORIENTATIONS = 36


class StatisticsOptions(Options):
    bins: int = Field(256, ge=2, le=256)
    """Bins in each histogram but that of orientation; fewer give a smoother one."""


class Histograms(Record):
    """Counts of pixels, in equal bins over the levels 0 to 255."""

    grey: list[int]
    red: list[int]
    green: list[int]
    blue: list[int]
    hue: list[int]
    """Once round the colour wheel, from red. Grey pixels count as 0."""
    saturation: list[int]
    value: list[int]
    gradient_magnitude: list[int]
    """In grey levels a pixel, by central differences, of the pixels that have four neighbours."""
    gradient_orientation: list[int]
    """Those magnitudes summed in 36 bins, centred on 0, 5, ... 175 degrees counter-clockwise."""


class Contrasts(Record):
    """From 0 to 1."""

    range: float
    """The lightest level less the darkest, over 255."""
    michelson: float
    """The lightest level less the darkest, over their sum."""
    rms: float
    """The standard deviation, over 255."""
    local: float
    """The mean difference between pixels that share a side, over 255."""


class Huffman(Record):
    bits_per_pixel: float
    code: dict[int, str]
    """A word for each grey level that occurs."""


class Statistics(Record):
    mean: float
    """Of the grey levels, as is all but the colour histograms."""
    deviation: float
    min: int
    median: int
    max: int
    contrast: Contrasts
    entropy: float
    """In bits a pixel."""
    huffman: Huffman
    histograms: Histograms


def describe_statistics(image: Pixels, options: StatisticsOptions) -> Statistics:
    """Measure histograms, contrast, entropy and the Huffman code of the grey levels."""
    tallies = reduce(np.add, spread(lambda band: _tally(image, *band), bands(image)))
    counts, orientations, steps = tallies[:-1], tallies[-1, :_ORIENTATIONS], int(tallies[-1, -1])
    height, width = image.shape[:2]
    shares = counts[0] / (height * width)
    present = np.flatnonzero(shares)
    darkest, lightest = int(present[0]), int(present[-1])
    mean = shares @ _LEVELS
    deviation = np.sqrt(shares @ (_LEVELS - mean) ** 2)
    code = huffman_code(counts[0])
    binned = np.add.reduceat(counts, -(-256 * np.arange(options.bins) // options.bins), axis=1)
    return Statistics(
        mean=mean,
        deviation=deviation,
        min=darkest,
        median=int(np.searchsorted(counts[0].cumsum(), height * width / 2)),
        max=lightest,
        contrast=Contrasts(
            range=(lightest - darkest) / 255,
            michelson=(lightest - darkest) / max(lightest + darkest, 1),
            rms=deviation / 255,
            local=steps / max(2 * height * width - height - width, 1) / 255,
        ),
        entropy=shares[present] @ np.log2(1 / shares[present]),
        huffman=Huffman(bits_per_pixel=shares[present] @ [len(word) for word in code.values()], code=code),
        histograms=Histograms(
            **dict(zip(Histograms.model_fields, [*binned.tolist(), orientations.tolist()], strict=True))
        ),
    )


def _tally(image: Pixels, top: int, bottom: int) -> Int64_2D:
    """A band's histograms, in their order. The last row ends with the summed differences between neighbours."""
    above = min(top, 1)
    grey = as_grey(image[top - above : bottom + 1])
    own, rgb = grey[above : above + bottom - top], as_rgb(image[top:bottom])
    tallies = np.zeros((9, 256), np.int64)
    _count_colours(own.ravel(), rgb.ravel(), cv2.cvtColor(rgb, cv2.COLOR_RGB2HSV_FULL).ravel(), tallies)
    _count_gradients(grey, _polar_table(), tallies[7], tallies[8])
    pairs = ((own[:, 1:], own[:, :-1]), (grey[above + 1 :], grey[above:-1]))
    tallies[8, -1] = sum(cv2.norm(first, second, cv2.NORM_L1) for first, second in pairs if first.size)
    return tallies


@cache
def _polar_table() -> Uint8_2D:
    """The magnitude and the orientation's bin for each pair of central differences, at 512 (dy + 256) + dx + 256."""
    dy, dx = np.mgrid[-256:256, -256:256].reshape(2, -1)
    orientations = np.rint(np.arctan2(-dy, dx) / np.pi * _ORIENTATIONS) % _ORIENTATIONS
    return np.column_stack([np.hypot(dx, dy) / 2 + 0.5, orientations]).astype(np.uint8)


@kernel
def _count_colours(grey: Uint8_1D, rgb: Uint8_1D, hsv: Uint8_1D, tallies: Int64_2D) -> None:
    """All seven in one pass: neighbours often share a bin, and one count can go on while another waits."""
    for pixel in range(len(grey)):
        tallies[0, grey[pixel]] += 1
        for channel in range(3):
            tallies[1 + channel, rgb[3 * pixel + channel]] += 1
            tallies[4 + channel, hsv[3 * pixel + channel]] += 1


@kernel
def _count_gradients(grey: Uint8_2D, polar: Uint8_2D, magnitudes: Int64_1D, orientations: Int64_1D) -> None:
    entries = np.empty(max(grey.shape[1] - 2, 0), np.uint32)
    for y in range(len(grey) - 2):
        above, here, below = grey[y], grey[y + 1], grey[y + 2]
        for x in range(len(entries)):
            entries[x] = 512 * (np.int32(below[x + 1]) - above[x + 1] + 256) + np.int32(here[x + 2]) - here[x] + 256
        for entry in entries:
            magnitude, orientation = polar[entry, 0], polar[entry, 1]
            magnitudes[magnitude] += 1
            orientations[orientation] += magnitude
