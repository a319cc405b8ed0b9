"""Errors as RFC 9457 problems."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ConfigDict
from starlette.exceptions import HTTPException

from app.services.errors import BusyError, NameTakenError, NotAnImageError, NotFoundError, StorageError, explain
from app.vision.core.errors import InputError, LimitError

MEDIA_TYPE = "application/problem+json"

_STATUSES: dict[type[Exception], int] = {
    NotFoundError: 404,
    NameTakenError: 409,
    LimitError: 413,
    NotAnImageError: 415,
    InputError: 422,
    BusyError: 503,
    StorageError: 507,
}
_ROUTING_HINTS = {
    "Not Found": "There is no such route; /docs lists them.",
    "Method Not Allowed": "See /docs for the methods that this route takes.",
}


class Problem(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    type: str = "about:blank"
    title: str
    status: int
    detail: str
    """The cause, and the fix."""


_EXAMPLE = Problem(title="Unprocessable Entity", status=422, detail="There is no field `treshold`; check its spelling.")
_CONTENT = {MEDIA_TYPE: {"schema": Problem.model_json_schema(), "example": _EXAMPLE.model_dump()}}

RESPONSES: dict[int | str, dict[str, Any]] = {
    statuses: {"description": description, "content": _CONTENT}
    for statuses, description in (
        ("4XX", "The request is wrong; `detail` names the cause and the fix."),
        ("5XX", "503: the queue is full, see `Retry-After`. 507: storage is full or out of reach."),
    )
}


def problem(status: int, detail: str, headers: Mapping[str, str] | None = None) -> Response:
    text = detail.encode(errors="replace").decode()
    body = Problem(title=HTTPStatus(status).phrase, status=status, detail=text).model_dump_json()
    return Response(body, status, {"Retry-After": "1"} if status == 503 else headers, MEDIA_TYPE)


def problem_from(error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        return problem(422, explain(error.errors()))
    if isinstance(error, HTTPException):
        status = 422 if error.status_code == 400 else error.status_code  # a form that can't be parsed
        return problem(status, _ROUTING_HINTS.get(error.detail, error.detail), error.headers)
    return problem(next(status for kind, status in _STATUSES.items() if isinstance(error, kind)), str(error))


def answer_errors_as_problems(app: FastAPI) -> None:
    async def handle(_request: Request, error: Exception) -> Response:
        return problem_from(error)

    async def handle_fault(_request: Request, _error: Exception) -> Response:
        return problem(500, "Something went wrong on our side; the service's log has the cause.")

    for kind in (*_STATUSES, RequestValidationError, HTTPException):
        app.add_exception_handler(kind, handle)
    app.add_exception_handler(Exception, handle_fault)
