"""Running a model over a set of questions."""

import math
from itertools import groupby

import numpy as np
import torch
from torch import nn

from qa.config.custom import exit_as_error
from qa.data.split import NO_ANSWER, Split
from qa.families import ModelFamily
from qa.runtime.answering import Answerer, Progress, Rules
from qa.runtime.decoding import CPU_TOKENS, Logits, evidence, ranked_spans
from qa.runtime.windows import Tokenized, Windows, cut
from qa.scoring.predictions import Predictions
from qa.system.device import GPU_TOKENS, autocast


class NetworkReader(Answerer):
    """A network of any family, on the device that holds it."""

    def __init__(self, network: nn.Module, family: ModelFamily) -> None:
        config, self._device = family.config, next(network.parameters()).device
        self._network, self._family, self._encoding = network.eval(), family, family.encoding
        self._rules = Rules(config.max_context, config.answer_limit, None, None)
        self._precision = "auto" if config.precision == "fastest" else config.precision  # alike on every CPU
        if self._device.type != "cpu":  # within what a training step needs, so that what makes that fit makes this fit
            self._at_once = min(GPU_TOKENS, 2 * math.ceil(config.batch_size / config.accumulation) * config.max_context)

    def _on_cpu(self) -> None:
        """From now on it computes as an export does: on the CPU, and in fp32."""
        self._device, self._precision, self._at_once = torch.device("cpu"), "fp32", CPU_TOKENS
        self._network.to(self._device)

    @torch.no_grad()
    def _run(self, tokens: Tokenized, windows: Windows) -> Logits:
        with autocast(self._precision, self._device), exit_as_error():
            batch = self._family.batch(tokens, windows, self._device)
            output = self._network(batch)
        start, end, answerable = self._family.decode(output, batch)
        answerable = start.new_zeros(len(start)) if answerable is None else answerable
        return Logits(*(each.float().cpu().numpy() for each in (start, end, answerable)))


def predict(
    reader: Answerer, split: Split, tokens: Tokenized, questions: np.ndarray | None, progress: Progress | None = None
) -> Predictions:
    """Answer every question, or those at the given indices. A long context's surest window gives the answer.

    `tokens` are the split's questions as the reader takes them.
    """
    questions = np.arange(len(split)) if questions is None else questions
    windows = cut(tokens, questions, reader._rules.max_context)
    scored = reader._read(tokens, windows, progress)
    labels = list(zip(windows.start.tolist(), windows.end.tolist(), strict=True))
    with np.errstate(invalid="ignore"):
        loss_of = [window.nll(*label) for window, label in zip(scored, labels, strict=True)]
    spans, numbers = [], []
    for question, group in groupby(range(len(scored)), key=lambda row: scored[row].question):
        rows = list(group)
        own = [scored[row] for row in rows]
        best = next(ranked_spans(tokens, own, reader._rules.max_answer), None)
        losses = [loss_of[row] for row in rows if labels[row][0] or tokens.answer_first[question] == NO_ANSWER]
        spans.append(best.text if best else "")
        loss = sum(losses) / len(losses) if losses else math.nan
        numbers.append((best.margin if best else -math.inf, loss, evidence(own)))
    ids, gold = [split.ids[index] for index in questions], [split.answers[index] for index in questions]
    margins, nll, total = np.array(numbers).T
    finite = bool(np.isfinite(loss_of).all()) and all(math.isfinite(window.answerable) for window in scored)
    return Predictions(ids, gold, spans, margins, nll, finite, split.scoring, total)
