"""From a result to the bytes of an answer."""

import csv
import io
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from pydantic_core import PydanticSerializationError

from app.services.png import png
from app.vision.core.arrays import Array, Uint8_3D
from app.vision.core.geometry import Size
from app.vision.core.records import Record
from app.vision.core.table import json_of

JSON, PNG = "application/json", "image/png"
MEDIA_TYPES = {"json": JSON, "npz": "application/octet-stream", "csv": "text/csv"}
"""Every other output is a picture."""


class Scene(NamedTuple):
    """The whole uploaded image, for outputs that need it."""

    size: Size
    canvas: Callable[[], Uint8_3D]
    """Gives it as RGB, to draw on."""


Renderer = Callable[[Any, Scene], Array | Mapping[str, Array] | Iterable[Sequence[object]]]
"""From a result to a picture (grey, 16-bit grey, RGB or RGBA), to named arrays for `npz`, or to rows for `csv`."""


def overlay(draw: Callable[[Uint8_3D, Any], None]) -> Renderer:
    """A renderer that has `draw(canvas, result)` draw on the image."""

    def render(result: Record, scene: Scene) -> Array:
        canvas = scene.canvas()
        draw(canvas, result)
        return canvas

    return render


def encode(output: str, content: Any) -> bytes:
    return {"npz": _npz, "csv": _csv}.get(output, png)(content)


def as_json(result: Record, size: Size | None) -> bytes:
    try:
        body = json_of(result)
    except PydanticSerializationError:
        result.model_dump()  # this way, a computed field's own error comes out, such as a limit
        raise
    return body if size is None else b'{"image":%s,%s' % (size.model_dump_json().encode(), body[1:])


def _npz(arrays: Any) -> bytes:
    buffer = io.BytesIO()
    np.savez(buffer, **arrays)
    return buffer.getvalue()


def _csv(rows: Any) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(map(_inert, row) for row in rows)
    return text.getvalue().encode()


def _inert(cell: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell
