"""Model files that are well formed, but wrong in one array or one number."""

import io
import json
import zipfile

import numpy as np

from tests.support import zipped

ARRAY_CHANGES = [
    lambda array: array[:0],
    lambda array: array[:-1],
    lambda array: array[..., :-1],
    lambda array: np.concatenate([array, array], axis=-1),
    lambda array: array[None],
    lambda array: array.astype(object),
    lambda array: array * np.nan,
    *(lambda array, value=value: np.full(array.shape, value).astype(array.dtype) for value in (0, -1, 99, 2**31 - 1)),
]
NUMBERS = [0, -1, 1, 7, 10**6, 10**12]


def repacked(exported, change):
    """`change` is given the zip's files by name, and gives those to replace."""
    with zipfile.ZipFile(io.BytesIO(exported)) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    return zipped(files | change(files))


def tampered(exported, random):
    def change(files):
        name = random.choice([name for name in files if name.endswith(".npz")][:2])
        arrays, buffer = dict(np.load(io.BytesIO(files[name]))), io.BytesIO()
        fields = json.loads(arrays["fields"].tobytes())
        holder, key = random.choice([(arrays, key) for key in arrays if key != "fields"] + list(numbers_in(fields)))
        holder[key] = random.choice(ARRAY_CHANGES)(holder[key]) if holder is arrays else random.choice(NUMBERS)
        np.savez(buffer, **arrays | {"fields": np.frombuffer(json.dumps(fields).encode(), np.uint8)})
        return {name: buffer.getvalue()}

    return repacked(exported, change)


def numbers_in(value):
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        if isinstance(item, dict | list):
            yield from numbers_in(item)
        elif isinstance(item, int | float):
            yield value, key
