"""A child process that keeps MLflow up with the journal, so that a slow, locked or dead store never delays training.

It reads one JSON order a line. It answers the final one, with an error or none, and tells of the first failure unasked.
"""

import json
import os
import select
import shlex
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

import qa
from tuner.storage.folder import Folder
from tuner.views.tracking_uri import process_setting, without_secrets

_NUDGE_SECONDS = 2.0


class _Answer(NamedTuple):
    error: str | None = None
    final: bool = True


class MirrorProcess:
    def __init__(self, uri: str) -> None:
        self.uri = uri
        self._position, self._nudged, self._told = (0, 0), -_NUDGE_SECONDS, False

    def __enter__(self) -> Self:
        folder, environment = process_setting(self.uri)
        paths = [str(Path(qa.__file__).parent.parent), *filter(None, [environment.get("PYTHONPATH")])]
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "tuner.views.tracking"],
            cwd=folder,
            env=environment | {"PYTHONPATH": os.pathsep.join(paths)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            start_new_session=True,  # out of Ctrl-C's reach, to record the interruption
        )
        assert self._process.stdin and self._process.stdout
        self._orders, self._answers = self._process.stdin, self._process.stdout
        os.set_blocking(self._orders.fileno(), False)
        return self

    def __exit__(self, *exception: object) -> None:
        self._process.kill()
        self._process.communicate()

    def nudge(self, folder: Folder, position: tuple[int, int]) -> None:
        """Have it catch up, if the journal's position has changed and it was not told just now."""
        if position != self._position and time.monotonic() - self._nudged >= _NUDGE_SECONDS:
            self._position, self._nudged = position, time.monotonic()
            self._order(folder, final=False)

    def finish(self, folder: Folder, seconds: float) -> list[str]:
        """Mirror a search whose driver has let go of it. If that fails, returns lines with the cause and the remedy."""
        self._order(folder, final=True)
        deadline = time.monotonic() + seconds
        while (answer := self._answer(max(0, deadline - time.monotonic()))) and not answer.final:
            pass
        if (error := answer.error if answer else "it did not answer in time") is None:
            return []
        store = without_secrets(self.uri)
        remedy = shlex.join(["python", "-m", "tuner", "ui", str(folder), "--tracking-uri", store])
        return [f"MLflow at {store} is behind ({error}). This fills it in:", f"    {remedy}"]

    def trouble(self) -> str | None:
        """Why the store refuses, the first time that this is known. It never waits."""
        answer = None if self._told else self._answer(0)
        self._told |= answer is not None
        return answer.error if answer else None

    def _answer(self, seconds: float) -> _Answer | None:
        if not select.select([self._answers], [], [], seconds)[0]:
            return None
        return _Answer(**json.loads(self._answers.readline() or '{"error": "its process ended"}'))

    def _order(self, folder: Folder, final: bool) -> None:
        with suppress(OSError):
            self._orders.write(json.dumps({"folder": folder.uri, "final": final}).encode() + b"\n")
