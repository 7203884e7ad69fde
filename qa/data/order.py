"""The order of training batches: a pure function of the seed and the step, so there is no loader state to store."""

import numpy as np

from qa.data.windows import Windows

POOL = 2048  # examples that are sorted by length together; random batches would be half padding


class BatchOrder:
    def __init__(self, windows: Windows, batch_size: int, seed: int) -> None:
        self.windows, self.batch_size, self.seed = windows, batch_size, seed
        self.steps_per_epoch = -(-len(windows) // batch_size)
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
        size = self.batch_size
        pool_size = max(1, POOL // size) * size
        batches = []
        for begin in range(0, len(order), pool_size):
            pool = order[begin : begin + pool_size]
            pool = pool[np.argsort(self.windows.length[pool], kind="stable")]
            batches += [pool[at : at + size] for at in rng.permutation(np.arange(0, len(pool), size))]
        return batches
