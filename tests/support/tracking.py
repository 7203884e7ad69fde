"""What an MLflow store holds, read from its tables, so that a client's own tidying hides nothing."""

import os
import re
import sqlite3
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple
from unittest.mock import patch

from tests.support.commands import status
from tuner.history.journal import Journal
from tuner.storage.folder import open_folder
from tuner.views.tracking_uri import QUIET


class Shown(NamedTuple):
    """What a search's run offers. `model` is the manifest of the model that its lines load."""

    run: str
    winner: str
    verdict: str
    model: bytes | None
    report: bytes | None
    tags: dict
    metrics: dict


def client_of(store):
    """As a new process would open it: MLflow remembers connections and paths, and tests move files."""
    with patch.dict(os.environ, QUIET):
        from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore
        from mlflow.tracking._tracking_service import utils

        from tuner.views.tracking.store import open_store

        while SqlAlchemyStore._engine_map:
            SqlAlchemyStore._engine_map.popitem()[1].dispose()
        utils._artifact_repos_cache.clear()
        return open_store(f"sqlite:///{store}")


def shown(store, folder, live=False):
    """Mirrors the folder into a SQLite store, in this process."""
    client = client_of(store)
    from tuner.views.tracking.mirror import Mirror

    mirror = Mirror(client, Journal(open_folder(folder)))
    mirror.sync(live)
    return offered(client, mirror.pages.run)


def offered(client, run_id):
    from mlflow.artifacts import download_artifacts

    def read(name):
        with TemporaryDirectory() as into, patch.dict(os.environ, MLFLOW_TRACKING_URI=client.tracking_uri):
            uri = f"runs:/{run_id}/{name}"
            return Path(download_artifacts(uri, dst_path=into)).read_bytes()

    data = client.get_run(run_id).data
    note = data.tags["mlflow.note.content"]
    name = re.search(r"runs:/\w+/(\w+)", note.replace("'\n    '", ""))
    model, report = (
        name and read(f"{name[1]}/data/best/model.json"),
        read("report.html") if "[Report]" in note else None,
    )
    return Shown(run_id, data.tags["winner"], data.tags["verdict"], model, report, data.tags, data.metrics)


def runs(store, folder):
    search = Journal(open_folder(folder)).state.record.id
    with closing(sqlite3.connect(store)) as database:

        def rows(query, key):
            return database.execute(query, [key]).fetchall()

        return [
            {
                "id": key,
                "status": state,
                "name": name,
                "tags": dict(rows("SELECT key, value FROM tags WHERE run_uuid = ?", key)),
                "params": dict(rows("SELECT key, value FROM params WHERE run_uuid = ?", key)),
                "metrics": rows("SELECT key, step, value FROM metrics WHERE run_uuid = ? ORDER BY step", key),
            }
            for key, state, name in rows(
                "SELECT run_uuid, status, name FROM runs JOIN tags USING (run_uuid) WHERE value = ?", search
            )
        ]


def assert_mirrored(store, folder):
    """One parent; one child for each trial, with each step once; none left running."""
    found, state = runs(store, folder), Journal(open_folder(folder)).state
    [parent] = [run for run in found if "trial" not in run["tags"]]
    children = sorted((run for run in found if run is not parent), key=lambda run: int(run["tags"]["trial"]))
    assert not {run["status"] for run in found} & {"RUNNING", "SCHEDULED"}
    shown, phases = status(folder), ("tuning", "trials", "readings", "race", "confirmation")
    listed = sorted((run for phase in phases for run in shown[phase]), key=lambda trial: trial["id"])
    for run, trial, reported in zip(children, state.all_trials, listed, strict=True):
        assert (run["tags"]["mlflow.parentRunId"], run["tags"]["outcome"]) == (parent["id"], reported["outcome"])
        assert (run["tags"]["budget"], run["params"].get("budget")) == (str(trial.config.budget), None)
        assert run["params"].items() >= {(name, str(value)) for name, value in reported["config"].items()}
        for name in ("dev/f1", "dev/em", "speed/train_examples_per_s"):
            expected = [(name, result.examples, result.metrics[name]) for result in trial.results.values()]
            assert [point for point in run["metrics"] if point[0] == name] == expected
    return parent, children
