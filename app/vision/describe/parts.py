"""A window as the parts that it shows and the tints that it has, each in a coarse grid of places.

Parts follow Coates, Lee and Ng, "An Analysis of Single-Layer Networks in Unsupervised Feature Learning" (2011): words
found by k-means on whitened patches, thresholded, and pooled. We depart from it with patches of gradient channels in
place of pixels, and with the greatest response in place of the sum.
"""

from typing import Self

import numpy as np
from pydantic import model_validator

from app.vision.core.arrays import Float32_1D, Float32_2D, Float32_3D, Float32_4D, Int8_4D, Uint8_2D, Uint8_4D
from app.vision.core.kernel import kernel
from app.vision.core.records import Record
from app.vision.core.vectors import filled, load, store
from app.vision.describe.channels import CELL_PX, COLOUR_CHANNELS, GREY_CHANNELS, REACH_CELLS, channels

SIDE_PX = 48
"""Windows are brought to a square of this side."""

_SQUARES = SIDE_PX // (2 * CELL_PX)
_PART_SQUARES = 4
_PART_LENGTH = _PART_SQUARES**2 * GREY_CHANNELS
_PLACES = _SQUARES - _PART_SQUARES + 1
_POOL_PLACES, _POOL_STEP, _POOLS = 5, 2, 3
"""Along each side."""
_WORDS, _RUN = 384, 32
_LEVELS_PER_DEVIATION = 64
"""Of a word's response. The first deviation counts for nothing."""
_FLAT_VARIANCE = 0.5
"""Parts that vary less than this are not amplified to full strength."""
_TINT_BINS, _TINT_REGIONS = 9, _SQUARES // 2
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


def squares_of(windows: Uint8_4D) -> Int8_4D:
    """From RGB windows of `SIDE_PX`, their channels in a grid of small squares: (windows, rows, columns, channels)."""
    apart_px = REACH_CELLS * CELL_PX  # so that no window's channels depend on the next in the stack
    stack = windows.take(np.arange(-apart_px, SIDE_PX + apart_px), axis=1, mode="clip")
    planes = channels(stack.reshape(-1, SIDE_PX, 3), colour=True)[1 + COLOUR_CHANNELS : 1 + 2 * COLOUR_CHANNELS]
    by_window = planes.reshape(COLOUR_CHANNELS, len(windows), -1, planes.shape[2])
    squares = by_window[:, :, REACH_CELLS:-REACH_CELLS:2, : 2 * _SQUARES : 2]
    return np.ascontiguousarray(squares.transpose(1, 2, 3, 0))


def learn_words(squares: Int8_4D, random: np.random.Generator) -> Words:
    """Spherical k-means, in which a word and its opposite are one."""
    squares = squares[random.permutation(len(squares))[:_KMEANS_WINDOWS]]
    usual = np.sqrt(squares[..., :GREY_CHANNELS], dtype=np.float32).mean(axis=(0, 1, 2))
    parts = _parts(squares, usual)
    variances, axes = np.linalg.eigh(parts.T @ parts / len(parts))
    whitening = axes / np.sqrt(variances + variances.mean() + 1e-6) @ axes.T  # only in part: the rest is noise
    whitened = parts @ whitening
    words = _unit_rows(whitened[random.integers(len(parts), size=_WORDS)])
    for _ in range(_KMEANS_PASSES):
        responses = whitened @ words.T
        responses *= np.arange(_WORDS) == np.abs(responses).argmax(axis=1)[:, None]
        words = _unit_rows(words + responses.T @ whitened)
    filters = whitening @ words.T
    return Words(usual=usual, filters=filters * (_LEVELS_PER_DEVIATION / max((parts @ filters).std(), 1e-3)))


def part_features(squares: Int8_4D, words: Words) -> Uint8_2D:
    """For each region and word, how well its best part matches the word, and how well the word's opposite."""
    features = np.empty((len(squares), PART_FEATURES), np.uint8)
    _pool((_parts(squares, words.usual) @ words.filters).reshape(-1, _PLACES, _PLACES, _WORDS), features)
    return features


def tint_features(squares: Int8_4D) -> Uint8_2D:
    """For each region, a histogram of redness by yellowness, with finer bins near grey."""
    shares = _TINT_SHARES[squares[..., GREY_CHANNELS:]].reshape(-1, _TINT_REGIONS, 2, _TINT_REGIONS, 2, 2, _TINT_BINS)
    red, yellow = shares.transpose(5, 0, 1, 3, 2, 4, 6).reshape(2, -1, 4, _TINT_BINS)
    return np.asarray(red.transpose(0, 2, 1) @ yellow * np.float32(255 / 4), np.uint8).reshape(-1, TINT_FEATURES)


def _tint_shares() -> Float32_2D:
    """How much each level of a colour channel counts toward each bin."""
    tints = np.arange(128) - 64
    distances = (np.sign(tints) * np.sqrt(np.abs(tints)))[:, None] - np.linspace(-8, 8, _TINT_BINS)
    return np.asarray(np.exp(-(distances**2) / 3), np.float32)


_TINT_SHARES = _tint_shares()


def _unit_rows(rows: Float32_2D) -> Float32_2D:
    return np.asarray(rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-9))


def _parts(squares: Int8_4D, usual: Float32_1D) -> Float32_2D:
    parts = np.empty((len(squares) * _PLACES**2, _PART_LENGTH), np.float32)
    roots = np.sqrt(squares[..., :GREY_CHANNELS], dtype=np.float32) - usual
    _cut_parts(roots.reshape(len(squares), _SQUARES, -1), parts)
    return parts


@kernel
def _cut_parts(roots: Float32_3D, parts: Float32_2D) -> None:
    """Each block of squares, brought to one strength."""
    run = _PART_SQUARES * GREY_CHANNELS
    for index in range(len(parts)):
        window, top, left = index // _PLACES**2, index // _PLACES % _PLACES, index % _PLACES * GREY_CHANNELS
        energy = np.float32(0)
        for row in range(_PART_SQUARES):
            for at in range(run):
                energy += roots[window, top + row, np.uint64(left + at)] ** 2
        gain = np.float32(1 / np.sqrt(energy / _PART_LENGTH + _FLAT_VARIANCE))
        for row in range(_PART_SQUARES):
            for at in range(run):
                parts[index, row * run + at] = gain * roots[window, top + row, np.uint64(left + at)]


@kernel
def _pool(responses: Float32_4D, features: Uint8_2D) -> None:
    for window in range(len(features)):
        for pool in range(_POOLS**2):
            top, left = pool // _POOLS * _POOL_STEP, pool % _POOLS * _POOL_STEP
            for word in range(0, _WORDS, _RUN):
                most = least = filled(np.float32(0), _RUN)
                for row in range(top, top + _POOL_PLACES):
                    for column in range(left, left + _POOL_PLACES):
                        response = load(responses, ((window * _PLACES + row) * _PLACES + column) * _WORDS + word, _RUN)
                        most, least = max(most, response), min(least, response)
                at = window * PART_FEATURES + 2 * (pool * _WORDS + word)
                store(features, at, min(max(most - _LEVELS_PER_DEVIATION, 0), 255))
                store(features, at + _RUN, min(max(least * -1 - _LEVELS_PER_DEVIATION, 0), 255))
