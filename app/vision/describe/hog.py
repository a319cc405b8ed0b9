"""Dalal and Triggs, "Histograms of Oriented Gradients for Human Detection" (2005), with the choices that it studies.

Rectangular and circular blocks differ only in how a block's pixels are weighted into its cells.
"""

import math
from functools import lru_cache
from typing import Annotated, Literal, Self

import cv2
import numpy as np
from pydantic import Field, computed_field, model_validator

from app.vision.core.arrays import Float32_3D, Float64_1D, Pixels, Uint8_2D
from app.vision.core.cpu import spread
from app.vision.core.errors import InputError, LimitError
from app.vision.core.geometry import Box
from app.vision.core.gradients import MASK_REACH_PX, MASKS, Mask
from app.vision.core.images import as_grey, as_rgb
from app.vision.core.options import Options
from app.vision.core.records import Record
from app.vision.core.results import Hidden
from app.vision.core.table import Lists, Rounded, Table
from app.vision.describe.hog_blocks import NORMS, Pooling, Voting, fill_blocks, pooling_for
from app.vision.describe.hog_cells import ANGLES_DEG, CHANNELS, DIRECTIONS, ORIENTATIONS, UNITS, hog_cells
from app.vision.describe.hog_glyphs import glyph_picture

_MOST_VALUES = 12_000_000
_MOST_VOTES = 10**10
_DECIMALS = 6
_BAND_PX = 80_000
_LEVELS = np.arange(256, dtype=np.float32) / 255
_GAMMAS = {"none": _LEVELS, "sqrt": np.sqrt(_LEVELS), "log": np.log1p(255 * _LEVELS) / math.log(256)}
_VOTE_POWERS = {"magnitude": 1.0, "sqrt": 0.5, "square": 2.0}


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
    values: Annotated[Float32_3D, Hidden]
    bin_angles_deg: Annotated[Float64_1D, Hidden]
    is_compact: Annotated[bool, Hidden] = False

    @computed_field  # type: ignore[prop-decorator]
    @property
    def descriptor(self) -> Table[list[list[float]]]:
        """Rows of blocks, each its cells' histograms in turn: in reading order, or from the centre outward."""
        rows, columns, length = self.values.shape
        blocks = Lists(self.values.reshape(-1, length), np.arange(rows + 1) * columns)
        return Table(list[list[float]], Rounded(blocks, _DECIMALS))

    def glyphs(self) -> Uint8_2D:
        """One glyph for each block, of all its cells together."""
        if self.is_compact:
            return glyph_picture(self.values[..., DIRECTIONS : DIRECTIONS + ORIENTATIONS], self.bin_angles_deg)
        by_cell = self.values.reshape(*self.values.shape[:2], -1, len(self.bin_angles_deg))
        return glyph_picture(by_cell.sum(axis=2), self.bin_angles_deg)


def describe_hog(image: Pixels, options: HogOptions) -> Hog:
    """Histograms of oriented gradients, for a grid of blocks over the image."""
    image = as_grey(image) if options.colour_space == "grey" else image
    if options.blocks == "compact":
        cell = options.cell_size
        _grid(image, cell, cell, CHANNELS)
        values = hog_cells(image, cell) / np.float32(UNITS)
        box = Box(x=0, y=0, width=cell, height=cell)
        return Hog(first_block=box, stride=cell, values=values, bin_angles_deg=ANGLES_DEG, is_compact=True)
    pooling = _pooling(
        options.blocks,
        options.cell_size,
        options.block_size,
        options.block_stride or options.cell_size,
        options.sectors,
        options.split_centre,
        options.gaussian_window,
    )
    side, stride, length = pooling.side, pooling.stride, pooling.cells * options.bins
    rows, columns = _grid(image, side, stride, length)
    if rows * columns * side**2 > _MOST_VOTES:
        raise LimitError(f"The blocks would take over {_MOST_VOTES:,} votes; raise `block_stride`, or set `roi`.")
    mask, power = MASKS[options.gradient_mask], _VOTE_POWERS[options.vote]
    voting = Voting(mask, power, options.bins, options.signed, NORMS.index(options.norm))
    descriptor = np.empty((rows, columns, length), np.float32)
    band = max(_BAND_PX // image.shape[1], 4 * side) // stride + 1

    def describe_band(first: int) -> None:
        blocks = descriptor[first : first + band]
        fill_blocks(_values(image, first * stride, (len(blocks) - 1) * stride + side, options), voting, pooling, blocks)

    spread(describe_band, range(0, rows, band))
    angles_deg = (np.arange(options.bins) + 0.5) * (360 if options.signed else 180) / options.bins
    box = Box(x=0, y=0, width=side, height=side)
    return Hog(first_block=box, stride=stride, values=descriptor, bin_angles_deg=angles_deg)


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


@lru_cache(8)
def _pooling(
    blocks: str, cell_px: int, count: int, stride: int, sectors: int, split_centre: bool, gaussian_window: bool
) -> Pooling:
    """From how much each pixel of a block counts toward each of its cells."""
    side = cell_px * (count if blocks == "rectangular" else 2 ** (count - 1))
    down, right = np.indices((side, side)) - (side - 1) / 2
    if blocks == "rectangular":
        centres = (np.arange(count) - (count - 1) / 2)[:, None, None] * cell_px
        by_row, by_column = ((1 - np.abs(place - centres) / cell_px).clip(0) for place in (down, right))
        weights = (by_row[:, None] * by_column).reshape(-1, side, side)
    else:
        ring = np.ceil(np.log2(np.maximum(np.hypot(down, right) / (cell_px / 2), 1)))
        index = ring * sectors + np.arctan2(-down, right) % (2 * np.pi) * sectors // (2 * np.pi)
        merged = 0 if split_centre else sectors - 1
        weights = np.maximum(index - merged, 0) == np.arange(count * sectors - merged)[:, None, None]
    return pooling_for(weights * np.exp(-2 * gaussian_window * (down**2 + right**2) / side**2), stride)


def _values(image: Pixels, top: int, height: int, options: HogOptions) -> Float32_3D:
    """`height` rows from `top` on, ready for their gradients to be taken, with a border of `MASK_REACH_PX`."""
    blur_px = math.ceil(4 * options.sigma)
    reach = MASK_REACH_PX + blur_px
    above, below = min(top, reach), min(len(image) - top - height, reach)
    border = reach - above, reach - below, MASK_REACH_PX, MASK_REACH_PX
    padded = cv2.copyMakeBorder(image[top - above : top + height + below], *border, cv2.BORDER_REPLICATE)
    values = cv2.LUT(padded, _GAMMAS[options.gamma])
    if options.colour_space == "lab":
        values = cv2.cvtColor(as_rgb(values), cv2.COLOR_RGB2Lab) / np.float32(100)
    if blur_px:
        values = cv2.GaussianBlur(values, (2 * blur_px + 1,) * 2, options.sigma)[blur_px:-blur_px]
    return np.asarray(values.reshape(*values.shape[:2], -1))
