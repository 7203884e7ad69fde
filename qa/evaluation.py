"""Running a model over a set of questions."""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import nn

from qa.config import TrainConfig
from qa.custom import exit_as_error
from qa.data.batch import to_device
from qa.data.split import NO_ANSWER, Split
from qa.data.vocabulary import Vocabulary
from qa.data.windows import cut
from qa.device import CPU_TOKENS, GPU_TOKENS, autocast
from qa.families import family_of
from qa.predictions import Predictions

_SIMILAR = 0.85  # of a batch's longest context, the shortest that joins it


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
    device, family = next(model.parameters()).device, family_of(config, vocabulary)
    scoring, split = split.scoring, family.prepare(split)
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
        batch = family.batch(split, part, device)
        with autocast(config.precision, device), exit_as_error():
            output = model(batch)
        decoded = family.decode(output, batch, to_device(part.start, device), to_device(part.end, device))
        results.append(torch.stack(decoded, dim=1))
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
    finite = bool(np.isfinite(loss_of).all())
    return Predictions(ids, gold, spans, np.array(margins), np.array(losses), finite, scoring)
