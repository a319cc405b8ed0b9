"""Options that are lists, sent as JSON text in one form field."""

from typing import Annotated, TypeVar

from pydantic import BeforeValidator, ConfigDict, Field, RootModel, WithJsonSchema
from pydantic_core import from_json

Value = TypeVar("Value")

Coordinate = Annotated[float, Field(ge=-1e6, le=1e6)]


class JsonList(RootModel[Value]):
    """The base of such an option's type. A bare list would be taken for a field that is sent many times."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)


def _parse(value: object) -> object:
    try:
        return from_json(value) if isinstance(value, str) else value
    except ValueError as error:
        raise ValueError(f"expected JSON: {error}") from None


AsJson = Annotated[Value, BeforeValidator(_parse), WithJsonSchema({"type": "string"})]
