"""Starting servers on loopback, calling them, and timing them in turn."""

import contextlib
import os
import re
import signal
import socket
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from uuid import uuid4

import httpx2

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
ROUNDS = 3
ROUND_S = 0.25


class Server:
    def __init__(self, http, process=None, data_dir=None):
        self.http, self.process, self.data_dir = http, process, data_dir

    @property
    def command(self):
        """What started it, less the port."""
        return self.process.args[:-2]

    def memory_mb(self, peak=False):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.search(rf"{'VmHWM' if peak else 'VmRSS'}:\s+(\d+)", status)[1]) / 1000

    def send(self, route, method="POST", /, headers=None, **fields):
        """Bytes and (name, bytes) pairs go as files, and lists as repeated fields."""
        files, data = [], {}
        for field, given in fields.items():
            for value in given if isinstance(given, list) else [given]:
                if isinstance(value, bytes | tuple):
                    files.append((field, value if isinstance(value, tuple) else (field, value)))
                else:
                    data.setdefault(field, []).append(value)
        return self.http.request(method, f"/v1/{route}", files=files or None, data=data or None, headers=headers)

    def call(self, route, method="POST", /, **fields):
        answer = self.send(route, method, **fields)
        if answer.is_error:
            raise RuntimeError(f"{route}: {answer.status_code} {answer.text[:500]}")
        return answer.json() if "json" in answer.headers.get("content-type", "") else answer.content

    def each(self, route, requests):
        """With a client for each core, so that both sides have every core busy."""
        with ThreadPoolExecutor(CORES) as pool:
            return list(pool.map(lambda fields: self.call(route, **fields), requests))

    def finished(self, job, within_s=1800):
        deadline = time.monotonic() + within_s
        while job["status"] in ("queued", "running"):
            if time.monotonic() > deadline:
                raise TimeoutError(job)
            time.sleep(0.05)
            job = self.call(f"jobs/{job['id']}", "GET")
        return job

    def result(self, route, **fields):
        """The result of a job, which must succeed."""
        job = self.finished(self.call(route, **fields))
        if job["status"] != "succeeded":
            raise RuntimeError(f"{route}: {job}")
        return job["result"]

    def train(self, kind, **fields):
        """The new model's name."""
        return self.result(f"train/{kind}", name=f"bench-{uuid4().hex[:8]}", **fields)["name"]


@dataclass
class Bench:
    """A suite is a module with `run(bench)`.

    A peer is a function of that module, served by `peers.py`. It takes the request's fields as a dictionary of text
    and bytes, and gives a dictionary or bytes. The first line of its docstring is its name in the table.
    """

    ours: Server
    peers: Server
    data: Path | None
    only: str

    def wants(self, title):
        return self.only in title

    def ask_peer(self, peer, **fields):
        return self.peers.call(_route(peer), **fields)

    def race(self, title, route, requests, peer=None, note=None):
        """Time the same requests on both sides. `note(our_answers, their_answers)` says how good the answers are."""
        if not self.wants(title):
            return
        requests = requests * -(-CORES // len(requests))
        sides = [(self.ours, route)] + ([(self.peers, _route(peer))] if peer else [])
        answers, batches = [], []
        for server, path in sides:
            warm_up_s, answered = timed(server.each, path, requests)
            if warm_up_s < ROUND_S:  # most of that may have gone on loading
                warm_up_s, _ = timed(server.each, path, requests)
            answers.append(answered)
            batches.append(requests * max(1, round(ROUND_S / warm_up_s)))
        rounds = [
            [
                timed(server.each, path, batch)[0] * CORES / len(batch)
                for (server, path), batch in zip(sides, batches, strict=True)
            ]
            for _ in range(ROUNDS)
        ]
        ours_s, *peer_s = map(median, zip(*rounds, strict=True))
        self.row(title, ours_s, peer, *peer_s, note=note(*answers) if note else "")

    def row(self, title, ours_s=None, peer=None, peer_s=None, note=""):
        """For what `race` can't time, such as training."""
        name = peer.__doc__.partition("\n")[0].rstrip(".") if peer else ""
        ratio = f"{peer_s / ours_s:.1f}×" if peer_s else ""
        print(f"| {title} | {_ms(ours_s)} | {name} | {_ms(peer_s)} | {ratio} | {note} |", flush=True)


def timed(function, *arguments, **options):
    start = time.perf_counter()
    outcome = function(*arguments, **options)
    return time.perf_counter() - start, outcome


def _ms(seconds):
    return "" if seconds is None else f"{1000 * seconds:,.{int(seconds < 0.1)}f}"


def _route(peer):
    return f"{peer.__module__}/{peer.__name__}"


@contextlib.contextmanager
def started(command, **environment):
    """Run `command --port N`, with an empty data folder unless one is given, until the block ends."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("a+") as log:
        variables = os.environ | {"KEENSIGHT_DATA_DIR": folder} | environment
        process = subprocess.Popen([*command, "--port", str(port)], env=variables, stderr=log, process_group=0)
        http = httpx2.Client(base_url=f"http://127.0.0.1:{port}", timeout=600, trust_env=False)
        server = Server(http, process, variables["KEENSIGHT_DATA_DIR"])
        try:
            while not _is_ready(server):
                if process.poll() is not None:
                    log.seek(0)
                    raise SystemExit(f"{log.read()[-2000:]}\n{command} did not start")
                time.sleep(0.02)
            yield server
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def _is_ready(server):
    try:
        return server.http.get("/readyz").is_success
    except httpx2.TransportError:
        return False
