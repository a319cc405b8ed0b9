"""From an image to the list of its marked pixels or of its runs, and back.

NumPy's `flatnonzero` and `repeat` would take more passes, and mispredict a branch for nearly every pixel or run.
"""

import numpy as np

from app.vision.core.arrays import Array, Int32_1D, Uint8_1D, Uint32_1D
from app.vision.core.kernel import kernel
from app.vision.core.vectors import as_bits, filled, load, lowest_bit, store

_SCANNED, _STORED = 64, 32  # bytes at once
_WORDS = _STORED // 4


def places_of(mask: Array) -> Int32_1D:
    """The flat index of each byte or truth that is not 0."""
    places = np.empty(mask.size, np.int32)
    return places[: _list_places(mask.ravel().view(np.uint8), places)]


def encoded(image: Array, most_runs: int) -> tuple[Int32_1D, Int32_1D, int] | None:
    """The starts of the runs, and then the end; their values; and the highest. None if there are too many."""
    flat = image.ravel() if image.itemsize == 1 else image.ravel().astype(np.int32, copy=False)
    starts, values = np.empty((2, min(flat.size, most_runs) + _SCANNED + 1), np.int32)
    count, highest = _encode(flat.view(np.uint8), flat.itemsize, image.shape[1], most_runs, starts, values)
    return (starts[: count + 1].copy(), values[:count].copy(), highest) if count <= most_runs else None


def decoded(starts: Int32_1D, labels: Int32_1D, table: Array) -> Array:
    """The flat image of `table[label]`, whose values take one, two or four bytes."""
    size = table.itemsize
    words = table.ravel().view(f"u{size}") * np.uint32(0xFFFFFFFF // (256**size - 1))
    image = np.empty(size * int(starts[-1]) + _STORED, np.uint8)
    _decode(starts, labels, words, size, image)
    return image[:-_STORED].view(table.dtype)


@kernel
def _list_places(mask: Uint8_1D, places: Int32_1D) -> int:
    count, whole = 0, len(mask) - len(mask) % _SCANNED
    for start in range(0, whole, _SCANNED):
        bits = as_bits(load(mask, start, _SCANNED) > 0)
        while bits:
            places[np.uint64(count)] = start + lowest_bit(bits)
            count, bits = count + 1, bits & (bits - 1)
    for place in range(whole, len(mask)):
        places[count] = place
        count += mask[place] > 0
    return count


@kernel
def _encode(data: Uint8_1D, size: int, width: int, most: int, starts: Int32_1D, values: Int32_1D) -> tuple[int, int]:
    """A pixel is `size` bytes, one or four. A bit marks the first byte of each one that begins a run."""
    words = data[: len(data) // 4 * 4].view(np.int32)
    count = highest = next_row = 0
    for start in range(0, len(data), _SCANNED):
        bits = 0
        if 0 < start <= len(data) - _SCANNED:
            bits = ~as_bits(load(data, start, _SCANNED) == load(data, start - size, _SCANNED))
        else:
            for byte in range(max(start, size), min(start + _SCANNED, len(data))):
                bits |= 1 << (byte - start) if data[byte] != data[byte - size] else 0
        if size == 4:
            bits = (bits | bits >> 1 | bits >> 2 | bits >> 3) & 0x1111_1111_1111_1111
        while next_row < min(start + _SCANNED, len(data)):
            bits, next_row = bits | 1 << (next_row - start), next_row + size * width
        while bits:
            pixel = np.uint64((start + lowest_bit(bits)) >> (size // 2))
            value = words[pixel] if size == 4 else np.int32(data[pixel])
            starts[np.uint64(count)], values[np.uint64(count)] = pixel, value
            count, highest, bits = count + 1, max(highest, int(value)), bits & (bits - 1)
        if count > most:
            break
    starts[count] = len(data) // size
    return count, highest


@kernel
def _decode(starts: Int32_1D, labels: Int32_1D, words: Uint32_1D, size: int, image: Uint8_1D) -> None:
    """A run's last store spills over, and the next run overwrites that."""
    pattern = np.empty(_WORDS, np.uint32)
    pattern_bytes = pattern.view(np.uint8)
    for run in range(len(labels)):
        store(pattern, 0, filled(words[np.uint32(labels[run])], _WORDS))
        lanes = load(pattern_bytes, 0, _STORED)
        for place in range(size * starts[run], size * starts[run + 1], _STORED):
            store(image, place, lanes)
