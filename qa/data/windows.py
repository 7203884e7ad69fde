"""The windows that a model is trained on."""

import numpy as np

from qa.data.split import NOT_FOUND
from qa.runtime.windows import Tokenized, Windows, cut
from qa.system.errors import UserError


def for_training(split: Tokenized, size: int, long_contexts: bool, without: np.ndarray | None = None) -> Windows:
    """Without `long_contexts`, as in the papers, a context of more than one window is left out."""
    fits = split.passage_tokens.lengths[split.passage_of] <= size
    questions = np.flatnonzero((split.answer_first != NOT_FOUND) & (fits | long_contexts))
    questions = questions if without is None else np.setdiff1d(questions, without)
    if not len(questions):
        if long_contexts or fits.all():
            raise UserError("There is nothing to train on: no answer is in its context.")
        raise UserError(f"No training context has max_context {size} tokens or fewer. Use --set windows=true.")
    return cut(split, questions, size)
