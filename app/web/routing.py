"""What every router is made with."""

import asyncio
import time
from collections.abc import Callable
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, Query, Request

from app.services.errors import BusyError
from app.services.service import Service
from app.web.problems import RESPONSES
from app.web.strict_route import StrictRoute

Outcome = TypeVar("Outcome")

Offset = Annotated[int, Query(ge=0, lt=2**31, description="How many to skip.")]
PageSize = Annotated[int, Query(ge=1, le=10_000, description="Most to return.")]


def router_for(tag: str) -> APIRouter:
    """A route's function name is its operation id, which generated clients depend on."""
    return APIRouter(
        prefix="/v1",
        tags=[tag],
        route_class=StrictRoute,
        responses=RESPONSES,
        generate_unique_id_function=lambda route: route.name,
    )


def service_of(request: Request) -> Service:
    service: Service = request.state.service
    return service


def binary(*media_types: str) -> dict[int | str, dict[str, Any]]:
    """For `responses`: the route may answer with a file."""
    return {
        200: {"content": {each: {"schema": {"type": "string", "format": "binary"}} for each in sorted(media_types)}}
    }


async def computed(request: Request, work: Callable[[], Outcome]) -> tuple[Outcome, float]:
    """Run `work` in the pool, unless the client leaves first. Gives its outcome and the seconds that it waited."""
    queued_at = time.perf_counter()

    def timed() -> tuple[Outcome, float]:
        waited_s = time.perf_counter() - queued_at
        return work(), waited_s

    warm_up: asyncio.Future[None] = request.state.warm_up
    if not warm_up.done():
        await asyncio.shield(warm_up)
    workers = service_of(request).workers
    submitted = workers.pool.submit(timed)
    outcome = asyncio.wrap_future(submitted)
    if workers.admitted > workers.count:
        leaving = asyncio.ensure_future(_disconnection(request))
        await asyncio.wait((outcome, leaving), return_when=asyncio.FIRST_COMPLETED)
        if not leaving.cancel() and submitted.cancel():
            raise BusyError("The client left while the request was waiting.")
    return await outcome


async def _disconnection(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass
