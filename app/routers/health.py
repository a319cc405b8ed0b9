"""Probes and metrics."""

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from app.vision.core.records import Record
from app.web.observing import ADMITTED, DAMAGED, JOBS
from app.web.problems import RESPONSES, problem
from app.web.routing import service_of

router = APIRouter(tags=["health"], responses=RESPONSES, generate_unique_id_function=lambda route: route.name)


class Health(Record):
    status: str


class Readiness(Health):
    damaged_models: int
    """How many could not be loaded; the log names them."""


@router.get("/healthz")
async def health() -> Health:
    """The process is alive."""
    return Health(status="alive")


@router.get("/readyz", response_model=Readiness)
async def readiness(request: Request) -> Readiness | Response:
    """The models are loaded and the kernels are warm. Until then, a 503 says what is being done."""
    service = service_of(request)
    if service.status != "ready":
        return problem(503, f"Not ready yet: {service.status}.")
    return Readiness(status="ready", damaged_models=len(service.library.damaged))


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
def metrics(request: Request) -> Response:
    """For Prometheus."""
    service = service_of(request)
    ADMITTED.set(service.workers.admitted)
    DAMAGED.set(len(service.library.damaged))
    for status in ("queued", "running"):
        JOBS.labels(status).set(service.jobs.count(status))
    return Response(generate_latest(), media_type=CONTENT_TYPE_LATEST)
