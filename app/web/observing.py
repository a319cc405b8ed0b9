"""A request id, a log line and metrics for every request. No header, query or body is ever logged."""

import logging
import random
import re
import time

from prometheus_client import Counter, Gauge, Histogram
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.logs import REQUEST_ID
from app.settings import Settings

log = logging.getLogger("app.requests")

_BUCKETS_S = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)
_USABLE_ID = re.compile(r"[\w.-]{1,64}", re.ASCII)
_PROBES = ("/healthz", "/readyz", "/metrics")

REQUESTS = Counter("keensight_requests", "Requests answered.", ["route", "status"])
SECONDS = Histogram("keensight_request_seconds", "Time from headers to answer.", ["route"], buckets=_BUCKETS_S)
ADMITTED = Gauge("keensight_requests_admitted", "Requests that are uploading, waiting or being computed.")
JOBS = Gauge("keensight_jobs", "Jobs that have not ended.", ["status"])
DAMAGED = Gauge("keensight_models_damaged", "Models that could not be loaded.")


class Observing:
    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app, self._settings = app, settings

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started, status = time.perf_counter(), 500
        given = Headers(scope=scope).get("x-request-id", "")
        REQUEST_ID.set(request_id := given if _USABLE_ID.fullmatch(given) else f"{random.getrandbits(128):032x}")

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                added = [(b"x-request-id", request_id.encode()), (b"x-content-type-options", b"nosniff")]
                message["headers"] = [*message["headers"], *added]
            await send(message)

        try:
            await self._app(scope, receive, send_with_id)
        finally:
            seconds = time.perf_counter() - started
            route = getattr(scope.get("route"), "path", "other")  # the pattern, so that labels stay few
            REQUESTS.labels(route, status).inc()
            SECONDS.labels(route).observe(seconds)
            if self._settings.log_requests and route not in _PROBES:
                facts = {"method": scope["method"], "route": route, "status": status, "ms": round(1000 * seconds, 1)}
                log.info("request", extra={"facts": facts})
