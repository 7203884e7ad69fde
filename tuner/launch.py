"""Starting and resuming. Cheap checks come first, and nothing is written until all have passed."""

import math
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, redirect_stderr
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from qa import custom
from qa.data import sources
from qa.data.corpus import Corpus
from qa.errors import UserError
from qa.settings import Settings
from tuner import creation, describe, forecast, packing, resumption
from tuner.driver import Ending, drive
from tuner.events import Confirmation, Started
from tuner.execution import environment
from tuner.forecast import Forecast
from tuner.journal import Journal
from tuner.results import REPORT
from tuner.search_file import amend_spec, find_space, load_spec
from tuner.signals import leave, on_stop_signal
from tuner.spec import SearchSpec
from tuner.state import SearchState
from tuner.storage import lease
from tuner.storage.corpus import open_corpus
from tuner.storage.folder import Folder, reach_folder
from tuner.terminal.dry_run import forecast_lines
from tuner.terminal.live import Display
from tuner.terminal.next_steps import next_commands
from tuner.terminal.summary import summary
from tuner.tracking.follower import Follower
from tuner.tracking.uri import storable, tracking_uri, without_secrets

if TYPE_CHECKING:
    from tuner.execution.cluster import Cluster

TRACKING_SECONDS, TRACKING_SECONDS_WHEN_STOPPING = 90.0, 3.0

Candidates = dict[str, SearchSpec | UserError]  # by profile


class Outcome(NamedTuple):
    folder: Folder
    state: SearchState
    ending: Ending


@dataclass(frozen=True)
class Wish:
    """A new search, as the user asked for it."""

    space: str | Path
    profile: str | None
    data: str | Path | None
    vectors: str | Path | None
    overrides: Mapping[str, Any]
    address: str | None


def start(wish: Wish, output: str | Path | None, tracking: str | None) -> Outcome:
    began, file = time.monotonic(), find_space(wish.space)
    specs = _candidate_specs(file, wish)
    folder = creation.unoccupied_folder(output, file.stem)
    claim = lease.refuse_if_held(folder)
    uri, address = tracking_uri(tracking), environment.cluster_address(wish.address)
    terminal, display = sys.stderr, Display(sys.stdout)
    with _surroundings(address), Follower(uri) as follower:
        with _cluster(address, _factories(specs)) as cluster:
            spec, overrides = _spec_for(cluster, specs, wish), dict(wish.overrides)
            with creation.removed_if_unused(folder), redirect_stderr(terminal):  # a download shows its progress there
                card_free_mb = cluster.check_nodes(folder, spec.options)
                corpus, notices = creation.corpus_for(spec, wish.data, wish.vectors, display.say)
                if spec.options.seconds:
                    expected = _forecast(spec, corpus, cluster, card_free_mb, display)
                    spec, fitted = _fitted(spec, expected, time.monotonic() - began, wish, display)
                    overrides |= fitted
            origin = creation.origin_of(spec, file, overrides, wish.data, wish.vectors)
            with lease.Lease(folder, claim) as held:
                creation.create(folder, spec, corpus, notices, origin)
                journal = Journal(folder)
                started = Started(
                    options=spec.options, hardware=packing.describe(cluster.nodes()), tracking_uri=storable(uri)
                )
                deadline = _deadline(started, began)
                ending = drive(journal, held, cluster, follower, display, started, card_free_mb, deadline)
        return _report(journal, ending, follower, display)


def dry_run(wish: Wish) -> None:
    began = time.monotonic()
    specs, address = _candidate_specs(find_space(wish.space), wish), environment.cluster_address(wish.address)
    terminal, display = sys.stderr, Display(sys.stdout)
    with _surroundings(address), _cluster(address, _factories(specs)) as cluster:
        spec, lead = (
            _spec_for(cluster, specs, wish),
            time.monotonic() - began,
        )  # the corpus will be in the cache by then
        card_mb = cluster.card_mb(spec.options)
        with redirect_stderr(terminal):
            corpus, notices = creation.corpus_for(spec, wish.data, wish.vectors, display.say)
        timing_began = time.monotonic()
        expected = _forecast(spec, corpus, cluster, card_mb, display)
        if spec.options.seconds:
            lead += time.monotonic() - timing_began
            spec, _ = _fitted(spec, expected, lead, wish, display)
        display.say(*describe.heading_of(spec, corpus.info, notices), describe.placement(cluster.nodes(), spec.options))
        display.say(*forecast_lines(spec, expected, lead))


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
    with _surroundings(address), Follower(uri) as follower:
        with _cluster(address, list(record.origin.source_hashes)) as cluster:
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


def _forecast(
    spec: SearchSpec, corpus: Corpus, cluster: "Cluster", card_mb: float | None, display: Display
) -> Forecast:
    display.say("Timing a few steps on this hardware.")
    return forecast.measure(
        spec, corpus, cluster.nodes(), card_mb, partial(cluster.rehearse, corpus, spec.options.hang_seconds)
    )


def _fitted(
    spec: SearchSpec, expected: Forecast, spent: float, wish: Wish, display: Display
) -> tuple[SearchSpec, Settings]:
    changes = forecast.fit(spec, expected, (spec.options.seconds or 0) - spent, wish.overrides)
    display.say(f"To fit {spec.options.time_budget}: {describe.assignments(changes, ', ')}.")
    return amend_spec(spec, changes), changes


def _candidate_specs(file: Path, wish: Wish) -> Candidates:
    """The default profile depends on what Ray sees. A mistake under both need not wait for that."""
    specs: Candidates = {}
    for name in [wish.profile] if wish.profile else ["cpu", "gpu"]:
        try:
            specs[name] = load_spec(file, name, wish.overrides)
        except UserError as error:
            specs[name] = error
    errors = [spec for spec in specs.values() if isinstance(spec, UserError)]
    if len(errors) == len(specs):
        raise errors[0]
    sources.refuse_missing(wish.data, wish.vectors)
    return specs


def _factories(specs: Candidates) -> list[str]:
    return [name for spec in specs.values() if isinstance(spec, SearchSpec) for name in creation.own_models(spec)]


def _spec_for(cluster: "Cluster", specs: Candidates, wish: Wish) -> SearchSpec:
    spec = specs[wish.profile or ("gpu" if any(node.gpus for node in cluster.nodes()) else "cpu")]
    if isinstance(spec, UserError):
        raise spec
    return spec


@contextmanager
def _surroundings(address: str | None) -> Iterator[None]:
    quiet = environment.ALWAYS | ({} if address else environment.LOCAL_ONLY)
    with environment.variables(quiet), on_stop_signal(leave):
        yield


@contextmanager
def _cluster(address: str | None, factories: Sequence[str]) -> Iterator["Cluster"]:
    from tuner.execution.cluster import open_cluster

    with ExitStack() as stack:
        cluster = stack.enter_context(open_cluster(address, sorted({custom.source_path(name) for name in factories})))
        stack.enter_context(on_stop_signal(leave))  # Ray has installed its own
        yield cluster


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
