"""The OpenAPI document, with the key that the middleware asks for."""

from typing import Any

from fastapi import FastAPI

from app.web.access import is_open


def declare_key(app: FastAPI) -> None:
    generate = app.openapi

    def openapi() -> dict[str, Any]:
        document = generate()
        description = "Needed on any address but loopback."
        document["components"]["securitySchemes"] = {
            "key": {"type": "http", "scheme": "bearer", "description": description}
        }
        for path, methods in document["paths"].items():
            for operation in methods.values():
                operation["security"] = [] if is_open(path) else [{"key": []}]
        return document

    app.openapi = openapi  # type: ignore[method-assign]
