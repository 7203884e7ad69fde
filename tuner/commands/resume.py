"""Going on with a stored search. Nothing is written until every check has passed."""

import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from qa.config.schema import TrainConfig
from qa.data.corpus import Corpus
from qa.system.errors import UserError
from tuner.commands import hardware, resume_checks, starting_points
from tuner.commands.closing import Outcome, close
from tuner.commands.driver import deadline_of, drive
from tuner.execution import environment
from tuner.execution.connection import connected, surroundings
from tuner.history import starts
from tuner.history.corpus import open_corpus
from tuner.history.events import Confirmation, Started
from tuner.history.journal import Journal
from tuner.history.predictions import refuse_lost_confirmations
from tuner.history.state import SearchState
from tuner.scheduling import packing
from tuner.spec import labels
from tuner.spec.search_spec import SearchSpec
from tuner.storage import lease
from tuner.storage.folder import Folder, reach_folder
from tuner.views import stages
from tuner.views.terminal.live import Display
from tuner.views.tracking.process import MirrorProcess
from tuner.views.tracking_uri import recalled, to_remember, tracking_uri


def resume(
    place: str | Path,
    *,
    overrides: Mapping[str, Any],
    retry_failed: bool,
    address: str | None,
    tracking: str | None,
    confirm: Callable[[SearchState], Confirmation | None] = lambda state: None,
    unattended: bool = False,
) -> Outcome:
    began, folder = time.monotonic(), reach_folder(place)
    journal = Journal(folder)
    record = journal.state.record
    requested, change = resume_checks.requested(journal.state, overrides)
    resume_checks.refuse_changed_inputs(record)
    corpus = open_corpus(folder, record.corpus.fingerprint)
    starts.verify_starts(folder, record)
    added = _added_starts(folder, journal.state, change.spec, corpus) if change else []
    modules, position = record.origin.source_hashes | (change.source_hashes if change else {}), journal.position
    uri = tracking_uri(tracking, recalled(journal.state.tracking_uri, folder.uri))
    address = environment.cluster_address(address)
    claim = lease.refuse_if_held(folder)
    if confirm(journal.state):  # refuses before Ray starts
        refuse_lost_confirmations(folder, journal.state, corpus)
    display = Display(sys.stdout)
    with surroundings(address), MirrorProcess(uri) as mirror:
        with connected(address, list(modules)) as cluster:
            # Where nobody is watching, a search that has lost its GPUs is refused rather than moved to the CPU.
            firm = {*overrides, *(["gpus_per_trial"] if unattended or address or environment.allotted_gpus() else [])}
            options = hardware.adapted(requested, cluster)
            options, notices = resume_checks.fit_to_hardware(options, firm, cluster.nodes())
            cluster.check_nodes(folder, options)
            with lease.Lease(folder, claim) as held:
                journal.refresh()
                if change and journal.position != position:
                    raise UserError(f"Another command has just worked on {folder}. Repeat this one.")
                if added:
                    starts.store_starts(folder, added, record.spec.start_of({}))
                started = Started(
                    options=options,
                    hardware=packing.describe(cluster.nodes()),
                    retry_failed=retry_failed,
                    requested=None if options == requested else requested,
                    tracking_uri=to_remember(uri, folder.uri),
                    confirm=confirm(journal.state),
                    change=change,
                )
                display.say(_purpose(journal.state, started.confirm), *notices)
                if change:
                    display.say(*stages.announcement(folder, journal.state, change.spec))
                deadline = deadline_of(started, began)
                ending = drive(journal, held, cluster, mirror, display, started, deadline)
        return close(journal, ending, mirror, display)


def _added_starts(folder: Folder, state: SearchState, spec: SearchSpec, corpus: Corpus) -> starts.Starts:
    """What the new parts of a wider search start from, once those parts have been tried."""
    if (spec.space, spec.references) == (state.spec.space, state.spec.references):
        return []

    def carried(config: TrainConfig) -> dict[str, bytes] | None:
        return starts.stored_assets(folder, config) if starts.has_start(folder, state.record, config) else None

    added = starting_points.new_starts(spec, carried)
    starting_points.try_on_corpus(spec, corpus, carried)
    return added


def _purpose(state: SearchState, asked: Confirmation | None) -> str:
    if asked is None:
        return f"Resuming, with {labels.count(len(state.trials), 'trial')} begun."
    names = ", ".join(state.all_trials[number].name for number in asked.contenders)
    return f"Confirming {names} on {asked.seeds} fresh seeds each."
