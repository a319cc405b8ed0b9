"""The same suites through `keensight run` and `keensight train`, beside peers that are called without HTTP."""

import json
import os
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from uuid import uuid4

from benchmarks.harness import CORES, Bench, Server, timed
from benchmarks.inputs import single_threaded

BATCH_S = 0.6


class CommandLine(Server):
    """Shares its data folder with a server, which does whatever is not being timed."""

    def started(self, *words, folder, **fields):
        flags = []
        for field, given in fields.items():
            for value in given if isinstance(given, list) else [given]:
                text = _saved(value, folder) if isinstance(value, bytes | tuple) else value
                flags.append(f"--{field.replace('_', '-')}={text}")
        environment = os.environ | {"KEENSIGHT_DATA_DIR": self.data_dir}
        return subprocess.Popen([*self.command[:-1], *words, *flags], stdout=subprocess.PIPE, env=environment)

    def train(self, kind, dataset=None, **fields):
        with tempfile.TemporaryDirectory() as folder:
            words = ["train", kind, *([_saved(dataset, folder)] if dataset else [])]
            process = self.started(*words, folder=folder, name=f"bench-{uuid4().hex[:8]}", **fields)
            return json.loads(process.communicate()[0])["name"]

    def seconds_each(self, route, count, image, **fields):
        """What an image takes in a folder of `count`. The clock starts once the first ones have loaded the kernels."""
        with tempfile.TemporaryDirectory() as folder:
            file, images = _saved(image, folder), Path(folder, "images")
            images.mkdir()
            for number in range(CORES + count):
                os.link(file, images / f"{number}.png")
            with self.started("run", route, images, folder=folder, to=Path(folder, "out"), **fields) as process:
                arrivals = [time.perf_counter() for _ in process.stdout]
        if process.returncode:
            raise RuntimeError(f"keensight run {route} failed")
        return (arrivals[-1] - arrivals[CORES - 1]) * CORES / count


class CommandLineBench(Bench):
    def ask_peer(self, peer, **fields):
        answer = peer({field: _as_received(value) for field, value in fields.items()})
        return answer if isinstance(answer, bytes) else json.loads(json.dumps(answer))

    def race(self, title, route, requests, peer=None, note=None):
        """A command has one set of options, so only the first request is timed."""
        fields = requests[0]
        if not self.wants(title) or not isinstance(fields.get("image"), bytes | tuple):
            return
        single_threaded()
        ours_s = self.ours.seconds_each(route, _batch(lambda: self.ours.call(route, **fields)), **fields)
        if not peer:
            return self.row(title, ours_s)
        received = {field: _as_received(value) for field, value in fields.items()}

        def printed(_=None):
            answer = peer(received)
            return len(answer if isinstance(answer, bytes) else json.dumps(answer))

        with ThreadPoolExecutor(CORES) as pool:
            list(pool.map(printed, range(CORES)))  # each thread makes its own detector
            count = _batch(printed)
            self.row(title, ours_s, peer, timed(lambda: list(pool.map(printed, range(count))))[0] * CORES / count)


def _batch(once):
    return CORES * max(2, round(BATCH_S / timed(once)[0]))


def _saved(upload, folder):
    name, content = upload if isinstance(upload, tuple) else ("upload", upload)
    path = Path(tempfile.mkdtemp(dir=folder), name)
    path.write_bytes(content)
    return path


def _as_received(value):
    if isinstance(value, list):
        return list(map(_as_received, value)) if len(value) > 1 else _as_received(value[0])
    if isinstance(value, tuple):
        return value[1]
    return value if isinstance(value, bytes) else json.dumps(value) if isinstance(value, bool) else str(value)
