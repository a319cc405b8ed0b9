"""Writing PNG files fast.

zlib's search for repeats is most of the time that a picture takes to send, and it finds little in a photo. This writes
the differences between neighbours in one Huffman code, and looks only for runs of zeros (RFC 1951 and 2083).
"""

import itertools
import struct
import zlib
from functools import cache
from typing import NamedTuple

import numpy as np

from app.vision.core.arrays import Array, Uint8_1D, Uint32_1D, Uint64_1D
from app.vision.core.kernel import inlined, kernel
from app.vision.describe.huffman import huffman_code

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_COLOUR_TYPES = {1: 0, 3: 2, 4: 6}
_FILTER_UP = 2
_END, _SYMBOLS = 256, 286
_LONGEST_WORD = 15
_LONGEST_RUN = 32  # in eights of bytes
_SAMPLED_EIGHTS = 2048
_ADLER_PRIME, _EVEN_BYTES = 65521, np.uint64(0x00FF_00FF_00FF_00FF)

# Deflate's symbols for a run of 8, 16, ... 256 bytes: the symbol, and the count and the value of its extra bits.
_RUNS = [
    (261 + 4 * extra + (length >> extra & 3), extra, length & (1 << extra) - 1)
    for length in range(8 - 3, 8 * _LONGEST_RUN, 8)
    for extra in [length.bit_length() - 3]
]


class _Code(NamedTuple):
    """Bits are spelt as text, in the order in which they are sent."""

    words: dict[int, str]
    opening: str
    """The block's header, which describes the code."""
    values: Uint64_1D
    """As numbers: the words for the bytes, and then for the runs."""
    sizes: Uint64_1D

    @classmethod
    def of(cls, words: dict[int, str]) -> "_Code":
        # The last block; its symbols, one distance, and 19 sizes, of which 0 to 15 take four bits and the repeats none.
        opening = "1" + _bits(2, 2) + _bits(_SYMBOLS - 257, 5) + _bits(0, 5) + _bits(19 - 4, 4) + "000" * 3
        opening += _bits(4, 3) * 16 + "".join(f"{len(word):04b}" for word in words.values()) + "0001"
        runs = [words[symbol] + _bits(value, extra) + "0" for symbol, extra, value in _RUNS]  # at the only distance, 1
        used = [words[byte] for byte in range(256)] + runs
        return cls(words, opening, *np.array([(int(word[::-1], 2), len(word)) for word in used], np.uint64).T.copy())


def png(picture: Array) -> bytes:
    """Grey, 16-bit grey, RGB or RGBA."""
    height, width = picture.shape[:2]
    rows = np.ascontiguousarray(picture, picture.dtype.newbyteorder(">")).reshape(height, -1).view(np.uint8)
    length = height * (rows.shape[1] + 1)
    data = np.empty(length, np.uint8)
    lines = data.reshape(height, -1)
    lines[:, 0], lines[0, 1:] = _FILTER_UP, rows[0]
    np.subtract(rows[1:], rows[:-1], lines[1:, 1:])
    header = struct.pack(">IIBBxxx", width, height, 8 * picture.itemsize, _COLOUR_TYPES[picture[0, 0].size])
    packed, checksum = _deflated(data)
    stream = b"\x78\x01", packed.data, struct.pack(">I", checksum)
    return b"".join([_SIGNATURE, *_chunk(b"IHDR", header), *_chunk(b"IDAT", *stream), *_chunk(b"IEND")])


def _chunk(name: bytes, *parts: bytes | memoryview) -> list[bytes | memoryview]:
    checksum = zlib.crc32(name)
    for part in parts:
        checksum = zlib.crc32(part, checksum)
    return [struct.pack(">I", sum(map(len, parts))), name, *parts, struct.pack(">I", checksum)]


def _deflated(data: Uint8_1D) -> tuple[Uint8_1D, int]:
    """One block, in whichever of the codes is shortest on a sample; and the Adler-32 of the data."""
    eights = data[: len(data) // 8 * 8].view(np.uint64)
    sample = eights[:: len(eights) // _SAMPLED_EIGHTS | 1]
    counts = np.bincount(sample[sample != 0].view(np.uint8), minlength=256)
    codes, sizes = _codes()
    code = codes[np.argmin(sizes @ counts)]

    packed = np.empty(len(data) * _LONGEST_WORD // 32 + 100, np.uint32)
    _append(packed, 0, code.opening)
    bits, checksum = _pack(eights, code.values, code.sizes, packed, len(code.opening))
    rest = data[8 * len(eights) :].tobytes()
    closing = "".join(code.words[byte] for byte in [*rest, _END])
    _append(packed, bits, closing)
    return packed.view(np.uint8)[: (bits + len(closing) + 7) // 8], zlib.adler32(rest, checksum)


def _append(packed: Uint32_1D, bits_before: int, bits: str) -> None:
    place, used = divmod(bits_before, 32)
    value, length = int(bits[::-1], 2) << used | (int(packed[place]) if used else 0), len(bits) // 32 + 2
    packed[place : place + length] = np.frombuffer(value.to_bytes(4 * length, "little"), np.uint32)


@cache
def _codes() -> tuple[list[_Code], Array]:
    """Codes for differences that spread more and less widely, and the size of each one's word for each byte.

    Making a code to measure would take longer than writing a small picture.
    """
    differences = np.arange(256).astype(np.int8)
    codes = []
    for spread, zeros in itertools.product((0.5, 1, 2, 4, 8, 16, 32, 1000), (0, 0.5, 4)):
        shares = (1 + (differences / spread) ** 2) ** -1.25
        shares[0] += zeros * shares.sum()
        counts = np.zeros(_SYMBOLS, int)
        counts[:256] = 8000 * shares / shares.sum()
        counts[[symbol for symbol, _, _ in _RUNS]] = 10 * zeros
        counts[_RUNS[-1][0]] = 100 + 100 * zeros
        codes.append(_Code.of(huffman_code((counts + 1).tolist())))  # so few counts give no word over _LONGEST_WORD
    return codes, np.array([code.sizes[:256] for code in codes], np.int64)


def _bits(value: int, count: int) -> str:
    return f"{value | 1 << count:b}"[:0:-1]


@kernel
def _pack(
    eights: Uint64_1D, values: Uint64_1D, sizes: Uint64_1D, packed: Uint32_1D, bits_before: int
) -> tuple[int, int]:
    """Append the words for the bytes and for the runs of zeros. Gives the bits now in `packed`, and the checksum."""
    one, byte, word = np.uint64(1), np.uint64(255), np.uint64(32)
    place, used = np.uint64(bits_before // 32), np.uint64(bits_before % 32)
    waiting, at = np.uint64(packed[place]), 0
    total, total_of_totals = 1, 0
    while at < len(eights):
        eight, run = eights[at], 0
        if at and eights[at - 1] >> np.uint64(56) == 0:  # a run repeats the byte before it
            while run < _LONGEST_RUN and at + run < len(eights) and eights[at + run] == 0:
                run += 1
        eight_total, eight_totals = _adler_sums(eight)
        total, total_of_totals = total + eight_total, total_of_totals + 8 * max(run, 1) * total + eight_totals
        if total_of_totals > 2**60:
            total_of_totals %= _ADLER_PRIME
        for _pair in range(1 if run else 4):
            if run:
                value, size = values[255 + run], sizes[255 + run]
            else:
                first, second = eight & byte, eight >> np.uint64(8) & byte
                value, size = values[first] | values[second] << sizes[first], sizes[first] + sizes[second]
                eight >>= np.uint64(16)
            waiting, used = waiting | value << used, used + size
            packed[place] = waiting  # whether it is full or not, since a branch here would be a coin toss
            place, waiting, used = place + used // word, waiting >> (used & word), used & (word - one)
        at += max(run, 1)
    packed[place] = waiting
    return int(32 * np.int64(place) + np.int64(used)), total_of_totals % _ADLER_PRIME << 16 | total % _ADLER_PRIME


@inlined
def _adler_sums(eight: np.uint64) -> tuple[int, int]:
    """The sum of eight bytes, and of their running sums. A product's top 16 bits add up four weighted bytes."""
    even, odd, top = eight & _EVEN_BYTES, eight >> np.uint64(8) & _EVEN_BYTES, np.uint64(48)
    weighted = even * np.uint64(0x0008_0006_0004_0002) + odd * np.uint64(0x0007_0005_0003_0001)
    return int(np.int64((even + odd) * np.uint64(0x0001_0001_0001_0001) >> top)), int(np.int64(weighted >> top))
