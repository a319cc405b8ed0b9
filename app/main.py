"""The web application."""

import asyncio
import logging
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI
from fastapi.middleware.cors import CORSMiddleware
from fastapi_offline import FastAPIOffline

from app.routers import capabilities, examples, health, jobs, models, playground, train
from app.services.service import Service
from app.settings import Settings
from app.web.access import Access
from app.web.admission import Admission
from app.web.observing import Observing
from app.web.openapi import declare_key
from app.web.problems import answer_errors_as_problems

log = logging.getLogger(__name__)


def create_app(settings: Settings) -> FastAPI:
    @asynccontextmanager
    async def lifespan(_app: FastAPI) -> AsyncIterator[dict[str, Any]]:
        with closing(Service(settings)) as service:
            # In the background, so that /healthz answers while a first start compiles.
            warm_up = asyncio.create_task(asyncio.to_thread(_start, service))
            yield {"service": service, "warm_up": warm_up}
            await warm_up

    app = FastAPIOffline(
        title="Keensight",
        summary="Detect, describe, match, classify and segment images on an ordinary CPU.",
        version=version("keensight"),
        lifespan=lifespan,
        redoc_url=None,
        swagger_ui_oauth2_redirect_url="/static-offline-docs/oauth2-redirect",
        swagger_ui_parameters={"tryItOutEnabled": True, "validatorUrl": None, "defaultModelsExpandDepth": 0},
    )
    for router in (*capabilities.routers, train.router, jobs.router, models.router, examples.router, health.router):
        app.include_router(router)
    playground.add_to(app)
    answer_errors_as_problems(app)
    declare_key(app)
    # A request meets these from the last to the first.
    app.add_middleware(Admission)
    app.add_middleware(Access, settings)
    if settings.cors_origins:
        everything = {"allow_methods": ["*"], "allow_headers": ["*"], "expose_headers": ["*"]}
        app.add_middleware(CORSMiddleware, settings.cors_origins, **everything)  # type: ignore[arg-type]
    app.add_middleware(Observing, settings)
    return app


def _start(service: Service) -> None:
    try:
        service.warm_up()
    except Exception:
        log.exception("The service can't start.")
        os._exit(1)  # alive but never ready, it would not be restarted
    service.start_background_work()
