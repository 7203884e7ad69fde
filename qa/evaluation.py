"""Running a model over a set of questions."""

import math
from collections.abc import Callable
from itertools import groupby

import numpy as np
import torch
from torch import nn

from qa.config import TrainConfig
from qa.custom import exit_as_error
from qa.data.split import NO_ANSWER, Split
from qa.device import GPU_TOKENS, autocast
from qa.families import ModelFamily
from qa.predictions import Predictions
from qa.runtime.decoding import CPU_TOKENS, Logits, evidence, ranked_spans, read
from qa.runtime.windows import Tokenized, Windows, cut


@torch.no_grad()
def logits_of(network: nn.Module, family: ModelFamily, tokens: Tokenized, windows: Windows) -> Logits:
    device = next(network.parameters()).device
    precision = "auto" if family.config.precision == "fastest" else family.config.precision  # alike on every CPU
    with autocast(precision, device), exit_as_error():
        batch = family.batch(tokens, windows, device)
        output = network(batch)
    start, end, answerable = family.decode(output, batch)
    answerable = start.new_zeros(len(start)) if answerable is None else answerable
    return Logits(*(each.float().cpu().numpy() for each in (start, end, answerable)))


def tokens_at_once(config: TrainConfig, device: torch.device) -> int:
    """On a GPU, within what a training step needs, so that whatever makes that fit makes this fit too."""
    trained_at_once = math.ceil(config.batch_size / config.accumulation) * config.max_context
    return CPU_TOKENS if device.type == "cpu" else min(GPU_TOKENS, 2 * trained_at_once)


def predict(
    network: nn.Module,
    family: ModelFamily,
    split: Split,
    questions: np.ndarray | None = None,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Predictions:
    """Answer every question, or those at the given indices. A long context's surest window gives the answer."""
    config, tokens = family.config, family.prepare(split)
    questions = np.arange(len(split)) if questions is None else questions
    windows = cut(tokens, questions, config.max_context)

    def run(part: Windows) -> Logits:
        logits = logits_of(network, family, tokens, part)
        progress(len(part), len(windows))
        return logits

    network.eval()
    scored = read(windows, run, tokens_at_once(config, next(network.parameters()).device))
    labels = list(zip(windows.start.tolist(), windows.end.tolist(), strict=True))
    with np.errstate(invalid="ignore"):
        loss_of = [window.nll(*label) for window, label in zip(scored, labels, strict=True)]
    spans, numbers = [], []
    for question, group in groupby(range(len(scored)), key=lambda row: scored[row].question):
        rows = list(group)
        own = [scored[row] for row in rows]
        best = next(ranked_spans(tokens, own, config.answer_limit), None)
        losses = [loss_of[row] for row in rows if labels[row][0] or tokens.answer_first[question] == NO_ANSWER]
        spans.append(best.text if best else "")
        loss = sum(losses) / len(losses) if losses else math.nan
        numbers.append((best.margin if best else -math.inf, loss, evidence(own)))
    ids, gold = [split.ids[index] for index in questions], [split.answers[index] for index in questions]
    margins, nll, total = np.array(numbers).T
    finite = bool(np.isfinite(loss_of).all()) and all(math.isfinite(window.answerable) for window in scored)
    return Predictions(ids, gold, spans, margins, nll, finite, split.scoring, total)
