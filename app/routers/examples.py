"""Adding, listing and removing the examples of a gallery or a face model."""

from typing import Annotated, Any
from uuid import uuid4

from fastapi import Query, Request, Response
from pydantic import Field

from app.services.cards import ExampleCard, Text
from app.services.enrolment import enrol, parse_metadata
from app.services.jobs.orders import Replace
from app.services.store.examples import ExamplePage, ExampleStore
from app.vision.core.options import Options
from app.web.forms import FileField, form_of
from app.web.routing import Offset, PageSize, computed, router_for, service_of

router = router_for("examples")


class ExampleOptions(Options):
    label: Text
    """What the image shows."""
    id: Text | None = None
    """Your own name for this example. Default: a random one."""
    metadata: str | None = Field(None, max_length=65_536)
    """Any JSON, returned with every match."""
    replace: Replace = False


ExampleForm: Any = form_of(ExampleOptions, {"image": FileField("The example.")})


@router.post("/models/{name}/examples", status_code=201)
async def add_example(request: Request, name: str, form: ExampleForm) -> ExampleCard:
    """Add an image. It counts on the next request."""
    card = ExampleCard(id=form.id or uuid4().hex, label=form.label, metadata=parse_metadata(form.metadata))
    service = service_of(request)
    await computed(request, lambda: enrol(service.library, service.settings, name, card, form.image.file, form.replace))
    return card


@router.get("/models/{name}/examples")
def list_examples(
    request: Request,
    name: str,
    offset: Offset = 0,
    limit: PageSize = 100,
    label: Annotated[Text | None, Query(description="Only those with this label.")] = None,
) -> ExamplePage:
    """A page of examples, oldest first."""
    return _examples(request, name).page(offset, limit, **({"label": label} if label else {}))


@router.delete("/models/{name}/examples", status_code=204, response_class=Response)
def remove_label(request: Request, name: str, label: Annotated[Text, Query(description="The label to erase.")]) -> None:
    """Erase every example of one label."""
    _examples(request, name).remove(label=label)


@router.get("/models/{name}/examples/{id:path}")
def get_example(request: Request, name: str, id: Text) -> ExampleCard:
    """One example's label and metadata."""
    return _examples(request, name).get(id)


@router.delete("/models/{name}/examples/{id:path}", status_code=204, response_class=Response)
def remove_example(request: Request, name: str, id: Text) -> None:
    """Erase one example."""
    _examples(request, name).remove(id=id)


def _examples(request: Request, name: str) -> ExampleStore:
    return service_of(request).library.collection(name)[1]
