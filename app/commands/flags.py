"""A form's fields as command-line flags."""

from argparse import SUPPRESS, ArgumentParser
from collections.abc import Mapping
from typing import Any, TypeVar

from app.services.fields import validated
from app.vision.core.errors import InputError
from app.vision.core.options import Options

Row = TypeVar("Row")


def chosen(table: Mapping[str, Row], name: str | None, what: str) -> Row:
    if name is None or name not in table:
        raise InputError(f"Name a {what}: {', '.join(table)}.")
    return table[name]


def flag(field: str) -> str:
    return "--" + field.replace("_", "-")


def parser_for(command: str, description: str, form: type[Options]) -> ArgumentParser:
    """Values stay text, and the form validates them as it does a request's."""
    parser = ArgumentParser(f"keensight {command}", description=description.replace("%", "%%"), allow_abbrev=False)
    for name, field in form.model_json_schema()["properties"].items():
        default = f" [{field['default']}]" if field.get("default") is not None else ""
        shape: dict[str, Any] = {"metavar": "|".join(map(str, field.get("enum", ()))) or "VALUE"}
        if field.get("type") == "boolean":
            shape = {"nargs": "?", "const": "true", "metavar": "true|false"}
        explanation = (field.get("description", "") + default).replace("%", "%%")
        parser.add_argument(flag(name), dest=name, default=SUPPRESS, help=explanation, **shape)
    return parser


def filled(form: type[Options], given: Mapping[str, object]) -> Any:
    return validated(form, {name: value for name, value in given.items() if name in form.model_fields})
