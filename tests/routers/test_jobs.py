import multiprocessing
import os
import signal
import time

import pytest

from tests.planted import target, target_files, targets_zip
from tests.support import eventually, running, zipped

DATASET = targets_zip()


def started_job(api, name):
    job = api.call("train/cascade", name=name, dataset=targets_zip(40))
    eventually(lambda: api.call(f"jobs/{job['id']}", "GET")["progress"] > 0)
    return job


def test_a_job_is_accepted_reports_progress_and_gives_the_card(api):
    dataset = zipped(target_files() | {"broken.png": b"\x89PNG"})
    answer = api.send("train/hog", name="jobs-targets", dataset=dataset)
    assert answer.status_code == 202 and answer.headers["location"] == f"/v1/jobs/{answer.json()['id']}"
    job = api.finished(answer.json())
    assert (job["status"], job["progress"], job["error"]) == ("succeeded", 1, None)
    assert job["result"] == api.call("models/jobs-targets", "GET") and job in api.call("jobs", "GET")["jobs"]
    assert job["result"]["data"]["per_class"] == {"target": 12} and "broken.png" in job["result"]["notes"][0]
    assert api.call("detect/objects", image=target(99)[0], model="jobs-targets")["detections"][0]["label"] == "target"
    assert api.refusal("train/hog", name="jobs-targets", dataset=DATASET)[0] == 409
    assert api.call(f"jobs/{job['id']}", "DELETE") == job


@pytest.mark.parametrize(
    ("fields", "status"),
    [({"dataset": b"junk"}, 422), ({"name": "faces"}, 409), ({"name": "a/b"}, 422), ({"c0st": 1}, 422)],
)
def test_what_is_plainly_wrong_is_refused_at_once(api, fields, status):
    assert api.refusal("train/hog", **{"name": "jobs-wrong", "dataset": DATASET} | fields)[0] == status


def test_a_failed_job_says_why_and_leaves_no_model(api):
    job = api.finished(api.call("train/hog", name="jobs-failed", dataset=DATASET, classes="cat"))
    assert job["status"] == "failed" and "'cat'" in job["error"] and "target" in job["error"]
    assert api.refusal("models/jobs-failed", "GET")[0] == api.refusal("jobs/nothing", "GET")[0] == 404


def test_a_trainers_refusal_says_what_was_left_out(api):
    dataset = zipped({"cat/1.png": target(1)[0], "cat/2.png": target(2)[0], "dog/": b""})
    assert (
        "Empty folders (1): dog"
        in api.finished(api.call("train/classifier", name="jobs-one", dataset=dataset))["error"]
    )


def test_cancelling_kills_the_work_and_a_waiting_job_never_starts(api):
    first = started_job(api, "jobs-cancelled")
    second = api.call("train/hog", name="jobs-never", dataset=DATASET)
    (child,) = multiprocessing.active_children()
    assert os.getpriority(os.PRIO_PROCESS, child.pid) > os.getpriority(os.PRIO_PROCESS, 0) or os.nice(0) == 19
    assert [api.call(f"jobs/{job['id']}", "DELETE")["status"] for job in (second, first)] == ["cancelled"] * 2
    eventually(lambda: not multiprocessing.active_children(), within_s=5)
    time.sleep(0.6)
    assert not {"jobs-cancelled", "jobs-never"} & {card["name"] for card in api.call("models", "GET")["models"]}


def test_a_job_whose_process_is_killed_starts_again(api):
    job = api.call("train/hog", name="jobs-killed", dataset=DATASET)
    os.kill(eventually(multiprocessing.active_children)[0].pid, signal.SIGKILL)
    assert api.finished(job)["status"] == "succeeded"


def test_accepted_jobs_survive_a_kill_and_their_datasets_are_then_erased(tmp_path):
    with running(tmp_path) as api:
        jobs = [api.call("train/hog", name=name, dataset=DATASET) for name in ("running", "waiting")]
        eventually(lambda: api.call(f"jobs/{jobs[0]['id']}", "GET")["status"] == "running")
    with running(tmp_path) as api:
        assert [api.finished(job, within_s=120)["status"] for job in jobs] == ["succeeded"] * 2
        eventually(lambda: len(list((tmp_path / "blobs").iterdir())) == 2)
