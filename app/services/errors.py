"""The ways in which a request can fail outside the maths."""

from collections.abc import Mapping, Sequence
from typing import Any

from app.vision.core.errors import InputError

_MOST_EXPLAINED = 5


class NotAnImageError(InputError):
    """The file is in no format that we read."""


class NotFoundError(InputError):
    """No model, example or job has that name."""


class NameTakenError(InputError):
    """The name belongs to another model or example."""


class BusyError(Exception):
    """The queue is full."""


class StorageError(Exception):
    """The database or the blob store can't be read or written. Nothing was changed."""


def explain(errors: Sequence[Mapping[str, Any]]) -> str:
    """Pydantic's errors as sentences that name the field. The input is never repeated: it may be a whole file."""
    return " ".join(map(_sentence, errors[:_MOST_EXPLAINED]))


def _sentence(error: Mapping[str, Any]) -> str:
    field = ".".join(str(part) for part in error["loc"] if part not in ("query", "path"))
    message = error["msg"].removeprefix("Value error, ").rstrip(".")
    if error["type"] == "extra_forbidden":
        return f"There is no field `{field}`; check its spelling."
    if error["type"] == "missing":
        return f"`{field}` is required."
    return f"`{field}`: {message}." if field else f"{message}."
