"""The dispatcher, as Ray Tune sees it: a searcher that hands out jobs, and a callback that hears of them."""

import logging
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import ray
from ray import tune
from ray.tune.experiment import Trial as RayTrial
from ray.tune.search import Searcher

from tuner.execution.cluster import Cluster
from tuner.execution.trainable import resources, trainable
from tuner.scheduling.dispatch import Dispatcher
from tuner.scheduling.jobs import Finished


class _Halt(Exception):
    """Leaves Tune's loop without waiting for the attempts."""


class _Bridge:
    """Tune pickles its searcher and callbacks. Ours have no state of their own to keep."""

    def __getstate__(self) -> dict[str, Any]:
        return {}


class _JobSearcher(_Bridge, Searcher):
    def __init__(self, dispatcher: Dispatcher) -> None:
        super().__init__()
        self.dispatcher = dispatcher

    def suggest(self, trial_id: str) -> Any:
        if job := self.dispatcher.next_job():
            return {"job": job}
        return Searcher.FINISHED if self.dispatcher.done else None

    def on_trial_complete(self, trial_id: str, result: dict | None = None, error: bool = False) -> None:
        """The listener handles it: only a callback is told what the error was."""

    def save(self, checkpoint_path: str) -> None:
        """The journal is the state."""


class _Listener(_Bridge, tune.Callback):
    def __init__(self, dispatcher: Dispatcher, tick: Callable[[], None]) -> None:
        self.dispatcher, self.tick = dispatcher, tick
        self.running: dict[int, RayTrial] = {}
        self.halted = False

    def on_step_begin(self, iteration: int, trials: list[RayTrial], **info: Any) -> None:
        self.tick()
        for job in self.dispatcher.hung():
            self._kill(self.running[job.trial])
        if self.dispatcher.must_halt:
            self.halted = True
            for trial in self.running.values():
                self._kill(trial)
            raise _Halt

    def on_trial_start(self, iteration: int, trials: list[RayTrial], trial: RayTrial, **info: Any) -> None:
        self.running[trial.config["job"].trial] = trial
        self.dispatcher.placed(trial.config["job"])

    def on_trial_result(
        self, iteration: int, trials: list[RayTrial], trial: RayTrial, result: dict, **info: Any
    ) -> None:
        self.dispatcher.receive(trial.config["job"], result["message"])

    def on_trial_complete(self, iteration: int, trials: list[RayTrial], trial: RayTrial, **info: Any) -> None:
        self._end(trial, Finished("error", "It ended without a result."))

    def on_trial_error(self, iteration: int, trials: list[RayTrial], trial: RayTrial, **info: Any) -> None:
        # Tune's own `get_error` looks in its storage folder, which the error reaches only at the end.
        text = Path(trial.error_file).read_text(errors="replace") if trial.error_file else ""
        if "OutOfMemoryError" in text or "low on memory" in text:
            self._end(trial, Finished("host_memory", "Its node ran out of memory.", text))
        elif "RayTaskError" in text:
            self._end(trial, Finished("error", text.strip().splitlines()[-1][:300], text))
        else:
            self._end(trial, Finished("died", "Its worker died.", text))

    def _end(self, trial: RayTrial, unreported: Finished) -> None:
        job = trial.config["job"]
        self.running.pop(job.trial, None)
        if job.trial in self.dispatcher.active and not self.halted:
            self.dispatcher.ended(job, unreported)

    @staticmethod
    def _kill(trial: RayTrial) -> None:
        if actor := trial.temporary_state.ray_actor:
            ray.kill(actor)


def run_jobs(cluster: Cluster, dispatcher: Dispatcher, tick: Callable[[], None]) -> None:
    """Run a fresh Tuner until the dispatcher has no more jobs, or has stopped. `tick` is called ten times a second."""
    listener = _Listener(dispatcher, tick)
    logging.getLogger("ray.tune.analysis").setLevel(logging.ERROR)  # it misses result files that we turn off
    tuner = tune.Tuner(
        tune.with_resources(trainable, resources),
        tune_config=tune.TuneConfig(
            search_alg=_JobSearcher(dispatcher),
            num_samples=-1,
            reuse_actors=True,
            trial_dirname_creator=lambda trial: trial.trial_id,
        ),
        run_config=tune.RunConfig(
            name=cluster.scratch.name, storage_path=str(cluster.scratch), callbacks=[listener], verbose=0
        ),
    )
    with suppress(_Halt):
        tuner.fit()
