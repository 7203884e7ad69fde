"""Whether this process can use a tracking store. It changes the environment, so call it in a process of its own."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path

from tuner.views.tracking_uri import IMPATIENT, QUIET, explain, without_secrets


def store_problem(uri: str) -> str | None:
    """For a server or a database server."""
    os.environ.update(QUIET | IMPATIENT | {"PGCONNECT_TIMEOUT": "5"})
    try:
        from mlflow import MlflowClient
        from mlflow.store.db import utils

        utils.MAX_RETRY_COUNT = 1  # its own ten tries take two minutes
        experiments = MlflowClient(uri).search_experiments(max_results=1)
        if any(each.artifact_location.startswith("s3://") for each in experiments):
            __import__("boto3")  # such a store has its clients upload files themselves
    except Exception as error:
        remedy = "Check the address and the route, and that the server was started with --host 0.0.0.0."
        return f"It cannot use {without_secrets(uri)}. {explain(error, uri)}. {remedy}"
    return None


def file_problem(file: Path) -> str | None:
    """For a SQLite file, which only the driver uses, and which a search creates if it is missing."""
    nearest = next(each for each in (file, *file.parents) if each.exists())
    if not os.access(nearest, os.W_OK):
        return f"{nearest} cannot be written. Choose another --tracking-uri."
    if nearest == file:
        try:
            with closing(sqlite3.connect(file)) as database:
                database.execute("SELECT count(*) FROM sqlite_master")
        except sqlite3.Error as error:
            return f"{file} cannot be read: {error}. Choose another --tracking-uri."
    return None
