"""`tuner ui`: bring MLflow up to date from search folders, and serve its UI."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from http.client import HTTPConnection, HTTPException

import psutil

from qa.errors import UserError
from tuner.history.journal import Journal
from tuner.storage import lease
from tuner.storage.folder import Folder
from tuner.views.tracking import board
from tuner.views.tracking.process import MirrorProcess
from tuner.views.tracking_uri import is_server, process_setting, sqlite_file, tracking_uri, without_secrets

HOST = "127.0.0.1"
MIRROR_SECONDS = 900.0


def serve(folders: Sequence[Folder], given_uri: str | None, port: int, say: Callable[[str], None]) -> None:
    stores = [Journal(folder).state.tracking_uri for folder in folders]
    # Never a server that only the folder names: it may be someone else's, and would be sent the user's credentials.
    uri = tracking_uri(given_uri, next((store for store in stores if store and sqlite_file(store)), None))
    if not is_server(uri):
        _refuse_busy(port)
    base = without_secrets(uri).rstrip("/") if is_server(uri) else f"http://{HOST}:{port}"
    links = [
        line
        for folder, experiment in _mirror(folders, uri)
        for line in [f"{folder}", *board.links(base, experiment, board.key(Journal(folder).state.record))]
    ]
    if is_server(uri):
        say("\n".join(links) or base)
    else:
        _run_server(uri, port, lambda: say("\n".join([*(links or _latest_links(base, port)), "Ctrl-C stops the UI."])))


def _latest_links(base: str, port: int) -> list[str]:
    answer = json.loads(_get(port, "/api/2.0/mlflow/experiments/search?max_results=1000", 60) or "{}")
    boards = [
        (tag["key"].removeprefix(board.TAG_PREFIX), experiment["experiment_id"], experiment["name"])
        for experiment in answer.get("experiments", [])
        for tag in experiment.get("tags", [])
        if tag["key"].startswith(f"{board.TAG_PREFIX}board")
    ]
    if not boards:
        return [base]
    key, experiment, name = max(boards)
    return [f"The latest search, of {name}", *board.links(base, experiment, key)]


def _mirror(folders: Sequence[Folder], uri: str) -> list[tuple[Folder, str]]:
    experiments = []
    with MirrorProcess(uri) as mirror:
        for folder in folders:
            # A live search has its own mirror, and two would both create its runs.
            mirrored = mirror.finish(folder, MIRROR_SECONDS, write=not lease.is_live(folder))
            if mirrored.experiment is None:
                raise OSError(f"MLflow at {without_secrets(uri)} cannot be used: {mirrored.error}")
            experiments.append((folder, mirrored.experiment))
    return experiments


def _refuse_busy(port: int) -> None:
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        raise UserError(
            f"Port {port} cannot be used ({os.strerror(error.errno or 0)}). Choose another with --port."
        ) from error


def _run_server(uri: str, port: int, ready: Callable[[], None]) -> None:
    folder, environment = process_setting(uri)
    environment["MLFLOW_BACKEND_STORE_URI"] = environment["MLFLOW_TRACKING_URI"]
    command = [sys.executable, "-P", "-m", "mlflow", "ui", "--host", HOST, "--port", str(port), "--workers", "1"]
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    server = psutil.Popen(command, cwd=folder, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        while server.poll() is None and _get(port, "/health", 2) is None:
            time.sleep(0.3)
        if server.poll() is None:
            ready()
        raise OSError(f"MLflow's UI ended with status {server.wait()}. Run `mlflow ui` to see why.")
    except KeyboardInterrupt:
        pass
    finally:
        with suppress(psutil.Error):
            for process in [*server.children(recursive=True), server]:
                with suppress(psutil.Error):
                    process.kill()


def _get(port: int, path: str, seconds: float) -> bytes | None:
    connection = HTTPConnection(HOST, port, timeout=seconds)
    try:
        connection.request("GET", path)
        response = connection.getresponse()
        return response.read() if response.status == 200 else None
    except (OSError, HTTPException):
        return None
    finally:
        connection.close()
