"""A router for each capability. Their routes are the rows of `services.operations`."""

from app.web.operations import capability_router

routers = [capability_router(name) for name in ("detect", "describe", "match", "classify", "segment", "filter")]
