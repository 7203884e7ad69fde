import json
import shutil
import threading
import time

import pytest

from qa import UserError
from tests.support import inline
from tests.support.commands import wait_for
from tuner import creation
from tuner.execution.environment import scratch_folder
from tuner.journal import SNAPSHOT, Journal
from tuner.results import status_json
from tuner.storage import lease
from tuner.storage.folder import open_folder
from tuner.tracking.uri import scrub, storable, without_secrets


@pytest.fixture
def search(corpus, tmp_path):
    folder = inline.create(tmp_path / "search", corpus, inline.SEARCH | {"trials": 2})
    inline.run(folder).journal.write_snapshot()
    return folder


def test_the_snapshot_is_only_a_cache(search):
    inline.run(search, trials=3)
    expected = status_json(Journal(search).state, live=False)
    assert len(expected["trials"]) == 3
    search.write("journal/.0009-0000000.json.1234.partial", b"{")
    for snapshot in (b"", b"[1]", b"{}"):
        search.write(SNAPSHOT, snapshot)
        assert status_json(Journal(search).state, live=False) == expected


def test_a_damaged_journal_is_refused_rather_than_begun_again(search):
    search.delete(SNAPSHOT)
    search.write("journal/0001-0000003.json", b'{"kind": "eval')
    with pytest.raises(UserError, match=r"0001-0000003\.json is damaged"):
        Journal(search)
    search.delete("journal/0001-0000003.json")
    with pytest.raises(UserError, match=r"lacks an event before 0001-0000004\.json"):
        Journal(search)


def test_a_newer_format_is_refused_by_name(search):
    search.write("search.json", json.dumps({"format_version": 7}).encode())
    with pytest.raises(UserError, match="format version 7, newer"):
        Journal(search)


@pytest.mark.parametrize("uri", ["s3://key:hunter2@bucket/a", "s3://k:hun/ter2@b", "s3://bucket/a?secret_key=hunter2"])
def test_keys_in_a_uri_are_refused_and_not_repeated(uri):
    with pytest.raises(UserError, match="takes no keys") as refusal:
        open_folder(uri)
    assert "ter2" not in str(refusal.value)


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

    monkeypatch.setattr(creation, "store_corpus", interrupted)
    with pytest.raises(KeyboardInterrupt):
        inline.create(folder.path, corpus)
    creation.unoccupied_folder(folder.path, "")
    folder.delete(creation.UNFINISHED)
    with pytest.raises(UserError, match="not empty"):
        creation.unoccupied_folder(folder.path, "")


@pytest.mark.parametrize("uri", ["https://hunter2@host", "https://host?token=hunter2", "mysql://me:a/#hunter2@host/db"])
def test_secrets_in_a_tracking_uri_are_neither_stored_nor_shown(uri):
    assert storable(uri) is None
    assert "hunter2" not in without_secrets(uri) + scrub(f"request to {uri}/api failed", uri)


def test_scratch_of_a_killed_driver_is_swept_and_a_live_ones_is_not():
    with scratch_folder() as live:
        left = shutil.copytree(live, live.with_name(f"{live.name}x"))
        with scratch_folder():
            assert live.is_dir()
            assert not left.exists()
    assert not live.exists()
