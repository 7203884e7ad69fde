"""A model's answers to a set of questions, and their scores."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import nn

from qa import metrics
from qa.config import TrainConfig
from qa.data.batch import collate, to_device
from qa.data.split import NO_ANSWER, Split
from qa.data.vocabulary import Vocabulary
from qa.data.windows import cut
from qa.decode import best_spans
from qa.device import CPU_TOKENS, GPU_TOKENS, autocast
from qa.models.spans import span_nll

_SIMILAR = 0.85  # of a batch's longest context, the shortest that joins it


@dataclass(frozen=True)
class Predictions:
    """One entry per question. A threshold is the margin that a span must exceed; None means "always answer"."""

    ids: list[str]
    gold: list[list[str]]
    spans: list[str]  # the best span, whether or not the model would rather abstain
    margins: np.ndarray  # its log-odds over no answer
    losses: np.ndarray  # NaN where no window holds the gold answer
    finite: bool

    def answers(self, threshold: float | None) -> dict[str, str]:
        answered = self.margins > (-math.inf if threshold is None else threshold)
        return {key: span if yes else "" for key, span, yes in zip(self.ids, self.spans, answered, strict=True)}

    @cached_property
    def span_f1(self) -> np.ndarray:
        return np.array([metrics.match(span, gold)[1] for span, gold in zip(self.spans, self.gold, strict=True)])

    def scores(self, threshold: float | None) -> dict[str, float]:
        """The official keys, with `nll`, `avna`, `abstain_rate` and `span_f1`."""
        answers = self.answers(threshold)
        scores = metrics.official_scores(dict(zip(self.ids, self.gold, strict=True)), answers)
        answered, answerable = np.array([bool(text) for text in answers.values()]), np.array(list(map(bool, self.gold)))
        scores["avna"] = 100 * float((answered == answerable).mean())
        scores["abstain_rate"] = 100 * float((~answered).mean())
        if answerable.any():
            scores["span_f1"] = 100 * float(self.span_f1[answerable].mean())
        if not np.isnan(self.losses).all():
            scores["nll"] = float(np.nanmean(self.losses))
        return scores

    def dev_metrics(self, abstains: bool) -> dict[str, float]:
        """The scores under their tracked names, with no fitted threshold."""
        scores = self.scores(0.0 if abstains else None)
        return {name: scores[key] for key, name in _TRACKED.items() if key in scores}

    def fit_threshold(self) -> float:
        """The threshold with the best F1 on these questions; of equally good ones, the nearest to zero."""
        gain = self.span_f1 - np.array([metrics.match("", gold)[1] for gold in self.gold])
        usable = np.isfinite(self.margins)
        margins, group = np.unique(self.margins[usable], return_inverse=True)
        if not len(margins):
            return 0.0
        # Candidate i answers margins[i:].
        candidates = np.r_[margins[0] - 1, (margins[:-1] + margins[1:]) / 2, margins[-1] + 1]
        candidates[np.searchsorted(margins, 0.0, side="right")] = 0.0
        totals = np.r_[np.bincount(group, gain[usable])[::-1].cumsum()[::-1], 0.0]
        return float(min(candidates[totals >= totals.max() - 1e-9], key=abs))


_TRACKED = {
    "f1": metrics.F1,
    "exact": metrics.EM,
    "avna": metrics.AVNA,
    "nll": metrics.NLL,
    "HasAns_f1": metrics.HAS_ANSWER_F1,
    "NoAns_f1": metrics.NO_ANSWER_F1,
    "abstain_rate": metrics.ABSTAIN_RATE,
    "span_f1": metrics.SPAN_F1,
}


@torch.no_grad()
def predict(
    model: nn.Module,
    config: TrainConfig,
    split: Split,
    vocabulary: Vocabulary,
    questions: np.ndarray | None = None,
    after_batch: Callable[[], None] = lambda: None,
) -> Predictions:
    """Answer every question, or those at the given indices. A long context's surest window gives the answer."""
    device = next(model.parameters()).device
    questions = np.arange(len(split)) if questions is None else questions
    windows = cut(split, questions, config.max_context)
    order = np.argsort(-windows.length, kind="stable")
    # On a GPU, within what a training step needs, so that whatever makes that fit makes this fit too.
    trained_at_once = math.ceil(config.batch_size / config.accumulation) * config.max_context
    tokens = CPU_TOKENS if device.type == "cpu" else min(GPU_TOKENS, 2 * trained_at_once)
    results, done = [], 0
    model.eval()
    while done < len(order):
        longest = int(windows.length[order[done]])
        part = windows[order[done : done + max(1, tokens // (16 + longest))]]
        part = part[part.length >= _SIMILAR * longest]
        batch = collate(split, vocabulary, part, device)
        with autocast(config.precision, device):
            logits = model(batch)
        loss = span_nll(logits, batch.context.mask, to_device(part.start, device), to_device(part.end, device))
        results.append(torch.stack([*best_spans(logits, batch.context.mask, config.max_answer), loss], dim=1))
        done += len(part)
        after_batch()
    first, last, margin, loss_of = torch.cat(results).cpu().double().numpy()[np.argsort(order)].T

    spans, margins, losses = [], [], []
    for own in np.split(np.arange(len(windows)), np.flatnonzero(np.diff(windows.question)) + 1):
        best, question = own[margin[own].argmax()], windows.question[own[0]]
        spans.append(split.span_text(question, *(int(at[best] + windows.offset[best]) for at in (first, last))))
        margins.append(margin[best])
        labelled = own if split.answer_first[question] == NO_ANSWER else own[windows.start[own] > 0]
        losses.append(loss_of[labelled].mean() if len(labelled) else math.nan)
    ids, gold = [split.ids[index] for index in questions], [split.answers[index] for index in questions]
    return Predictions(ids, gold, spans, np.array(margins), np.array(losses), bool(np.isfinite(loss_of).all()))
