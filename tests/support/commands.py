"""Running the product's commands: in this process, or in one of their own that may use no network but loopback."""

import json
import os
import subprocess
import sys
import time
import uuid
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil
import pytest

from tests.support.data import ROOT
from tuner.evidence.findings import Findings
from tuner.history.journal import Journal
from tuner.storage.folder import open_folder
from tuner.storage.lease import is_live
from tuner.views.results import status_json

INHERITED_PATH = [each for each in os.environ.get("PYTHONPATH", "").split(os.pathsep) if each]


class Result(NamedTuple):
    code: int
    out: str
    err: str


def call(main, arguments, capsys):
    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit) as stopped:
        patch.setattr(sys, "argv", ["command", *map(str, arguments)])
        main()
    return Result(stopped.value.code, *capsys.readouterr())


def assert_refused(result, message):
    assert result.code == 2, result
    assert message in result.err
    assert result.err.count("\n") == 1, result.err


def wait_for(condition, seconds=400):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.1)
    return value


def status(folder):
    opened = open_folder(folder)
    if opened.read("search.json") is None:
        return {"state": None, "trials": []}
    live = is_live(opened)
    return json.loads(json.dumps(status_json(Findings(opened, Journal(opened).state, live))))


def outcomes(folder):
    return [trial["outcome"] for trial in status(folder)["trials"]]


class Shell:
    """A working folder and a home. All processes started from it, however far down, carry its mark."""

    def __init__(self, folder: Path):
        self.folder, self.home, self.control = folder / "my work", folder / "home", folder / "control"
        for path in (self.folder, self.home, self.control):
            path.mkdir()
        self.network_log = folder / "network.log"
        self.mark = uuid.uuid4().hex
        self.environment = os.environ | {
            "HOME": str(self.home),
            "PYTHONPATH": os.pathsep.join([str(ROOT / "tests/support/guard"), str(ROOT), *INHERITED_PATH]),
            "NETWORK_LOG": str(self.network_log),
            "TEST_CONTROL": str(self.control),
            "TEST_MARK": self.mark,
            "SPT_NOENV": "1",  # or Ray's process titles overwrite the environment that holds the mark
            "NO_PROXY": "127.0.0.1,localhost",
        }

    def start(self, *arguments, program=sys.executable, **variables):
        log = self.folder.parent / f"{uuid.uuid4().hex}.log"
        with log.open("w") as out, log.with_suffix(".err").open("w") as err:
            process = subprocess.Popen(
                [program, *map(str, arguments)],
                cwd=self.folder,
                env=self.environment | variables,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                start_new_session=True,
            )
        process.log = log
        return process

    def finish(self, process, code=0):
        result = Result(process.wait(900), process.log.read_text(), process.log.with_suffix(".err").read_text())
        assert result.code == code, f"{result.code}\n{result.out}\n{result.err}"
        return result

    def run(self, *arguments, code=0, **variables):
        return self.finish(self.start(*arguments, **variables), code)

    def processes(self):
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get("TEST_MARK") == self.mark:
                    found.append(process)
        return found

    def steps(self):
        """Each training step of the trivial model so far: label, examples and process."""
        path = self.control / "steps"
        lines = path.read_text().splitlines() if path.exists() else []
        return [(label, int(examples), int(pid)) for label, examples, pid in map(str.split, lines)]

    def close(self):
        for process in self.processes():
            with suppress(psutil.Error):
                process.kill()
        assert not self.network_log.exists(), self.network_log.read_text()
