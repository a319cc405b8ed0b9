"""Many mixed requests, some of them wrong: are there faults, and does memory grow?"""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from benchmarks.harness import CORES, started
from benchmarks.inputs import jpeg, png, scene

BATCHES, BATCH = 10, 5000
PLAIN_ROUTES = [
    *("detect/faces", "detect/edges", "detect/corners", "detect/lines", "describe/statistics", "describe/profile"),
    *("describe/shapes", "describe/gist", "segment/regions", "segment/kmeans", "segment/threshold", "filter"),
]


def requests_for(image):
    file, part = jpeg(image), png(image[20:60, 30:80])
    yield from ((route, {"image": file}) for route in PLAIN_ROUTES)
    yield from ((f"describe/{method}", {"image": file, "output": "npz"}) for method in ("sift", "hog"))
    yield from ((f"match/{method}", {"image": file, "template": part}) for method in ("template", "chamfer"))
    yield "match/golden", {"image": file, "reference": file}
    yield "detect/objects", {"image": file, "model": "cars", "output": "overlay"}
    yield "detect/faces", {"image": file[: len(file) // 2]}
    yield "detect/faces", {"image": file, "treshold": 1}


def run(bench):
    title = f"{BATCHES * BATCH:,} mixed requests"
    if not bench.wants(title):
        return
    mix = [request for seed in range(10) for request in requests_for(scene(100 + 7 * seed, 80 + 3 * seed, seed))]
    statuses, memory_mb = Counter(), []
    with started(bench.ours.command) as server, ThreadPoolExecutor(2 * CORES) as pool:
        for _ in range(BATCHES):
            batch = (mix[turn % len(mix)] for turn in range(BATCH))
            statuses.update(pool.map(lambda request: server.send(request[0], **request[1]).status_code, batch))
            memory_mb.append(server.memory_mb())
    memory = f"{memory_mb[0]:.0f} MB after {BATCH:,}, and {memory_mb[-1]:.0f} MB at the end"
    bench.row(title, note=f"statuses {dict(statuses)}; {memory}")
