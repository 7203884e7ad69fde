"""The windows to train on. Their order is a pure function of the seed and the step, so a loader has no state."""

import numpy as np

from qa.data.split import NOT_FOUND
from qa.runtime.windows import Tokenized, Windows, cut
from qa.system.errors import UserError

POOL = 2048  # examples that are sorted by length together; random batches would be half padding


class BatchOrder:
    def __init__(self, windows: Windows, batch_size: int, seed: int, empty_windows: int | None = None) -> None:
        """Of each question's windows without an answer, an epoch has at most `empty_windows`, drawn afresh."""
        self.windows, self.batch_size, self.seed, self._empty_windows = windows, batch_size, seed, empty_windows
        self.epoch_size = len(self._sampled(np.arange(len(windows))))
        self.steps_per_epoch = -(-self.epoch_size // batch_size)
        self._epoch = -1
        self._batches: list[np.ndarray] = []

    def __getitem__(self, step: int) -> Windows:
        epoch, index = divmod(step, self.steps_per_epoch)
        if epoch != self._epoch:
            self._epoch, self._batches = epoch, self._shuffle(epoch)
        return self.windows[self._batches[index]]

    def _shuffle(self, epoch: int) -> list[np.ndarray]:
        rng = np.random.RandomState([self.seed % 2**32, epoch])  # the generator whose stream NumPy never changes
        order = rng.permutation(len(self.windows))
        if self.epoch_size < len(order):
            order = rng.permutation(self._sampled(order))
        size = self.batch_size
        pool_size = max(1, POOL // size) * size
        batches = []
        for begin in range(0, len(order), pool_size):
            pool = order[begin : begin + pool_size]
            pool = pool[np.argsort(self.windows.length[pool], kind="stable")]
            batches += [pool[at : at + size] for at in rng.permutation(np.arange(0, len(pool), size))]
        return batches

    def _sampled(self, order: np.ndarray) -> np.ndarray:
        """Every window with an answer, and each question's first few without one."""
        if self._empty_windows is None:
            return order
        has_answer = self.windows.start[order] > 0
        empty = order[~has_answer]
        empty = empty[np.argsort(self.windows.question[empty], kind="stable")]
        questions = self.windows.question[empty]
        place = np.arange(len(empty)) - questions.searchsorted(questions)
        return np.concatenate([order[has_answer], empty[place < self._empty_windows]])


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
