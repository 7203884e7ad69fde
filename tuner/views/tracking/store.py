"""Opening the tracking store and a search's experiment in it, safely beside other searches."""

import itertools
import os
import uuid
from contextlib import suppress
from pathlib import Path

from mlflow import MlflowClient
from mlflow.exceptions import MlflowException

from tuner.views.tracking_uri import sqlite_file

ARTIFACTS = "mlartifacts"


def open_store(uri: str) -> MlflowClient:
    file = sqlite_file(uri)
    if file and not file.exists():
        # Creating the tables takes seconds. A second search, or a kill, must never meet half of them.
        fresh = Path(f".{uuid.uuid4().hex}.db")
        try:
            MlflowClient(f"sqlite:///{fresh}").search_experiments()
            with suppress(FileExistsError):
                os.link(fresh, file)
        except PermissionError:  # a file system without hard links
            if not file.exists():
                fresh.rename(file)
        finally:
            fresh.unlink(missing_ok=True)
    return MlflowClient(uri)


def experiment_for(client: MlflowClient, name: str) -> str:
    """The id of the experiment with this name. A deleted one still owns its name, so the next gets a number."""
    location = str(Path(ARTIFACTS).resolve()) if sqlite_file(client.tracking_uri) else None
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
