"""How long a model takes to answer one question on one CPU core."""

import copy
import statistics
import time

import numpy as np
import torch

from qa.data.subsets import sample_of
from qa.evaluation import predict
from qa.training.trainer import Trainer

QUESTIONS, PASSES = 15, 3


def latency_ms(trainer: Trainer) -> float:
    """From tokens to text: the median over a fixed sample of dev, of each question's fastest pass."""
    model, corpus = copy.deepcopy(trainer.average.model).cpu(), trainer.corpus
    config, threads = trainer.config.model_copy(update={"precision": "fp32"}), torch.get_num_threads()

    def once(question: np.ndarray) -> float:
        began = time.perf_counter()
        predict(model, config, corpus.dev, corpus.vocabulary, question)
        return 1000 * (time.perf_counter() - began)

    torch.set_num_threads(1)
    try:
        sample = sample_of(corpus.dev, range(len(corpus.dev)), QUESTIONS)
        return statistics.median(min(once(question) for _ in range(PASSES)) for question in sample[:, None])
    finally:
        torch.set_num_threads(threads)
