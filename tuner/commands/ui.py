"""`tuner ui`: bring MLflow up to date from search folders, and serve its UI. It takes its process over."""

import logging
import os
import signal
import socket
import warnings
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from typing import TYPE_CHECKING

from qa.system.console import warn
from qa.system.errors import UserError
from tuner.history.journal import Journal
from tuner.storage import lease
from tuner.storage.folder import reach_folder
from tuner.views.results import current_report
from tuner.views.tracking import board
from tuner.views.tracking_uri import (
    explain,
    is_server,
    process_setting,
    recalled,
    sqlite_file,
    tracking_uri,
    without_secrets,
)

if TYPE_CHECKING:
    from tuner.views.tracking.mirror import Mirror

HOST = "127.0.0.1"


def serve(places: Sequence[str], given_uri: str | None, port: int, say: Callable[[str], None]) -> None:
    journals = [Journal(reach_folder(place)) for place in places]
    stores = (recalled(journal.state.tracking_uri, journal.folder.uri) for journal in journals)
    # Never a server that only the folder names: it may be someone else's, and would be sent the user's credentials.
    uri = tracking_uri(given_uri, next((store for store in stores if store and sqlite_file(store)), None))
    with nullcontext() if is_server(uri) else _listener(port) as listener:
        home, environment = process_setting(uri)
        os.chdir(home or ".")
        os.environ.update(environment)
        logging.disable()  # MLflow's own lines may quote the URI
        warnings.simplefilter("ignore")
        try:
            from tuner.views.tracking.mirror import Mirror
            from tuner.views.tracking.store import latest, open_store

            client = open_store(environment["MLFLOW_TRACKING_URI"])
            shown = [_mirrored(Mirror(client, journal)) for journal in journals] or latest(client)
        except Exception as error:
            raise OSError(f"MLflow at {without_secrets(uri)} cannot be used: {explain(error, uri)}") from None
        if listener is None:
            say(board.links(f"{without_secrets(uri).rstrip('/')}/", shown))
            return
        from tuner.views.tracking.server import guarded_server

        server, token = guarded_server(client.tracking_uri)
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.default_int_handler)
        with suppress(KeyboardInterrupt):
            say(board.links(f"http://{HOST}:{port}/?token={token}", shown))
            say("Only someone who has such a link gets in. Ctrl-C stops the UI.")
            server.run([listener])


def _listener(port: int) -> socket.socket:
    try:
        return socket.create_server((HOST, port))
    except OSError as error:
        raise UserError(
            f"Port {port} cannot be used ({os.strerror(error.errno or 0)}). Choose another with --port."
        ) from error


def _mirrored(mirror: "Mirror") -> tuple[str, board.Pages]:
    if not lease.is_live(mirror.folder):  # a live search has its own mirror, and two would both create its runs
        _renew_report(mirror.journal)
        mirror.sync(live=False)
    return str(mirror.folder), mirror.pages


def _renew_report(journal: Journal) -> None:
    """A report names its folder, so a search that was moved or copied needs a new one."""
    if journal.state.ended in ("finished", "failed") and current_report(journal.folder, journal.state) is None:
        from tuner.views.report.page import write_report

        try:
            write_report(journal.folder, journal.state, live=False)
        except (UserError, OSError) as error:
            warn(f"warning: MLflow is given no report, since none could be written in {journal.folder}: {error}")
