"""Calling the service as a user does, and making the files that they would send."""

import io
import time
import zipfile
from contextlib import contextmanager
from uuid import uuid4

import numpy as np
from fastapi.testclient import TestClient
from PIL import Image

from app.main import create_app
from app.settings import Settings


class Api:
    def __init__(self, http):
        self.http = http

    def send(self, route, method="POST", headers=None, **fields):
        """Arrays go as PNG files, bytes and (name, content) pairs as files, lists as repeated fields."""
        files, data = [], {}
        for field, given in fields.items():
            for value in given if isinstance(given, list) else [given]:
                name, content = value if isinstance(value, tuple) else (field, value)
                if isinstance(content, np.ndarray | bytes):
                    files.append((field, (name, encode(content))))
                else:
                    data.setdefault(field, []).append(content)
        return self.http.request(method, f"/v1/{route}", files=files or None, data=data or None, headers=headers)

    def call(self, route, method="POST", **fields):
        """The answer as JSON, pixels, named arrays or bytes. It must be a success."""
        answer = self.send(route, method, **fields)
        assert answer.is_success, answer.text
        media_type = answer.headers.get("content-type", "")
        if media_type == "image/png":
            return np.array(Image.open(io.BytesIO(answer.content)))
        if fields.get("output") == "npz":
            return dict(np.load(io.BytesIO(answer.content)))
        return answer.json() if "json" in media_type else answer.content

    def refusal(self, route, method="POST", **fields):
        """The status and the detail. It must be a problem."""
        answer = self.send(route, method, **fields)
        assert answer.headers["content-type"] == "application/problem+json", answer.text
        return answer.status_code, answer.json()["detail"]

    def finished(self, job, within_s=300):
        deadline = time.monotonic() + within_s
        while job["status"] in ("queued", "running"):
            assert time.monotonic() < deadline, job
            time.sleep(0.05)
            job = self.call(f"jobs/{job['id']}", "GET")
        return job

    def result(self, route, **fields):
        """The result of a job, which must succeed."""
        job = self.finished(self.call(route, **fields))
        assert job["status"] == "succeeded", job
        return job["result"]

    def train(self, kind, **fields):
        """The new model's card."""
        return self.result(f"train/{kind}", **{"name": f"test-{uuid4().hex[:8]}", **fields})


@contextmanager
def serving(data_dir, **settings):
    """Only one service in a process can run jobs; give any other `run_jobs=False`."""
    app = create_app(Settings(data_dir=data_dir, **settings))
    with TestClient(app, base_url="http://127.0.0.1", client=("127.0.0.1", 50000)) as http:
        while not http.get("/readyz").is_success:
            time.sleep(0.02)
        yield Api(http)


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
