"""What MLflow offers as a search goes on, as folders are moved and copied, and as MLflow itself changes."""

import ast
import math
import os
import re
import shlex
import shutil
import sqlite3
from contextlib import closing
from types import SimpleNamespace

import pytest
import yaml

from qa.config.schema import CorpusConfig
from qa.data.prepare import prepare
from tests.support import inline, learnable
from tests.support.data import ROOT
from tests.support.servers import free_ports, kill_tree, mlflow_server
from tests.support.tracking import assert_mirrored, client_of, offered, runs, shown
from tuner.evidence.decision import decide
from tuner.evidence.findings import Findings
from tuner.storage.folder import open_folder
from tuner.views.report.page import write_report
from tuner.views.tracking.notes import connecting
from tuner.views.tracking.process import MirrorProcess
from tuner.views.tracking.store import latest

NOTE = "mlflow.note.content"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def original(blank_store, tmp_path_factory):
    """A project's folder with a confirmed search, and what its store offers."""
    project = tmp_path_factory.mktemp("project")
    corpus = prepare(learnable.inputs(tmp_path_factory.mktemp("inputs"))[1], "none", CorpusConfig())[0]
    search = inline.create(project / "runs/a", corpus, learnable.SEARCH)
    inline.store_models(search, inline.finish(search))
    inline.store_models(search, state := inline.confirm(search, 2))
    write_report(Findings(search, state))
    return project, shown(shutil.copy(blank_store, project / "mlflow.db"), search.path)


@pytest.fixture
def project(original, tmp_path):
    return shutil.copytree(original[0], tmp_path / "project")


def test_a_longer_search_offers_nothing_of_its_earlier_state(original, project):
    store, search, before = project / "mlflow.db", project / "runs/a", original[1]
    assert before.model == (search / "confirmed/model.json").read_bytes()
    assert before.report == (search / "report.html").read_bytes()
    state = inline.grow(open_folder(search), {"budget": 400})
    unwritten = shown(store, search)  # as on a full disk
    assert (unwritten.run, unwritten.model, unwritten.report) == (before.run, None, None)
    assert b"has gone on" in (project / "mlartifacts" / before.run / "artifacts/report.html").read_bytes()
    inline.store_models(open_folder(search), state)
    after = shown(store, search)
    assert after.model == (search / "best/model.json").read_bytes() != before.model
    assert (before.tags["budget"], after.tags["budget"]) == ("288", "400")
    assert "The budget rises from 288 to 400" in after.tags[NOTE]
    _, children = assert_mirrored(store, search)
    client = client_of(store)
    models = [(each.name, each.tags["answer"]) for each in client.search_logged_models(["1", "2"])]
    assert models == [("model", "current"), ("model", "outdated"), ("confirmed", "outdated")]
    estimates = [client.get_run(run["id"]).data.metrics.get("estimated F1", math.nan) for run in children]
    assert {number for number, each in enumerate(estimates) if not math.isnan(each)} == {
        each.trial.id for each in decide(state).standings.ranked
    }


@pytest.mark.parametrize("change", ["renamed", "copied", "only the store is moved"])
def test_the_store_follows_its_folder(original, project, tmp_path, change):
    """No search is mirrored again, as with `tuner ui` alone."""
    client_of(project / "mlflow.db")
    moved = tmp_path / "it's new"
    if change == "renamed":
        project.rename(moved)
    elif change == "copied":
        shutil.copytree(project, moved)
    else:
        moved.mkdir()
        (project / "mlflow.db").rename(moved / "mlflow.db")
    client = client_of(moved / "mlflow.db")
    shutil.rmtree(project, ignore_errors=True)
    found = offered(client, original[1].run)
    assert found[:5] == original[1][:5]
    models = client.search_logged_models(["1", "2"])
    assert len(models) == 2 and all(each.artifact_location.startswith(f"{moved}/") for each in models)
    for note in (found.tags[NOTE], *(each.tags[NOTE] for each in models)):
        argument = re.search(r"set_tracking_uri(\(.*?\))\n", note, re.DOTALL)[1]
        assert ast.literal_eval(argument) == f"sqlite:///{moved}/mlflow.db"


def test_a_copied_project_goes_on_wider_without_touching_the_original(original, project):
    before = contents(original[0])
    state = inline.grow(search := open_folder(project / "runs/a"), {"space.optimizer.lr": [0.03], "trials": 6})
    inline.store_models(search, state)
    found = shown(project / "mlflow.db", project / "runs/a")
    assert (found.run, found.model) == (original[1].run, (project / "runs/a/best/model.json").read_bytes())
    _, children = assert_mirrored(project / "mlflow.db", project / "runs/a")
    assert [value for run in children for name, _, value in run["metrics"] if name == "lr"][:5] == [0.05] * 5
    assert ("lr", state.results_version, 0.03) in children[state.trials[-1].id]["metrics"]
    assert (found.winner, found.report) == (decide(state).trial.name, None)
    assert contents(original[0]) == before


def test_artifacts_that_were_lost_are_sent_again_with_time_for_a_large_model(original, project, monkeypatch):
    client = type(client_of(project / "mlflow.db"))
    shutil.rmtree(project / "mlartifacts")
    timeout, allowed, upload = "MLFLOW_HTTP_REQUEST_TIMEOUT", [], client.log_model_artifacts
    monkeypatch.setenv(timeout, "20")
    monkeypatch.setattr(
        client, "log_model_artifacts", lambda *args: allowed.append(os.getenv(timeout)) or upload(*args)
    )
    assert shown(project / "mlflow.db", project / "runs/a")[:4] == original[1][:4]
    assert (allowed, os.getenv(timeout)) == (["900", "900"], "20")


def test_the_lines_for_a_server_say_which_address_to_use_elsewhere():
    *hint, line = connecting("http://10.0.0.9:5000").splitlines()
    assert line == "mlflow.set_tracking_uri('http://10.0.0.9:5000')"
    assert "this page's address" in " ".join(each.removeprefix("# ") for each in hint)


def test_the_lines_for_the_compose_files_server_work_inside_its_network_and_outside():
    compose = yaml.safe_load((ROOT / "docker/compose.yaml").read_text())["services"]
    inside = compose["head"]["environment"]
    for environment, address in ((inside, "http://mlflow:5000"), ({}, "http://localhost:5000")):
        chosen = []
        names = {
            "os": SimpleNamespace(getenv=environment.get),
            "mlflow": SimpleNamespace(set_tracking_uri=chosen.append),
        }
        exec(connecting(inside["MLFLOW_TRACKING_URI"]), names)
        assert chosen == [address]
    assert "127.0.0.1:5000:5000" in compose["mlflow"]["ports"]


def test_a_renamed_search_keeps_its_runs(original, project):
    renamed = (project / "runs/a").rename(project / "runs/b")
    found = shown(project / "mlflow.db", renamed)
    assert (found.run, found.model, found.tags["mlflow.runName"]) == (original[1].run, original[1].model, "b")
    assert "runs/b" in found.tags[NOTE] and "runs/a" not in found.tags[NOTE]
    assert_mirrored(project / "mlflow.db", renamed)


def test_no_copy_of_a_search_overwrites_the_runs_of_another(corpus, store, tmp_path):
    first = inline.create(tmp_path / "first", corpus, inline.SEARCH | {"trials": 1})
    inline.finish(first)
    run = shown(store, first.path).run
    backup, fork = (shutil.copytree(first.path, tmp_path / name) for name in ("backup", "fork"))
    inline.grow(open_folder(fork), {"budget": 320})
    forked = shown(store, fork)  # it has all that the original's runs show, and yet they are not its own
    inline.grow(first, {"budget": 400})
    assert shown(store, first.path).run == run
    before = runs(store, first.path)
    shutil.rmtree(first.path)
    restored = shown(store, backup.rename(first.path))
    assert runs(store, first.path) == before
    assert (restored.tags["budget"], forked.tags["budget"]) == ("288", "320")
    assert len({run, forked.run, restored.run}) == 3
    assert (shown(store, first.path).run, shown(store, fork).run) == (restored.run, forked.run)
    assert latest(client_of(store))[0][1].run == run


def test_a_backup_does_not_overwrite_runs_that_the_last_release_logged(corpus, store, tmp_path):
    inline.finish(search := inline.create(tmp_path / "search", corpus, inline.SEARCH | {"trials": 1}))
    backup = shutil.copytree(search.path, tmp_path / "backup")
    inline.grow(search, {"budget": 320})
    run, client = shown(store, search.path).run, client_of(store)
    for each in runs(store, search.path):
        for tag in [name for name in each["tags"] if name.startswith("mlflow.tuner.")]:
            client.delete_tag(each["id"], tag)
        client.set_tag(each["id"], "search_id", each["tags"]["mlflow.tuner.search"])
    assert shown(store, backup).run != run == shown(store, search.path).run
    assert_mirrored(store, search.path)


def test_an_older_mlflows_store_is_upgraded_whole_or_not_at_all(original, project, monkeypatch):
    store = project / "mlflow.db"
    client_of(store).set_tag(original[1].run, "mine", "kept")
    from alembic import command
    from mlflow.store.db import utils

    command.downgrade(utils._get_alembic_config(f"sqlite:///{store}"), "-2")
    monkeypatch.setattr(utils, "_all_tables_exist", lambda engine: True)  # MLflow upgrades only if it lacks a table
    store.chmod(0o600)
    before = contents(project)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(utils, "_upgrade_db", lambda engine, upgrade=utils._upgrade_db: upgrade(engine) or 1 / 0)
        client_of(store)
    assert contents(project) == before
    found = shown(store, project / "runs/a")
    assert (found.run, found.model, found.tags["mine"]) == (original[1].run, original[1].model, "kept")
    [kept] = project.glob("*mlflow.db?*")
    assert kept.stat().st_mode == store.stat().st_mode
    with closing(sqlite3.connect(kept)) as database:
        assert database.execute("SELECT * FROM alembic_version").fetchall() == [(kept.suffix[1:],)]
    assert len(runs(kept, project / "runs/a")) == len(runs(store, project / "runs/a"))


@pytest.mark.slow
def test_the_remedy_for_a_server_that_was_down_fills_that_server(corpus, shell, blank_store, tmp_path):
    inline.finish(search := inline.create(tmp_path / "my search", corpus, inline.SEARCH | {"trials": 1}))
    store, [port] = shutil.copy(blank_store, tmp_path / "server.db"), free_ports(1)
    with MirrorProcess(f"http://bob:hunter2@127.0.0.1:{port}") as mirror:
        cause, remedy = mirror.finish(search, 180)
    server = mlflow_server(shell, store, port)
    result = shell.run(*shlex.split(remedy)[1:])
    kill_tree(server.pid)
    parent, _ = assert_mirrored(store, search.path)
    assert "[Report]" in parent["tags"][NOTE]  # the search had none that was current, so `ui` wrote one
    assert not (shell.folder / "mlflow.db").exists()
    assert "No server answers" in cause and "hunter2" not in cause + remedy + result.out + result.err
