"""A window as the parts that it shows and the tints that it has, each in a coarse grid of places.

Parts follow Coates, Lee and Ng, "An Analysis of Single-Layer Networks in Unsupervised Feature Learning" (2011): words
found by k-means on whitened patches, thresholded, and pooled. We depart from it with patches of gradient channels in
place of pixels, and with the greatest response in place of the sum.
"""

from typing import Self

import numpy as np
from pydantic import model_validator

from app.vision.core.arrays import Array, Float32_1D, Float32_2D, Int8_3D, Int8_4D, Uint8_2D
from app.vision.core.kernel import kernel
from app.vision.core.lazy import lazy
from app.vision.core.records import Record
from app.vision.core.vectors import converted, filled, load, square_root, store, total
from app.vision.describe.channels import CELL_PX, COLOUR_CHANNELS, GREY_CHANNELS, REACH_CELLS, channels
from app.vision.describe.keypoints import unit_rows
from app.vision.learn.affine import affine_matrix, apply_affine

SIDE_PX = 48
"""Windows are brought to a square of this side."""

_SQUARES = SIDE_PX // (2 * CELL_PX)
_PART_SQUARES = 4
_PART_ROW = _PART_SQUARES * GREY_CHANNELS
_PART_LENGTH = _PART_SQUARES * _PART_ROW
_PLACES = _SQUARES - _PART_SQUARES + 1
_POOL_PLACES, _POOL_STEP, _POOLS = 5, 2, 3
"""Along each side."""
_WORDS, _RUN = 384, 32
_LEVELS_PER_DEVIATION = 64
"""Of a word's response. The first deviation counts for nothing."""
_FLAT_VARIANCE = 0.5
"""Parts that vary less than this are not amplified to full strength."""
_TINT_BINS, _TINT_REGIONS = 9, _SQUARES // 2
_TINT_ROOTS = np.sign(np.arange(-64, 64)) * np.sqrt(np.abs(np.arange(-64, 64)))
_TINT_SHARES = np.exp(-((_TINT_ROOTS[:, None] - np.linspace(-8, 8, _TINT_BINS)) ** 2) / 3).astype(np.float32)
"""How much each level of a colour channel counts toward each bin."""
_KMEANS_PASSES, _KMEANS_WINDOWS = 10, 750

PART_FEATURES = _POOLS**2 * 2 * _WORDS
TINT_FEATURES = _TINT_REGIONS**2 * _TINT_BINS**2


class Words(Record):
    usual: Float32_1D
    """The mean root of each channel."""
    filters: Float32_2D
    """A column for each word, with the whitening folded in."""

    @model_validator(mode="after")
    def _fit_the_parts(self) -> Self:
        if (self.usual.shape, self.filters.shape) != ((GREY_CHANNELS,), (_PART_LENGTH, _WORDS)):
            raise ValueError(f"there must be {_WORDS} words of {_PART_LENGTH} values, over {GREY_CHANNELS} channels")
        if not all((np.abs(values) < 1e6).all() for values in (self.usual, self.filters)):
            raise ValueError("words must be finite, and under a million")
        return self

    @lazy
    def matrix(self) -> Float32_2D:
        return affine_matrix(self.filters, np.zeros(_WORDS))


def squares_of(windows: Array) -> Int8_4D:
    """From windows of `SIDE_PX`, their channels in a grid of small squares: (windows, rows, columns, channels)."""
    apart_px = REACH_CELLS * CELL_PX  # so that no window's channels depend on the next in the stack
    stack = windows.take(np.arange(-apart_px, SIDE_PX + apart_px), axis=1, mode="clip")
    planes = channels(stack.reshape(-1, *windows.shape[2:]), colour=True)[1 + COLOUR_CHANNELS : 1 + 2 * COLOUR_CHANNELS]
    by_window = planes.reshape(COLOUR_CHANNELS, len(windows), -1, planes.shape[2])
    squares = by_window[:, :, REACH_CELLS:-REACH_CELLS:2, : 2 * _SQUARES : 2]
    return np.ascontiguousarray(squares.transpose(1, 2, 3, 0))


def learn_words(squares: Int8_4D, random: np.random.Generator) -> Words:
    """Spherical k-means, in which a word and its opposite are one."""
    squares = squares[random.permutation(len(squares))[:_KMEANS_WINDOWS]]
    usual = np.sqrt(squares[..., :GREY_CHANNELS], dtype=np.float32).mean(axis=(0, 1, 2))
    parts = np.empty((len(squares) * _PLACES**2, _PART_LENGTH), np.float32)
    for own_squares, own_parts in zip(squares, np.split(parts, len(squares)), strict=True):
        _cut_parts(own_squares, usual, own_parts)
    variances, axes = np.linalg.eigh(parts.T @ parts / len(parts))
    whitening = axes / np.sqrt(variances + variances.mean() + 1e-6) @ axes.T  # only in part: the rest is noise
    whitened = parts @ whitening
    words = unit_rows(whitened[random.integers(len(parts), size=_WORDS)])
    for _ in range(_KMEANS_PASSES):
        responses = whitened @ words.T
        responses *= np.arange(_WORDS) == np.abs(responses).argmax(axis=1)[:, None]
        words = unit_rows(words + responses.T @ whitened)
    filters = whitening @ words.T
    return Words(usual=usual, filters=filters * (_LEVELS_PER_DEVIATION / max((parts @ filters).std(), 1e-3)))


def part_features(squares: Int8_4D, words: Words) -> Uint8_2D:
    """For each region and word, how well its best part matches the word, and how well the word's opposite."""
    features = np.empty((len(squares), PART_FEATURES), np.uint8)
    _match_words(squares, words.usual, words.matrix, features)
    return features


def tint_features(squares: Int8_4D) -> Uint8_2D:
    """For each region, a histogram of redness by yellowness, with finer bins near grey."""
    features = np.empty((len(squares), TINT_FEATURES), np.uint8)
    _count_tints(squares, features)
    return features


@kernel
def _cut_parts(squares: Int8_3D, usual: Float32_1D, parts: Float32_2D) -> None:
    """Each block of one window's squares, brought to one strength."""
    roots = np.empty((_SQUARES**2, GREY_CHANNELS), np.float32)
    for square in range(_SQUARES**2):
        values = converted(load(squares, square * COLOUR_CHANNELS, GREY_CHANNELS), np.float32)
        store(roots, square * GREY_CHANNELS, square_root(values) - load(usual, 0, GREY_CHANNELS))
    for place in range(_PLACES**2):
        first, energy = (place // _PLACES * _SQUARES + place % _PLACES) * GREY_CHANNELS, np.float32(0)
        for row in range(_PART_SQUARES):
            line = load(roots, first + row * _SQUARES * GREY_CHANNELS, _PART_ROW)
            energy += total(line * line)
        gain = np.float32(1 / np.sqrt(energy / _PART_LENGTH + _FLAT_VARIANCE))
        for row in range(_PART_SQUARES):
            line = load(roots, first + row * _SQUARES * GREY_CHANNELS, _PART_ROW)
            store(parts, place * _PART_LENGTH + row * _PART_ROW, line * gain)


@kernel
def _match_words(squares: Int8_4D, usual: Float32_1D, matrix: Float32_2D, features: Uint8_2D) -> None:
    parts, responses = np.empty((_PLACES**2, _PART_LENGTH), np.float32), np.empty((_PLACES**2, _WORDS), np.float32)
    for window in range(len(squares)):
        _cut_parts(squares[window], usual, parts)
        apply_affine(parts, matrix, responses)
        for pool in range(_POOLS**2):
            top, left = pool // _POOLS * _POOL_STEP, pool % _POOLS * _POOL_STEP
            for word in range(0, _WORDS, _RUN):
                most = least = filled(np.float32(0), _RUN)
                for row in range(top, top + _POOL_PLACES):
                    for column in range(left, left + _POOL_PLACES):
                        response = load(responses, (row * _PLACES + column) * _WORDS + word, _RUN)
                        most, least = max(most, response), min(least, response)
                at = window * PART_FEATURES + 2 * (pool * _WORDS + word)
                store(features, at, min(max(most - _LEVELS_PER_DEVIATION, 0), 255))
                store(features, at + _RUN, min(max(least * -1 - _LEVELS_PER_DEVIATION, 0), 255))


@kernel
def _count_tints(squares: Int8_4D, features: Uint8_2D) -> None:
    """A region is two squares by two."""
    counts = np.empty((_TINT_BINS, _TINT_BINS), np.float32)
    for window in range(len(squares)):
        for region in range(_TINT_REGIONS**2):
            counts.fill(0)
            for corner in range(4):
                row, column = region // _TINT_REGIONS * 2 + corner // 2, region % _TINT_REGIONS * 2 + corner % 2
                red, yellow = squares[window, row, column, -2], squares[window, row, column, -1]
                for across in range(_TINT_BINS):
                    for down in range(_TINT_BINS):
                        counts[across, down] += _TINT_SHARES[red, across] * _TINT_SHARES[yellow, down]
            for at, count in enumerate(counts.flat):
                features[window, region * _TINT_BINS**2 + at] = count * np.float32(255 / 4)
