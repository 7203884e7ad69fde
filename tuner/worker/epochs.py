"""How long an epoch takes, with graphs and without, for `tuner doctor`. No Ray here."""

from typing import NamedTuple

import torch

from qa.config.schema import TrainConfig
from qa.data.corpus import Corpus
from qa.system import device as devices
from qa.training import bench, graphs
from qa.training.trainer import Trainer

CARD_SECONDS, CPU_SECONDS = 20.0, 2.0  # at most, for each timing; what was trained by then is scaled up


class Epochs(NamedTuple):
    seconds: dict[str, float]  # "plain", and "graphs" if they could be used
    peak_mb: dict[str, float]
    problem: str | None  # with graphs


def time_epochs(config: TrainConfig, corpus: Corpus, device: torch.device) -> Epochs:
    """By the real loop, once it has warmed up. Graphs come last, since a failed capture can spoil the process."""
    questions, seconds, peaks = corpus.info.splits["train"].questions, {}, {}

    def timed(name: str, choice: object) -> str | None:
        devices.reset_peak_memory(device)
        trainer = Trainer(config.model_copy(update={"graphs": choice, "budget": 10**9, "train": True}), corpus, device)
        if problem := trainer.try_graphs():
            return problem
        bench.warmed_up(trainer)
        limit = CPU_SECONDS if device.type == "cpu" else CARD_SECONDS
        stretch = trainer.train_until(trainer.examples + questions, limit)
        seconds[name], peaks[name] = questions * stretch.seconds / stretch.examples, devices.peak_memory_mb(device)
        return None

    timed("plain", False)
    try:
        problem = timed("graphs", "auto") if config.graphs and device.type in graphs.DEVICES else None
    except RuntimeError as error:
        if not (problem := graphs.reason_to_restart(error, config.model_copy(update={"graphs": "auto"}), device)):
            raise
    return Epochs(seconds, peaks, problem)
