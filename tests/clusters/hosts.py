"""Hosts made of Linux namespaces, on a bridge that leads nowhere else. It needs root, iproute2 and util-linux.

Each has its own address, name, processes, /tmp and home. They share only the project, its Python and `Site.shared`.
"""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import psutil

from tests.support.commands import wait_for
from tests.support.data import ROOT
from tuner.views.tracking_uri import QUIET

PATIENCE = 900  # seconds; they share this machine's cores
_INSIDE = "QA_TUNER_ISOLATED"
_BEGAN = time.monotonic()


def say(text):
    print(f"[{time.monotonic() - _BEGAN:4.0f} s] {text}", flush=True)


def ip(*arguments):
    subprocess.run(["ip", *map(str, arguments)], check=True)


class Host:
    def __init__(self, site, name, address):
        self.site, self.name, self.address = site, name, address
        self.folder, self.environment, self._link = site.folder / name, {}, f"to-{address.rpartition('.')[2]}"
        self.home = self.folder / "home"
        for part in ("home", "tmp", "mnt"):
            (self.folder / part).mkdir(parents=True, exist_ok=True)
            (self.folder / part).chmod(0o1777)
        (self.home / "ray_bootstrap_config.yaml").write_text("{}")  # or Ray's head asks for cloud metadata
        own, shared = shlex.quote(str(self.folder)), shlex.quote(str(site.folder))
        boot = f"""
            hostname {name}; mount --bind {own}/tmp /tmp; mount --bind {own}/mnt /mnt; mount -t tmpfs none /dev/shm
            mount --bind {shared}/hosts /etc/hosts; mount --bind /dev/null /etc/resolv.conf
            ip link set lo up; echo up; while :; do sleep 1000 & wait || true; done"""
        spaces = "--net", "--mount", "--uts", "--pid", "--fork", "--kill-child", "--mount-proc"
        self._holder = subprocess.Popen(["unshare", *spaces, "bash", "-ec", boot], stdout=subprocess.PIPE)
        assert self._holder.stdout.readline() == b"up\n"
        [self._init] = psutil.Process(self._holder.pid).children()
        ip("link", "add", self._link, "type", "veth", "peer", "name", "eth0", "netns", self._init.pid)
        ip("link", "set", self._link, "master", "switch", "up")
        self.run(f"ip address add {address}/24 dev eth0 && ip link set eth0 up")

    def start(self, command, **variables):
        """A shell command, in its home. `variables` are added to the host's own."""
        log = Path(tempfile.mkstemp(".log", dir=self.folder)[1])
        environment = self.site.environment | {"HOME": str(self.home)} | self.environment | variables
        enter = "nsenter", "--target", str(self._init.pid), "--net", "--mount", "--uts", "--pid"
        with log.open("a") as out:
            arguments = [*enter, "bash", "-ec", f"cd\n{command}"]
            process = subprocess.Popen(arguments, env=environment, stdin=subprocess.DEVNULL, stdout=out, stderr=out)
        process.output = lambda: log.read_text(errors="replace")
        return process

    def run(self, command, code=0, **variables):
        return finish(self.start(command, **variables), code)

    def plug(self, on):
        ip("link", "set", self._link, "up" if on else "down")

    def kill(self):
        """Like a power cut: every process on it ends at once."""
        self._init.kill()
        self._holder.wait()


def finish(process, code=0):
    assert process.wait(PATIENCE) == code, f"{process.args[-1]}\nexited with {process.returncode}:\n{process.output()}"
    return process.output()


def until(condition, *processes):
    """Wait for a condition, which these processes must live to see."""

    def met():
        time.sleep(0.9)
        for process in processes:
            assert process.poll() is None, f"{process.args[-1]}\nended early:\n{process.output()}"
        return condition()

    return wait_for(met, PATIENCE)


class Site:
    def __init__(self, folder, names):
        self.folder, self.shared = folder, folder / "shared"
        self.shared.mkdir()
        self.addresses = {name: f"10.77.0.{number}" for number, name in enumerate(names, start=1)}
        lines = ["127.0.0.1 localhost", *(f"{address} {name}" for name, address in self.addresses.items())]
        (folder / "hosts").write_text("\n".join(lines) + "\n")
        self.environment = QUIET | {
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
            "PYTHONPATH": os.pathsep.join([str(ROOT / "tests/clusters/own_address"), str(ROOT)]),
            "LANG": "C.UTF-8",
            "PYTHONUNBUFFERED": "1",  # so that a command's output can be waited for
            "QA_OFFLINE": "1",
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_worker_niceness": "0",
            "AWS_EC2_METADATA_DISABLED": "true",
            "TEST_CONTROL": str(self.shared),
        }
        ip("link", "set", "lo", "up")
        ip("link", "add", "switch", "type", "bridge")
        ip("address", "add", "10.77.0.254/24", "dev", "switch")  # the script's own
        ip("link", "set", "switch", "up")

    def host(self, name):
        return Host(self, name, self.addresses[name])

    def trained(self, size=None):
        """The examples that have gone through the trivial model on any host, or through the one of this size."""
        steps = (self.shared / "steps").read_text().splitlines() if (self.shared / "steps").exists() else []
        return sum(int(step.split()[1]) for step in steps if size is None or step.startswith(f"{size}-"))


@contextmanager
def site_of(*names):
    """The script starts again in namespaces of its own, so nothing that it starts outlives it or reaches a network."""
    if _INSIDE not in os.environ:
        spaces = "--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"
        os.execvpe("unshare", ["unshare", *spaces, sys.executable, *sys.orig_argv[1:]], os.environ | {_INSIDE: "1"})
    folder = Path(tempfile.mkdtemp(prefix="qa-tuner-hosts-", dir="/var/tmp"))
    folder.chmod(0o755)
    say(f"The hosts' files and logs are in {folder}, and stay there if the check fails.")
    os.environ |= {"AWS_EC2_METADATA_DISABLED": "true", "NO_PROXY": "*", "QA_CACHE": str(folder / "cache")}
    yield Site(folder, names)
    logs = (path for pattern in ("*.log", "*.err") for path in folder.rglob(pattern) if path.is_file())
    assert not [path for path in logs if b"via external connectivity" in path.read_bytes()]
    say("Passed.")
    shutil.rmtree(folder, ignore_errors=True)
