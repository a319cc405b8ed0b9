"""Listing, importing, exporting and deleting models."""

from typing import Annotated, Any

from fastapi import Query, Request, Response

from app.services.cards import Card, Name
from app.services.jobs.orders import Replace
from app.services.model_file import export
from app.services.png import png
from app.services.rendering import PNG
from app.vision.core.options import Options
from app.vision.core.records import Record
from app.web.forms import FileField, form_of
from app.web.routing import binary, computed, router_for, service_of

router = router_for("models")

_FILE = "application/octet-stream"


class Models(Record):
    models: list[Card]


class ImportOptions(Options):
    replace: Replace = False


ImportForm: Any = form_of(
    ImportOptions, {"file": FileField("An exported model, an OpenCV cascade XML or YuNet's ONNX.")}
)


@router.get("/models")
def list_models(request: Request) -> Models:
    """The cards of the shipped models, and then of yours."""
    return Models(models=service_of(request).library.cards())


@router.get("/models/{name}")
def get_model(request: Request, name: str) -> Card:
    """A model's kind, classes, settings, data and measured quality."""
    return service_of(request).library.card(name)


@router.put("/models/{name}")
async def import_model(request: Request, name: Name, form: ImportForm) -> Card:
    """Store a model file under this name."""
    library = service_of(request).library
    card, _ = await computed(request, lambda: library.import_file(name, form.file.file.read(), form.replace))
    return card


@router.delete("/models/{name}", status_code=204, response_class=Response)
def delete_model(request: Request, name: str) -> None:
    """Erase a model and its examples."""
    service_of(request).library.delete(name)


@router.get("/models/{name}/file", response_class=Response, responses=binary(_FILE))
async def export_model(
    request: Request,
    name: str,
    format: Annotated[str, Query(description="`opencv` gives a Viola-Jones cascade as OpenCV's XML.")] = "keensight",
) -> Response:
    """The whole model as one file."""
    library = service_of(request).library
    (content, suffix), _ = await computed(request, lambda: export(library.whole(name), format))
    return Response(
        content, media_type=_FILE, headers={"Content-Disposition": f'attachment; filename="{name}{suffix}"'}
    )


@router.get("/models/{name}/picture", response_class=Response, responses=binary(PNG))
async def get_model_picture(request: Request, name: str) -> Response:
    """What the model has learned, as a PNG."""
    library = service_of(request).library
    picture, _ = await computed(request, lambda: png(library.whole(name).picture()))
    return Response(picture, media_type=PNG)
