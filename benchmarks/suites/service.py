"""The service itself: what it adds to a request, how it starts, and how it bears load."""

import os
import re
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks.harness import CORES, started, timed
from benchmarks.inputs import jpeg, png, scene


def run(bench):
    command = bench.ours.process.args[:-2]
    for measure in (overhead, start_up, scaling, overload):
        if bench.wants(measure.__doc__):
            measure(bench, command)


def memory_mb(server, line="VmRSS"):
    return int(re.search(rf"{line}:\s+(\d+)", Path(f"/proc/{server.process.pid}/status").read_text())[1]) / 1000


def cpu_s(server):
    fields = Path(f"/proc/{server.process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def worked_s(answer):
    return sum(map(float, re.findall(r"(?:decode|compute);dur=([\d.]+)", answer.headers["server-timing"]))) / 1000


def overhead(bench, _command):
    """Added to a small request"""
    image = jpeg(scene(200, 150))
    timings = [timed(bench.ours.send, "detect/faces", image=image) for _ in range(1000)]
    added_s = median(seconds - worked_s(answer) for seconds, answer in timings)
    bench.row(overhead.__doc__, added_s, note="round trip less decoding and computing; includes the client's time")


def start_up(bench, command):
    """Second start"""
    begun = time.perf_counter()
    with started(command) as server:
        ready_s = time.perf_counter() - begun
        time.sleep(3)
        bench.row(start_up.__doc__, ready_s, note=f"until /readyz; then idle at {memory_mb(server):.0f} MB")


def scaling(bench, command):
    """Throughput on all cores over one"""
    requests = [{"image": jpeg(scene(1920, 1080, seed % 4))} for seed in range(40)]
    with started(["taskset", "--cpu-list", str(min(os.sched_getaffinity(0))), *command]) as pinned:
        ratios = [
            timed(pinned.each, "detect/faces", requests)[0] / timed(bench.ours.each, "detect/faces", requests)[0]
            for _ in range(3)
        ]
    bench.row(scaling.__doc__, note=f"{median(ratios):.2f}× on {CORES} cores, detect/faces at 1920×1080")


def overload(bench, command):
    """Ten times capacity, 100 MP each"""
    image = jpeg(np.tile(scene(200, 150), (66, 50, 1)), quality=20)
    fields = {"image": image, "template": png(scene(200, 150)[20:120, 40:140]), "limit": 1}
    with started(command, KEENSIGHT_QUEUE_PER_WORKER="3") as server, ThreadPoolExecutor(40 * CORES) as pool:
        calls = [pool.submit(timed, server.send, "match/template", **fields) for _ in range(40 * CORES)]
        probes_s = []
        while not all(call.done() for call in calls):
            probes_s.append(timed(server.http.get, "/healthz")[0])
            time.sleep(0.05)
        outcomes = [call.result() for call in calls]
        statuses = dict(Counter(answer.status_code for _, answer in outcomes))
        refused_s = median(seconds for seconds, answer in outcomes if answer.status_code == 503)
        note = f"median 503; statuses {statuses}; slowest /healthz {1000 * max(probes_s):.0f} ms"
        bench.row(overload.__doc__, refused_s, note=f"{note}; peak {memory_mb(server, 'VmHWM'):.0f} MB")
