"""`tuner ui`: bring MLflow up to date from search folders, and serve its UI. It takes its process over."""

import logging
import os
import signal
import socket
import warnings
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress

from qa.system.console import warn
from qa.system.errors import UserError
from tuner.evidence.findings import Findings
from tuner.history.journal import Journal
from tuner.storage import lease
from tuner.storage.folder import reach_folder
from tuner.views import tracking_uri as stores
from tuner.views.results import current_report
from tuner.views.tracking import board

HOST = "127.0.0.1"


def serve(places: Sequence[str], given_uri: str | None, port: int, say: Callable[[str], None]) -> None:
    journals = [Journal(reach_folder(place)) for place in places]
    last_used = (stores.recalled(journal.state.tracking_uri, journal.folder.uri) for journal in journals)
    # Never a server that only the folder names: it may be someone else's, and would be sent the user's credentials.
    uri = stores.tracking_uri(given_uri, next((each for each in last_used if each and stores.sqlite_file(each)), None))
    named = stores.without_secrets(uri)
    with nullcontext() if stores.is_server(uri) else _listener(port) as listener:
        home, environment = stores.process_setting(uri)
        os.chdir(home or ".")
        os.environ.update(environment)
        logging.disable()  # MLflow's own lines may quote the URI
        warnings.simplefilter("ignore")
        try:
            from tuner.views.tracking.mirror import Mirror
            from tuner.views.tracking.store import latest, open_store

            client = open_store(environment["MLFLOW_TRACKING_URI"])
            shown = [] if journals else latest(client)
            for journal in journals:
                mirror = Mirror(client, journal)
                if not lease.is_live(journal.folder):  # a live search has its own mirror; two would both create runs
                    _renew_report(journal)
                    mirror.sync(live=False)
                shown.append((str(journal.folder), mirror.pages))
        except Exception as error:
            raise OSError(f"MLflow at {named} cannot be used: {stores.explain(error, uri)}") from None
        if listener is None:
            say(board.links(f"{named.rstrip('/')}/", shown))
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
        cause = os.strerror(error.errno or 0)
        raise UserError(f"Port {port} cannot be used ({cause}). Choose another with --port.") from error


def _renew_report(journal: Journal) -> None:
    """A report names its folder, so a search that was moved or copied needs a new one."""
    if journal.state.ended in ("finished", "failed") and current_report(journal.folder, journal.state) is None:
        from tuner.views.report.page import write_report

        try:
            write_report(Findings(journal.folder, journal.state))
        except (UserError, OSError) as error:
            warn(f"warning: MLflow is given no report, since none could be written in {journal.folder}: {error}")
