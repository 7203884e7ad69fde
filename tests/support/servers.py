"""Real servers on loopback: Ray nodes, MLflow and S3. Each ends with the shell that started it."""

import json
import shutil
import socket
import tempfile
import uuid
from contextlib import ExitStack, contextmanager, suppress
from http.client import HTTPConnection

import psutil
import pytest
from pyarrow.fs import S3FileSystem

from tests.support.commands import wait_for
from tuner.execution.environment import ALWAYS, LOCAL_ONLY
from tuner.views.tracking_uri import QUIET

needs_s3 = pytest.mark.skipif(not shutil.which("weed"), reason="needs SeaweedFS (`weed`) on PATH; .ci/run installs it")
S3_KEYS = {"AWS_ACCESS_KEY_ID": "test-key", "AWS_SECRET_ACCESS_KEY": "test-secret-2718", "AWS_REGION": "us-east-1"}


def free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def request(port, path, method="GET", body=None, token=""):
    """The response's body, or None."""
    connection = HTTPConnection("127.0.0.1", port, timeout=20)
    with suppress(OSError):
        headers = {"Content-Type": "application/json", "Authorization": f"Bearer {token}"}
        connection.request(method, path, body and json.dumps(body), headers)
        response = connection.getresponse()
        return response.read() or b" " if response.status == 200 else None
    return None


def kill_tree(pid):
    with suppress(psutil.Error):
        root = psutil.Process(pid)
        for process in [root, *root.children(recursive=True)]:
            with suppress(psutil.Error):
                process.kill()


@contextmanager
def ray_nodes(shell, *nodes, **variables):
    """The first node is the head. Gives the address, and each node's process by the start of its id."""
    shell.environment |= LOCAL_ONLY | {name: value for name, value in ALWAYS.items() if name.startswith("RAY_")}
    ready = shell.control / uuid.uuid4().hex
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as short:
        process = shell.start(
            "-P", "-m", "tests.support.ray_nodes", json.dumps(nodes), ready, RAY_TMPDIR=short, **variables
        )
        try:
            wait_for(lambda: process.poll() is not None or (ready.exists() and ready.read_text().endswith("\n")))
            assert process.poll() is None, process.log.with_suffix(".err").read_text()
            yield json.loads(ready.read_text())
        finally:
            kill_tree(process.pid)


def mlflow_server(shell, store, port):
    arguments = ["--backend-store-uri", f"sqlite:///{store}", "--host", "127.0.0.1", "--port", port, "--workers", 1]
    process = shell.start("-m", "mlflow", "server", *arguments, **QUIET)
    wait_for(lambda: request(port, "/health"))
    return process


def s3_server(shell, folder):
    """Gives the URI of a search folder in a new bucket."""
    folder.mkdir()
    ports = dict(zip(("master", "volume", "filer", "s3"), zip(*[iter(free_ports(8))] * 2, strict=True), strict=True))
    arguments = [f"-dir={folder}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3", "-master.telemetry=false"]
    arguments += ["-volume.max=50", "-master.volumeSizeLimitMB=64", "-s3.port.iceberg=0"]
    for name, (http, grpc) in ports.items():
        arguments += [f"-{name}.port={http}", f"-{name}.port.grpc={grpc}"]
    shell.start("server", *arguments, program=shutil.which("weed"), **S3_KEYS)
    endpoint = f"127.0.0.1:{ports['s3'][0]}"

    def has_bucket():
        with suppress(OSError), socket.create_connection(("127.0.0.1", ports["s3"][0])):
            S3FileSystem(endpoint_override=endpoint, scheme="http", allow_bucket_creation=True).create_dir("searches")
            return True
        return False

    wait_for(has_bucket)
    return f"s3://searches/my-search?endpoint_override={endpoint}&scheme=http"
