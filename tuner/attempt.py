"""One attempt, as a worker runs it: restore, train, evaluate, store, and report each step. No Ray here."""

import functools
import time
import traceback
from collections.abc import Callable
from typing import Literal, TypeVar

import numpy as np
import torch

from qa import bench, metrics
from qa import device as devices
from qa.data.corpus import Corpus
from qa.data.split import Split
from qa.errors import summary_of
from qa.evaluation import predict
from qa.models.factory import model_cost
from qa.predictions import Predictions
from qa.training import checkpoint
from qa.training.trainer import DivergedError, Trainer
from tuner import packing
from tuner.events import AttemptStarted, Checkpointed, Evaluated, Timed
from tuner.jobs import Finished, Job, Message, Progress
from tuner.spec import Options
from tuner.storage import lease
from tuner.storage.checkpoints import START, checkpoint_name
from tuner.storage.corpus import open_corpus, question_sets
from tuner.storage.folder import Folder, open_folder
from tuner.storage.predictions import store_predictions

REPORT_SECONDS = 2.0
TIMING_SECONDS = 1.0
TIMING_QUESTIONS = 256

T = TypeVar("T")


class _StorageError(Exception):
    """The search's folder cannot be used, which is no fault of the trial."""


class _StopError(Exception):
    """The driver is stopping, or is no longer the driver."""


def run_attempt(job: Job, report: Callable[[Message], None], place: str) -> Finished:
    try:
        return _Attempt(job, report, place).run()
    except DivergedError as error:
        return Finished("diverged", str(error))
    except _StorageError as error:
        return Finished("storage", str(error))
    except Exception as error:
        reason: Literal["out_of_memory", "error"] = "out_of_memory" if devices.is_out_of_memory(error) else "error"
        return Finished(reason, summary_of(error), traceback.format_exc())


@functools.lru_cache(maxsize=1)
def _open(uri: str, fingerprint: str, options: Options) -> tuple[Folder, Corpus, dict[str, np.ndarray]]:
    """Read-only, so a reused worker keeps it from one trial to the next."""
    folder = open_folder(uri)
    corpus = open_corpus(folder, fingerprint)
    return folder, corpus, question_sets(corpus, options)


class _Attempt:
    def __init__(self, job: Job, report: Callable[[Message], None], place: str) -> None:
        self.job, self.report, self.place = job, report, place
        self.folder, self.corpus, self.questions = _storage(_open, job.folder, job.fingerprint, job.options)
        self.device = devices.default_device() if job.request.gpus else torch.device("cpu")
        devices.reset_peak_memory(self.device)
        if self.device.type == "cuda":  # to Ray, a share is only bookkeeping
            total_mb = torch.cuda.get_device_properties(self.device).total_memory / 2**20
            self.free_mb = job.card_free_mb or total_mb
            torch.cuda.set_per_process_memory_fraction(packing.allowance_mb(job.request.gpus, self.free_mb) / total_mb)
        self.watch = lease.Watch(self.folder, job.lease)
        self.examples_timed, self.seconds_timed = 0, 0.0
        self.saved_examples, self.saved_at, self.reported_at = 0, time.monotonic(), time.monotonic()

    def run(self) -> Finished:
        job = self.job
        if job.measure_share and self.device.type == "cuda" and (share := self._needed_share()) > job.request.gpus:
            return Finished("needs_share", share=share)
        self.trainer = Trainer(job.config, self.corpus, self.device)
        warning = self._restore()
        self.report(
            AttemptStarted(
                trial=job.trial,
                examples=self.trainer.examples,
                device=devices.describe(self.device),
                place=self.place,
                gpus=job.request.gpus,
                cpus=job.request.cpus,
                warning=warning,
            )
        )
        if not job.stops:
            return self._time()
        try:
            for stop, questions in job.stops:
                self._train(stop)
                self._evaluate(stop, questions)
        except _StopError:
            self._save_progress()
            return Finished("interrupted")
        return Finished("done")

    def _needed_share(self) -> float:
        """From the peak of one step on the longest batch, taken inside the present share."""
        try:
            Trainer(self.job.config, self.corpus, self.device).step_on_longest()
            share = packing.smallest_share(devices.peak_memory_mb(self.device), self.free_mb)
        except torch.OutOfMemoryError:
            share = packing.larger_share(self.job.request.gpus) or 1.0
        devices.reset_peak_memory(self.device)
        return share

    def _restore(self) -> str | None:
        """Load the newest checkpoint that is whole. Returns a warning if that was not the newest."""
        problem = None
        for examples in self.job.checkpoints:
            name = checkpoint_name(self.job.trial, examples)
            try:
                if (data := _storage(self.folder.read, name)) is None:
                    raise checkpoint.DamagedCheckpointError("it is not there")
                self.trainer.load_state_dict(checkpoint.from_bytes(data))
                self.saved_examples = examples
                break
            except checkpoint.DamagedCheckpointError as error:
                problem = problem or f"{name} cannot be used: {error}."
        if self.job.config.start_from and not self.saved_examples:
            self.trainer.start_from(_storage(self.folder.read, START) or b"", START)
        return problem and f"{problem} Going on from {self.trainer.examples:,} examples."

    def _train(self, stop: int) -> None:
        while self.trainer.examples < stop:
            stretch = self.trainer.train_until(stop, min(REPORT_SECONDS, self.job.options.checkpoint_seconds))
            self.examples_timed += stretch.examples
            self.seconds_timed += stretch.seconds
            if time.monotonic() - self.saved_at >= self.job.options.checkpoint_seconds:
                self._save_progress()
            self._pulse(evaluating=False)

    def _pulse(self, evaluating: bool) -> None:
        if time.monotonic() - self.reported_at < REPORT_SECONDS:
            return
        self.reported_at = time.monotonic()
        self.report(Progress(self.trainer.examples, self._speed(), evaluating))
        if not _storage(self.watch.may_go_on):
            raise _StopError

    def _speed(self) -> float:
        return self.examples_timed / self.seconds_timed if self.examples_timed else self.job.examples_per_s

    def _evaluate(self, stop: int, questions: str) -> None:
        trainer, corpus, indices = self.trainer, self.corpus, self.questions[questions]
        began = time.perf_counter()
        answered = self._predict(corpus.dev, None if self.job.confirms else indices)
        seconds = time.perf_counter() - began
        found = answered[indices] if self.job.confirms else answered
        measured = found.dev_metrics(corpus.info.abstains) | {
            metrics.TRAIN_LOSS: trainer.loss,
            metrics.TRAIN_SPEED: self._speed(),
            metrics.EVAL_SPEED: len(answered.ids) / seconds,
            metrics.PEAK_MEMORY: devices.peak_memory_mb(self.device),
            **model_cost(trainer.config.model, corpus.vocabulary.inputs),
        }
        if stop == trainer.budget:
            _storage(store_predictions, self.folder, self.job.trial, "dev", answered)
        if self.job.confirms and corpus.test:
            _storage(store_predictions, self.folder, self.job.trial, "test", self._predict(corpus.test, None))
        self._save()
        self.report(
            Evaluated(
                trial=self.job.trial,
                stop=stop,
                examples=trainer.examples,
                questions=questions,
                metrics=measured,
                threshold=found.fit_threshold(),
                accumulation=trainer.config.accumulation,
            )
        )

    def _predict(self, split: Split, indices: np.ndarray | None) -> Predictions:
        trainer, pulse = self.trainer, functools.partial(self._pulse, evaluating=True)
        found = predict(trainer.average.model, trainer.config, split, self.corpus.vocabulary, indices, pulse)
        if not found.finite:
            raise DivergedError(f"The model's output is not finite after {trainer.examples:,} examples.")
        return found

    def _save(self) -> None:
        name = checkpoint_name(self.job.trial, self.trainer.examples)
        _storage(self.folder.write, name, checkpoint.to_bytes(self.trainer.state_dict()))
        self.saved_examples, self.saved_at = self.trainer.examples, time.monotonic()

    def _save_progress(self) -> None:
        if self.trainer.examples > self.saved_examples:
            self._save()
            self.report(
                Checkpointed(trial=self.job.trial, examples=self.trainer.examples, examples_per_s=self._speed())
            )

    def _time(self) -> Finished:
        sample = self.questions["sample"]
        speeds = {
            metrics.TRAIN_SPEED: bench.training_speed(self.trainer, TIMING_SECONDS),
            metrics.EVAL_SPEED: bench.inference_speed(self.trainer, sample[:: -(-len(sample) // TIMING_QUESTIONS)]),
        }
        self.report(Timed(trial=self.job.trial, device=devices.describe(self.device), metrics=speeds))
        return Finished("done")


def _storage(action: Callable[..., T], *arguments: object) -> T:
    try:
        return action(*arguments)
    except OSError as error:
        raise _StorageError(error.strerror or str(error)) from error
