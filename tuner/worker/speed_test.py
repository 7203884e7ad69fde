"""A few timed steps of one configuration, as a worker runs them before a search exists. No Ray here."""

import torch

from qa import bench
from qa import device as devices
from qa.config import TrainConfig
from qa.data.corpus import Corpus
from qa.errors import summary_of
from qa.training import checkpoint
from qa.training.trainer import Trainer
from tuner.scheduling.jobs import SpeedTest
from tuner.scheduling.packing import Request

SECONDS = 2.0


def time_steps(config: TrainConfig, corpus: Corpus, request: Request) -> SpeedTest | str:
    """Returns what went wrong, if anything did."""
    devices.dedicate_process(max(1, int(request.cpus)))
    device = devices.default_device() if request.gpus else torch.device("cpu")
    devices.reset_peak_memory(device)
    try:
        trainer = Trainer(config, corpus, device)
        speed = bench.training_speed(trainer, SECONDS)
        trainer.step_on_longest()
    except Exception as error:
        return summary_of(error)
    return SpeedTest(
        examples_per_s=speed,
        peak_mb=devices.peak_memory_mb(device),
        checkpoint_mb=len(checkpoint.to_bytes(trainer.state_dict())) / 2**20,
        device=devices.describe(device),
    )
