"""Forms that refuse what they don't know, and that work from /docs."""

from collections import defaultdict
from collections.abc import Mapping
from functools import cache
from typing import Annotated, Any, NamedTuple, get_origin

from fastapi import File
from pydantic import BaseModel, ConfigDict, Field, GetPydanticSchema
from pydantic_core import core_schema
from starlette.datastructures import FormData, UploadFile
from starlette.formparsers import MultiPartParser

from app.services.fields import extended, validated
from app.vision.core.errors import InputError

MultiPartParser.spool_max_size = 8 << 20  # a photo stays in memory; beyond this, each chunk hops to a thread

_MOST_FILES = 1000


def _uploaded(value: object) -> UploadFile:
    if not isinstance(value, UploadFile):
        raise ValueError("expected a file and got text; with curl, put @ before the file's name")
    return value


Uploaded = Annotated[
    UploadFile,
    GetPydanticSchema(
        lambda *_: core_schema.no_info_plain_validator_function(_uploaded),
        lambda *_: {"type": "string", "format": "binary"},  # the spelling that gives Swagger its file picker
    ),
]


class FileField(NamedTuple):
    description: str
    required: bool = True
    many: bool = False


def _for_browsers(schema: dict[str, Any]) -> None:
    """A form has no null, so optional fields take their plain type. Swagger fills in any that has no example."""
    for name, field in schema["properties"].items():
        choices = [choice for choice in field.pop("anyOf", ()) if choice != {"type": "null"}]
        field.update(choices[0] if len(choices) == 1 else {"anyOf": choices} if choices else {})
        if field.get("default") is None:
            field.pop("default", None)
            if name not in schema.get("required", ()) and field.get("type") != "array":
                field["examples"] = [""]
    schema["properties"] = dict(sorted(schema["properties"].items(), key=lambda item: "binary" not in str(item[1])))


class _Form(BaseModel):
    model_config = ConfigDict(json_schema_extra=_for_browsers, defer_build=False)


def form_of(options: type[BaseModel], files: Mapping[str, FileField]) -> Any:
    """The annotation for a route's one form. The files are inside the model, or unknown fields could not be refused."""
    fields: dict[str, Any] = {}
    for name, (description, required, many) in files.items():
        if many:
            bounds: Any = Field(... if required else [], min_length=int(required), max_length=_MOST_FILES)
            fields[name] = (Annotated[list[Uploaded], Field(description=description)], bounds)
        else:
            fields[name] = (
                Uploaded if required else Uploaded | None,
                Field(... if required else None, description=description),
            )
    name = options.__name__.removesuffix("Options") + "Form"
    return Annotated[extended(options, name, fields, _Form), File()]


def filled(form: type[BaseModel], sent: FormData) -> Any:
    """Fields that were left empty count as left out, and only a list may be sent more than once."""
    by_name = defaultdict(list)
    for name, value in sent.multi_items():
        by_name[name].append(value)
    fields: dict[str, Any] = {}
    for name, values in by_name.items():
        if name in _lists(form):
            fields[name] = list(filter(_is_filled, values))
        elif len(values) > 1:
            raise InputError(f"`{name}` was sent {len(values)} times; send it once.")
        elif _is_filled(values[0]) or name not in form.model_fields:
            fields[name] = values[0]
    return validated(form, fields)


def _is_filled(value: UploadFile | str) -> bool:
    return bool(value.filename or value.size if isinstance(value, UploadFile) else value)


@cache
def _lists(form: type[BaseModel]) -> set[str]:
    return {name for name, field in form.model_fields.items() if get_origin(field.annotation) is list}
