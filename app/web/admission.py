"""Refusing an upload before it is read: when the queue is full, or it is too large. One that stalls is dropped."""

import asyncio
import re

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.services.errors import BusyError
from app.services.runner import IMAGES_PER_REQUEST
from app.services.service import Service
from app.web.problems import problem_from

_TAKES_DATASET = re.compile(r"/v1/(train/.*|models/[^/]+/evaluate)")
_STALLED_AFTER_S = 30


class Admission:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") not in ("POST", "PUT"):
            return await self._app(scope, receive, send)
        service: Service = scope["state"]["service"]
        limit_mb = _limit_mb(scope, service)
        if int(Headers(scope=scope).get("content-length", 0)) > limit_mb * 1e6:
            return await problem_from(_too_large(limit_mb))(scope, receive, send)
        try:
            with service.workers.place():
                await self._app(scope, _limited(receive, limit_mb), send)
        except BusyError as error:
            await problem_from(error)(scope, receive, send)


def _limit_mb(scope: Scope, service: Service) -> float:
    if scope["method"] == "PUT":
        return service.settings.max_model_mb
    if _TAKES_DATASET.fullmatch(scope["path"]):
        return service.settings.max_dataset_gb * 1000
    return service.settings.max_image_mb * IMAGES_PER_REQUEST


def _limited(receive: Receive, limit_mb: float) -> Receive:
    """Starlette's own limit answers in plain text, and waits for ever."""
    received_bytes, uploading = 0, True

    async def receive_within_limits() -> Message:
        nonlocal received_bytes, uploading
        try:
            async with asyncio.timeout(_STALLED_AFTER_S if uploading else None):
                message = await receive()
        except TimeoutError:
            raise HTTPException(408, f"The upload stalled for {_STALLED_AFTER_S} s; send it again.") from None
        uploading = message.get("more_body", False)
        received_bytes += len(message.get("body", b""))
        if received_bytes > limit_mb * 1e6:
            raise _too_large(limit_mb)
        return message

    return receive_within_limits


def _too_large(limit_mb: float) -> HTTPException:
    return HTTPException(413, f"The request is over the limit of {limit_mb:g} MB; send less, or smaller files.")
