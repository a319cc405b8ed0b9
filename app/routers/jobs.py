"""Watching and cancelling jobs."""

from fastapi import Request, Response

from app.services.jobs.board import Job
from app.services.rendering import PNG
from app.vision.core.records import Record
from app.web.routing import Offset, PageSize, binary, router_for, service_of

router = router_for("jobs")


class Jobs(Record):
    jobs: list[Job]


@router.get("/jobs")
def list_jobs(request: Request, offset: Offset = 0, limit: PageSize = 100) -> Jobs:
    """A page of jobs, newest first."""
    return Jobs(jobs=service_of(request).jobs.page(offset, limit))


@router.get("/jobs/{id}")
def get_job(request: Request, id: str) -> Job:
    """A job's progress, and at last its result or error."""
    return service_of(request).jobs.job(id)


@router.delete("/jobs/{id}")
def cancel_job(request: Request, id: str) -> Job:
    """Stop a job. One that has ended stays as it is."""
    return service_of(request).jobs.cancel(id)


@router.get("/jobs/{id}/picture", response_class=Response, responses=binary(PNG))
def get_job_picture(request: Request, id: str) -> Response:
    """An evaluation's precision-recall curve or confusion matrix, as a PNG."""
    return Response(service_of(request).jobs.picture(id), media_type=PNG)
