"""The playground: static files that call the API like any other client."""

import mimetypes
from pathlib import Path

from fastapi import FastAPI
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

_FILES = Path(__file__).parents[1] / "web" / "static"
_ONLY_OUR_OWN = "default-src 'self'; img-src 'self' blob:; base-uri 'none'; frame-ancestors 'none'"

mimetypes.add_type("text/javascript", ".js")  # Windows' registry may say text/plain, which browsers won't run


def add_to(app: FastAPI) -> None:
    @app.get("/", include_in_schema=False)
    async def page() -> FileResponse:
        return FileResponse(_FILES / "index.html", headers={"Content-Security-Policy": _ONLY_OUR_OWN})

    app.mount("/static", StaticFiles(directory=_FILES))
