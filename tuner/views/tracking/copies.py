"""Which runs are a folder's own. The copies of a search share its id, and none may overwrite the runs of another."""

import itertools
from collections import defaultdict
from pathlib import Path

from mlflow import MlflowClient
from mlflow.entities import Run, ViewType

from qa.system.errors import UserError
from tuner.history.journal import Journal
from tuner.history.record import SearchRecord
from tuner.storage.folder import Folder, LocalFolder
from tuner.views.tracking.board import SEARCH_TAG
from tuner.views.tracking.contents import milliseconds
from tuner.views.tracking_uri import sqlite_file

TRIAL_TAG, PARENT = "trial", ""
FOLDER_TAG, EVENT_TAG = "folder", "last_event"  # of the parent run: what it mirrors, and up to which event's time


def place_of(client: MlflowClient, folder: Folder) -> str:
    """Relative to the store's folder if it lies within, since they are then moved and copied together."""
    file = sqlite_file(client.tracking_uri)
    return folder.uri.removeprefix(f"{file.resolve().parent}/") if file else folder.uri


def label_of(place: str) -> str:
    return place.partition("?")[0].rstrip("/").rpartition("/")[2]


def own_runs(client: MlflowClient, experiment: str, journal: Journal) -> tuple[str, dict[str, Run]]:
    """The folder's value of `SEARCH_TAG`, which is ID or, for a copy, ID-2, ID-3 and so on; and its runs by trial.

    Runs are a folder's own if its journal has all that they show, and they were logged from it, or from a place that
    the search has left.
    """
    search, place = journal.state.record.id, place_of(client, journal.folder)
    copies: dict[str, dict[str, Run]] = defaultdict(dict)
    page = None
    while page is None or page.token:
        query, token = f"tags.{SEARCH_TAG} LIKE '{search}%'", page.token if page else None
        page = client.search_runs([experiment], query, ViewType.ALL, page_token=token)
        for run in page:
            copies[run.data.tags[SEARCH_TAG]][run.data.tags.get(TRIAL_TAG, PARENT)] = run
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
