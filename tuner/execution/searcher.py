"""The dispatcher, as Ray Tune sees it: a searcher that hands out jobs, and a callback that hears of them."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent import futures
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Any
from unittest.mock import patch

import ray
from ray import tune
from ray.air.execution._internal.actor_manager import RayActorManager
from ray.exceptions import OutOfMemoryError, RayActorError
from ray.tune.experiment import Trial as RayTrial
from ray.tune.search import Searcher

from tuner.execution.cluster import Cluster
from tuner.execution.inspection import START_SECONDS, last_line
from tuner.execution.trainable import resources, trainable
from tuner.history.record import RECORD
from tuner.scheduling.dispatch import STOP_SECONDS, Dispatcher
from tuner.scheduling.jobs import Finished

FALSE_STARTS = 3  # of one trial in a row, before it is plain that workers cannot start
IMPORT_SECONDS = 3.0  # more for each worker that starts at the same time, since they may share a few cores
HEAD_SECONDS = 20.0  # that the head may be out of reach; after 60, Ray would end the driver without a word


class _Halt(Exception):
    """Leaves Tune's loop without waiting for the attempts."""


class _Bridge:
    """Tune pickles its searcher and callbacks. Ours have no state of their own to keep."""

    def __getstate__(self) -> dict[str, Any]:
        return {}


class _JobSearcher(_Bridge, Searcher):
    def __init__(self, listener: "_Listener") -> None:
        super().__init__()
        self.listener, self.dispatcher = listener, listener.dispatcher

    def suggest(self, trial_id: str) -> Any:
        if self.listener.halted:
            return Searcher.FINISHED
        if job := self.dispatcher.next_job():
            return {"job": job}
        return Searcher.FINISHED if self.dispatcher.done else None

    def on_trial_complete(self, trial_id: str, result: dict | None = None, error: bool = False) -> None:
        """The listener handles it: only a callback is told what the error was."""

    def save(self, checkpoint_path: str) -> None:
        """The journal is the state."""


class _Listener(_Bridge, tune.Callback):
    def __init__(self, cluster: Cluster, dispatcher: Dispatcher, tick: Callable[[], None]) -> None:
        self.cluster, self.dispatcher, self.tick = cluster, dispatcher, tick
        self.running: dict[int, RayTrial] = {}
        self.ready: set[int] = set()  # the running trials whose workers have imported all that they need
        self.false_starts: Counter[int] = Counter()
        self.halted = False
        self.stepped = self.healthy = time.monotonic()

    def on_step_begin(self, iteration: int, trials: list[RayTrial], **info: Any) -> None:
        if self.halted:
            raise _Halt
        self.stepped = time.monotonic()
        self.tick()
        if self.dispatcher.stopping_since is None and (problem := self._unfit()):
            self.dispatcher.stop(problem)
        for job in self.dispatcher.hung():
            self._kill(self.running[job.trial])
        if self.dispatcher.must_halt:
            self.halted = True
            for trial in self.running.values():
                self._kill(trial)
            raise _Halt

    def _unfit(self) -> str | None:
        if self.ready or not self.running:
            self.healthy = time.monotonic()
        if (waited := time.monotonic() - self.healthy) > START_SECONDS + IMPORT_SECONDS * len(self.running):
            return f"Workers cannot start: none has finished importing torch in {waited:.0f} s."
        return self.cluster.check_newcomers(self.dispatcher.journal.folder, RECORD, self.dispatcher.state.spec.options)

    def on_trial_start(self, iteration: int, trials: list[RayTrial], trial: RayTrial, **info: Any) -> None:
        self.running[trial.config["job"].trial] = trial
        self.dispatcher.placed(trial.config["job"])

    def on_trial_result(
        self, iteration: int, trials: list[RayTrial], trial: RayTrial, result: dict, **info: Any
    ) -> None:
        job = trial.config["job"]
        self.ready.add(job.trial)
        self.false_starts.pop(job.trial, None)
        if result["message"] and not self.halted:
            self.dispatcher.receive(job, result["message"])

    def on_trial_complete(self, iteration: int, trials: list[RayTrial], trial: RayTrial, **info: Any) -> None:
        self._end(trial, Finished("error", "It ended without a result."))

    def on_trial_error(self, iteration: int, trials: list[RayTrial], trial: RayTrial, **info: Any) -> None:
        # Tune's own `get_error` looks in its storage folder, which the error reaches only at the end.
        text = Path(trial.error_file).read_text(errors="replace") if trial.error_file else ""
        if "OutOfMemoryError" in text or "low on memory" in text:
            self._end(trial, Finished("host_memory", "Its node ran out of memory.", text))
        elif (number := trial.config["job"].trial) not in self.ready:  # so it is no fault of the trial
            self.false_starts[number] += 1
            if self.false_starts[number] >= FALSE_STARTS:
                self.dispatcher.stop(f"Workers cannot start: {last_line(text)}")
            self._end(trial, Finished("interrupted"))
        elif "RayTaskError" in text:
            self._end(trial, Finished("error", last_line(text), text))
        else:
            self._end(trial, Finished("died", "Its worker died.", text))

    def _end(self, trial: RayTrial, unreported: Finished) -> None:
        job = trial.config["job"]
        self.running.pop(job.trial, None)
        self.ready.discard(job.trial)
        if job.trial in self.dispatcher.active and not self.halted:
            self.dispatcher.ended(job, unreported)

    @staticmethod
    def _kill(trial: RayTrial) -> None:
        if actor := trial.temporary_state.ray_actor:
            ray.kill(actor)


def run_jobs(cluster: Cluster, dispatcher: Dispatcher, tick: Callable[[], None], signalled: Callable[[], bool]) -> None:
    """Run a fresh Tuner until the dispatcher has no more jobs, or has stopped. `tick` is called ten times a second.

    Ray's calls block when its head is gone. So Tune gets a thread, and this one stays free to give up on it.
    """
    listener = _Listener(cluster, dispatcher, tick)
    fitted: futures.Future[None] = futures.Future()

    def fit() -> None:
        try:
            _fit(cluster, listener)
            fitted.set_result(None)
        except BaseException as error:
            fitted.set_exception(error)

    threading.Thread(target=fit, daemon=True).start()
    undisturbed = time.monotonic()
    try:
        while not futures.wait([fitted], 0.5).done:
            if not signalled():
                undisturbed = time.monotonic()
                if undisturbed - listener.stepped > HEAD_SECONDS and not cluster.head_answers():
                    raise ConnectionError("the head of the Ray cluster no longer answers.")
            elif time.monotonic() - undisturbed > STOP_SECONDS + 2 or not cluster.head_answers():
                return
        fitted.result()
    finally:
        listener.halted = True


def _fit(cluster: Cluster, listener: _Listener) -> None:
    logging.getLogger("ray.tune.analysis").setLevel(logging.ERROR)  # it misses result files that we turn off
    tuner = tune.Tuner(
        tune.with_resources(trainable, resources),
        tune_config=tune.TuneConfig(
            search_alg=_JobSearcher(listener),
            num_samples=-1,
            reuse_actors=True,
            trial_dirname_creator=lambda trial: trial.trial_id,
        ),
        run_config=tune.RunConfig(
            name=cluster.scratch.name, storage_path=str(cluster.scratch), callbacks=[listener], verbose=0
        ),
    )
    with suppress(_Halt), _memory_kills_as_deaths():
        tuner.fit()


def _memory_kills_as_deaths() -> AbstractContextManager:
    """Tune ends its whole run if Ray kills a busy worker for memory, but goes on after a worker's death."""
    failed = RayActorManager._actor_task_failed

    def as_death(manager: RayActorManager, tracked_actor_task: Any, exception: Exception) -> None:
        is_kill = isinstance(exception, OutOfMemoryError)
        failed(manager, tracked_actor_task, RayActorError(error_msg=str(exception)) if is_kill else exception)

    return patch.object(RayActorManager, "_actor_task_failed", as_death)
