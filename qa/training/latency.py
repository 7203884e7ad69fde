"""How long a model takes to answer one question on one CPU core."""

import copy
import statistics
import time

import numpy as np
import torch

from qa.data.subsets import sample_of
from qa.families.evaluation import predict
from qa.training.trainer import Trainer

QUESTIONS, PASSES = 15, 3
WORDS, FEWEST = 6000, 3  # long documents make the sample smaller, alike for every model
STEADY_MS = 1000  # so long a pass needs no second


def latency_ms(trainer: Trainer) -> float:
    """From tokens to text: the median over a fixed sample of dev, of each question's fastest pass."""
    model, corpus = copy.deepcopy(trainer.average.model).cpu(), trainer.corpus
    family, threads = copy.copy(trainer.family), torch.get_num_threads()
    family.config = trainer.config.model_copy(update={"precision": "fp32"})
    family.prepare(corpus.dev)

    def once(question: np.ndarray) -> float:
        began = time.perf_counter()
        predict(model, family, corpus.dev, question)
        return 1000 * (time.perf_counter() - began)

    def fastest(question: np.ndarray) -> float:
        first = once(question)
        return first if first > STEADY_MS else min(first, *(once(question) for _ in range(PASSES - 1)))

    torch.set_num_threads(1)
    try:
        count = np.clip(WORDS // max(1, corpus.info.splits["dev"].median_tokens), FEWEST, QUESTIONS)
        return statistics.median(map(fastest, sample_of(corpus.dev, range(len(corpus.dev)), int(count))[:, None]))
    finally:
        torch.set_num_threads(threads)
