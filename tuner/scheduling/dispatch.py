"""The driver's loop without Ray: hand out jobs as room appears, and journal what comes back."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from qa.config.schema import TrainConfig
from tuner import plans
from tuner.evidence import ranking
from tuner.evidence.decision import decide
from tuner.history.events import AttemptEnded, AttemptStarted, Checkpointed, Evaluated, Event, Measured, Timed
from tuner.history.journal import Journal
from tuner.history.state import SearchState
from tuner.history.trial import Trial
from tuner.plans.limits import Measure
from tuner.scheduling import packing, progress
from tuner.scheduling.jobs import MEASURING, Finished, Job, Message, Progress, with_graphs
from tuner.scheduling.packing import Card, Node
from tuner.scheduling.retention import Retention
from tuner.scheduling.setbacks import Setbacks
from tuner.storage.folder import patiently, unwritable
from tuner.storage.lease import Lease

MAX_DEATHS = 3
MAX_TIMED = 12  # of a front
TIMING_SHARE, TIMING_COST = 0.02, 10.0  # of a search's time may go on timing others, at about so many seconds each
STALL_SECONDS = 2.0
START_SECONDS = 120.0  # more for an attempt's first word: it imports torch, and may fetch the corpus
TIME_MARGIN = 1.2  # on the time that a trial is expected to need
STOP_SECONDS = 8.0  # that attempts get to store a checkpoint
_LOST = "The search has been taken over by another driver, or its folder has moved."


@dataclass
class RunningJob:
    """A job that has been handed out and has not ended."""

    job: Job
    heard: float = field(default_factory=time.monotonic)
    placed: bool = False  # it has a worker
    place: str | None = None  # known once the worker has reported
    progress: Progress | None = None
    sharing: int = 1
    finished: Finished | None = None


class Dispatcher:
    def __init__(
        self,
        journal: Journal,
        lease: Lease,
        nodes: Callable[[], Sequence[Node]],
        observe: Callable[[Event], None] = lambda event: None,
        cards: Mapping[str, Card] | None = None,
        deadline: float = math.inf,  # by `time.monotonic`
    ) -> None:
        self.deadline = deadline
        self.journal, self.state, self.lease = journal, journal.state, lease
        self.nodes, self.observe, self.cards = nodes, observe, cards or {}
        self.mps: Mapping[str, Mapping[str, str]] = {}  # as in `Job`
        self.least_share = 0.0  # of a card; more trials on one were measured to gain nothing
        self.retention = Retention(journal.folder, journal.state)
        self.active: dict[int, RunningJob] = {}
        self.stopping_since: float | None = None
        self.problem: str | None = None  # why the search cannot go on
        self._setbacks: dict[int, Setbacks] = defaultdict(Setbacks)  # by trial
        self._looked = time.monotonic()
        self._idle_at: tuple[int, int] | None = None  # where in the journal the plan last had nothing to add
        self._to_measure: tuple[TrainConfig, ...] = ()  # once every running job has ended

    @property
    def done(self) -> bool:
        """Meaningful after `next_job` has returned None."""
        return not self.active

    def next_job(self) -> Job | None:
        """A decision is taken only when it can start, so that it sees as many results as possible."""
        if self.stopping_since is not None or not self._has_room(None):
            return None
        trial = self._next_to_train()
        if trial is None and not self.active:
            if self._to_measure:
                return self._begin(MEASURING, self._to_measure[0], self._request_for(None), to_measure=self._to_measure)
            return next((self._hand_out(each, ()) for each in to_time_alone(self.state) if each.alone is None), None)
        # Strictly in turn: smaller shares must not overtake one that is waiting for a whole card.
        if trial is None or not self._has_room(trial):
            return None
        stops = [stop for stop in self.state.stops_of(trial) if stop not in trial.results]
        return self._hand_out(trial, tuple((stop, self.state.questions_at(trial, stop)) for stop in stops))

    def _request_for(self, trial: Trial | None) -> packing.Request:
        options = self.state.spec.options
        if trial and self._setbacks[trial.id].alone_until is not None:
            return packing.request_for(options, 1.0)
        spread = packing.spread_share(self.nodes(), options, progress.open_trials(self.state))
        return packing.request_for(options, max(spread, self.least_share, (trial and trial.gpus) or 0))

    def _has_room(self, trial: Trial | None) -> bool:
        options, active = self.state.spec.options, self.active.values()
        request = self._request_for(trial)
        if any(not each.job.stops or (not each.placed and each.job.request.gpus > request.gpus) for each in active):
            return False
        return packing.has_room(self.nodes(), options, [each.job.request for each in active], request)

    def _next_to_train(self) -> Trial | None:
        idle = self.state.unfinished.keys() - self.active.keys()
        if waiting := [number for number in idle if self.state.in_reach(self.state.all_trials[number])]:
            return self.state.all_trials[min(waiting)]
        while self._idle_at != self.journal.position:
            step = plans.next_step(self.state, self._in_time)
            self._to_measure = step.configs if isinstance(step, Measure) else ()
            if step is None or isinstance(step, Measure):
                self._idle_at = self.journal.position
                break
            self._record(step)
            self.retention.promoted(self.state.all_trials[step.trial])
            # One that is over a limit needs no attempt. One whose last attempt is winding down gets its next later.
            if step.trial in self.state.unfinished and step.trial not in self.active:
                return self.state.all_trials[step.trial]
        return None

    def _in_time(self, trial: Trial | Literal["another"] | None) -> bool:
        if self.deadline == math.inf:
            return True
        if trial == "another":
            slots = sum(node.slots(self._request_for(None)) for node in self.nodes())
            slots = max(1, min(slots, self.state.spec.options.max_concurrent or slots))
            needed = progress.seconds_to_conclude(self.state, slots)
        else:
            needed = progress.seconds_to_finish(self.state, trial)
        return needed is None or time.monotonic() + TIME_MARGIN * needed < self.deadline

    @property
    def out_of_time(self) -> bool:
        """A search that has no choice yet runs over."""
        return time.monotonic() > self.deadline and bool(self.state.reached[self.state.spec.budget])

    def _hand_out(self, trial: Trial, stops: tuple[tuple[int, str], ...]) -> Job:
        # Never past the next stop, which a checkpoint that overshoots by more than a batch would skip.
        usable = [each for each in trial.checkpoints if stops and each < stops[0][0] + trial.config.batch_size]
        return self._begin(
            trial.id,
            trial.config.model_copy(update={"accumulation": trial.accumulation}),
            self._request_for(trial),
            stops=stops,
            confirms=trial.phase == "confirm",
            checkpoints=tuple(sorted(usable, reverse=True)[:8]),
            speeds=trial.speeds,
        )

    def _begin(self, number: int, config: TrainConfig, request: packing.Request, **work: Any) -> Job:
        search = self.journal.folder.uri, self.state.record.corpus.fingerprint, self.lease.token
        options, setbacks = self.state.spec.options, self._setbacks[number]
        work |= {"alone_until": setbacks.alone_until, "notice": setbacks.notice}
        graphs = False if setbacks.without_graphs else options.graphs
        work["to_measure"] = tuple(with_graphs(each, graphs) for each in work.get("to_measure", ()))
        job = Job(number, with_graphs(config, graphs), request, options, *search, self.cards, self.mps, **work)
        self.active[number] = RunningJob(job)
        return job

    def placed(self, job: Job) -> None:
        active = self.active[job.trial]
        active.placed, active.heard = True, time.monotonic()

    def receive(self, job: Job, message: Message) -> None:
        active = self.active[job.trial]
        active.heard = time.monotonic()
        match message:
            case Progress():
                active.progress = message
            case Finished():
                active.finished = active.finished or message
            case AttemptStarted():
                active.place, active.progress = message.place, Progress(message.examples, None)
                neighbours = [each for each in self.active.values() if each.place == message.place]
                for each in neighbours:
                    each.sharing = max(each.sharing, len(neighbours))
                if job.stops:
                    self._record(message)
            case Evaluated() | Checkpointed():
                shared = {"sharing": active.sharing} if isinstance(message, Evaluated) else {}
                self._record(message.model_copy(update=shared))
                self.retention.journalled(self.state.all_trials[job.trial], message.examples)
            case Timed() | Measured():
                self._record(message)

    def ended(self, job: Job, unreported: Finished) -> None:
        """`unreported` is how the attempt ended if it did not say so itself."""
        active = self.active.pop(job.trial)
        finished = active.finished or unreported
        examples = active.progress.examples if active.progress else max(job.checkpoints, default=0)
        if self._setbacks[job.trial].excuse(job, finished, examples):
            if job.stops:
                self._record(AttemptEnded(trial=job.trial))
            return
        if finished.reason == "no_card":
            self.stop(finished.message)
        if finished.reason == "storage":
            self.stop(f"{self.journal.folder} cannot be used: {finished.message}.")
        if job.to_measure:
            self._measuring_ended(job, finished)
            return
        trial = self.state.all_trials[job.trial]
        if finished.reason == "needs_share":
            self._record(
                AttemptEnded(trial=trial.id, gpus=finished.share, failure=trial.failure, message=trial.message)
            )
        elif job.stops:
            self._record(self._verdict(trial, job, finished))
            if finished.details:
                details = finished.details.encode(errors="replace")
                self._patiently(lambda: self.journal.folder.write(f"logs/trial-{trial.id}.txt", details))
        elif trial.alone is None and self.stopping_since is None:
            self._record(Timed(trial=trial.id, device="", metrics={}))

    def _measuring_ended(self, job: Job, finished: Finished) -> None:
        """If it broke off, the configuration that it had come to is the cause."""
        shapes = [self.state.spec.objective.shape_of(config) for config in job.to_measure]
        left = [shape for shape in shapes if shape not in self.state.shapes]
        if left and self.stopping_since is None:
            self._record(Measured.failed(left[0], finished.message))

    def _verdict(self, trial: Trial, job: Job, finished: Finished) -> AttemptEnded:
        ended = AttemptEnded(trial=trial.id)
        reached = job.stops[-1][0] in trial.results
        if reached or finished.reason in ("done", "interrupted", "storage", "no_card"):
            return ended
        if self.stopping_since is not None and finished.reason in ("died", "card_fault"):
            return ended  # the signal that stops a driver often ends its workers too
        batch = trial.config.batch_size, trial.config.accumulation, trial.accumulation
        changes: dict[str, object] = {"message": finished.message}
        if finished.reason == "died":
            changes["died"] = True
            if trial.deaths + 1 >= MAX_DEATHS:
                changes |= {"failure": "failed", "message": f"Its worker died {MAX_DEATHS} times."}
        elif finished.reason == "out_of_memory" and (remedy := packing.after_out_of_memory(*batch, job.request.gpus)):
            changes |= {"accumulation": remedy[0], "gpus": remedy[1] or None}
        else:
            failures = {"diverged": "diverged", "out_of_memory": "out_of_memory", "host_memory": "out_of_memory"}
            changes["failure"] = failures.get(finished.reason, "failed")
        return ended.model_copy(update=changes)

    def hung(self) -> list[Job]:
        """Attempts that have been silent too long. They are marked as failed, and the caller kills them."""
        limit, away = self.state.spec.options.hang_seconds, time.monotonic() - self._looked
        self._looked += away
        if away > STALL_SECONDS:  # the driver itself was held up, and attempts wait for it to take their reports
            for each in self.active.values():
                each.heard = min(self._looked, each.heard + away)
        placed = [each for each in self.active.values() if each.placed]
        silent = [each for each in placed if self._looked - each.heard > limit + (0 if each.place else START_SECONDS)]
        for each in silent:
            each.heard, each.finished = time.monotonic(), Finished("error", f"It hung: no progress for {limit:g} s.")
        return [each.job for each in silent]

    def stop(self, problem: str | None = None) -> None:
        """Start no more attempts, and ask the running ones to store a checkpoint and end."""
        self.problem = self.problem or problem
        if self.stopping_since is None:
            self.stopping_since = time.monotonic()
            self.lease.ask_to_stop()

    @property
    def must_halt(self) -> bool:
        """Whether a stopping search should wait no longer for its attempts."""
        if self.lease.lost:
            self.stop(_LOST)
            return True
        if self.stopping_since is None:
            return False
        training = any(each.place and each.job.stops for each in self.active.values())
        return not training or time.monotonic() - self.stopping_since > STOP_SECONDS

    def _patiently(self, action: Callable[[], None]) -> None:
        def still_ours() -> None:
            if self.lease.lost:
                raise OSError(_LOST)

        seconds = self.state.spec.options.storage_retry_seconds if self.stopping_since is None else 0
        patiently(action, seconds, still_ours)

    def _record(self, event: Event) -> None:
        if self.lease.lost:
            self.stop(_LOST)
            raise OSError(_LOST)
        stamped = event.model_copy(update={"time": time.time()})  # one clock for the whole journal
        try:
            self._patiently(lambda: self.journal.append(stamped))
        except OSError as error:
            self.stop(unwritable(self.journal.folder, error))
            raise
        self.observe(stamped)


def to_time_alone(state: SearchState) -> list[Trial]:
    """Trials disturb each other's speed, so those whose speed matters are timed again with nothing else running."""
    options = state.spec.options
    finished = ([trial for trial in repeats if trial.results] for repeats in state.repeats.values())
    contenders = [trials[0] for trials in finished if trials]
    if state.confirming or options.time_alone == "none":
        return contenders
    if options.time_alone == "all":
        once = [trial for trial in state.trials if not state.spec.grid or trial.config.seed == state.spec.seed]
        return contenders + [trial for trial in once if trial.results]
    front = decide(state).front[:MAX_TIMED] if state.spec.objective.tradeoff else []
    return contenders + front + (_shared_a_card(state) if options.gpus_per_trial else [])


def _shared_a_card(state: SearchState) -> list[Trial]:
    """The best of those whose speed cannot be compared otherwise, as far as a small share of the time allows."""
    wanted = [trial for trial in ranking.furthest_first(state) if trial.results and (trial.alone or not trial.speed)]
    return wanted[: int(TIMING_SHARE * state.clock / TIMING_COST)]
