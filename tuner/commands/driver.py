"""One start of a search, first or later: a fresh Tuner over the folded journal, until it ends or is stopped."""

import math
import sys
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from qa.system.errors import UserError
from tuner.commands import hardware
from tuner.evidence.decision import decide
from tuner.evidence.findings import Findings
from tuner.execution import environment
from tuner.execution.connection import connected, surroundings
from tuner.execution.signals import leave, on_stop_signal
from tuner.history.corpus import open_corpus
from tuner.history.events import Ended, Started
from tuner.history.journal import Journal
from tuner.history.starts import stored_assets
from tuner.scheduling import forecast, packing, progress
from tuner.scheduling.dispatch import Dispatcher
from tuner.spec.options import Options
from tuner.storage.folder import Folder, unwritable
from tuner.storage.lease import Lease, refuse_if_held
from tuner.views import describe, earlier, results
from tuner.views.advice import completed
from tuner.views.best_model import write_models
from tuner.views.terminal.live import Display
from tuner.views.terminal.summary import decision_lines, next_lines, summary
from tuner.views.tracking.process import MirrorProcess
from tuner.views.tracking_uri import to_remember, without_secrets

if TYPE_CHECKING:
    from tuner.execution.cluster import Cluster

TRACKING_SECONDS, TRACKING_SECONDS_WHEN_STOPPING = 90.0, 3.0


class Driver:
    """Making one refuses a folder that is in use. Then call `run` inside `on_cluster`; the outcome is in the fields."""

    journal: Journal

    def __init__(self, folder: Folder, address: str | None, uri: str) -> None:
        self.folder, self.uri = folder, uri
        self.address, self.claim = environment.cluster_address(address), refuse_if_held(folder)
        self.display = Display(sys.stdout)
        self.signal: int | None = None
        self.problem: str | None = None  # why the search could not go on
        self._warnings: list[str] = []

    @contextmanager
    def on_cluster(self, factories: Sequence[str]) -> Iterator["Cluster"]:
        """MLflow's store is made while Ray starts, and the report once Ray has gone."""
        with surroundings(self.address), MirrorProcess(self.uri) as self._mirror:
            with connected(self.address, factories) as self._cluster:
                yield self._cluster
            self._close()

    def run(
        self, journal: Journal, lease: Lease, began: float, requested: Options, options: Options, **asked: Any
    ) -> None:
        """`began` is when the command did, by `time.monotonic`. What is `asked` goes into the `Started` event."""
        self.journal, self.findings, cluster = journal, Findings(self.folder, journal.state), self._cluster
        options = hardware.adapted(options, cluster)
        started = Started(
            options=options,
            requested=None if options == requested else requested,
            hardware=packing.describe(cluster.nodes()),
            tracking_uri=to_remember(self.uri, self.folder.uri),
            **asked,
        )
        seconds = math.inf if options.seconds is None or started.confirm else options.seconds - forecast.ENDING_SECONDS
        observe = partial(self.display.event, journal.state)
        dispatcher = Dispatcher(journal, lease, cluster.nodes, observe, cluster.cards, began + seconds)
        self._warnings += dispatcher.retention.warnings
        if lost := len(journal.recovered):
            self._warnings.append(f"{lost:,} lost events of the journal were restored from its snapshot.")
        with on_stop_signal(self._signalled):
            try:
                self.display.say(*earlier.make_way(self.folder, journal.state, started))
                journal.append(started)
                self._train(dispatcher)
                if not lease.lost:
                    self._conclude()
            except OSError as error:
                self.problem = self.problem or unwritable(self.folder, error)

    def _signalled(self, number: int) -> None:
        self.signal = self.signal or number

    def _train(self, dispatcher: Dispatcher) -> None:
        from tuner.execution.searcher import run_jobs

        state, folder, cluster, say = dispatcher.state, self.folder, self._cluster, self.display.say
        try:
            say(*describe.heading(state), describe.placement(cluster.nodes(), state.spec.options))
            say(*hardware.notices(state.spec.options, state.requested, cluster), f"Folder: {folder}", "")
            if cluster.cards and not self.signal:
                with on_stop_signal(leave):  # nothing is training yet
                    corpus, trials = open_corpus(folder, state.record.corpus.fingerprint), progress.open_trials(state)
                    assets = partial(stored_assets, folder)
                    dispatcher.least_share = hardware.paying_share(state.spec, corpus, trials, cluster, say, assets)
                    dispatcher.mps = cluster.mps.variables
            with self.display:
                run_jobs(cluster, dispatcher, partial(self._tick, dispatcher), lambda: self.signal is not None)
            self.problem = dispatcher.problem
        except Exception as error:  # Ray raises all kinds when its cluster is gone, and wraps ours in a traceback
            with suppress(OSError):
                traceback.print_exc()  # into Ray's log
            cause = "".join(str(error).strip().splitlines()[-1:]) or type(error).__name__
            self.problem = dispatcher.problem or f"The search broke off: {cause}"

    def _tick(self, dispatcher: Dispatcher) -> None:
        say = self.display.say
        if (self.signal or dispatcher.out_of_time) and dispatcher.stopping_since is None:
            say(f"{'Stopping' if self.signal else 'Time is up'}: running trials store their checkpoints.")
            dispatcher.stop()
        self._mirror.nudge(self.folder, self.journal.position)
        if trouble := self._mirror.trouble():
            outlook = "The search goes on, and its runs are filled in once the store answers."
            say(f"warning: MLflow at {without_secrets(self.uri)} cannot be used. {trouble}. {outlook}")
        self.display.tick(dispatcher)

    def _conclude(self) -> None:
        """The models are written before the end is journalled, so that a search that says it has finished has them."""
        journal, state, folder = self.journal, self.journal.state, self.folder
        with suppress(FileNotFoundError):
            folder.write(f"logs/ray-{journal.position[0]}.log", self._cluster.log.read_bytes())
        stopped = self.signal or self.problem
        ended = Ended(state="interrupted" if stopped else "finished" if decide(state).trial else "failed")
        findings = Findings(folder, state.after(ended))
        try:
            self._warnings += write_models(findings)
        except UserError as error:
            self._warnings.append(f"The chosen model was not stored: {error}")
        folder.write_table(results.RESULTS, results.results_table(state, live=False))
        journal.append(ended)
        self.findings = findings
        journal.write_snapshot()

    def _close(self) -> None:
        """The summary, the report, MLflow's last update, and what to do next."""
        folder, state, say = self.folder, self.journal.state, self.display.say
        if not state.confirming:
            say(*(completed(line, str(folder)) for line in summary(state, live=False)))
        if not self.signal and not self.problem:  # whoever is stopping a search does not want to wait
            from tuner.views.report.page import write_report

            try:
                say(*decision_lines(self.findings))
                write_report(self.findings)
                say("", f"Report: {folder}/{results.REPORT}")
            except (UserError, OSError) as error:
                cause = unwritable(folder, error) if isinstance(error, OSError) else error
                self.problem = f"The report was not written. {cause}"
        for warning in self._warnings:
            say(f"warning: {warning}")
        if behind := self._mirror.finish(folder, TRACKING_SECONDS_WHEN_STOPPING if self.signal else TRACKING_SECONDS):
            say(*behind)
        with suppress(UserError, OSError):  # the problem says why the answer cannot be read
            say("", "Next:", *next_lines(self.findings))
