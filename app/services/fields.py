"""Adding the service's own fields to a method's options or result, and filling them in."""

from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError, create_model

from app.services.errors import explain
from app.vision.core.errors import InputError

Base = TypeVar("Base", bound=BaseModel)


def extended(base: type[Base], name: str, fields: dict[str, Any], *mixins: type[Any]) -> type[Base]:
    # The class has no source; looking for its docstrings on every route would add a second to start-up.
    return create_model(name, __base__=(base, *mixins), __cls_kwargs__={"use_attribute_docstrings": False}, **fields)


def validated(form: type[Base], fields: dict[str, Any]) -> Base:
    try:
        return form.model_validate(fields)
    except ValidationError as error:
        raise InputError(explain(error.errors())) from None
