"""Running any operation: decode, crop, call the method, map the result back, render it."""

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from app.services.decoding import ImageFile
from app.services.library import Library
from app.services.operation import Operation, Upload
from app.services.rendering import MEDIA_TYPES, PNG, Scene, as_json, encode
from app.settings import Settings
from app.vision.core.arrays import Array, Pixels, Uint8_3D
from app.vision.core.cpu import working
from app.vision.core.errors import InputError, LimitError
from app.vision.core.geometry import Box, Size
from app.vision.core.images import Cutout, as_rgb
from app.vision.core.records import Frame

IMAGES_PER_REQUEST = 3
"""A request may be this many times the limits on one image."""


class NamedFile(NamedTuple):
    name: str
    file: BinaryIO


class Answer(NamedTuple):
    content: bytes
    media_type: str
    decode_s: float
    compute_s: float


@dataclass(frozen=True)
class Runner:
    settings: Settings
    library: Library

    def run(self, operation: Operation, form: Any, files: Mapping[str, Sequence[NamedFile]]) -> Answer:
        """`form` is an `operation.form`, and `files` has each upload's files."""
        with working(self.settings.time_limit_s):
            started = time.perf_counter()
            arguments: dict[str, Any] = {}
            if operation.model:
                arguments["model"] = form.model and self.library.model(form.model, operation.model.accepts)
            inputs = _Inputs(operation, form, arguments.get("model"), files, self.settings)
            arguments |= inputs.decoded
            decoded = time.perf_counter()

            moved = inputs.frame != Frame()
            if operation.options:
                arguments["options"] = form.mapped(inputs.frame.inverse()) if moved else form
            result = operation.function(**arguments)
            if moved:
                result = result.mapped(inputs.frame)

            if form.output == "json":
                content = as_json(result, inputs.size)
            else:
                scene = Scene(inputs.size or Size(width=0, height=0), inputs.canvas)
                content = encode(form.output, operation.outputs[form.output](result, scene))
            return Answer(content, MEDIA_TYPES.get(form.output, PNG), decoded - started, time.perf_counter() - decoded)


class _Inputs:
    """One request's images, decoded and cropped as its operation asks."""

    def __init__(
        self, operation: Operation, form: Any, model: Any, files: Mapping[str, Sequence[NamedFile]], settings: Settings
    ) -> None:
        self._form, self._model = form, model
        opened = {field: _open(field, files.get(field, ()), form, settings) for field in operation.uploads}
        _check_total([image for group in opened.values() for _, image in group], settings)
        self._images = [image for _, image in opened.get("image", ())]
        self.size = self._images[0].size if self._images else None
        self._window = _clipped(form.roi, self.size) if self.size and form.roi else None
        self.frame = Frame(self._window.x, self._window.y) if self._window else Frame()
        self._whole_rgb: Uint8_3D | None = None
        self.decoded: dict[str, Any] = {}
        for field, upload in operation.uploads.items():
            group = [self._decode(field, upload, name, image) for name, image in opened[field]]
            self.decoded[field] = group if upload.many else next(iter(group), None)

    def canvas(self) -> Uint8_3D:
        return as_rgb(self._images[0].pixels(colour=True)) if self._whole_rgb is None else self._whole_rgb.copy()

    def _decode(self, field: str, upload: Upload, file_name: str, image: ImageFile) -> Pixels | Cutout:
        colour, enough_px = self._decided(upload.colour), self._decided(upload.enough_px)
        covers_image = field == "image" or upload.covers_image
        if covers_image and self.size and image.size != self.size:
            raise InputError(
                f"{image.name} is {image.size.width}×{image.size.height} but {self._images[0].name} is "
                f"{self.size.width}×{self.size.height}; they must be the same size."
            )
        crop = self._cropped if covers_image else lambda pixels: pixels
        if upload.cutout:
            name, pixels, mask = image.cutout(colour, file_name or field)
            return Cutout(name, crop(pixels), None if mask is None else crop(mask))

        longest_px = max(image.size.width, image.size.height)
        pixels = image.pixels(colour, enough_px / longest_px if enough_px and not self._window else 1)
        if field == "image" and max(pixels.shape[:2]) < longest_px:
            self.frame = Frame(scale=longest_px / max(pixels.shape[:2]))
        elif field == "image" and image is self._images[0] and pixels.ndim == 3:
            self._whole_rgb = pixels
        return crop(pixels)

    def _decided(self, choice: Any) -> Any:
        return choice(self._form, self._model) if callable(choice) else choice

    def _cropped(self, pixels: Array) -> Array:
        if self._window is None:
            return pixels
        x, y, width, height = map(int, self._window.row)
        return np.ascontiguousarray(pixels[y : y + height, x : x + width])


def _open(field: str, files: Sequence[NamedFile], form: Any, settings: Settings) -> list[tuple[str, ImageFile]]:
    def called(name: str) -> str:
        return f"`{field}` ({name})" if len(files) > 1 else f"`{field}`"

    bit_depth = getattr(form, "bit_depth", None)
    return [(name, ImageFile(called(name), file.read(), settings, bit_depth)) for name, file in files]


def _check_total(images: Sequence[ImageFile], settings: Settings) -> None:
    megapixels = sum(image.size.width * image.size.height for image in images) / 1e6
    if megapixels > (limit := IMAGES_PER_REQUEST * settings.max_image_megapixels):
        raise LimitError(
            f"The images have {megapixels:.0f} megapixels in all, over the limit of {limit:g}; send fewer."
        )


def _clipped(roi: Box, size: Size) -> Box:
    """The whole pixels of the image that `roi` touches."""
    left, top = max(math.floor(roi.x), 0), max(math.floor(roi.y), 0)
    right, bottom = min(math.ceil(roi.x + roi.width), size.width), min(math.ceil(roi.y + roi.height), size.height)
    if right <= left or bottom <= top:
        raise InputError(f"`roi` lies outside the {size.width}×{size.height} image; give x,y,width,height in pixels.")
    return Box.from_row((left, top, right - left, bottom - top))
