"""From a mask to the list of its pixels, and from runs of pixels back to an image.

NumPy's `flatnonzero` and `repeat` do the same, but mispredict a branch for nearly every pixel or run.
"""

import numpy as np

from app.vision.core.arrays import Array, Int32_1D, Uint8_1D, Uint32_1D
from app.vision.core.kernel import kernel
from app.vision.core.vectors import as_bits, count_bits, filled, load, store

_SCANNED, _STORED = 64, 32  # bytes at once
_WORDS = _STORED // 4


def places_of(mask: Array) -> Int32_1D:
    """The flat index of each byte or truth that is not 0."""
    places = np.empty(np.count_nonzero(mask), np.int32)
    _list_places(mask.ravel().view(np.uint8), places)
    return places


def repeated(values: Array, starts: Int32_1D) -> Array:
    """Each value, of one, two or four bytes, from its start up to the next one."""
    size = values.itemsize
    words = values.view(f"u{size}") * np.uint32(0xFFFFFFFF // (256**size - 1))
    painted = np.empty(size * int(starts[-1]) + _STORED, np.uint8)
    _paint(words, starts, size, painted)
    return painted[:-_STORED].view(values.dtype)


@kernel
def _list_places(mask: Uint8_1D, places: Int32_1D) -> None:
    count, whole = 0, len(mask) - len(mask) % _SCANNED
    for start in range(0, whole, _SCANNED):
        bits = as_bits(load(mask, start, _SCANNED) > 0)
        while bits:
            places[np.uint64(count)] = start + count_bits(~bits & (bits - 1))
            count, bits = count + 1, bits & (bits - 1)
    for place in range(whole, len(mask)):
        if mask[place]:
            places[count] = place
            count += 1


@kernel
def _paint(words: Uint32_1D, starts: Int32_1D, size: int, painted: Uint8_1D) -> None:
    """A run's last store spills over, and the next run overwrites that."""
    pattern = np.empty(_WORDS, np.uint32)
    pattern_bytes = pattern.view(np.uint8)
    for run in range(len(words)):
        store(pattern, 0, filled(words[run], _WORDS))
        lanes = load(pattern_bytes, 0, _STORED)
        for place in range(size * starts[run], size * starts[run + 1], _STORED):
            store(painted, place, lanes)
