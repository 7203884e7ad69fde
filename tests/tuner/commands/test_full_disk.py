"""A full disk loses nothing, is named with its remedy, and can be cured."""

import errno
import os
import shutil
from itertools import count

import pytest

import qa
import tuner
from tests.support import inline, learnable, rayless
from tests.support.commands import call
from tests.tuner.commands.test_present_answer import GRID
from tuner import cli
from tuner.commands.driver import Driver
from tuner.history.journal import Journal
from tuner.storage.folder import open_folder
from tuner.views.results import current_report

FULL = OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


@pytest.fixture(autouse=True)
def without_ray(monkeypatch, tmp_path):
    rayless.replace_ray(monkeypatch, tmp_path)
    monkeypatch.setattr("tuner.storage.lease.time.sleep", lambda seconds: None)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def searched(tmp_path):
    data = learnable.inputs(tmp_path / "inputs")[1]
    tuner.run_search(GRID, profile="cpu", data=data, vectors="none", output=tmp_path / "searched")
    return tmp_path / "searched"


def results(folder):
    """Each report, and each model's weights if the model opens."""
    models = [path.parent for path in folder.rglob("model.json") if ".partial" not in str(path)]
    for model in models:
        qa.load_model(model, allow_import=["tests.support.models"])
    files = [*(model / "weights.safetensors" for model in models), *folder.rglob("report.html")]
    return {file.read_bytes() for file in files}


def fail_write(patch, number):
    """Every file is synced once, so this counts the writes. The list gets an entry if that one is reached."""
    writes, failed = count(), []

    def sync(descriptor):
        if "lease" not in os.readlink(f"/proc/self/fd/{descriptor}") and next(writes) == number:  # noqa: PTH115
            failed.append(number)
            raise FULL

    patch.setattr("qa.system.files.os.fsync", sync)
    return failed


def test_whichever_write_of_an_ending_fails_every_model_and_report_is_still_whole(searched, tmp_path, monkeypatch):
    """The search is first trained longer and confirmed with no ending at all, so that one has the most to replace."""
    tuner.confirm_search(searched, seeds=2)
    inline.grow(open_folder(searched), {"budget": 192})
    inline.confirm(open_folder(searched), 2)
    before, conclude = results(searched), Driver._conclude
    assert len(before) == 3
    for number in count():
        folder, failed = shutil.copytree(searched, tmp_path / str(number)), []
        with monkeypatch.context() as patch:

            def failing(*arguments, patch=patch, number=number):
                nonlocal failed
                failed = fail_write(patch, number)
                conclude(*arguments)

            patch.setattr(Driver, "_conclude", failing)
            try:
                result, problem = tuner.resume_search(folder), None
            except tuner.SearchError as error:
                result, problem = None, str(error)
        assert all((folder / name).is_file() for name in ("best/model.json", "confirmed/model.json", "report.html"))
        assert len(results(folder)) == 3
        opened = open_folder(folder)
        assert (current_report(opened, Journal(opened).state) is None) == bool(problem)
        if problem:
            assert f"{folder} cannot be written: No space left" in problem
            assert f"`python -m tuner clean {folder}`" in problem
            assert (searched / "report.html").read_bytes() == (folder / "report.html").read_bytes()
        if not failed:
            break
    assert number > 30
    assert result.confirmed and not before & results(folder)


def test_a_resume_that_cannot_set_the_results_aside_changes_nothing(searched, monkeypatch, capsys):
    before, events = results(searched), sorted((searched / "journal").iterdir())
    with monkeypatch.context() as patch:
        fail_write(patch, 2)
        refused = call(cli.main, ["resume", searched, "--set", "budget=192"], capsys)
    assert (refused.code, "No space left" in refused.err) == (1, True)
    assert (results(searched), sorted((searched / "journal").iterdir())) == (before, events)


@pytest.mark.parametrize("schedule", ["late_decay", "linear"], ids=["with spare checkpoints", "with none"])
def test_clean_frees_a_disk_on_which_not_a_byte_can_be_written(tmp_path, monkeypatch, capsys, schedule):
    folder, data = tmp_path / "search", learnable.inputs(tmp_path / "inputs")[1]
    tuner.run_search(GRID | {"optimizer.schedule": schedule}, profile="cpu", data=data, vectors="none", output=folder)

    def used():
        return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())

    def sync(descriptor):
        if used() > capacity:
            raise FULL

    weights = (folder / "best/weights.safetensors").read_bytes()
    shutil.rmtree(folder / "best")
    capacity = used()
    with monkeypatch.context() as patch:
        patch.setattr("qa.system.files.os.fsync", sync)
        assert call(cli.main, ["clean", folder], capsys).code == 0
    assert not any((folder / "checkpoints").iterdir())
    tuner.resume_search(folder)
    assert (folder / "best/weights.safetensors").read_bytes() == weights
