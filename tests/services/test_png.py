import io
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image
from skimage import data

from app.services.png import _LONGEST_WORD, _codes, png
from tests.support import encode

RANDOM = np.random.default_rng(0)


def read(file):
    Image.open(io.BytesIO(file)).verify()  # the chunks' checksums
    zlib.decompress(file[41:-16])  # the stream's end and its checksum, which Pillow does not wait for
    return np.array(Image.open(io.BytesIO(file)))


@given(st.tuples(st.integers(1, 9), st.integers(1, 90), st.sampled_from([(), (3,), (4,)])), st.data())
def test_small_pictures_read_back(size, source):
    picture = source.draw(arrays(np.uint8, (*size[:2], *size[2])))
    assert np.array_equal(read(png(picture)), picture)


@pytest.mark.parametrize(
    "picture",
    [
        data.chelsea(),
        data.chelsea()[::-2, 5:, 1],
        np.uint8(data.camera() > 128) * 255,
        np.uint16(data.camera() // 32) * 1001,
        np.zeros((700, 900), np.uint8),
        RANDOM.integers(256, size=(200, 300, 4), dtype=np.uint8),
        np.uint8(RANDOM.random((1, 100_000)) < 0.01),  # runs of every length
    ],
    ids=["photo", "view", "mask", "labels", "blank", "noise", "sparse"],
)
def test_reads_back_and_is_not_much_larger_than_zlibs(picture):
    file = png(picture)
    assert np.array_equal(read(file), picture)
    assert len(file) < (2.5 if picture.itemsize == 2 else 1.6) * len(encode(picture, compress_level=1)) + 3000


def test_no_code_has_a_word_that_is_too_long():
    assert max(len(word) for code in _codes()[0] for word in code.words.values()) <= _LONGEST_WORD
