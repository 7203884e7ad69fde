"""Starting and resuming. Cheap checks come first, and nothing is written until all have passed."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, redirect_stderr
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from qa import custom
from qa.data import sources
from qa.errors import UserError
from tuner import creation, packing, resumption
from tuner.driver import Ending, drive
from tuner.events import Started
from tuner.execution import environment
from tuner.journal import Journal
from tuner.search_file import find_space, load_spec
from tuner.signals import leave, on_stop_signal
from tuner.spec import SearchSpec
from tuner.state import SearchState
from tuner.storage import lease
from tuner.storage.corpus import open_corpus
from tuner.storage.folder import Folder, reach_folder
from tuner.terminal.live import Display
from tuner.terminal.next_steps import next_commands
from tuner.terminal.summary import summary
from tuner.tracking.follower import Follower
from tuner.tracking.uri import storable, tracking_uri, without_secrets

if TYPE_CHECKING:
    from tuner.execution.cluster import Cluster

TRACKING_SECONDS, TRACKING_SECONDS_WHEN_STOPPING = 90.0, 3.0


class Outcome(NamedTuple):
    folder: Folder
    state: SearchState
    ending: Ending


def start(
    space: str | Path,
    *,
    profile: str | None,
    data: str | Path | None,
    vectors: str | Path | None,
    output: str | Path | None,
    overrides: Mapping[str, Any],
    address: str | None,
    tracking: str | None,
) -> Outcome:
    file = find_space(space)
    specs = _candidate_specs(file, profile, overrides)
    sources.refuse_missing(data, vectors)
    folder = creation.unoccupied_folder(output, file.stem)
    claim = lease.refuse_if_held(folder)
    uri, address = tracking_uri(tracking), environment.cluster_address(address)
    terminal = sys.stderr
    factories = [name for spec in specs.values() if isinstance(spec, SearchSpec) for name in creation.own_models(spec)]
    display = Display(sys.stdout)
    with _surroundings(address), Follower(uri) as follower:
        with _cluster(address, factories) as cluster:
            spec = specs[profile or ("gpu" if any(node.gpus for node in cluster.nodes()) else "cpu")]
            if isinstance(spec, UserError):
                raise spec
            with creation.removed_if_unused(folder), redirect_stderr(terminal):  # a download shows its progress there
                card_free_mb = cluster.check_nodes(folder, spec.options)
                corpus, notices = creation.corpus_for(spec, data, vectors, display.say)
            origin = creation.origin_of(spec, file, overrides, data)
            with lease.Lease(folder, claim) as held:
                creation.create(folder, spec, corpus, notices, origin)
                journal = Journal(folder)
                started = Started(
                    options=spec.options, hardware=packing.describe(cluster.nodes()), tracking_uri=storable(uri)
                )
                ending = drive(journal, held, cluster, follower, display, started, card_free_mb)
        return _report(journal, ending, follower, display)


def resume(
    place: str | Path,
    *,
    overrides: Mapping[str, Any],
    retry_failed: bool,
    address: str | None,
    tracking: str | None,
) -> Outcome:
    folder = reach_folder(place)
    journal = Journal(folder)
    record = journal.state.record
    requested = resumption.options_for(journal.state, overrides)
    resumption.refuse_changed_inputs(record)
    open_corpus(folder, record.corpus.fingerprint)
    uri, address = tracking_uri(tracking, journal.state.tracking_uri), environment.cluster_address(address)
    claim = lease.refuse_if_held(folder)
    display = Display(sys.stdout)
    with _surroundings(address), Follower(uri) as follower:
        with _cluster(address, list(record.origin.source_hashes)) as cluster:
            options, notices = resumption.fit_to_hardware(requested, overrides, cluster.nodes())
            card_free_mb = cluster.check_nodes(folder, options)
            with lease.Lease(folder, claim) as held:
                journal.refresh()
                display.say(f"Resuming, with {len(journal.state.trials)} trials begun.", *notices)
                started = Started(
                    options=options,
                    hardware=packing.describe(cluster.nodes()),
                    retry_failed=retry_failed,
                    requested=None if options == requested else requested,
                    tracking_uri=storable(uri),
                )
                ending = drive(journal, held, cluster, follower, display, started, card_free_mb)
        return _report(journal, ending, follower, display)


def _candidate_specs(
    file: Path, profile: str | None, overrides: Mapping[str, Any]
) -> dict[str, SearchSpec | UserError]:
    """The default profile depends on what Ray sees. A mistake under both need not wait for that."""
    specs: dict[str, SearchSpec | UserError] = {}
    for name in [profile] if profile else ["cpu", "gpu"]:
        try:
            specs[name] = load_spec(file, name, overrides)
        except UserError as error:
            specs[name] = error
    errors = [spec for spec in specs.values() if isinstance(spec, UserError)]
    if len(errors) == len(specs):
        raise errors[0]
    return specs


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
    display.say(*summary(state, live=False), *(f"warning: {warning}" for warning in ending.warnings))
    mirrored = follower.finish(folder, TRACKING_SECONDS_WHEN_STOPPING if ending.signal else TRACKING_SECONDS)
    if mirrored.error:
        display.say(f"MLflow at {without_secrets(follower.uri)} is behind ({mirrored.error}); `tuner ui` fills it in.")
    display.say("", "Next:", *(f"  {command}" for command in next_commands(folder, state)))
    return Outcome(folder, state, ending)
