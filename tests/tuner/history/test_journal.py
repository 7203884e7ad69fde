"""The journal and its snapshot."""

import json

import pytest

from qa import UserError
from tests.support import inline
from tuner.evidence.findings import Findings
from tuner.history.journal import SNAPSHOT, Journal
from tuner.views.results import status_json


@pytest.fixture
def search(corpus, tmp_path):
    folder = inline.create(tmp_path / "search", corpus, inline.SEARCH | {"trials": 2})
    inline.run(folder).journal.write_snapshot()
    return folder


def test_the_snapshot_is_only_a_cache(search):
    inline.run(search, trials=3)
    expected = status_json(Findings(search, Journal(search).state))
    assert len(expected["trials"]) == 3
    search.write("journal/.0009-0000000.json.1234.partial", b"{")
    for snapshot in (b"", b"[1]", b"{}"):
        search.write(SNAPSHOT, snapshot)
        assert status_json(Findings(search, Journal(search).state)) == expected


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
