"""Long lists of results, held as columns and written as JSON by a kernel.

Making and serialising a record for each of thousands of regions or points takes longer than finding them.
"""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple, TypeVar, get_args
from uuid import uuid4

import numpy as np
from pydantic import GetCoreSchemaHandler, TypeAdapter
from pydantic_core import core_schema

from app.vision.core.arrays import Array, Float64_2D, Int64_1D, Uint8_1D
from app.vision.core.kernel import borrowing, kernel
from app.vision.core.lazy import lazy
from app.vision.core.records import Record

Row = TypeVar("Row")

USUAL_DECIMALS = 4
SCIENTIFIC = 15
"""In place of a number of decimals: 13 digits and an exponent."""

# In a row's template, a byte up to SCIENTIFIC stands for a number, and this one for a stretch of text.
_TEXT = 16
_WIDEST_NUMBER = 24
_POWERS = 10 ** np.arange(19)
_MINUS, _POINT, _ZERO, _EXPONENT = b"-.0e"
_STAND_IN = uuid4().hex


class Rounded(NamedTuple):
    column: "Column"
    decimals: int


class Words(NamedTuple):
    """`words[choice]` for each row."""

    words: Sequence[str | bool]
    choices: Array


class Lists(NamedTuple):
    """Row `i` lists `items` from `starts[i]` up to `starts[i + 1]`."""

    items: "Column"
    starts: Array


Column = Array | Rounded | Words | Lists | Mapping[str, "Column"] | None
"""An array has a number or a truth for each row, or a list of them. A mapping has an object for each."""


def named(names: Iterable[str], rows: Array) -> dict[str, Column]:
    """Each row as an object: `named("xy", points)`."""
    return dict(zip(names, rows.T, strict=True))


class Table(Sequence[Row]):
    """In an answer and in OpenAPI it is a list of `row`s. Read from Python, it is parsed into them, which is slow."""

    def __init__(self, row: type[Row], columns: Column) -> None:
        self._row: Any = row
        self._columns = columns

    def json(self) -> bytes:
        return b"".join([b"[", _Template(self._columns).filled()[0][:-1].data, b"]"])

    @lazy
    def _rows(self) -> list[Row]:
        rows: list[Row] = _list_of(self._row).validate_json(self.json())
        return rows

    def __getitem__(self, index: Any) -> Any:
        return self._rows[index]

    def __len__(self) -> int:
        return len(self._rows)

    def _serialised(self, info: core_schema.SerializationInfo[list[bytes] | None]) -> Any:
        if info.context is None:
            return json.loads(self.json())
        info.context.append(self.json())
        return _STAND_IN

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: GetCoreSchemaHandler) -> core_schema.CoreSchema:
        return core_schema.json_or_python_schema(
            core_schema.list_schema(handler.generate_schema(get_args(source)[0])),
            core_schema.is_instance_schema(cls),
            serialization=core_schema.plain_serializer_function_ser_schema(cls._serialised, info_arg=True),
        )


def json_of(record: Record) -> bytes:
    """Pydantic takes no ready-made JSON, so it writes a stand-in for each table."""
    tables: list[bytes] = []
    text = record.model_dump_json(context=tables).encode()
    for table in tables:
        text = text.replace(f'"{_STAND_IN}"'.encode(), table, 1)
    return text


@cache
def _list_of(row: Any) -> TypeAdapter[Any]:
    return TypeAdapter(list[row])


class _Template:
    """The JSON of one row with gaps in it, and what goes in the gaps."""

    def __init__(self, column: Column, decimals: int = USUAL_DECIMALS) -> None:
        self._cells: list[Array] = []
        self._text, self._copied_bytes = b"", 0
        self._row = self._pattern(column, decimals) + ","

    def filled(self) -> tuple[Uint8_1D, Int64_1D]:
        """Every row, each followed by a comma; and where each starts, and then the length."""
        cells = np.array(self._cells, np.float64)
        rows = cells.shape[1]
        written = np.empty(rows * len(self._row) + cells.size * _WIDEST_NUMBER + self._copied_bytes, np.uint8)
        starts = np.zeros(rows + 1, np.int64)
        row, text = (np.frombuffer(bytearray(each), np.uint8) for each in (self._row.encode(), self._text))
        _fill(row, cells, text, written, starts)
        return written[: starts[-1]], starts

    def _pattern(self, column: Column, decimals: int) -> str:
        match column:
            case np.ndarray() if column.ndim > 1:
                return "[" + ",".join([self._pattern(each, decimals) for each in column.T]) + "]"
            case np.ndarray() if column.dtype.kind == "b":
                return self._pattern(Words((False, True), column.view(np.uint8)), decimals)
            case np.ndarray():
                self._cells.append(column)
                return chr(decimals if column.dtype.kind == "f" else 0)
            case Rounded():
                return self._pattern(*column)
            case Words():
                words = [json.dumps(word).encode() for word in column.words]
                starts = np.array([0, *map(len, words)]).cumsum()
                return self._stretches(b"".join(words), starts.take(column.choices), starts[1:].take(column.choices))
            case Lists():
                text, starts = _Template(column.items, decimals).filled()
                starts = starts.take(column.starts)
                return "[" + self._stretches(text.data, starts[:-1], np.maximum(starts[1:] - 1, starts[:-1])) + "]"
            case None:
                return "null"
        return "{" + ",".join([f'"{name}":{self._pattern(each, decimals)}' for name, each in column.items()]) + "}"

    def _stretches(self, text: bytes | memoryview, starts: Array, ends: Array) -> str:
        self._cells += [starts + len(self._text), ends + len(self._text)]
        self._text += text
        self._copied_bytes += int((ends - starts).sum())
        return chr(_TEXT)


@kernel
def _fill(template: Uint8_1D, cells: Float64_2D, text: Uint8_1D, written: Uint8_1D, starts: Int64_1D) -> None:
    end = 0
    for row in range(cells.shape[1]):
        cell = 0
        for byte in template:
            if byte > _TEXT:
                written[np.uint64(end)] = byte
                end += 1
            elif byte == _TEXT:
                first, length = int(cells[cell, row]), int(cells[cell + 1, row] - cells[cell, row])
                for step in range(length):
                    written[np.uint64(end + step)] = text[np.uint64(first + step)]
                end, cell = end + length, cell + 2
            else:
                end, cell = _write_number(written, end, cells[cell, row], byte), cell + 1
        starts[row + 1] = end


@borrowing
def _write_number(written: Uint8_1D, end: int, value: float, decimals: int) -> int:
    if not math.isfinite(value):
        raise ValueError("A result is not finite.")
    exponent = 0
    if decimals == SCIENTIFIC or abs(value) * _POWERS[decimals] >= 1e17:
        exponent, decimals = math.floor(math.log10(abs(value))) if abs(value) > 1e-300 else 0, 12
        value /= 10.0**exponent
    end = _write_digits(written, end, int(np.rint(value * _POWERS[decimals])), decimals)
    if exponent:
        written[end] = _EXPONENT
        end = _write_digits(written, end + 1, exponent, 0)
    return end


@borrowing
def _write_digits(written: Uint8_1D, end: int, signed: int, decimals: int) -> int:
    """An integer with a point before its last `decimals` digits, less the zeros after the first of those."""
    written[end] = _MINUS
    end += signed < 0
    digits, ten = decimals + 1, np.uint64(10)
    while abs(signed) >= _POWERS[digits]:
        digits += 1
    point = end + digits - decimals
    end += digits + (decimals > 0)
    rest, place = np.uint64(abs(signed)), end
    for _digit in range(digits):
        place -= 1 + (place - 1 == point)
        written[np.uint64(place)], rest = np.uint64(_ZERO) + rest % ten, rest // ten
    if decimals:
        written[point] = _POINT
        while end > point + 2 and written[end - 1] == _ZERO:
            end -= 1
    return end
