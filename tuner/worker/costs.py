"""Measuring what configurations cost, before any of them is trained."""

from collections.abc import Iterator, Sequence

import torch

from qa.config.schema import TrainConfig
from qa.data.corpus import Corpus
from qa.pretrained.start import Assets
from qa.system.errors import summary_of
from qa.training.trainer import Trainer
from tuner.history.events import Measured
from tuner.spec.objective import Objective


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
        except Exception as error:
            yield Measured.failed(shape, summary_of(error))
        else:
            yield Measured(shape=shape, costs=costs, over_limit=objective.excess(costs))
