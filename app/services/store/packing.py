"""A record as bytes: an uncompressed npz of its arrays, with the rest of it as JSON. Nothing is pickled."""

import json
import zipfile
from io import BytesIO
from typing import Any, TypeVar

import numpy as np
from pydantic import ValidationError

from app.services.errors import explain
from app.vision.core.arrays import Array
from app.vision.core.errors import InputError
from app.vision.core.records import Record

Packed = TypeVar("Packed", bound=Record)

_ARRAY = "$array"


def pack(record: Record) -> bytes:
    arrays: dict[str, Any] = {}

    def set_aside(array: Array) -> dict[str, str]:
        name = f"array{len(arrays)}"
        arrays[name] = _finite(array)
        return {_ARRAY: name}

    fields = json.dumps(record.model_dump(exclude_computed_fields=True), default=set_aside)
    buffer = BytesIO()
    np.savez(buffer, fields=np.frombuffer(fields.encode(), np.uint8), **arrays)
    return buffer.getvalue()


def unpack(record_type: type[Packed], data: bytes) -> Packed:
    """Raises `InputError` unless `data` is a valid record of that type."""
    try:
        with np.lib.npyio.NpzFile(BytesIO(data)) as arrays:
            assert arrays.zip
            if any(member.compress_type != zipfile.ZIP_STORED for member in arrays.zip.infolist()):
                raise ValueError("its arrays are compressed")
            unread = set(arrays.files)

            def restore(fields: dict[str, Any]) -> Any:
                if _ARRAY not in fields:
                    return fields
                unread.remove(fields[_ARRAY])  # once each, or a small file could fill the memory
                return _finite(arrays[fields[_ARRAY]])

            return record_type.model_validate(json.loads(arrays["fields"].tobytes(), object_hook=restore))
    except Exception as error:  # the bytes are untrusted, and zipfile, NumPy, json and validators each fail their way
        cause = explain(error.errors()) if isinstance(error, ValidationError) else error
        raise InputError(f"The model's data is damaged ({cause}).") from None


def _finite(array: Array) -> Array:
    if not np.isfinite(array).all():
        raise ValueError("an array holds a value that is not finite")
    return array
