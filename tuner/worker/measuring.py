"""What configurations cost, and how fast they train. No Ray here."""

import time
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import torch

from qa.config.schema import TrainConfig
from qa.data.corpus import Corpus
from qa.data.vocabulary import Vocabulary
from qa.families import family_of
from qa.pretrained.start import Assets
from qa.scoring import metrics
from qa.system import device as devices
from qa.system.errors import summary_of
from qa.training import bench, checkpoint
from qa.training.folds import trainer_for
from qa.training.graphs import CaptureError
from qa.training.trainer import Stretch, Trainer
from tuner.history.events import Measured
from tuner.scheduling.jobs import SpeedTest
from tuner.scheduling.packing import Request
from tuner.spec.objective import Objective
from tuner.worker import cards, epochs

SECONDS, QUESTIONS = 2.0, 32
CHECKPOINT_BYTES = 16  # for each parameter: itself, its average and the optimiser's two moments


class Speedometer:
    """The speed of one attempt's training.

    A run with crops ends on whole contexts, which are slower, and a stopped trial never gets so far. So that trials can
    be compared, the metrics count only the crops of such a run. An attempt that has none keeps the `earlier` metrics.
    """

    def __init__(self, trainer: Trainer, earlier: Mapping[str, float]) -> None:
        self._trainer = trainer
        self._all, self._counted = np.zeros(len(Stretch._fields)), np.zeros(len(Stretch._fields))
        self.metrics = {metrics.TRAIN_SPEED: 0.0, **earlier}
        self.pace = 0.0  # examples a second, over all that it has trained on

    def add(self, stretch: Stretch) -> None:
        trainer, crops_end = self._trainer, self._trainer.config.crops_end(self._trainer.budget)
        self._all += stretch
        self.pace = float(self._all[0] / self._all[1])
        if 0 < crops_end <= trainer.examples - stretch.examples:
            return
        self._counted += stretch
        examples, seconds, cpu_seconds = self._counted.tolist()
        self.metrics = {metrics.TRAIN_SPEED: examples / seconds}
        if trainer.device.type == "cpu" and cpu_seconds:
            self.metrics[metrics.CPU_SPEED] = examples / cpu_seconds


def measure_costs(
    configs: Sequence[TrainConfig], objective: Objective, corpus: Corpus, device: torch.device, assets: Assets
) -> Iterator[Measured]:
    """A configuration that is over a limit on what can be counted is not timed."""
    for config in configs:
        shape = objective.shape_of(config)
        try:
            trainer = Trainer(config, corpus, device, assets(config))
            costs = trainer.family.cost()
            for cost in objective.to_measure:
                if cost.measure and not objective.excess(costs):
                    costs[cost.metric] = cost.measure(trainer)
        except CaptureError:
            raise
        except Exception as error:
            yield Measured.failed(shape, summary_of(error))
        else:
            yield Measured(shape=shape, costs=costs, over_limit=objective.excess(costs))


def time_steps(
    config: TrainConfig, corpus: Corpus, request: Request, assets: dict[str, bytes] | None = None
) -> SpeedTest | str:
    """Returns what went wrong, if anything did."""
    devices.dedicate_process(max(1, int(request.cpus)), config.precision)
    device = devices.default_device() if request.gpus else torch.device("cpu")
    devices.reset_peak_memory(device)
    began, start_seconds = time.perf_counter(), 0.0
    try:
        trainer = trainer_for(config, corpus, device, assets)
        if config.train:
            batches = bench.warmed_up(trainer)
            start_seconds = time.perf_counter() - began if device.type == "cuda" else 0.0
            speed = bench.timed_rounds(trainer, batches, SECONDS)
            trainer.step_on_longest()
        else:
            speed = bench.inference_speed(trainer, bench.few_of(corpus, np.arange(len(corpus.dev)), QUESTIONS))
    except Exception as error:
        return summary_of(error)
    return SpeedTest(
        examples_per_s=speed,
        peak_mb=devices.peak_memory_mb(device),
        checkpoint_mb=len(checkpoint.to_bytes(trainer.state_dict())) / 2**20,
        device=devices.describe(device),
        trains=config.train,
        flops=trainer.family.cost()[metrics.FLOPS],
        start_seconds=start_seconds,
    )


def assumed(config: TrainConfig, vocabulary: Vocabulary, speed: float) -> SpeedTest:
    """What `time_steps` would find at this speed. Nothing is trained, so its memory is unknown."""
    cost = family_of(config, vocabulary).cost()
    checkpoint_mb = CHECKPOINT_BYTES * cost[metrics.PARAMETERS] / 2**20
    return SpeedTest(speed, 0.0, checkpoint_mb, "assumed", config.train, cost[metrics.FLOPS])


class Bench:
    """One of several processes that are timed together. All have warmed up before any is timed."""

    def __init__(self, card: int | None) -> None:
        devices.dedicate_process(1)
        self.device = torch.device("cpu") if card is None else torch.device("cuda", card)
        if card is not None:
            torch.cuda.set_device(self.device)

    def examine(self, corpus: Corpus) -> list[tuple[str, bool, str]]:
        return cards.examine(self.device, corpus)

    def time_epochs(self, config: TrainConfig, corpus: Corpus) -> epochs.Epochs:
        return epochs.time_epochs(config, corpus, self.device)

    def load(self, config: TrainConfig, corpus: Corpus, assets: dict[str, bytes] | None = None) -> None:
        self.trainer = Trainer(config, corpus, self.device, assets)
        self.batches = bench.warmed_up(self.trainer)

    def speed(self) -> float:
        return bench.timed_rounds(self.trainer, self.batches, SECONDS)
