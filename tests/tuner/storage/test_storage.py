import os
import shutil
import signal
import threading
import time
from types import SimpleNamespace

import pytest
from pyarrow import fs

from qa import UserError
from tests.support import inline
from tests.support.commands import wait_for
from tuner.commands import new_folder
from tuner.history.journal import Journal
from tuner.storage import lease
from tuner.storage.folder import open_folder


@pytest.mark.parametrize(
    "uri",
    [
        "s3://key:hunter2@bucket/a",
        "s3://k:hun/ter2@b",
        "s3://k:[hunter2]@b",
        "s3://bucket/a?secret_key=hunter2",
        "s3://bucket/a?endpoint_override=bob:hunter2@127.0.0.1:1",
        "s3://bucket/a?endpoint_override=http%3A%2F%2Fbob%3Ahunter2%40127.0.0.1%3A1",
        "s3://bucket/a?endpoint_override=bob:hunter2%40127.0.0.1:1&endpoint_override=127.0.0.1:1",
    ],
)
def test_keys_in_a_uri_are_refused_and_not_repeated(uri):
    with pytest.raises(UserError, match="takes no keys") as refusal:
        open_folder(uri)
    assert "ter2" not in str(refusal.value)


def test_a_password_in_the_endpoints_variable_is_refused_and_not_repeated(monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", "http://bob:hunter2@127.0.0.1:1")
    with pytest.raises(UserError, match="takes no password") as refusal:
        open_folder("s3://bucket/a").list()
    assert "hunter2" not in str(refusal.value)


def test_a_stop_signal_waits_for_a_write_to_a_bucket(tmp_path):
    """Arrow's streams to a disk, like those to a bucket, leave an empty file if they are dropped unwritten."""

    def opened_and_signalled(path, compression):
        stream = fs.LocalFileSystem().open_output_stream(str(tmp_path / "record"))
        os.kill(os.getpid(), signal.SIGUSR1)
        time.sleep(0.1)
        return stream

    bucket = open_folder("s3://bucket/a")
    bucket._files = SimpleNamespace(open_output_stream=opened_and_signalled)
    before = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            bucket.write("record", b"whole")
    finally:
        signal.signal(signal.SIGUSR1, before)
    assert wait_for((tmp_path / "record").read_bytes, seconds=10) == b"whole"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(lease, "RENEW_SECONDS", 0.2)
    monkeypatch.setattr(lease, "EXPIRY_SECONDS", 1.5)
    return open_folder(tmp_path / "search")


def test_a_live_claim_is_respected_from_this_host_and_from_another(folder, tmp_path, monkeypatch):
    with lease.Lease(folder, None):
        assert lease.is_live(folder)
        with pytest.raises(UserError, match="another driver"), lease.Lease(folder, None):
            pass
        (tmp_path / "copy").mkdir()
        shutil.copy(folder.path / lease.LEASE, tmp_path / "copy")
        assert not lease.is_live(open_folder(tmp_path / "copy"))
        monkeypatch.setattr(lease, "_host", lambda: threading.current_thread().name)
        wait_for(lambda: lease.read_claim(folder).host.startswith("Thread"))
        with pytest.raises(UserError, match="another driver"):
            lease.refuse_if_held(folder)
    assert lease.refuse_if_held(folder) is None


@pytest.mark.parametrize(
    "dead", [{"host": "elsewhere"}, {"host": "elsewhere", "renewed": 1e12}, {"process_began": 1.0}]
)
def test_a_dead_claim_expires_whichever_host_made_it(folder, dead):
    with lease.Lease(folder, None):
        claim = lease.read_claim(folder).model_copy(update={"renewed": time.time()} | dead)
    folder.write(lease.LEASE, claim.model_dump_json().encode())
    with lease.Lease(folder, lease.refuse_if_held(folder)) as taken:
        assert lease.Watch(folder, taken.token).may_go_on()
        assert not lease.Watch(folder, claim.token).may_go_on()


@pytest.mark.parametrize("misread", [lambda data: data[:-1], lambda data: None], ids=["cut short", "thought missing"])
def test_a_claim_that_was_misread_is_read_again(folder, monkeypatch, misread):
    reader = open_folder(folder.path)

    def misread_once(name):
        monkeypatch.setattr(reader, "read", folder.read)
        return misread(folder.read(name))

    with lease.Lease(folder, None) as held:
        monkeypatch.setattr(reader, "read", misread_once)
        assert lease.read_claim(reader).token == held.token


def test_a_damaged_claim_is_held_while_its_driver_lives_and_expires_afterwards(folder, monkeypatch):
    with monkeypatch.context() as patient, lease.Lease(folder, None) as held:
        patient.setattr(lease, "EXPIRY_SECONDS", 60)
        folder.write(lease.LEASE, b"")
        with pytest.raises(UserError, match="another driver"):
            lease.refuse_if_held(folder)
        assert lease.Watch(folder, held.token).may_go_on()
    folder.write(lease.LEASE, b"")
    assert lease.Watch(folder, held.token).may_go_on()
    assert not lease.is_live(folder)
    monkeypatch.setattr(lease, "EXPIRY_SECONDS", 0.5)
    with lease.Lease(folder, lease.refuse_if_held(folder)) as taken:
        assert lease.read_claim(folder).token == taken.token


def test_a_driver_that_has_lost_its_claim_writes_no_more(corpus, folder):
    inline.create(folder.path, corpus)
    with inline.dispatcher_for(folder) as dispatcher:
        other = lease.read_claim(folder).model_copy(update={"token": "other"})
        wait_for(lambda: folder.write(lease.LEASE, other.model_dump_json().encode()) or dispatcher.lease.lost)
        with pytest.raises(OSError, match="another driver"):
            dispatcher.next_job()
        assert dispatcher.must_halt
    assert lease.read_claim(folder) == other
    assert Journal(folder).state.trials == []


def test_an_attempt_rides_out_a_few_failed_reads_of_the_lease(folder, monkeypatch):
    def stale(name):
        raise OSError("Stale file handle")

    watch = lease.Watch(folder, "token")
    monkeypatch.setattr(folder, "read", stale)
    assert [watch.may_go_on() for _ in range(4)] == [True] * 4
    with pytest.raises(OSError, match="Stale"):
        watch.may_go_on()


def test_a_folder_whose_search_never_began_can_be_used_again(corpus, folder, monkeypatch):
    def interrupted(folder, corpus):
        folder.write("corpus/vectors.npy", b"")
        raise KeyboardInterrupt

    monkeypatch.setattr(new_folder, "store_corpus", interrupted)
    with pytest.raises(KeyboardInterrupt):
        inline.create(folder.path, corpus)
    new_folder.unoccupied_folder(folder.path, "")
    folder.delete(new_folder.UNFINISHED)
    with pytest.raises(UserError, match="not empty"):
        new_folder.unoccupied_folder(folder.path, "")
