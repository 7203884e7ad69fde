import errno
import os

import pytest

from qa.system import console
from qa.system.files import cache_dir, replacing, write_atomically


def no_room(*arguments):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def test_a_full_disk_is_named_with_a_remedy(qa_command, dataset, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "fsync", no_room)
    result = qa_command("convert", dataset / "dev.json", "--output", tmp_path / "out.json")
    assert result.code == 1 and f"no space left in {tmp_path}. Free some" in result.err
    assert not list(tmp_path.iterdir())
    with pytest.raises(OSError) as raised:
        write_atomically(cache_dir() / "file", b"")
    assert "QA_CACHE" in console.explained(raised.value)


def test_a_folder_is_replaced_only_by_a_whole_one(tmp_path):
    for name in ("model.json", "notes.txt"):
        (tmp_path / name).write_text("old")
    with pytest.raises(OSError) as raised, replacing(tmp_path) as folder:
        (folder / "model.json").write_text("new")
        no_room()
    assert f"in {tmp_path}." in console.explained(raised.value)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old", "old"]
    with replacing(tmp_path) as folder:
        (folder / "model.json").write_text("new")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"model.json": "new", "notes.txt": "old"}
