"""Dalal and Triggs, "Histograms of Oriented Gradients for Human Detection" (2005), with the choices that it studies.

Rectangular and circular blocks differ only in how a block's pixels are weighted into its cells.
"""

from typing import Annotated, Literal, NamedTuple, Self

import cv2
import numpy as np
from pydantic import Field, model_validator

from app.vision.core.arrays import Array, Float32_1D, Float32_3D, Float32_4D, Float64_1D, Int64_1D, Pixels, Uint8_2D
from app.vision.core.cpu import spread
from app.vision.core.errors import InputError, LimitError
from app.vision.core.geometry import Box
from app.vision.core.gradients import Mask, gradients, orientation_votes
from app.vision.core.images import as_grey, as_rgb
from app.vision.core.kernel import kernel
from app.vision.core.options import Options
from app.vision.core.records import Record
from app.vision.core.results import Hidden
from app.vision.core.vectors import filled, load, store
from app.vision.describe.hog_cells import ANGLES_DEG, CHANNELS, DIRECTIONS, ORIENTATIONS, UNITS, hog_cells
from app.vision.describe.hog_glyphs import glyph_picture

_MOST_VALUES = 12_000_000
_MOST_VOTES = 10**10
_BINS_AT_ONCE = 16
_BAND_PX = 60_000
_LEVELS = np.arange(256) / 255
_GAMMAS = {"none": _LEVELS, "sqrt": np.sqrt(_LEVELS), "log": np.log1p(255 * _LEVELS) / np.log(256)}
_VOTE_POWERS = {"magnitude": 1, "sqrt": 0.5, "square": 2}


class HogOptions(Options):
    blocks: Literal["rectangular", "circular", "compact"] = "rectangular"
    """The paper's R-HOG or C-HOG; or the 32 values a cell that `train/hog` uses, which heed only `cell_size` and
    whether `colour_space` is grey."""
    colour_space: Literal["grey", "rgb", "lab"] = "rgb"
    """In colour, each pixel takes the gradient of the channel that changes most; grey is faster."""
    gamma: Literal["none", "sqrt", "log"] = "sqrt"
    """Compresses brightness first, so that shadows count as much as highlights."""
    sigma: float = Field(0, ge=0, le=8)
    """Blurs first, in pixels; raise it only for noisy images."""
    gradient_mask: Mask = "centred"
    """The derivative filter; the paper found the centred [-1, 0, 1] best."""
    vote: Literal["magnitude", "sqrt", "square"] = "magnitude"
    """What a pixel's vote weighs, from its gradient's magnitude."""
    bins: int = Field(9, ge=2, le=36)
    """Orientations; raise it for finer angles and a longer descriptor."""
    signed: bool = False
    """Tell dark-to-light from light-to-dark; turn it on when the object's contrast never reverses."""
    cell_size: int = Field(8, ge=2, le=64)
    """A cell's side in pixels, or a circular block's central diameter; raise it to bear more misalignment."""
    block_size: int = Field(2, ge=1, le=4)
    """Cells along a block's side; or a circular block's radial bins, each twice as far out as the last."""
    block_stride: int | None = Field(None, ge=1, le=512)
    """Pixels between blocks; lower it for more overlap. Default: one cell."""
    sectors: int = Field(4, ge=2, le=12)
    """A circular block's angular bins; raise it for finer position."""
    split_centre: bool = False
    """Divide a circular block's central cell into sectors too."""
    gaussian_window: bool = True
    """Weigh down the pixels near a block's edge."""
    norm: Literal["l2-hys", "l2", "l1", "l1-sqrt", "none"] = "l2-hys"
    """How each block is normalised; the paper found `l1` worse than the others, and `none` much worse."""

    @model_validator(mode="after")
    def _compact_cells_are_even(self) -> Self:
        if self.blocks == "compact" and self.cell_size % 2:
            raise ValueError("compact blocks need an even `cell_size`")
        return self


class Hog(Record):
    first_block: Box
    """The pixels of the top-left block."""
    stride: int
    """Pixels from one block to the next."""
    descriptor: Float32_3D
    """Rows of blocks, each its cells' histograms in turn: in reading order, or from the centre outward."""
    bin_angles_deg: Annotated[Float64_1D, Hidden]
    is_compact: Annotated[bool, Hidden] = False

    def glyphs(self) -> Uint8_2D:
        """One glyph for each block, of all its cells together."""
        if self.is_compact:
            return glyph_picture(self.descriptor[..., DIRECTIONS : DIRECTIONS + ORIENTATIONS], self.bin_angles_deg)
        by_cell = self.descriptor.reshape(*self.descriptor.shape[:2], -1, len(self.bin_angles_deg))
        return glyph_picture(by_cell.sum(axis=2), self.bin_angles_deg)


class _Taps(NamedTuple):
    """The pixels of a block that count toward each of its cells, cell after cell."""

    offsets: Int64_1D
    weights: Float32_1D
    ends: Int64_1D


def describe_hog(image: Pixels, options: HogOptions) -> Hog:
    """Histograms of oriented gradients, for a grid of blocks over the image."""
    image = as_grey(image) if options.colour_space == "grey" else image
    if options.blocks == "compact":
        cell = options.cell_size
        _grid(image, cell, cell, CHANNELS)
        values = hog_cells(image, cell) / np.float32(UNITS)
        box = Box(x=0, y=0, width=cell, height=cell)
        return Hog(first_block=box, stride=cell, descriptor=values, bin_angles_deg=ANGLES_DEG, is_compact=True)
    weights, stride = _cell_weights(options), options.block_stride or options.cell_size
    side = weights.shape[1]
    rows, columns = _grid(image, side, stride, len(weights) * options.bins)
    if rows * columns * np.count_nonzero(weights) > _MOST_VOTES:
        raise LimitError(f"The blocks would take over {_MOST_VOTES:,} votes; raise `block_stride`, or set `roi`.")
    cells, down, right = np.nonzero(weights)
    ends = np.bincount(cells, minlength=len(weights)).cumsum()
    taps = _Taps(down * image.shape[1] + right, weights[cells, down, right].astype(np.float32), ends)
    descriptor = np.empty((rows, columns, len(weights) * options.bins), np.float32)
    band = max(_BAND_PX // image.shape[1], 4 * side) // stride + 1

    def describe_band(first: int) -> None:
        blocks = descriptor[first : first + band]
        votes = _votes(image, first * stride, (len(blocks) - 1) * stride + side, options)
        pooled = np.empty((len(blocks), columns, len(weights), votes.shape[2]), np.float32)
        _pool(votes, taps, stride, pooled)
        blocks[:] = _normalised(pooled[..., : options.bins].reshape(blocks.shape), options.norm)

    spread(describe_band, range(0, rows, band))
    angles_deg = (np.arange(options.bins) + 0.5) * (360 if options.signed else 180) / options.bins
    box = Box(x=0, y=0, width=side, height=side)
    return Hog(first_block=box, stride=stride, descriptor=descriptor, bin_angles_deg=angles_deg)


def _grid(image: Pixels, side: int, stride: int, length: int) -> tuple[int, int]:
    """The rows and columns of blocks."""
    height, width = image.shape[:2]
    if min(height, width) < side:
        raise InputError(f"The image is {width}×{height} but a block is {side}×{side}; lower `cell_size`.")
    rows, columns = (height - side) // stride + 1, (width - side) // stride + 1
    if rows * columns * length > _MOST_VALUES:
        raise LimitError(
            f"The descriptor would have {rows * columns * length:,} values, and the limit is {_MOST_VALUES:,}; "
            "raise `cell_size` or `block_stride`, or set `roi`."
        )
    return rows, columns


def _cell_weights(options: HogOptions) -> Array:
    """Shape (cells, side, side): how much each pixel of a block counts toward each cell."""
    cell, count = options.cell_size, options.block_size
    side = cell * (count if options.blocks == "rectangular" else 2 ** (count - 1))
    down, right = np.indices((side, side)) - (side - 1) / 2
    if options.blocks == "rectangular":
        centres = (np.arange(count) - (count - 1) / 2)[:, None, None] * cell
        by_row, by_column = ((1 - np.abs(place - centres) / cell).clip(0) for place in (down, right))
        weights = (by_row[:, None] * by_column).reshape(-1, side, side)
    else:
        ring = np.ceil(np.log2(np.maximum(np.hypot(down, right) / (cell / 2), 1)))
        sector = np.arctan2(-down, right) % (2 * np.pi) * options.sectors // (2 * np.pi)
        index = ring * options.sectors + sector
        if not options.split_centre:
            index = np.maximum(index - options.sectors + 1, 0)
        cells = count * options.sectors - (not options.split_centre) * (options.sectors - 1)
        weights = index == np.arange(cells)[:, None, None]
    return np.asarray(weights * np.exp(-2 * options.gaussian_window * (down**2 + right**2) / side**2))


def _votes(image: Pixels, top: int, height: int, options: HogOptions) -> Float32_3D:
    """For `height` rows from `top` on."""
    reach = 2 + round(4 * options.sigma + 0.5)
    start = max(top - reach, 0)
    values = cv2.LUT(image[start : top + height + reach], _GAMMAS[options.gamma].astype(np.float32))
    if options.colour_space == "lab":
        values = cv2.cvtColor(as_rgb(values), cv2.COLOR_RGB2Lab) / np.float32(100)
    if options.sigma:
        values = cv2.GaussianBlur(values, (2 * reach - 3,) * 2, options.sigma)
    slopes = gradients(values, options.gradient_mask)
    cv2.pow(slopes.magnitudes, _VOTE_POWERS[options.vote], slopes.magnitudes)
    depth = -(-options.bins // _BINS_AT_ONCE) * _BINS_AT_ONCE
    return orientation_votes(slopes, options.bins, options.signed, depth)[top - start :][:height]


def _normalised(blocks: Array, norm: str) -> Array:
    if norm == "none":
        return blocks
    if norm.startswith("l1"):
        blocks = blocks / (blocks.sum(axis=2, keepdims=True) + 1e-3)
        return np.asarray(np.sqrt(blocks)) if norm == "l1-sqrt" else blocks
    blocks = blocks / np.sqrt(np.einsum("ijk,ijk->ij", blocks, blocks) + 1e-6)[..., None]
    return _normalised(np.minimum(blocks, 0.2), "l2") if norm == "l2-hys" else blocks


@kernel
def _pool(votes: Float32_3D, taps: _Taps, stride: int, pooled: Float32_4D) -> None:
    """Four blocks at a time, so that no sum waits for the one before, and each tap is read once for all four."""
    rows, columns, cells, depth = pooled.shape
    last = columns - 1
    for row in range(rows):
        for column in range(0, columns, 4):
            places = column, min(column + 1, last), min(column + 2, last), min(column + 3, last)
            for cell in range(cells):
                for first_bin in range(0, depth, _BINS_AT_ONCE):
                    first = second = third = fourth = filled(np.float32(0), _BINS_AT_ONCE)
                    for tap in range(np.uint64(taps.ends[cell - 1] if cell else 0), np.uint64(taps.ends[cell])):
                        at = (row * stride * votes.shape[1] + taps.offsets[tap]) * depth + first_bin
                        weight, step = taps.weights[tap], stride * depth
                        first += load(votes, at + places[0] * step, _BINS_AT_ONCE) * weight
                        second += load(votes, at + places[1] * step, _BINS_AT_ONCE) * weight
                        third += load(votes, at + places[2] * step, _BINS_AT_ONCE) * weight
                        fourth += load(votes, at + places[3] * step, _BINS_AT_ONCE) * weight
                    for lane, histogram in enumerate((first, second, third, fourth)):
                        store(pooled, ((row * columns + places[lane]) * cells + cell) * depth + first_bin, histogram)
