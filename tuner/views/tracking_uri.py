"""Which tracking store to use, and how to start a process that talks to it."""

import os
import re
from pathlib import Path

from qa.errors import UserError

_SQLITE = "sqlite:///"
_DATABASES = ("postgresql", "mysql", "mssql")
_REMEDIES = {
    "psycopg": "In qa-tuner's folder, run: pip install '.[postgres]'",
    "'boto": "In qa-tuner's folder, run: pip install '.[s3]'",
    "Invalid Host header": "Start the server with this name and port in --allowed-hosts",
}

QUIET = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
}


def tracking_uri(given: str | None, remembered: str | None = None) -> str:
    """The flag, else MLflow's variable, else the store that the search last used, else ./mlflow.db."""
    if remembered and (file := sqlite_file(remembered)) and not file.is_file():
        remembered = None
    uri = given or os.environ.get("MLFLOW_TRACKING_URI") or remembered or f"{_SQLITE}mlflow.db"
    if file := sqlite_file(uri):
        return f"{_SQLITE}{file.resolve()}"
    if not is_server(uri) and not uri.startswith((*_DATABASES, "databricks")):
        raise UserError(f"The tracking URI {without_secrets(uri)} is neither a database (sqlite:///FILE) nor a server.")
    return uri


def sqlite_file(uri: str) -> Path | None:
    return Path(uri.removeprefix(_SQLITE)).expanduser() if uri.startswith(_SQLITE) else None


def is_server(uri: str) -> bool:
    return uri.startswith(("http://", "https://"))


def without_secrets(uri: str) -> str:
    return uri if sqlite_file(uri) else re.sub(r"//.*@", "//", uri).partition("?")[0]


def storable(uri: str) -> str | None:
    return uri if without_secrets(uri) == uri else None


def scrub(text: str, uri: str) -> str:
    """A library's message, without the secrets of the URI that it may quote."""
    credentials = uri.partition("//")[2].rpartition("@")[0]
    for secret in (credentials, credentials.partition(":")[2], uri.partition("?")[2]):
        text = text.replace(secret, "***") if secret else text
    return text


def explain(error: Exception, uri: str) -> str:
    """What a store's failure was, and its remedy where one is known."""
    if "Failed to establish a new connection" in str(error) or "NameResolutionError" in str(error):
        return "No server answers there"
    first_line = scrub(f"{type(error).__name__}: {str(error).partition(chr(10))[0]}", uri)[:200]
    return ". ".join([first_line.rstrip("."), *(remedy for sign, remedy in _REMEDIES.items() if sign in str(error))])


def process_setting(uri: str) -> tuple[Path | None, dict[str, str]]:
    """The working folder and environment for a process that uses this store.

    A SQLite file goes by its bare name, since a `?` or `%` in its folder's would be read as part of a URI. The URI
    travels in the environment, since arguments are visible to other users.
    """
    file = sqlite_file(uri)
    environment = {name: value for name, value in os.environ.items() if name != "MLFLOW_RUN_ID"}
    environment |= QUIET | {"MLFLOW_TRACKING_URI": f"{_SQLITE}{file.name}" if file else uri}
    if file:
        file.parent.mkdir(parents=True, exist_ok=True)
    return file.parent if file else None, environment
