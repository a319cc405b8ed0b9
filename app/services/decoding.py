"""From an image file, as people really save it, to upright 8-bit grey or RGB pixels."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from io import BytesIO
from pathlib import PureWindowsPath
from typing import NamedTuple

import cv2
import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError
from pillow_heif import register_heif_opener

from app.services.errors import NotAnImageError
from app.settings import Settings
from app.vision.core.arrays import Array, Pixels
from app.vision.core.errors import InputError, LimitError
from app.vision.core.geometry import Size
from app.vision.core.images import Cutout, as_grey
from app.vision.core.lazy import lazy

register_heif_opener(thumbnails=False, depth_images=False, aux_images=False, decode_threads=1)
Image.MAX_IMAGE_PIXELS = None  # the limit is ours, and a setting
warnings.filterwarnings("ignore", category=UserWarning, module="PIL")  # damaged metadata, which we don't need

_FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "HEIF", "TIFF", "BMP", "GIF", "PPM", "JPEG2000")
_FORMAT_NAMES = "JPEG, PNG, WebP, AVIF, HEIC, TIFF, BMP, GIF, PNM or JPEG 2000"
_SENSOR_DEPTHS = (8, 10, 12, 14, 16)
_JPEG_REDUCTIONS = {
    8: cv2.IMREAD_REDUCED_GRAYSCALE_8,
    4: cv2.IMREAD_REDUCED_GRAYSCALE_4,
    2: cv2.IMREAD_REDUCED_GRAYSCALE_2,
}
_UPRIGHT: dict[object, Callable[[Array], Array]] = {
    2: lambda pixels: cv2.flip(pixels, 1),
    3: lambda pixels: cv2.flip(pixels, -1),
    4: lambda pixels: cv2.flip(pixels, 0),
    5: cv2.transpose,
    6: lambda pixels: cv2.rotate(pixels, cv2.ROTATE_90_CLOCKWISE),
    7: lambda pixels: cv2.flip(cv2.transpose(pixels), -1),
    8: lambda pixels: cv2.rotate(pixels, cv2.ROTATE_90_COUNTERCLOCKWISE),
}


class _Header(NamedTuple):
    size: tuple[int, int]
    orientation: object
    jpeg_mode: str | None
    """Set for a grey or RGB JPEG."""


@dataclass(frozen=True)
class ImageFile:
    """An image that is not yet decoded. Its bytes decide its format."""

    name: str
    """What errors call it."""
    data: bytes
    settings: Settings
    bit_depth: int | None = None

    @lazy
    def _header(self) -> _Header:
        with self._opened() as image:
            is_plain_jpeg = image.format in ("JPEG", "MPO") and image.mode in ("L", "RGB")
            return _Header(image.size, _orientation(image), image.mode if is_plain_jpeg else None)

    @property
    def orientation(self) -> object:
        return self._header.orientation

    @lazy
    def size(self) -> Size:
        """Upright, from the header."""
        stored = self._header.size
        width, height = stored[::-1] if self.orientation in (5, 6, 7, 8) else stored
        return Size(width=width, height=height)

    def pixels(self, colour: bool, scale: float = 1) -> Pixels:
        """RGB if `colour` and the file has colour, else grey; transparent parts are white.

        A JPEG is decoded at a half, a quarter or an eighth of its size if that still leaves `scale`.
        """
        pixels, alpha = self._decode(colour, scale)
        if alpha is None:
            return pixels
        opacity = alpha if pixels.ndim == 2 else cv2.cvtColor(alpha, cv2.COLOR_GRAY2RGB)
        return cv2.bitwise_not(cv2.multiply(cv2.bitwise_not(pixels), opacity, scale=1 / 255))

    def cutout(self, colour: bool, file_name: str) -> Cutout:
        """The pixels with their alpha as a mask, named after the file."""
        pixels, alpha = self._decode(colour, 1)
        if alpha is not None:
            pixels[alpha == 0] = 255  # what lies under transparent pixels is arbitrary, and must play no part
        return Cutout(PureWindowsPath(file_name).stem, pixels, alpha)

    def _decode(self, colour: bool, scale: float) -> tuple[Pixels, Pixels | None]:
        layers = self._jpeg_layers(colour, scale) if self._header.jpeg_mode else self._other_layers(colour)
        if turn := _UPRIGHT.get(self.orientation):
            layers = turn(layers)
        pixels, alpha = _split_alpha(layers)
        return pixels if colour else as_grey(pixels), alpha

    def _jpeg_layers(self, colour: bool, scale: float) -> Array:
        """OpenCV decodes straight into the array, which is a quarter faster than Pillow's copies."""
        channels = cv2.IMREAD_COLOR_RGB if colour and self._header.jpeg_mode == "RGB" else cv2.IMREAD_GRAYSCALE
        most = min(1 / scale, *self._header.size)
        reduction = next((flag for divisor, flag in _JPEG_REDUCTIONS.items() if divisor <= most), 0)
        return self._through_opencv(channels | reduction | cv2.IMREAD_IGNORE_ORIENTATION)

    def _other_layers(self, colour: bool) -> Array:
        with self._opened() as image:
            if _is_deep_for_pillow(image):
                return _to_8_bits(_red_first(self._through_opencv(cv2.IMREAD_UNCHANGED)), self.bit_depth)
            if image.mode.startswith(("I", "F")):
                return _to_8_bits(np.asarray(image), self.bit_depth)
            return _layers(image, colour)

    def _through_opencv(self, flags: int) -> Array:
        layers = cv2.imdecode(np.frombuffer(self.data, np.uint8), flags)
        if layers is None:
            raise InputError(f"{self.name} is cut short or damaged; save or upload it again.")
        return layers

    @contextmanager
    def _opened(self) -> Iterator[Image.Image]:
        if not self.data:
            raise InputError(f"{self.name} is empty; send an image file.")
        check_file_size(self.name, len(self.data), self.settings)
        try:
            with Image.open(BytesIO(self.data), formats=_FORMATS) as image:
                if image.width * image.height > self.settings.max_image_megapixels * 1e6:
                    raise LimitError(
                        f"{self.name} is {image.width}×{image.height}, over the limit of "
                        f"{self.settings.max_image_megapixels:g} megapixels; shrink or crop it."
                    )
                yield image
        except UnidentifiedImageError:
            raise NotAnImageError(f"{self.name} is not an image that we can read; send {_FORMAT_NAMES}.") from None
        except (InputError, MemoryError):
            raise
        except Exception as error:  # each of Pillow's decoders has its own ways to fail
            raise InputError(f"{self.name} is cut short or damaged ({error}); save or upload it again.") from None


def check_file_size(name: str, size_bytes: int, settings: Settings) -> None:
    if size_bytes > settings.max_image_mb * 1e6:
        raise LimitError(f"{name} is over the limit of {settings.max_image_mb:g} MB; compress or shrink it.")


def _orientation(image: Image.Image) -> object:
    """The EXIF turn that is still to be made. TIFF decoders make it themselves."""
    if image.format == "TIFF":
        return None
    # The base class's method, since PNG's own would decode the whole image to look for more.
    with suppress(Exception):  # damaged EXIF leaves the picture as it is stored
        return Image.Image.getexif(image).get(ExifTags.Base.Orientation)
    return None


def _is_deep_for_pillow(image: Image.Image) -> bool:
    """Pillow keeps only the high byte of 16-bit colour, and reads a 12-bit PNM pixel by pixel in Python."""
    if image.format not in ("PNG", "TIFF", "PPM"):
        return False
    codec, _, _, arguments = image.tile[0]  # type: ignore[attr-defined]
    return bool(codec == "ppm" and arguments[-1] > 255) or (image.mode in ("RGB", "RGBA") and ";16" in str(arguments))


def _red_first(layers: Array) -> Array:
    if layers.ndim == 2:
        return layers
    return cv2.cvtColor(layers, cv2.COLOR_BGR2RGB if layers.shape[2] == 3 else cv2.COLOR_BGRA2RGBA)


def _layers(image: Image.Image, colour: bool) -> Array:
    """Grey or RGB, followed by alpha if there is any."""
    has_colour = image.mode not in ("1", "L", "LA")
    if image.has_transparency_data:
        mode = "RGBA" if has_colour else "LA"
    else:
        mode = "RGB" if has_colour and (colour or image.mode == "LAB") else "L"
    return np.array(image if image.mode == mode else image.convert(mode))


def _split_alpha(layers: Array) -> tuple[Pixels, Pixels | None]:
    if layers.ndim == 2 or layers.shape[2] == 3:
        return layers, None
    channels = layers.shape[2]
    pixels = cv2.cvtColor(layers, cv2.COLOR_RGBA2RGB) if channels == 4 else cv2.extractChannel(layers, 0)
    alpha = cv2.extractChannel(layers, channels - 1)
    return pixels, alpha if alpha.min() < 255 else None


def _to_8_bits(values: Array, bit_depth: int | None) -> Array:
    """Keep the top 8 of the bits in use. Floats up to 1 are shares of white; any other range is stretched."""
    if values.ndim == 3 and values.shape[2] == 4:
        return np.dstack([_to_8_bits(values[..., :3], bit_depth), _to_8_bits(values[..., 3], None)])
    is_float = values.dtype.kind == "f"
    if is_float:
        values = np.nan_to_num(values, nan=0, posinf=0, neginf=0)
    low, high = float(values.min()), float(values.max())
    if bit_depth is None and is_float and low > -0.5 and high < 1.5:  # filters overshoot a little
        return np.asarray(np.rint(values * 255).clip(0, 255), np.uint8)
    if bit_depth is None and (low < 0 or high >= 2**16):
        return np.asarray(np.rint((values.astype(np.float64) - low) * (255 / (high - low or 1))), np.uint8)
    depth = bit_depth or next(depth for depth in _SENSOR_DEPTHS if high < 2**depth)
    return np.asarray((values * np.float32(2.0 ** (8 - depth))).clip(0, 255), np.uint8)
