"""Real processes that are killed, stopped, overloaded and left without disk."""

import itertools
import random
import resource
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx2
import numpy as np

from tests.planted import cover, target, targets_zip
from tests.support import encode, eventually, running
from tests.vision.detect.viola_jones.made_up import DARK_SQUARE_XML, dark_squares

KILLS = 50
SLOW = {"image": encode(np.tile(target(0)[0], (10, 10, 1)), "JPEG"), "scale_factor": 1.02, "min_size": 12}


def cascade_of_width(width):
    """The width shows in the exported file, and so tells versions apart."""
    return DARK_SQUARE_XML.replace(b"<width>20", b"<width>%d" % width)


def test_nothing_acknowledged_is_lost_to_kills_at_random_moments(tmp_path):
    rng, numbers, dataset = random.Random(0), itertools.count(), targets_zip(6)
    jobs, enrolled, imported, possible_widths = [], [], [], {20}

    def train(api):
        jobs.append(api.call("train/hog", name=f"trained-{next(numbers)}", dataset=dataset))
        time.sleep(10)

    def enrol(api):
        number = next(numbers)
        enrolled.append(api.call("models/shelf/examples", image=cover(number), label="cover", id=number)["id"])

    def add(api):
        imported.append(api.call(f"models/imported-{next(numbers)}", "PUT", file=DARK_SQUARE_XML)["name"])

    def replace(api):
        possible_widths.add(width := 20 + next(numbers) % 40)
        api.call("models/replaced", "PUT", file=cascade_of_width(width), replace=True)
        possible_widths.intersection_update({width})

    def until_killed(change, api):
        with suppress(httpx2.TransportError, RuntimeError):
            while api.process.poll() is None:
                change(api)
                time.sleep(0.02)

    def check_replaced(api):
        exported = api.call("models/replaced/file?format=opencv", "GET")
        assert any(b"<width>%d<" % width in exported for width in possible_widths)

    with running(tmp_path) as api:
        api.train("gallery", name="shelf")
        replace(api)
    with ThreadPoolExecutor(16) as pool:
        changing = []
        for _ in range(KILLS):
            with running(tmp_path) as api:
                check_replaced(api)
                changing = [pool.submit(until_killed, change, api) for change in (train, enrol, add, replace)]
                time.sleep(rng.uniform(0.05, 4))
            for change in changing[1:]:
                change.result()

    with running(tmp_path) as api:
        check_replaced(api)
        assert {api.finished(job, within_s=600)["status"] for job in jobs} == {"succeeded"}
        examples = api.call("models/shelf/examples?limit=10000", "GET")["examples"]
        assert enrolled and set(enrolled) <= {example["id"] for example in examples}
        assert (
            api.call("match/gallery", image=cover(int(enrolled[-1])), model="shelf")["matches"][0]["id"] == enrolled[-1]
        )
        names = {card["name"] for card in api.call("models", "GET")["models"]}
        assert imported and {*imported, *(job["model"] for job in jobs)} <= names
        for name in names:
            api.call(f"models/{name}/file", "GET")


def test_a_full_disk_gives_a_clear_error_and_keeps_the_old_model(tmp_path):
    with running(tmp_path) as api:
        api.call("models/kept", "PUT", file=DARK_SQUARE_XML)
        large = api.call("models/faces/file", "GET")
        limits = resource.prlimit(api.process.pid, resource.RLIMIT_FSIZE)
        for free_bytes, file in ((10_000, large), (5_000, cascade_of_width(30))):  # the blob fails; then the row
            resource.prlimit(api.process.pid, resource.RLIMIT_FSIZE, (free_bytes, limits[1]))
            status, detail = api.refusal("models/kept", "PUT", file=file, replace=True)
            assert status == 507 and "nothing was changed" in detail
            assert api.call("detect/objects", image=dark_squares((40, 60, 40)), model="kept")["detections"]
        assert api.refusal("train/hog", name="new", dataset=bytes(9 << 20))[0] == 507
        resource.prlimit(api.process.pid, resource.RLIMIT_FSIZE, limits)
        assert b"<width>20<" in api.call("models/kept/file?format=opencv", "GET")
        assert len(list((tmp_path / "blobs").iterdir())) == 1
        assert api.train("hog", dataset=targets_zip())["classes"] == ["target"]


def admitted(api):
    return float(api.http.get("/metrics").text.split("\nkeensight_requests_admitted ")[1].split()[0])


def test_sigterm_lets_requests_finish_and_hands_the_job_on(tmp_path):
    with running(tmp_path) as api, ThreadPoolExecutor(4) as pool:
        job = api.call("train/cascade", name="interrupted", dataset=targets_zip())
        eventually(lambda: api.call(f"jobs/{job['id']}", "GET")["status"] == "running")
        answers = [pool.submit(api.send, "detect/faces", **SLOW) for _ in range(4)]
        eventually(lambda: admitted(api) == 4)
        api.process.terminate()
        assert [answer.result().status_code for answer in answers] == [200] * 4
        assert api.process.wait(20) in (0, -signal.SIGTERM)
    with running(tmp_path) as api:
        assert api.finished(job, within_s=300)["status"] == "succeeded"


def test_a_full_queue_refuses_and_those_who_leave_give_up_their_place(tmp_path):
    with running(tmp_path, workers=1, queue_per_worker=2, time_limit_s=5) as api, ThreadPoolExecutor(1) as pool:
        endless = pool.submit(api.send, "detect/faces", **SLOW, min_angle=-180, max_angle=180)
        eventually(lambda: admitted(api) == 1)
        request = api.http.build_request("POST", "/v1/detect/faces", files={"image": SLOW["image"]})
        head = "".join(f"{name}: {value}\r\n" for name, value in request.headers.items())
        waiting = [socket.create_connection((request.url.host, request.url.port)) for _ in range(2)]
        for client in waiting:
            client.sendall(f"POST /v1/detect/faces HTTP/1.1\r\n{head}\r\n".encode() + request.read())
        eventually(lambda: admitted(api) == 3)
        refused = api.send("detect/faces", **SLOW)
        assert (refused.status_code, refused.headers["retry-after"]) == (503, "1")
        assert api.http.get("/healthz").is_success
        for client in waiting:
            client.close()
        eventually(lambda: admitted(api) == 1)
        assert endless.result().status_code == 413 and "time limit" in endless.result().text
        assert api.send("detect/faces", image=target(0)[0]).is_success
