"""Turning the table of operations into routes."""

from collections.abc import Callable, Coroutine
from functools import cache
from typing import Any

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel
from starlette.datastructures import UploadFile

from app.services.fields import extended
from app.services.kinds import kind_names
from app.services.operation import Operation
from app.services.operations import OPERATIONS
from app.services.runner import NamedFile
from app.vision.core.geometry import Size
from app.vision.core.records import Record
from app.web.forms import FileField, form_of
from app.web.routing import binary, computed, router_for, service_of


def capability_router(capability: str) -> APIRouter:
    router = router_for(capability)
    for operation in OPERATIONS.values():
        if operation.capability == capability:
            router.add_api_route(
                f"/{operation.route}",
                _endpoint(operation),
                methods=["POST"],
                name=operation.route.replace("/", "_").replace("-", "_"),
                summary=operation.description.partition("\n")[0],
                description=operation.description,
                response_model=_with_image(operation.result) if "image" in operation.uploads else operation.result,
                responses=binary(*operation.media_types),
                openapi_extra={"x-model-kinds": kind_names(operation.model.accepts)} if operation.model else None,
            )
    return router


def _endpoint(operation: Operation) -> Callable[..., Coroutine[Any, Any, Response]]:
    files = {name: FileField(each.description, each.required, each.many) for name, each in operation.uploads.items()}

    async def endpoint(request: Request, form: form_of(operation.form, files)) -> Response:  # type: ignore[valid-type]
        uploads = {name: _named_files(getattr(form, name)) for name in files}
        answer, queue_s = await computed(request, lambda: service_of(request).runner.run(operation, form, uploads))
        seconds = {"queue": queue_s, "decode": answer.decode_s, "compute": answer.compute_s}
        timing = ", ".join(f"{step};dur={1000 * spent:.2f}" for step, spent in seconds.items())
        return Response(answer.content, media_type=answer.media_type, headers={"Server-Timing": timing})

    return endpoint


def _named_files(field: UploadFile | list[UploadFile] | None) -> list[NamedFile]:
    uploads = field if isinstance(field, list) else [field] if field else []
    return [NamedFile(upload.filename or "", upload.file) for upload in uploads]


@cache
def _with_image(result: type[Record]) -> type[BaseModel]:
    return extended(result, f"{result.__name__}Answer", {"image": (Size, ...)})
