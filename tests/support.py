"""Calling the service as a user does, and making the files that they would send."""

import io
import sys
import time
import zipfile
from contextlib import contextmanager
from uuid import uuid4

import numpy as np
from fastapi.testclient import TestClient
from PIL import Image

from app.main import create_app
from app.settings import Settings
from benchmarks.harness import Server, started

KEENSIGHT = [sys.executable, "-m", "app"]


class Api(Server):
    def send(self, route, method="POST", /, headers=None, **fields):
        """Arrays go as PNG files, bytes and (name, content) pairs as files, lists as repeated fields."""
        return super().send(route, method, headers, **{field: _sendable(value) for field, value in fields.items()})

    def call(self, route, method="POST", /, **fields):
        """The answer as JSON, pixels, named arrays or bytes. It must be a success."""
        answer = self.send(route, method, **fields)
        assert answer.is_success, answer.text
        media_type = answer.headers.get("content-type", "")
        if media_type == "image/png":
            return np.array(Image.open(io.BytesIO(answer.content)))
        if fields.get("output") == "npz":
            return dict(np.load(io.BytesIO(answer.content)))
        return answer.json() if "json" in media_type else answer.content

    def refusal(self, route, method="POST", /, **fields):
        """The status and the detail. It must be a problem."""
        answer = self.send(route, method, **fields)
        assert answer.headers["content-type"] == "application/problem+json", answer.text
        return answer.status_code, answer.json()["detail"]

    def train(self, kind, **fields):
        """The new model's card."""
        return self.result(f"train/{kind}", **{"name": f"test-{uuid4().hex[:8]}", **fields})


@contextmanager
def serving(data_dir, **settings):
    """Only one service in a process can run jobs; give any other `run_jobs=False`."""
    app = create_app(Settings(data_dir=data_dir, **settings))
    with TestClient(app, base_url="http://127.0.0.1", client=("127.0.0.1", 50000)) as http:
        eventually(lambda: http.get("/readyz").is_success, within_s=900)
        yield Api(http)


@contextmanager
def running(data_dir, *arguments, **settings):
    """`keensight serve` as a process of its own, which is killed with its children when the block ends."""
    with started([*KEENSIGHT, "serve", *arguments], **variables(data_dir=data_dir, **settings)) as server:
        yield Api(server.http, server.process)


def variables(**settings):
    return {f"KEENSIGHT_{name.upper()}": str(value) for name, value in settings.items()}


def eventually(condition, within_s=60):
    deadline = time.monotonic() + within_s
    while not (outcome := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return outcome


def _sendable(value):
    if isinstance(value, list | tuple):
        return type(value)(map(_sendable, value))
    return encode(value) if isinstance(value, np.ndarray) else value


def encode(image, format="PNG", **options):
    if isinstance(image, bytes):
        return image
    buffer = io.BytesIO()
    (image if isinstance(image, Image.Image) else Image.fromarray(image)).save(buffer, format, **options)
    return buffer.getvalue()


def zipped(files):
    """From paths to text, bytes or arrays, which are saved as PNG."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for path, content in files.items():
            archive.writestr(path, content if isinstance(content, str) else encode(content))
    return buffer.getvalue()
