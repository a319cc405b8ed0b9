"""Two replicas and their workers, sharing only Postgres and S3."""

import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress

import pytest
from obstore.store import from_url

from tests.planted import cover, target, targets_zip
from tests.support import KEENSIGHT, eventually, running, variables
from tests.vision.detect.viola_jones.made_up import DARK_SQUARE_XML, dark_squares


@pytest.fixture(scope="module")
def shared(database_url, storage_url):
    return {"database_url": database_url, "storage_url": storage_url}


@pytest.fixture(scope="module")
def replicas(shared, tmp_path_factory):
    """Started at the same moment, on an empty database."""
    folders = [tmp_path_factory.mktemp("replica") for _ in range(2)]
    with ExitStack() as stack, ThreadPoolExecutor(2) as pool:
        yield list(pool.map(lambda folder: stack.enter_context(running(folder, run_jobs=False, **shared)), folders))
    assert not any(path for folder in folders for path in folder.iterdir())


@contextmanager
def worker(shared):
    process = subprocess.Popen([*KEENSIGHT, "worker"], env=os.environ | variables(**shared), process_group=0)
    try:
        yield
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def test_a_change_on_one_replica_counts_at_once_on_the_other(replicas, storage_url):
    first, second = replicas
    query = {"image": dark_squares((40, 60, 40)), "model": "squares"}
    first.call("models/squares", "PUT", file=DARK_SQUARE_XML)
    assert len(second.call("detect/objects", **query)["detections"]) == 1
    second.call("models/squares", "PUT", file=DARK_SQUARE_XML.replace(b"Threshold>0.5", b"Threshold>9"), replace=True)
    assert first.call("detect/objects", **query)["detections"] == []
    assert len(from_url(storage_url).list().collect()) == 1
    first.call("models/squares", "DELETE")
    assert second.refusal("detect/objects", **query)[0] == 404 and not from_url(storage_url).list().collect()


def test_one_of_many_who_want_a_name_gets_it_and_all_may_replace_it(replicas):
    def statuses(name, **fields):
        def put(api):
            return api.send(f"models/{name}", "PUT", file=DARK_SQUARE_XML, **fields).status_code

        with ThreadPoolExecutor(8) as pool:
            return sorted(pool.map(put, replicas * 4))

    assert statuses("wanted") == [200] + [409] * 7
    assert statuses("wanted", replace=True) == statuses("new", replace=True) == [200] * 8


def test_examples_enrolled_through_both_are_found_through_both(replicas, shared):
    with worker(shared):
        replicas[0].train("gallery", name="shelf")
    for seed in range(4):
        replicas[seed % 2].call("models/shelf/examples", image=cover(seed), label="é", id=seed, metadata='{"a": [1]}')
        (match,) = replicas[1 - seed % 2].call("match/gallery", image=cover(seed), model="shelf")["matches"]
        assert (match["id"], match["label"], match["metadata"]) == (str(seed), "é", {"a": [1]})
    replicas[0].call("models/shelf/examples/2", "DELETE")
    assert replicas[1].call("match/gallery", image=cover(2), model="shelf")["matches"] == []


def test_a_dead_workers_job_is_finished_by_another(replicas, shared):
    first, second = replicas
    job = first.call("train/hog", name="targets", dataset=targets_zip(30))
    with worker(shared):
        eventually(lambda: second.call(f"jobs/{job['id']}", "GET")["status"] == "running")
    assert second.call(f"jobs/{job['id']}", "GET")["status"] == "running"
    with worker(shared):
        assert second.finished(job, within_s=180)["status"] == "succeeded"
    assert second.call("detect/objects", image=target(99)[0], model="targets")["detections"]
