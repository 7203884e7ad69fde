"""Starting and resuming. Cheap checks come first, and nothing is written until all have passed."""

import math
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import redirect_stderr
from pathlib import Path
from typing import Any, NamedTuple

from qa.errors import UserError
from tuner import creation, dry_run, forecast, packing, resumption
from tuner.driver import Ending, drive
from tuner.events import Confirmation, Started
from tuner.execution import environment
from tuner.execution.connection import connected, surroundings
from tuner.journal import Journal
from tuner.results import REPORT
from tuner.search_file import amend_spec
from tuner.state import SearchState
from tuner.storage import lease
from tuner.storage.corpus import open_corpus
from tuner.storage.folder import Folder, reach_folder
from tuner.terminal.live import Display
from tuner.terminal.next_steps import next_commands
from tuner.terminal.summary import summary
from tuner.tracking.follower import Follower
from tuner.tracking.uri import storable, tracking_uri, without_secrets
from tuner.wish import Wish

TRACKING_SECONDS, TRACKING_SECONDS_WHEN_STOPPING = 90.0, 3.0


class Outcome(NamedTuple):
    folder: Folder
    state: SearchState
    ending: Ending


def start(wish: Wish, output: str | Path | None, address: str | None, tracking: str | None) -> Outcome:
    folder = creation.unoccupied_folder(output, wish.file.stem)
    claim = lease.refuse_if_held(folder)
    uri, address = tracking_uri(tracking), environment.cluster_address(address)
    terminal, display = sys.stderr, Display(sys.stdout)
    with surroundings(address), Follower(uri) as follower:
        with connected(address, creation.own_models(*wish.specs.values())) as cluster:
            spec, fitted = wish.spec_for(cluster.nodes()), {}
            with creation.removed_if_unused(folder), redirect_stderr(terminal):  # a download shows its progress there
                card_free_mb = cluster.check_nodes(folder, spec.options)
                corpus, notices = creation.corpus_for(spec, wish.data, wish.vectors, display.say)
                if spec.options.seconds:
                    expected = dry_run.timed(spec, corpus, cluster, card_free_mb, display)
                    fitted = dry_run.fitting(spec, expected, wish.elapsed, wish, display)
                    spec = amend_spec(spec, fitted)
            origin = creation.origin_of(spec, wish.file, wish.overrides | fitted, wish.data, wish.vectors)
            with lease.Lease(folder, claim) as held:
                creation.create(folder, spec, corpus, notices, origin)
                journal = Journal(folder)
                started = Started(
                    options=spec.options, hardware=packing.describe(cluster.nodes()), tracking_uri=storable(uri)
                )
                deadline = _deadline(started, wish.began)
                ending = drive(journal, held, cluster, follower, display, started, card_free_mb, deadline)
        return _report(journal, ending, follower, display)


def resume(
    place: str | Path,
    *,
    overrides: Mapping[str, Any],
    retry_failed: bool,
    address: str | None,
    tracking: str | None,
    confirm: Callable[[SearchState], Confirmation | None] = lambda state: None,
) -> Outcome:
    began, folder = time.monotonic(), reach_folder(place)
    journal = Journal(folder)
    record = journal.state.record
    requested = resumption.options_for(journal.state, overrides)
    resumption.refuse_changed_inputs(record)
    open_corpus(folder, record.corpus.fingerprint)
    uri, address = tracking_uri(tracking, journal.state.tracking_uri), environment.cluster_address(address)
    claim = lease.refuse_if_held(folder)
    confirm(journal.state)  # refuses before Ray starts
    display = Display(sys.stdout)
    with surroundings(address), Follower(uri) as follower:
        with connected(address, list(record.origin.source_hashes)) as cluster:
            options, notices = resumption.fit_to_hardware(requested, overrides, cluster.nodes())
            card_free_mb = cluster.check_nodes(folder, options)
            with lease.Lease(folder, claim) as held:
                journal.refresh()
                started = Started(
                    options=options,
                    hardware=packing.describe(cluster.nodes()),
                    retry_failed=retry_failed,
                    requested=None if options == requested else requested,
                    tracking_uri=storable(uri),
                    confirm=confirm(journal.state),
                )
                display.say(_purpose(journal.state, started.confirm), *notices)
                deadline = _deadline(started, began)
                ending = drive(journal, held, cluster, follower, display, started, card_free_mb, deadline)
        return _report(journal, ending, follower, display)


def _purpose(state: SearchState, asked: Confirmation | None) -> str:
    if asked is None:
        return f"Resuming, with {len(state.trials)} trials begun."
    names = ", ".join(state.all_trials[number].name for number in asked.contenders)
    return f"Confirming {names} on {asked.seeds} fresh seeds each."


def _deadline(started: Started, began: float) -> float:
    seconds = started.options.seconds
    return math.inf if seconds is None or started.confirm else began + seconds - forecast.ENDING_SECONDS


def _report(journal: Journal, ending: Ending, follower: Follower, display: Display) -> Outcome:
    folder, state = journal.folder, journal.state
    if not state.confirming:
        display.say(*summary(state, live=False))
    if not ending.signal and not ending.problem:  # whoever is stopping a search does not want to wait
        from tuner.report.page import write_report
        from tuner.terminal.decision import decision_lines

        try:
            display.say(*decision_lines(write_report(folder, state, live=False)), "", f"Report: {folder}/{REPORT}")
        except (UserError, OSError) as error:
            ending.warnings.append(f"The report was not written: {error}")
    for warning in ending.warnings:
        display.say(f"warning: {warning}")
    mirrored = follower.finish(folder, TRACKING_SECONDS_WHEN_STOPPING if ending.signal else TRACKING_SECONDS)
    if mirrored.error:
        display.say(f"MLflow at {without_secrets(follower.uri)} is behind ({mirrored.error}); `tuner ui` fills it in.")
    display.say("", "Next:", *(f"  {command}" for command in next_commands(folder, state)))
    return Outcome(folder, state, ending)
