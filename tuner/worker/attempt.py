"""One attempt, as a worker runs it: restore, train, evaluate, store, and report each step. No Ray here."""

import functools
import gc
import platform
import re
import time
import traceback
from collections.abc import Callable
from typing import TypeVar

import numpy as np
import torch

from qa.data.corpus import Corpus
from qa.data.split import Split
from qa.pretrained.start import Assets
from qa.scoring import calibration, metrics
from qa.scoring.predictions import Predictions, cross_fit
from qa.system import device as devices
from qa.system.errors import summary_of
from qa.training import bench, checkpoint
from qa.training.folds import trainer_for
from qa.training.graphs import CaptureError
from qa.training.loop import TrainingLoop
from qa.training.trainer import DivergedError, Stretch, Trainer
from tuner.history.checkpoints import checkpoint_name
from tuner.history.corpus import open_corpus, question_sets
from tuner.history.events import AttemptStarted, Checkpointed, Evaluated, Timed
from tuner.history.predictions import store_predictions
from tuner.history.starts import start_weights, stored_assets
from tuner.scheduling import packing
from tuner.scheduling.jobs import Fault, Finished, Job, Message, NoFault, Progress
from tuner.spec.options import Options
from tuner.storage import lease
from tuner.storage.folder import Folder, open_folder, patiently
from tuner.worker import cards
from tuner.worker.measuring import Speedometer, measure_costs

REPORT_SECONDS = 2.0
TIMING_SECONDS = 1.0
TIMING_QUESTIONS = 256
LOSS_POINTS = 100  # at most, over the whole budget
_CARD_FAULT = re.compile(r"CUDA (driver )?error|CUBLAS_STATUS|CUDNN_STATUS")

T = TypeVar("T")


class _StorageError(Exception):
    """The search's folder cannot be used, which is no fault of the trial."""


class _StopError(Exception):
    """The driver is stopping or is no longer the driver, or the trial has had a card to itself for long enough."""


def run_attempt(job: Job, report: Callable[[Message], None], place: str) -> Finished:
    try:
        return _run(job, report, place)
    except DivergedError as error:
        return Finished("diverged", str(error))
    except CaptureError as error:
        return Finished("no_graphs", str(error))
    except _StorageError as error:
        return Finished("storage", str(error))
    except Exception as error:
        return Finished(_reason(job, error), summary_of(error), traceback.format_exc())


def _reason(job: Job, error: Exception) -> NoFault | Fault:
    if devices.is_out_of_memory(error):
        return "out_of_memory"
    if not job.request.gpus or not _CARD_FAULT.search(str(error)):
        return "error"
    return "no_card" if "MPS" in str(error) else "card_fault"


@functools.lru_cache(maxsize=1)
def _open(uri: str, fingerprint: str, options: Options) -> tuple[Folder, Corpus, dict[str, np.ndarray]]:
    """Read-only, so a reused worker keeps it from one trial to the next."""
    folder = open_folder(uri)
    corpus = open_corpus(folder, fingerprint)
    return folder, corpus, question_sets(corpus, options)


def _run(job: Job, report: Callable[[Message], None], place: str) -> Finished:
    storage = _Storage(job, report)
    folder, corpus, questions = storage(_open, job.folder, job.fingerprint, job.options)
    on_card = job.request.gpus and not job.options.simulate_gpus
    device = devices.default_device() if on_card else torch.device("cpu")
    if on_card and device.type == "cpu":
        return Finished("no_card", f"The node {platform.node()} cannot run this search. {cards.unseen_cards(1, 0)}")
    devices.reset_peak_memory(device)
    assets = functools.partial(storage, stored_assets, folder)
    if device.type == "cuda":
        card = job.cards.get(place) or cards.latecomer(device)
        cards.cap_memory(device, job.request.gpus, card)
        may_grow = job.options.gpus_per_trial == "auto" and job.request.gpus < 1 and not job.to_measure
        if may_grow and (share := _needed_share(job, corpus, device, card, assets)) > job.request.gpus:
            return Finished("needs_share", share=share)
    if job.to_measure:
        for measured in measure_costs(job.to_measure, job.options.as_objective(), corpus, device, assets):
            report(measured)
        return Finished("done")
    trainer = trainer_for(job.config, corpus, device, assets(job.config))
    warnings = job.notice, _restore(trainer, job, folder, storage), trainer.try_graphs() if job.config.train else None
    report(
        AttemptStarted(
            trial=job.trial,
            examples=trainer.examples,
            device=devices.describe(device),
            place=place,
            gpus=job.request.gpus,
            cpus=job.request.cpus,
            warning=" ".join(filter(None, warnings)) or None,
        )
    )
    if not job.stops:
        report(_time_alone(trainer, job, questions["sample"]))
        return Finished("done")
    loop = _AttemptLoop(trainer, job, report)
    try:
        loop.run(stop for stop, _ in job.stops)
    except _StopError:
        loop.save_progress()
        return Finished("interrupted")
    except RuntimeError:
        report(Progress(trainer.examples, None))  # how far it came
        raise
    return Finished("done")


def _needed_share(job: Job, corpus: Corpus, device: torch.device, card: packing.Card, assets: Assets) -> float:
    """From the peak of one step on the longest batch, taken inside the present share. Graphs count in it."""
    try:
        trainer_for(job.config, corpus, device, assets(job.config)).step_on_longest()
        share = packing.smallest_share(devices.peak_memory_mb(device), card)
    except RuntimeError as error:
        if not devices.is_out_of_memory(error):
            raise
        share = packing.larger_share(job.request.gpus) or 1.0
    gc.collect()
    devices.reset_peak_memory(device)
    return share


def _restore(trainer: Trainer, job: Job, folder: Folder, storage: "_Storage") -> str | None:
    """Load the newest checkpoint that is whole. Returns a warning if that was not the newest."""
    problem = None
    for examples in job.checkpoints:
        name = checkpoint_name(job.trial, examples)
        try:
            if (data := storage(folder.read, name)) is None:
                raise checkpoint.DamagedCheckpointError("it is not there")
            trainer.load_state_dict(checkpoint.from_bytes(data, job.trial, examples))
            break
        except checkpoint.DamagedCheckpointError as error:
            problem = problem or f"{name} cannot be used: {error}."
    if job.config.start_key and not trainer.examples:
        trainer.start_from(*storage(start_weights, folder, job.config))
    return problem and f"{problem} Going on from {trainer.examples:,} examples."


def _time_alone(trainer: Trainer, job: Job, sample: np.ndarray) -> Timed:
    trains = job.config.train
    speeds = {
        metrics.TRAIN_SPEED: bench.training_speed(trainer, TIMING_SECONDS, with_ending=False) if trains else 0.0,
        metrics.EVAL_SPEED: bench.inference_speed(trainer, bench.few_of(trainer.corpus, sample, TIMING_QUESTIONS)),
    }
    return Timed(trial=job.trial, device=devices.describe(trainer.device), metrics=speeds)


class _AttemptLoop(TrainingLoop):
    """It stores into the search's folder, reports to the driver, and ends when the lease says so."""

    def __init__(self, trainer: Trainer, job: Job, report: Callable[[Message], None]) -> None:
        seconds = job.options.checkpoint_seconds
        super().__init__(trainer, min(REPORT_SECONDS, seconds), seconds)
        self.owner, self.job, self.report = job.trial, job, report
        self.folder, _, self.questions = _open(job.folder, job.fingerprint, job.options)
        self.watch, self.storage = lease.Watch(self.folder, job.lease), _Storage(job, report, trainer)
        self.speed, self.reported_at = Speedometer(trainer, job.speeds), time.monotonic()
        self.losses: dict[int, float] = {}  # not reported yet

    def store(self, data: bytes) -> None:
        self.storage(self.folder.write, checkpoint_name(self.job.trial, self.trainer.examples), data)

    def save_progress(self) -> bool:
        if saved := super().save_progress():
            self.report(
                Checkpointed(
                    trial=self.job.trial,
                    examples=self.trainer.examples,
                    examples_per_s=self.speed.pace,
                    speeds=self.speed.metrics,
                    losses=self._take_losses(),
                )
            )
        return saved

    def trained(self, stretch: Stretch) -> None:
        self.speed.add(stretch)
        seen, apart = self.trainer.examples, self.trainer.budget / LOSS_POINTS
        if seen // apart > (seen - stretch.examples) // apart:
            self.losses[seen] = round(self.trainer.loss, 4)
        if self.job.alone_until is not None and seen - stretch.examples >= self.job.alone_until:
            raise _StopError
        self._pulse(evaluating=False)

    def evaluate(self, stop: int) -> None:
        trainer, corpus, questions = self.trainer, self.trainer.corpus, dict(self.job.stops)[stop]
        indices, began = self.questions[questions], time.perf_counter()
        answered = self._predict(corpus.dev, None if self.job.confirms else indices)
        seconds = time.perf_counter() - began
        found = answered[indices] if self.job.confirms else answered
        fitted = cross_fit(found, corpus.dev.passage_of[indices], corpus.info.abstains)
        measured = found.dev_metrics(corpus.info.abstains) | {
            **fitted.metrics,
            metrics.TRAIN_LOSS: trainer.loss,
            **self.speed.metrics,
            metrics.EVAL_SPEED: len(answered.ids) / seconds,
            metrics.PEAK_MEMORY: devices.peak_memory_mb(trainer.device),
            **trainer.family.cost(),
        }
        if not trainer.config.train:
            del measured[metrics.TRAIN_LOSS]
        self.losses.pop(trainer.examples, None)  # it is among the metrics
        if stop >= trainer.budget:
            self.storage(store_predictions, self.folder, self.job.trial, "dev", answered)
        if self.job.confirms and corpus.test:
            self.storage(store_predictions, self.folder, self.job.trial, "test", self._predict(corpus.test, None))
        self.save()
        self.report(
            Evaluated(
                trial=self.job.trial,
                stop=stop,
                examples=trainer.examples,
                questions=questions,
                metrics=measured,
                threshold=found.fit_threshold(),
                calibration=calibration.fit(found) if questions == "selection" else None,
                gains=fitted.gains,
                accumulation=trainer.config.accumulation,
                examples_per_s=self.speed.pace,
                losses=self._take_losses(),
            )
        )

    def _take_losses(self) -> dict[int, float]:
        losses, self.losses = self.losses, {}
        return losses

    def _predict(self, split: Split, indices: np.ndarray | None) -> Predictions:
        found = self.trainer.predict(split, indices, functools.partial(self._pulse, evaluating=True))
        if not found.finite:
            raise DivergedError(f"The model's output is not finite after {self.trainer.examples:,} examples.")
        return found

    def _pulse(self, evaluating: bool) -> None:
        if time.monotonic() - self.reported_at < REPORT_SECONDS:
            return
        self.reported_at = time.monotonic()
        self.report(Progress(self.trainer.examples, self.speed.pace or None, evaluating))
        if not self.storage(self.watch.may_go_on):
            raise _StopError


class _Storage:
    """Calls what uses the search's folder, and tries again for a while if that fails."""

    def __init__(self, job: Job, report: Callable[[Message], None], trainer: Trainer | None = None) -> None:
        self.seconds, self.report, self.trainer = job.options.storage_retry_seconds, report, trainer

    def __call__(self, action: Callable[..., T], *arguments: object) -> T:
        try:
            return patiently(lambda: action(*arguments), self.seconds, self._ask_driver)
        except OSError as error:
            raise _StorageError(error.strerror or str(error)) from error

    def _ask_driver(self) -> None:
        """A report waits for the driver, so a worker that was cut off and replaced never tries its write again."""
        self.report(Progress(self.trainer.examples if self.trainer else 0, None))
