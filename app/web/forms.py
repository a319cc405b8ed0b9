"""Forms that refuse what they don't know, and that work from /docs."""

from collections import Counter
from collections.abc import Callable, Coroutine, Mapping
from typing import Annotated, Any, NamedTuple

from fastapi import File, Request, Response
from fastapi.routing import APIRoute
from pydantic import BaseModel, ConfigDict, Field, GetPydanticSchema, model_validator
from pydantic_core import core_schema
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartParser

from app.services.fields import extended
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

    @model_validator(mode="before")
    @classmethod
    def _drop_what_was_left_empty(cls, fields: Any) -> Any:
        def is_filled(value: object) -> bool:
            if isinstance(value, UploadFile):
                return bool(value.filename or value.size)
            return value is not None and value != ""

        if not isinstance(fields, dict):
            raise ValueError("Send the request as multipart/form-data")
        return {
            name: list(filter(is_filled, value)) if isinstance(value, list) else value
            for name, value in fields.items()
            if is_filled(value) or name not in cls.model_fields
        }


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


class StrictRoute(APIRoute):
    """Refuses query parameters that the route does not take."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        known = {parameter.alias for parameter in self.dependant.query_params}
        hint = "send options as form fields" if self.body_field else "check its spelling"

        async def handle_strictly(request: Request) -> Response:
            if request.scope["query_string"] and (unknown := sorted(request.query_params.keys() - known)):
                raise InputError(f"There is no query parameter `{unknown[0]}`; {hint}.")
            return await handle(request)

        return handle_strictly


async def refuse_repeats(request: Request, form: BaseModel) -> None:
    """FastAPI would keep the last of them, and say nothing."""
    counts = Counter(name for name, _ in (await request.form()).multi_items())
    for name, count in counts.items():
        if count > 1 and not isinstance(getattr(form, name), list):
            raise InputError(f"`{name}` was sent {count} times; send it once.")
