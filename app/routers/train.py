"""Starting jobs: a route for each trainer, and one that evaluates any model."""

from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool

from app.services.jobs.board import Job
from app.services.jobs.orders import TRAINERS, Classes, Order, evaluation_order, training_form, training_order
from app.services.kind import Data
from app.services.rendering import JSON
from app.vision.core.options import Options
from app.web.forms import FileField, form_of
from app.web.routing import router_for, service_of

router = router_for("train")

_DATASETS = {
    Data.BOXES: "A zip of images with COCO, VOC, YOLO, imglab or info.dat boxes, or of `pos` and `neg` folders.",
    Data.LABELS: "A zip with a folder of images for each label.",
    Data.ITEMS: "A zip with a folder of images for each label, or of loose images named by their labels.",
    Data.IMAGES: "A zip of images.",
}
_BACKGROUNDS = FileField("A zip of more images that show none of the objects.", required=False)


class EvaluateOptions(Options):
    classes: Classes = None


EvaluateForm: Any = form_of(EvaluateOptions, {"dataset": FileField("A zip, laid out as for training.")})


@router.post("/models/{name}/evaluate", status_code=202, response_model=Job)
async def evaluate_model(request: Request, name: str, form: EvaluateForm) -> Response:
    """Score a model on a dataset. The job's result is the report."""
    library = service_of(request).library
    return await _accepted(request, form, lambda: evaluation_order(name, form.classes, library))


def _training_endpoint(kind: str) -> Callable[..., Coroutine[Any, Any, Response]]:
    trainer = TRAINERS[kind]
    files = {"dataset": FileField(_DATASETS[trainer.data], trainer.needs_dataset)}
    files |= {"backgrounds": _BACKGROUNDS} if trainer.data is Data.BOXES else {}

    async def endpoint(request: Request, form: form_of(training_form(kind), files)) -> Response:  # type: ignore[valid-type]
        library = service_of(request).library
        return await _accepted(request, form, lambda: training_order(kind, form, library))

    return endpoint


async def _accepted(request: Request, form: Any, order: Callable[[], Order]) -> Response:
    uploads = {field: upload.file for field in ("dataset", "backgrounds") if (upload := getattr(form, field, None))}
    job = await run_in_threadpool(lambda: service_of(request).jobs.submit(order(), uploads))
    return Response(job.model_dump_json(), 202, {"Location": f"/v1/jobs/{job.id}"}, JSON)


for _kind, _trainer in TRAINERS.items():
    router.add_api_route(
        f"/train/{_kind}",
        _training_endpoint(_kind),
        methods=["POST"],
        status_code=202,
        response_model=Job,
        name=f"train_{_kind.replace('-', '_')}",
        summary=_trainer.description.partition("\n")[0],
        description=_trainer.description,
        openapi_extra={"x-dataset": _trainer.data.name.lower()},
    )
