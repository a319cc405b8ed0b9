"""A real Postgres and a real S3 server (SeaweedFS), on loopback. Their programs must be on the PATH."""

import json
import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from tests.support import eventually

BUCKET, KEY, SECRET = "keensight", "dummy-key", "dummy-secret"


def free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


@contextmanager
def process(*command, **options):
    with subprocess.Popen(list(map(str, command)), **options) as child:
        try:
            yield child
        finally:
            child.kill()


@pytest.fixture(scope="session")
def database_url():
    (port,) = free_ports(1)
    as_user = {"user": "postgres"} if os.geteuid() == 0 else {}  # Postgres won't run as root
    with tempfile.TemporaryDirectory() as folder:
        if as_user:
            shutil.chown(folder, "postgres")

        def run(*command):
            subprocess.run([*command, "--pgdata", f"{folder}/data"], check=True, cwd=folder, **as_user)

        run("initdb", "--username", "keensight", "--auth", "trust", "--encoding", "UTF8", "--no-sync")
        run("pg_ctl", "start", "--log", f"{folder}/log", "--options", f"-h 127.0.0.1 -p {port} -k {folder}")
        yield f"postgresql://keensight@127.0.0.1:{port}/postgres"
        run("pg_ctl", "stop", "--mode", "immediate")


@pytest.fixture(scope="session")
def storage_url(tmp_path_factory):
    folder = Path(tmp_path_factory.mktemp("s3"))
    identity = {"name": "test", "credentials": [{"accessKey": KEY, "secretKey": SECRET}], "actions": ["Admin"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    names = [f"{part}.{port}" for part in ("master", "volume", "filer", "s3") for port in ("port", "port.grpc")]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    flags = [f"-{name}={port}" for name, port in ports.items()]
    flags += ["-ip=127.0.0.1", "-ip.bind=127.0.0.1", f"-dir={folder}", "-s3", f"-s3.config={folder}/s3.json"]
    flags += ["-master.volumeSizeLimitMB=64", "-volume.max=50", "-master.telemetry=false", "-s3.port.iceberg=0"]
    endpoint = f"http://127.0.0.1:{ports['s3.port']}"
    signed = ["curl", "--silent", "--fail", "--aws-sigv4", "aws:amz:us-east-1:s3", "--user", f"{KEY}:{SECRET}"]
    signed += ["--noproxy", "*", "--header", "x-amz-content-sha256: UNSIGNED-PAYLOAD"]
    with (
        process("weed", "server", *flags, cwd=folder, stderr=subprocess.DEVNULL),
        pytest.MonkeyPatch.context() as patch,
    ):
        eventually(lambda: not subprocess.run([*signed, "-X", "PUT", f"{endpoint}/{BUCKET}"]).returncode, within_s=120)
        aws = {"ACCESS_KEY_ID": KEY, "SECRET_ACCESS_KEY": SECRET, "ENDPOINT": endpoint, "REGION": "us-east-1"}
        for name, value in (aws | {"ALLOW_HTTP": "true"}).items():
            patch.setenv(f"AWS_{name}", value)
        yield f"s3://{BUCKET}/models"
