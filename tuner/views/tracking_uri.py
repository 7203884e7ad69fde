"""Which tracking store to use, how to name it without its secrets, and how to start a process that talks to it."""

import os
import re
from pathlib import Path
from urllib.parse import unquote

from qa.system.errors import UserError

_SQLITE = "sqlite:///"
_REMOTE = re.compile(r"(https?|(postgresql|mysql|mssql)(\+\w+)?|databricks[\w-]*)://|databricks[\w-]*$")
_SIGN_IN = "Put USER:PASSWORD@ before the host in --tracking-uri, or in MLFLOW_TRACKING_URI"
_REMEDIES = {
    "'psycopg": "In qa-tuner's folder, run: pip install '.[postgres]'",
    "'boto": "In qa-tuner's folder, run: pip install '.[s3]'",
    "Invalid Host header": "Start the server with this name and port in --allowed-hosts",
    "Can't locate revision": "A newer MLflow has written this store, so run: pip install --upgrade mlflow",
    "error code 401": _SIGN_IN,
    "no password supplied": _SIGN_IN,
}

QUIET = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
}
IMPATIENT = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0", "MLFLOW_HTTP_REQUEST_TIMEOUT": "20"}  # we retry by ourselves


def tracking_uri(given: str | None, remembered: str | None = None) -> str:
    """The flag, else MLflow's variable, else the store that the search last used, else ./mlflow.db.

    A printed command names its store without the secrets. The variable adds them, if it names the same store.
    """
    variable = os.environ.get("MLFLOW_TRACKING_URI", "")
    uri = (given != without_secrets(variable) and given) or variable or remembered or f"{_SQLITE}mlflow.db"
    if file := sqlite_file(uri):
        return f"{_SQLITE}{file.resolve()}"
    # Neither error repeats the URI, since there is no telling which part of it is a password.
    if not _REMOTE.match(uri):
        raise UserError("The tracking URI is neither a database (sqlite:///FILE) nor a server (http://HOST:PORT).")
    if re.search(r"\?.*@", uri):
        raise UserError("The tracking URI has an @ after a ?. Write ? in a password as %3F, and @ in an option as %40.")
    return uri


def to_remember(uri: str, search: str) -> str:
    """A file is relative to the search if its folder holds the search, since they are moved and copied together."""
    if (file := sqlite_file(uri)) and Path(search).is_relative_to(file.parent):
        return f"{_SQLITE}{os.path.relpath(file, search)}"
    return without_secrets(uri)


def recalled(remembered: str | None, search: str) -> str | None:
    """None for a file that is no longer there."""
    if remembered and (file := sqlite_file(remembered)):
        return f"{_SQLITE}{search / file}" if (search / file).is_file() else None
    return remembered


def sqlite_file(uri: str) -> Path | None:
    return Path(uri.removeprefix(_SQLITE)).expanduser() if uri.startswith(_SQLITE) else None


def is_server(uri: str) -> bool:
    return uri.startswith(("http://", "https://"))


def without_secrets(uri: str) -> str:
    return uri if sqlite_file(uri) else re.split("[?;#]", re.sub(r"(?s)//.*@", "//", uri))[0]


def explain(error: Exception, uri: str) -> str:
    """What a store's failure was, and its remedy where one is known.

    A library that misreads a password quotes it in pieces, so each word of the URI's secrets is hidden by itself too.
    """
    if "Failed to establish a new connection" in str(error) or "NameResolutionError" in str(error):
        return "No server answers there"
    line = f"{type(error).__name__}: {str(error).partition(chr(10))[0]}"
    if not sqlite_file(uri):
        credentials, _, address = uri.partition("//")[2].rpartition("@")
        secrets = [credentials, *credentials.split(":", 1)[1:], *re.split("[?;#]", address, maxsplit=1)[1:]]
        secrets += [*map(unquote, secrets)]
        for secret in sorted({*secrets, *re.findall(r"\w{3,}", " ".join(secrets))} - {""}, key=len, reverse=True):
            line = re.sub(re.escape(secret), "***", line, flags=re.IGNORECASE)
    return ". ".join([line[:200].rstrip("."), *(remedy for sign, remedy in _REMEDIES.items() if sign in str(error))])


def process_setting(uri: str) -> tuple[Path | None, dict[str, str]]:
    """The working folder and environment for a process that uses this store.

    A SQLite file goes by its bare name, since a `?` or `%` in its folder's would be read as part of a URI. The URI
    travels in the environment, since arguments are visible to other users.
    """
    file = sqlite_file(uri)
    environment = IMPATIENT | {name: value for name, value in os.environ.items() if name != "MLFLOW_RUN_ID"}
    environment |= QUIET | {"MLFLOW_TRACKING_URI": f"{_SQLITE}{file.name}" if file else uri}
    if file:
        file.parent.mkdir(parents=True, exist_ok=True)
    return file.parent if file else None, environment
