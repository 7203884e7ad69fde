"""Opening the tracking store and a search's experiment in it, safely beside other searches."""

import itertools
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import mlflow.db
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException
from mlflow.store.db.utils import _get_latest_schema_revision

from qa.system.files import staged
from tuner.views.tracking import board, notes
from tuner.views.tracking_uri import sqlite_file

ARTIFACTS = "mlartifacts"
_LOCK_SECONDS = 300
_LOCATIONS = {  # the columns in which MLflow keeps absolute paths
    "runs": "artifact_uri",
    "logged_models": "artifact_location",
    "model_versions": "storage_location",
    "experiments": "artifact_location",
}


def open_store(uri: str) -> MlflowClient:
    if file := sqlite_file(uri):
        with closing(sqlite3.connect(file, _LOCK_SECONDS)) as database:
            _upgrade(database, file)
            _follow_move(database, file)
    return MlflowClient(uri)


def _revision(database: sqlite3.Connection) -> str | None:
    has_tables = database.execute("SELECT 1 FROM sqlite_master WHERE name = 'alembic_version'").fetchone()
    return database.execute("SELECT max(version_num) FROM alembic_version").fetchone()[0] if has_tables else None


def _upgrade(database: sqlite3.Connection, file: Path) -> None:
    """Give a new or an older store this MLflow's tables. An older one is kept too, under its revision's name.

    MLflow's migrations take seconds and cannot be undone. So they run on a copy, which comes back in one transaction.
    """
    latest = _get_latest_schema_revision()
    if _revision(database) == latest:
        return
    database.executescript("BEGIN EXCLUSIVE; PRAGMA locking_mode = EXCLUSIVE; COMMIT")  # until it is closed
    if (revision := _revision(database)) == latest:  # another search was first
        return
    draft = file.with_name(f".{file.name}.partial")
    try:
        with closing(_copy(database, file, draft)) as upgraded:
            mlflow.db.upgrade.main([f"sqlite:///{draft}"], standalone_mode=False)
            if revision:
                _copy(database, file, file.with_name(f"{file.name}.{revision}")).close()
            upgraded.backup(database)
    finally:
        draft.unlink(missing_ok=True)


def _copy(database: sqlite3.Connection, file: Path, target: Path) -> sqlite3.Connection:
    target.touch(file.stat().st_mode)
    database.backup(copy := sqlite3.connect(target))
    return copy


def _follow_move(database: sqlite3.Connection, file: Path) -> None:
    """Once the store's folder is renamed or copied, point our experiments at the artifacts that are beside it now."""
    here = file.resolve().with_name(ARTIFACTS)
    ours = """SELECT DISTINCT artifact_location FROM experiments JOIN experiment_tags USING (experiment_id)
        WHERE key LIKE ? AND artifact_location LIKE ? AND artifact_location != ?"""
    for [old] in database.execute(ours, [f"{board.TAG_PREFIX}board%", f"/%{ARTIFACTS}", str(here)]).fetchall():
        with database:
            for table, column in _LOCATIONS.items():
                within = f"SELECT DISTINCT {column} FROM {table} WHERE instr({column} || '/', ?) = 1"
                for [place] in database.execute(within, [f"{old}/"]).fetchall():
                    moved = here / Path(place).relative_to(old)
                    if place != old and Path(place).is_dir() and not moved.exists():  # it was left behind
                        with staged(moved) as copy:
                            shutil.copytree(place, copy).rename(moved)
                    database.execute(f"UPDATE {table} SET {column} = ? WHERE {column} = ?", [str(moved), place])
            lines = [notes.connecting(f"sqlite:///{Path(each).with_name(file.name)}") for each in (old, here)]
            for table, column in {"tags": "value", "logged_model_tags": "tag_value"}.items():
                database.execute(f"UPDATE {table} SET {column} = replace({column}, ?, ?)", lines)


def experiment_for(client: MlflowClient, name: str) -> str:
    """The id of the experiment with this name. A deleted one still owns its name, so the next gets a number."""
    file = sqlite_file(client.tracking_uri)
    location = str(file.resolve().with_name(ARTIFACTS)) if file else None
    title, numbers = name, itertools.count(2)
    while True:
        experiment = client.get_experiment_by_name(title)
        if experiment is None:
            try:
                return client.create_experiment(title, location)
            except MlflowException:
                if client.get_experiment_by_name(title) is None:  # or else another search has just created it
                    raise
        elif experiment.lifecycle_stage == "active":
            return str(experiment.experiment_id)
        else:
            title = f"{name} ({next(numbers)})"


def latest(client: MlflowClient) -> list[tuple[str, board.Pages]]:
    """The title and the pages of the store's latest search, if it has any."""
    found = [each for one in client.search_experiments() for each in board.searches(one.experiment_id, one.tags)[:1]]
    found.sort(key=lambda each: each[1].view_key)
    return [(f"The latest search, {label}", pages) for label, pages in found[-1:]]
