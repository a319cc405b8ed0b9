"""Serves the suites' peer functions over HTTP, a thread to a core, as a user of those libraries would."""

import asyncio
import importlib
import sys
from concurrent.futures import ThreadPoolExecutor

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse
from starlette.formparsers import MultiPartParser

from benchmarks.harness import CORES
from benchmarks.inputs import single_threaded

MultiPartParser.spool_max_size = 8 << 20  # as in Keensight
app, workers = FastAPI(), ThreadPoolExecutor(CORES)


@app.get("/readyz")
async def ready():
    return {}


@app.post("/v1/benchmarks.suites.{suite}/{function}")
async def serve(suite: str, function: str, request: Request):
    if f"benchmarks.suites.{suite}" not in sys.modules:
        importlib.import_module(f"benchmarks.suites.{suite}")
        single_threaded()
    peer, fields = getattr(sys.modules[f"benchmarks.suites.{suite}"], function), {}
    form = await request.form()
    for name in form:
        values = [value if isinstance(value, str) else await value.read() for value in form.getlist(name)]
        fields[name] = values if len(values) > 1 else values[0]
    try:
        answer = await asyncio.wrap_future(workers.submit(peer, fields))
    except Exception as error:
        return JSONResponse({"detail": repr(error)}, 500)
    return Response(answer) if isinstance(answer, bytes) else JSONResponse(answer)


if __name__ == "__main__":
    uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[-1]), loop="asyncio", log_level="warning")
