"""Running a model over a set of questions."""

import math
from collections.abc import Callable
from functools import partial
from itertools import groupby

import numpy as np
import torch
from torch import nn

from qa.config.custom import exit_as_error
from qa.config.schema import TrainConfig
from qa.data.split import NO_ANSWER, Split
from qa.families import ModelFamily
from qa.runtime.answering import Progress, Rules
from qa.runtime.decoding import CPU_TOKENS, Logits, evidence, ranked_spans, read
from qa.runtime.windows import Tokenized, Windows, cut
from qa.scoring.predictions import Predictions
from qa.system.device import GPU_TOKENS, autocast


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
    progress: Progress = lambda done, total: None,
) -> Predictions:
    """Answer every question, or those at the given indices. A long context's surest window gives the answer."""
    config, run = family.config, partial(logits_of, network.eval(), family)
    rules = Rules(config.max_context, config.answer_limit, None, None)
    at_once = tokens_at_once(config, next(network.parameters()).device)
    return predictions_of(run, rules, at_once, split, family.prepare(split), questions, progress)


def predictions_of(
    run: Callable[[Tokenized, Windows], Logits],
    rules: Rules,
    at_once: int,
    split: Split,
    tokens: Tokenized,
    questions: np.ndarray | None,
    progress: Progress,
) -> Predictions:
    """The same for whatever gives logits. `tokens` are the split's questions as `run` reads them."""
    questions = np.arange(len(split)) if questions is None else questions
    windows = cut(tokens, questions, rules.max_context)

    def run_part(part: Windows) -> Logits:
        logits = run(tokens, part)
        progress(len(part), len(windows))
        return logits

    scored = read(windows, run_part, at_once)
    labels = list(zip(windows.start.tolist(), windows.end.tolist(), strict=True))
    with np.errstate(invalid="ignore"):
        loss_of = [window.nll(*label) for window, label in zip(scored, labels, strict=True)]
    spans, numbers = [], []
    for question, group in groupby(range(len(scored)), key=lambda row: scored[row].question):
        rows = list(group)
        own = [scored[row] for row in rows]
        best = next(ranked_spans(tokens, own, rules.max_answer), None)
        losses = [loss_of[row] for row in rows if labels[row][0] or tokens.answer_first[question] == NO_ANSWER]
        spans.append(best.text if best else "")
        loss = sum(losses) / len(losses) if losses else math.nan
        numbers.append((best.margin if best else -math.inf, loss, evidence(own)))
    ids, gold = [split.ids[index] for index in questions], [split.answers[index] for index in questions]
    margins, nll, total = np.array(numbers).T
    finite = bool(np.isfinite(loss_of).all()) and all(math.isfinite(window.answerable) for window in scored)
    return Predictions(ids, gold, spans, margins, nll, finite, split.scoring, total)
