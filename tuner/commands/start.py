"""Starting a search. Cheap checks come first, and nothing is written until all have passed."""

import sys
from contextlib import redirect_stderr
from pathlib import Path

from tuner.commands import dry_run, hardware, new_folder
from tuner.commands.closing import Outcome, close
from tuner.commands.driver import deadline_of, drive
from tuner.commands.request import SearchRequest
from tuner.execution import environment
from tuner.execution.connection import connected, surroundings
from tuner.history.events import Started
from tuner.history.journal import Journal
from tuner.scheduling import packing
from tuner.spec.search_file import amend_spec
from tuner.storage import lease
from tuner.views.terminal.live import Display
from tuner.views.tracking.process import MirrorProcess
from tuner.views.tracking_uri import to_remember, tracking_uri


def start(request: SearchRequest, output: str | Path | None, address: str | None, tracking: str | None) -> Outcome:
    folder = new_folder.unoccupied_folder(output, request.file.name)
    claim = lease.refuse_if_held(folder)
    uri, address = tracking_uri(tracking), environment.cluster_address(address)
    terminal, display = sys.stderr, Display(sys.stdout)
    with surroundings(address), MirrorProcess(uri) as mirror:
        with connected(address, new_folder.own_models(*request.specs.values())) as cluster:
            spec, fitted = hardware.spec_for(request, cluster, display.say), {}
            with new_folder.removed_if_unused(folder):
                cluster.check_nodes(folder, hardware.adapted(spec.options, cluster))
                with redirect_stderr(terminal):  # a download shows its progress there
                    spec, corpus, notices = new_folder.with_corpus(request, spec, display.say)
                if spec.options.seconds:
                    expected = dry_run.timed(spec, corpus, cluster, display)
                    fitted = dry_run.fitting(spec, expected, request.elapsed, request, display)
                    spec = amend_spec(spec, fitted)
            asked = request.overrides | fitted
            if "budget" in fitted:
                asked.pop("epochs", None)
            origin = new_folder.origin_of(spec, request.file, asked, *request.inputs(spec.profile))
            with lease.Lease(folder, claim) as held:
                new_folder.create(folder, spec, corpus, notices, origin)
                journal = Journal(folder)
                started = Started(
                    options=spec.options,
                    hardware=packing.describe(cluster.nodes()),
                    tracking_uri=to_remember(uri, folder.uri),
                )
                deadline = deadline_of(started, request.began)
                ending = drive(journal, held, cluster, mirror, display, started, deadline)
        return close(journal, ending, mirror, display)
