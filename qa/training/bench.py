"""Speed, latency and memory of one configuration, on the corpus's real lengths."""

import copy
import statistics
from functools import partial

import numpy as np
import torch

from qa.config.schema import TrainConfig
from qa.data.corpus import Corpus
from qa.data.partition import sample_of
from qa.families.evaluation import NetworkReader, predict
from qa.runtime.windows import Windows
from qa.scoring import metrics
from qa.system.device import clock, describe, peak_memory_mb, reset_peak_memory
from qa.system.measuring import answer_times
from qa.training.trainer import Trainer

_EVEN_STEPS = 8  # batches in a round of timing
_WHOLE = (2, 5)  # those of them that stand for the end of a run with crops
_SHORT = 200  # tokens
_QUESTIONS, _PASSES = 15, 3  # for the latency
_WORDS, _FEWEST = 6000, 3  # long documents make its sample smaller, alike for every model


def training_speed(trainer: Trainer, seconds: float, with_ending: bool = True) -> float:
    """Examples per second, over whole rounds of batches. A run with crops ends on whole contexts, which are slower."""
    return timed_rounds(trainer, warmed_up(trainer, with_ending), seconds)


def warmed_up(trainer: Trainer, with_ending: bool = True) -> list[Windows]:
    """A round of batches, spread evenly over an epoch's range of lengths. Each has been trained on once.

    A few batches in training order would not do: each holds contexts of one length, so their speeds differ severalfold.
    And the first use of a shape is slow, since kernels are chosen or compiled for it.
    """
    order = trainer.order
    batches = sorted((order[step] for step in range(order.steps_per_epoch)), key=lambda windows: windows.length.max())
    spread = [batches[int((index + 0.5) * len(batches) / _EVEN_STEPS)] for index in range(_EVEN_STEPS)]
    whole = _WHOLE if with_ending else ()
    spread = [windows if index in whole else trainer.cropped(windows) for index, windows in enumerate(spread)]
    trainer.model.train()
    for windows in reversed(spread):  # the longest first, so that the allocator grows once
        trainer.step(windows)
    return spread


def timed_rounds(trainer: Trainer, batches: list[Windows], seconds: float) -> float:
    examples, began = 0, clock(trainer.device)
    while not examples or clock(trainer.device) - began < seconds:
        for windows in batches:
            trainer.step(windows)
            examples += len(windows)
    return examples / (clock(trainer.device) - began)


def few_of(corpus: Corpus, questions: np.ndarray, most: int) -> np.ndarray:
    """An even spread of these dev questions to time, and fewer of them if the documents are long."""
    most = max(1, min(most, most * _SHORT // max(1, corpus.info.splits["dev"].median_tokens)))
    return questions[:: -(-len(questions) // most)]


def inference_speed(trainer: Trainer, questions: np.ndarray) -> float:
    """Questions per second, from tokens to answer text."""
    trainer.predict(trainer.corpus.dev, questions)  # the first use of each shape
    began = clock(trainer.device)
    trainer.predict(trainer.corpus.dev, questions)
    return len(questions) / (clock(trainer.device) - began)


def latency_ms(trainer: Trainer) -> float:
    """From tokens to text on one CPU core: the median over a fixed sample of dev."""
    dev, threads = trainer.corpus.dev, torch.get_num_threads()
    reader, tokens = NetworkReader(copy.deepcopy(trainer.average.model), trainer.family), trainer.family.prepare(dev)
    reader._on_cpu()
    count = np.clip(_WORDS // max(1, trainer.corpus.info.splits["dev"].median_tokens), _FEWEST, _QUESTIONS)
    sample = sample_of(dev, range(len(dev)), int(count))[:, None]
    torch.set_num_threads(1)
    try:
        return statistics.median(answer_times(partial(predict, reader, dev, tokens), sample, _PASSES))
    finally:
        torch.set_num_threads(threads)


def bench(config: TrainConfig, corpus: Corpus, device: torch.device, seconds: float = 10) -> dict[str, float | str]:
    reset_peak_memory(device)
    trainer = Trainer(config.model_copy(update={"train": True}), corpus, device)
    train_speed = training_speed(trainer, seconds)
    trainer.step_on_longest()
    sample = sample_of(corpus.dev, range(len(corpus.dev)), int(np.clip(train_speed * seconds, 64, 2000)))
    cost = trainer.family.cost()
    measured: dict[str, float | str] = {
        "train_examples_per_s": train_speed,
        "eval_examples_per_s": inference_speed(trainer, sample),
        "latency_ms": latency_ms(trainer),
        "parameters": cost[metrics.PARAMETERS],
        "flops_per_example": cost[metrics.FLOPS],
        "peak_memory_mb": peak_memory_mb(device),
        "device": describe(device),
        "data": corpus.info.label,
        "vectors": corpus.info.vectors,
    }
    if why := trainer.try_graphs():
        measured["graphs"] = why
    return measured
