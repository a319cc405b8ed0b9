"""The service itself: what it adds to a request, how it starts, and how it bears load."""

import os
import re
import subprocess
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from statistics import median

import numpy as np

from benchmarks.harness import CORES, started, timed
from benchmarks.inputs import jpeg, png, scene, zipped


def run(bench):
    for measure in (overhead, start_up, scaling, idle_cores, while_training, overload):
        if bench.wants(measure.__doc__):
            measure(bench)


def spent_s(answer, *steps):
    timing = dict(re.findall(r"(\w+);dur=([\d.]+)", answer.headers["server-timing"]))
    return sum(float(timing[step]) for step in steps) / 1000


def overhead(bench):
    """Added to a small request"""
    image = jpeg(scene(200, 150))
    timings = [timed(bench.ours.send, "detect/faces", image=image) for _ in range(1000)]
    added_s = median(seconds - spent_s(answer, "decode", "compute") for seconds, answer in timings)
    bench.row(overhead.__doc__, added_s, note="round trip less decoding and computing; includes the client's time")


def start_up(bench):
    """Second start"""
    begun = time.perf_counter()
    with started(bench.ours.command) as server:
        ready_s = time.perf_counter() - begun
        time.sleep(3)
        bench.row(start_up.__doc__, ready_s, note=f"until /readyz; then idle at {server.memory_mb():.0f} MB")


def pinned_to_one_core(bench):
    return started(["taskset", "--cpu-list", str(min(os.sched_getaffinity(0))), *bench.ours.command])


def scaling(bench):
    """Throughput on all cores over one"""
    requests = [{"image": jpeg(scene(1920, 1080, seed % 4))} for seed in range(60)]
    with pinned_to_one_core(bench) as pinned:
        ratios = [
            timed(pinned.each, "detect/faces", requests)[0] / timed(bench.ours.each, "detect/faces", requests)[0]
            for _ in range(5)
        ]
    bench.row(scaling.__doc__, note=f"{median(ratios):.2f}× on {CORES} cores, detect/faces at 1920×1080")


def latency_s(server, route, repeats, **fields):
    return median(timed(server.call, route, **fields)[0] for _ in range(repeats))


def idle_cores(bench):
    """One 12 MP request on all cores over one"""
    image = scene(4000, 3000)
    file = jpeg(image)
    any_angle = {"template": png(image[900:996, 1500:1596]), "min_angle": -180, "max_angle": 180}
    with pinned_to_one_core(bench) as pinned:
        for route, fields in (("detect/faces", {}), ("match/template", any_angle)):
            one_s, all_s = (
                median(spent_s(server.send(route, image=file, **fields), "compute") for _ in range(7))
                for server in (pinned, bench.ours)
            )
            bench.row(idle_cores.__doc__, all_s, note=f"{one_s / all_s:.2f}× for {route}, without decoding")


def while_training(bench):
    """Latency while a job trains"""
    image = jpeg(scene(640, 480))
    crops = {f"pos/{at}.png": png(scene(640, 480)[40 + at : 200 + at, 220:380]) for at in range(20)}
    # The negatives show the object too, so that mistakes never run out and the job lasts.
    dataset = zipped(crops | {f"neg/{seed}.jpg": jpeg(scene(1920, 1080, seed)) for seed in range(30)})
    idle_s = latency_s(bench.ours, "detect/faces", 200, image=image)
    job = bench.ours.call("train/fragments", name="background-work", dataset=dataset, candidates=20_000, rounds=10)
    while bench.ours.call(f"jobs/{job['id']}", "GET")["progress"] < 0.11:
        time.sleep(0.05)
    busy_s = latency_s(bench.ours, "detect/faces", 200, image=image)
    if (job := bench.ours.call(f"jobs/{job['id']}", "DELETE"))["status"] != "cancelled":
        raise RuntimeError(f"the job ended before the measurement did: {job}")
    bench.row(while_training.__doc__, busy_s, note=f"{busy_s / idle_s:.2f}× the idle median, detect/faces at 640×480")


def probe_s(server):
    """From another process, since this one's threads are busy uploading."""
    curl = ["curl", "--silent", "--noproxy", "*", "--output", os.devnull, "--write-out", "%{time_total}"]
    return float(subprocess.check_output([*curl, f"{server.http.base_url}/healthz"]))


def overload(bench):
    """Ten times capacity, 100 MP each"""
    image = jpeg(np.tile(scene(200, 150), (66, 50, 1)), quality=20)
    fields = {"image": image, "template": png(scene(200, 150)[20:120, 40:140]), "limit": 1}
    clients = ThreadPoolExecutor(40 * CORES, initializer=os.nice, initargs=[19])  # real ones are on other machines
    with started(bench.ours.command, KEENSIGHT_QUEUE_PER_WORKER="3") as server, clients as pool:
        calls = [pool.submit(timed, server.send, "match/template", **fields) for _ in range(40 * CORES)]
        probes_s = []
        while not all(call.done() for call in calls):
            probes_s.append(probe_s(server))
            time.sleep(0.05)
        outcomes = [call.result() for call in calls]
        statuses = dict(Counter(answer.status_code for _, answer in outcomes))
        refused_s = median(seconds for seconds, answer in outcomes if answer.status_code == 503)
        note = f"median 503; statuses {statuses}; slowest /healthz {1000 * max(probes_s):.0f} ms"
        bench.row(overload.__doc__, refused_s, note=f"{note}; peak {server.memory_mb(peak=True):.0f} MB")
