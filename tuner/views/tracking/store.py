"""Opening the tracking store, and finding a search's experiment and runs in it, safely beside other searches."""

import itertools
import shutil
import sqlite3
from collections import defaultdict
from contextlib import closing
from pathlib import Path

import mlflow.db
from mlflow import MlflowClient
from mlflow.entities import Run, ViewType
from mlflow.exceptions import MlflowException
from mlflow.store.db.utils import _get_latest_schema_revision

from qa.system.errors import UserError
from qa.system.files import staged
from tuner.history.journal import Journal
from tuner.history.record import SearchRecord
from tuner.storage.folder import Folder, LocalFolder
from tuner.views.tracking import board, notes
from tuner.views.tracking.contents import HIDDEN, milliseconds
from tuner.views.tracking_uri import sqlite_file

ARTIFACTS = "mlartifacts"
_LOCK_SECONDS = 300
_LOCATIONS = {  # the columns in which MLflow keeps absolute paths
    "runs": "artifact_uri",
    "logged_models": "artifact_location",
    "model_versions": "storage_location",
    "experiments": "artifact_location",
}
SEARCH_TAG, TRIAL_TAG, PARENT = f"{HIDDEN}search", "trial", ""
FOLDER_TAG, EVENT_TAG = f"{HIDDEN}folder", f"{HIDDEN}last_event"  # what the parent mirrors, and up to which time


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


def place_of(client: MlflowClient, folder: Folder) -> str:
    """Relative to the store's folder if it lies within, since they are then moved and copied together."""
    file = sqlite_file(client.tracking_uri)
    return folder.uri.removeprefix(f"{file.resolve().parent}/") if file else folder.uri


def label_of(place: str) -> str:
    return place.partition("?")[0].rstrip("/").rpartition("/")[2]


def own_runs(client: MlflowClient, experiment: str, journal: Journal) -> tuple[str, dict[str, Run]]:
    """The folder's value of `SEARCH_TAG`, which is ID or, for a copy, ID-2, ID-3 and so on; and its runs by trial.

    The copies of a search share its id, and none may overwrite the runs of another. Runs are a folder's own if its
    journal has all that they show, and they were logged from it, or from a place that the search has left.
    """
    search, place = journal.state.record.id, place_of(client, journal.folder)
    copies: dict[str, dict[str, Run]] = defaultdict(dict)
    for tag in (SEARCH_TAG, "search_id"):  # the second is on the runs of earlier releases
        query, page = f"tags.`{tag}` LIKE '{search}%'", None
        while page is None or page.token:
            page = client.search_runs([experiment], query, ViewType.ALL, page_token=page.token if page else None)
            for run in page:
                copies[run.data.tags[tag]][run.data.tags.get(TRIAL_TAG, PARENT)] = run
    journal.refresh()  # a live search's own mirror may have been ahead of it
    times, fitting = set(map(milliseconds, journal.state.times)), []
    for name, runs in copies.items():
        if parent := runs.get(PARENT):
            last = int(parent.data.tags.get(EVENT_TAG) or parent.info.end_time or parent.info.start_time)
            source = parent.data.tags.get(FOLDER_TAG, place)
            if last in times and (source == place or not _holds(client, source, search)):
                fitting.append((source == place, last, name))
    unused = (name for number in itertools.count(2) if (name := f"{search}-{number}") not in copies)
    name = max(fitting)[-1] if fitting else next(unused) if search in copies else search
    return name, copies[name]


def _holds(client: MlflowClient, place: str, search: str) -> bool:
    """A bucket is never asked: whoever named it in the store would be sent this user's credentials."""
    file = sqlite_file(client.tracking_uri)
    try:
        return SearchRecord.read(LocalFolder(str(Path(file.parent if file else "/", place)))).id == search
    except (UserError, OSError):
        return False
