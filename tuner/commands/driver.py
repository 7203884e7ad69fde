"""One start of a search, first or later: a fresh Tuner over the folded journal, until it ends or is stopped."""

import math
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

from qa.system.errors import UserError
from tuner.commands import hardware
from tuner.evidence.decision import decide
from tuner.evidence.findings import Findings
from tuner.execution.signals import leave, on_stop_signal
from tuner.history.corpus import open_corpus
from tuner.history.events import Ended, Event, Started
from tuner.history.journal import Journal
from tuner.history.starts import stored_assets
from tuner.scheduling import forecast, progress
from tuner.scheduling.dispatch import Dispatcher
from tuner.storage.folder import unwritable
from tuner.storage.lease import Lease
from tuner.storage.tables import write_table
from tuner.views import describe, earlier, results
from tuner.views.best_model import write_models
from tuner.views.terminal.live import Display
from tuner.views.tracking.process import MirrorProcess
from tuner.views.tracking_uri import without_secrets

if TYPE_CHECKING:
    from tuner.execution.cluster import Cluster


@dataclass
class Ending:
    signal: int | None = None
    problem: str | None = None  # why the search could not go on
    warnings: list[str] = field(default_factory=list)


def drive(
    journal: Journal,
    lease: Lease,
    cluster: "Cluster",
    mirror: MirrorProcess,
    display: Display,
    started: Started,
    deadline: float,
) -> Ending:
    from tuner.execution.searcher import run_jobs

    state, folder, ending = journal.state, journal.folder, Ending()

    def observe(event: Event) -> None:
        mirror.changed()
        display.event(state, event)

    def on_signal(number: int) -> None:
        ending.signal = ending.signal or number

    def tick() -> None:
        if (ending.signal or dispatcher.out_of_time) and dispatcher.stopping_since is None:
            display.say(f"{'Stopping' if ending.signal else 'Time is up'}: running trials store their checkpoints.")
            dispatcher.stop()
        mirror.nudge(folder)
        if trouble := mirror.trouble():
            outlook = "The search goes on, and its runs are filled in once the store answers."
            display.say(f"warning: MLflow at {without_secrets(mirror.uri)} cannot be used. {trouble}. {outlook}")
        display.tick(dispatcher)

    requested, options = started.requested or started.options, hardware.adapted(started.options, cluster)
    started = started.model_copy(update={"options": options, "requested": None if options == requested else requested})
    dispatcher = Dispatcher(journal, lease, cluster.nodes, observe, cluster.card_free_mb, deadline)
    ending.warnings += dispatcher.retention.warnings
    if journal.recovered:
        ending.warnings.append(
            f"{len(journal.recovered):,} lost events of the journal were restored from its snapshot."
        )
    with on_stop_signal(on_signal):
        try:
            display.say(*earlier.make_way(folder, state, started))
            journal.append(started)
        except OSError as error:
            return Ending(problem=unwritable(folder, error))
        try:
            mirror.changed()
            placement = describe.placement(cluster.nodes(), options), *hardware.notices(options, requested, cluster)
            display.say(*describe.heading(state), *placement, f"Folder: {folder}", "")
            if cluster.card_free_mb and not ending.signal:
                with on_stop_signal(leave):  # nothing is training yet
                    corpus, trials = open_corpus(folder, state.record.corpus.fingerprint), progress.open_trials(state)
                    assets = partial(stored_assets, journal.folder)
                    dispatcher.least_share = hardware.paying_share(
                        state.spec, corpus, trials, cluster, display.say, assets
                    )
            with display:
                run_jobs(cluster, dispatcher, tick, lambda: ending.signal is not None)
            ending.problem = dispatcher.problem
        except Exception as error:  # Ray raises all kinds when its cluster is gone, and wraps ours in a traceback
            cluster.note_exception()
            cause = "".join(str(error).strip().splitlines()[-1:]) or type(error).__name__
            ending.problem = dispatcher.problem or f"The search broke off: {cause}"
        if not lease.lost:
            try:
                _conclude(journal, cluster, ending)
            except OSError as error:
                ending.problem = ending.problem or unwritable(folder, error)
    return ending


def _conclude(journal: Journal, cluster: "Cluster", ending: Ending) -> None:
    """The models are written before the end is journalled, so that a search that says it has finished has them."""
    state, folder = journal.state, journal.folder
    with suppress(FileNotFoundError):
        folder.write(f"logs/ray-{journal.position[0]}.log", cluster.log.read_bytes())
    stopped = ending.signal or ending.problem
    ended = Ended(state="interrupted" if stopped else "finished" if decide(state).trial else "failed")
    try:
        ending.warnings += write_models(Findings(folder, state.after(ended)))
    except UserError as error:
        ending.warnings.append(f"The chosen model was not stored: {error}")
    write_table(folder, results.RESULTS, results.results_table(state, live=False))
    journal.append(ended)
    journal.write_snapshot()


def deadline_of(started: Started, began: float) -> float:
    """By `time.monotonic`. A confirmation has none."""
    seconds = started.options.seconds
    return math.inf if seconds is None or started.confirm else began + seconds - forecast.ENDING_SECONDS
