import struct
import zlib

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps
from skimage import data

from app.services.decoding import ImageFile
from app.services.errors import NotAnImageError
from app.settings import Settings
from app.vision.core.errors import InputError, LimitError
from tests.support import encode

SETTINGS = Settings()
PHOTO = data.astronaut()[20:148, 150:342].copy()
GREY = cv2.cvtColor(PHOTO, cv2.COLOR_RGB2GRAY)
FORMATS = ["JPEG", "PNG", "WEBP", "AVIF", "HEIF", "TIFF", "BMP", "GIF", "PPM", "JPEG2000"]


def decoded(file, colour=True, **options):
    image = ImageFile("`image`", file, SETTINGS, **options)
    pixels = image.pixels(colour)
    assert pixels.shape[:2] == (image.size.height, image.size.width)
    assert pixels.dtype == np.uint8 and pixels.flags.c_contiguous and pixels.flags.writeable
    return pixels


def difference(first, second):
    assert first.shape == second.shape
    return np.abs(first.astype(int) - second).mean()


@pytest.mark.parametrize("format", FORMATS)
def test_every_format_gives_the_picture(format):
    file = encode(PHOTO, format)
    assert difference(decoded(file), PHOTO) < 6
    assert difference(decoded(file, colour=False), GREY) < 5


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "AVIF", "HEIF", "TIFF"])
@pytest.mark.parametrize("orientation", range(2, 9))
def test_exif_rotation_is_applied(format, orientation):
    stored = Image.fromarray(PHOTO[:48, :80])
    stored.getexif()[0x0112] = orientation
    upright = np.array(ImageOps.exif_transpose(stored))
    assert difference(decoded(encode(stored, format, exif=stored.getexif().tobytes())), upright) < 6


def test_damaged_exif_leaves_the_picture():
    assert difference(decoded(encode(PHOTO, "JPEG", exif=b"Exif\0\0MM\0*\xff\xff\xff\xff")), PHOTO) < 6


def test_cmyk():
    assert difference(decoded(encode(Image.fromarray(PHOTO).convert("CMYK"), "JPEG")), PHOTO) < 6


@pytest.mark.parametrize("suffix", [".png", ".tiff", ".pnm"])
@pytest.mark.parametrize("gain", [1, 4, 16, 257])
@pytest.mark.parametrize("clean", [GREY, PHOTO], ids=["grey", "rgb"])
def test_any_depth_stored_in_16_bits_is_the_clean_picture(suffix, gain, clean):
    deep = (clean if clean.ndim == 2 else clean[..., ::-1]).astype(np.uint16) * gain
    assert np.array_equal(decoded(cv2.imencode(suffix, deep)[1].tobytes()), clean)


def test_a_12_bit_pgm():
    file = b"P5 192 128 4095\n" + (GREY.astype(np.uint16) * 16).astype(">u2").tobytes()
    assert np.array_equal(decoded(file), GREY)


def test_bit_depth_keeps_a_dark_frame_dark():
    dark = encode((GREY // 8).astype(np.uint16) * 16)
    assert np.array_equal(decoded(dark, bit_depth=12), GREY // 8)


@pytest.mark.parametrize("values", [GREY / 255, GREY, (GREY - 100.0) * 1e4], ids=["shares", "levels", "any"])
def test_floats_keep_their_contrast(values):
    values = values.astype(np.float32)
    values[0, 0] = np.nan
    assert difference(decoded(encode(values, "TIFF")), GREY) < 3


@pytest.mark.parametrize("pixels", [PHOTO, GREY], ids=["rgb", "grey"])
def test_what_lies_under_transparent_pixels_is_hidden(pixels):
    alpha = np.full(GREY.shape, 255, np.uint8)
    alpha[:, :50] = 0
    file = encode(np.dstack([pixels, alpha]))
    flat, cutout = decoded(file), ImageFile("`template`", file, SETTINGS).cutout(True, r"C:\icons\ok.png")
    assert (flat[:, :50] == 255).all() and np.array_equal(flat[:, 50:], pixels[:, 50:])
    assert np.array_equal(cutout.pixels, flat) and np.array_equal(cutout.mask, alpha) and cutout.name == "ok"


def test_opaque_alpha_is_no_mask():
    assert ImageFile("t", encode(Image.fromarray(PHOTO).convert("RGBA")), SETTINGS).cutout(True, "t").mask is None


def test_a_jpeg_is_decoded_no_larger_than_needed():
    assert ImageFile("i", encode(PHOTO, "JPEG"), SETTINGS).pixels(True, 0.2).shape == (32, 48, 3)


def test_too_many_pixels_are_refused_from_the_header():
    file = bytearray(encode(GREY))
    file[16:24] = struct.pack(">II", 30000, 30000)
    file[29:33] = struct.pack(">I", zlib.crc32(file[12:29]))
    with pytest.raises(LimitError, match="30000×30000"):
        decoded(bytes(file))


def test_a_large_file_is_refused():
    with pytest.raises(LimitError, match=r"0\.001 MB"):
        ImageFile("i", encode(PHOTO), Settings(max_image_mb=0.001)).pixels(True)


@pytest.mark.parametrize("file", [b"hello", b"%PDF-1.7", b"<svg/>", b"%!PS-Adobe-3.0 EPSF-3.0"])
def test_other_files_are_not_images(file):
    with pytest.raises(NotAnImageError):
        decoded(file)


@pytest.mark.parametrize("format", FORMATS)
def test_half_a_file_is_refused(format):
    file = encode(PHOTO, format)
    with pytest.raises(InputError, match="`image`"):
        decoded(file[: len(file) // 2])


SMALL_FILES = [encode(PHOTO[:16, :24], format) for format in FORMATS]


@given(st.sampled_from(SMALL_FILES), st.lists(st.tuples(st.integers(0, 200), st.integers(0, 255)), max_size=4))
def test_a_damaged_file_gives_pixels_or_a_message(file, damage):
    file = bytearray(file)
    for position, byte in damage:
        file[position % len(file)] = byte
    try:
        assert decoded(bytes(file)).size
    except InputError as error:
        assert "`image`" in str(error)
