"""One driver at a time. The holder renews `lease.json`; attempts read it to learn when to stop."""

import math
import os
import socket
import threading
import time
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Self

import psutil
from pydantic import BaseModel, ValidationError

from qa.system.errors import UserError
from tuner.storage.folder import Folder, LocalFolder

LEASE = "lease.json"
RENEW_SECONDS = 2.0
EXPIRY_SECONDS = 30.0
MISSES = 5
READS = 3


class Claim(BaseModel):
    token: str
    host: str
    place: str  # a copy of a live search's folder is not itself live
    pid: int
    process_began: float
    renewed: float
    stopping: bool = False

    def is_alive_here(self, folder: Folder) -> bool:
        try:
            process = psutil.Process(self.pid)
            same = abs(process.create_time() - self.process_began) < 2 and process.status() != psutil.STATUS_ZOMBIE
        except psutil.Error:
            return False
        return same and self.place == _place(folder)


# What stands for a claim that cannot be read. It is watched as another host's is, since a live holder writes it again.
UNREADABLE = Claim(token="", host="", place="", pid=0, process_began=0, renewed=math.inf)


def _host() -> str:
    """Containers may share a name and not their process ids."""
    namespace = Path("/proc/self/ns/pid")
    return socket.gethostname() + (f" {namespace.readlink()}" if namespace.is_symlink() else "")


def _place(folder: Folder) -> str:
    return str(folder.path.stat().st_ino) if isinstance(folder, LocalFolder) and folder.path.exists() else ""


def read_claim(folder: Folder) -> Claim | None:
    """None only if there is no claim.

    Arrow asks a bucket for a file's length and then for so many bytes, so a renewal in between cuts the claim short.
    NFS remembers that a file was missing, until its folder is listed.
    """
    for _ in range(READS):
        data = folder.read(LEASE)
        if data is None and LEASE not in folder.list():
            return None
        with suppress(ValidationError):
            return Claim.model_validate_json(data or "")
    return UNREADABLE


def _is_renewed(folder: Folder, claim: Claim, seconds: float) -> bool:
    """Watches the claim for so long, and for at least two renewals."""
    deadline = time.monotonic() + max(seconds, 2.5 * RENEW_SECONDS)
    while time.monotonic() < deadline:
        time.sleep(RENEW_SECONDS / 4)
        if read_claim(folder) not in (None, claim):
            return True
    return False


def is_live(folder: Folder) -> bool:
    if (claim := read_claim(folder)) is None:
        return False
    if claim is UNREADABLE:
        return _is_renewed(folder, claim, 0)
    return claim.is_alive_here(folder) if claim.host == _host() else time.time() - claim.renewed < EXPIRY_SECONDS


class Watch:
    """One claim, as its holder or an attempt sees it. A file being replaced may be unreadable for a moment."""

    def __init__(self, folder: Folder, token: str) -> None:
        self.folder, self.token = folder, token
        self._misses = 0

    def is_gone(self, claim: Claim | None) -> bool:
        if claim is None or claim is UNREADABLE:
            self._misses += 1
            return self._misses >= MISSES
        self._misses = 0
        return claim.token != self.token

    def may_go_on(self) -> bool:
        claim = None
        try:
            claim = read_claim(self.folder)
        except OSError:
            if self._misses + 1 >= MISSES:
                raise
        return not self.is_gone(claim) and not (claim and claim.stopping)


def refuse_if_held(folder: Folder) -> Claim | None:
    """Returns the dead claim, if there is one.

    Another host's claim is watched until it is renewed or expires, so that skewed clocks cannot steal a search.
    """
    if (claim := read_claim(folder)) is None:
        return None
    if claim.host == _host():
        held = claim.is_alive_here(folder)
    else:
        held = _is_renewed(folder, claim, min(EXPIRY_SECONDS, claim.renewed + EXPIRY_SECONDS - time.time()))
    if held:
        raise _taken(folder, claim)
    return claim


def _taken(folder: Folder, claim: Claim | None) -> UserError:
    holder = f" (process {claim.pid} on {claim.host.partition(' ')[0]})" if claim and claim.host else ""
    return UserError(f"{folder} is being run by another driver{holder}. Stop that one first.")


class Lease:
    """`expected` is the dead claim that was there when the folder was found free, if any."""

    def __init__(self, folder: Folder, expected: Claim | None) -> None:
        self.folder, self._expected = folder, expected
        self.token = uuid.uuid4().hex
        self.lost = False
        self._stopping = False
        self._wake, self._released = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._renew, daemon=True)

    def __enter__(self) -> Self:
        if read_claim(self.folder) not in (None, self._expected):
            refuse_if_held(self.folder)
        self._write()
        time.sleep(0.2 if isinstance(self.folder, LocalFolder) else 1.0)  # of two drivers that raced, the later wins
        claim = read_claim(self.folder)
        if claim is None or claim.token != self.token:
            raise _taken(self.folder, claim)
        self._write()
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._released.set()
        self._wake.set()
        self._thread.join(5)
        if not self.lost:
            with suppress(OSError):
                self.folder.delete(LEASE)

    def ask_to_stop(self) -> None:
        self._stopping = True
        self._wake.set()

    def _write(self) -> None:
        claim = Claim(
            token=self.token,
            host=_host(),
            place=_place(self.folder),
            pid=os.getpid(),
            process_began=psutil.Process().create_time(),
            renewed=time.time(),
            stopping=self._stopping,
        )
        self.folder.write(LEASE, claim.model_dump_json().encode())

    def _renew(self) -> None:
        watch = Watch(self.folder, self.token)
        while not self.lost:
            self._wake.wait(RENEW_SECONDS)
            self._wake.clear()
            if self._released.is_set():
                return
            with suppress(OSError):  # if the storage is gone for good, the journal will say so
                claim = read_claim(self.folder)
                self.lost = watch.is_gone(claim)
                if claim and not self.lost:
                    self._write()
