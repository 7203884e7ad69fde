"""What an MLflow store holds, read from its tables, so that a client's own tidying hides nothing."""

import sqlite3
from contextlib import closing

from tests.support.commands import status
from tuner.history.journal import Journal
from tuner.storage.folder import open_folder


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
    listed = sorted(
        (run for phase in ("trials", "race", "confirmation") for run in status(folder)[phase]),
        key=lambda trial: trial["id"],
    )
    for run, trial, reported in zip(children, state.all_trials, listed, strict=True):
        assert (run["tags"]["mlflow.parentRunId"], run["tags"]["outcome"]) == (parent["id"], reported["outcome"])
        assert run["params"].items() >= {(name, str(value)) for name, value in reported["config"].items()}
        for name in ("dev/f1", "dev/em", "speed/train_examples_per_s"):
            expected = [(name, result.examples, result.metrics[name]) for result in trial.results.values()]
            assert [point for point in run["metrics"] if point[0] == name] == expected
    return parent, children
