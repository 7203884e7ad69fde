"""The parts of a batch, trained side by side on a CPU.

Threads that share each operation wait for each other thousands of times in a step. Threads with a part each wait once.
"""

import copy
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle

import torch
from torch import Tensor, nn

from qa.models.dropout import Dropout
from qa.system.files import derive_seed


class Lanes:
    """Each lane runs a copy of the network that shares its weights, and draws dropout masks of its own.

    So the gradient does not depend on which lane is faster, nor on whether they have a thread each or take turns.
    """

    def __init__(self, model: nn.Module, count: int) -> None:
        self._parameters = [each for each in model.parameters() if each.requires_grad]
        shared = {id(each): each for each in (*model.parameters(), *model.buffers())}
        self._copies = [(copy.deepcopy(model, dict(shared)).train(), torch.Generator()) for _ in range(count)]
        for network, generator in self._copies:
            for module in network.modules():
                if isinstance(module, Dropout):
                    module.generator = generator
        threads = torch.get_num_threads()
        self._workers = [ThreadPoolExecutor(1) for _ in range(min(count, threads))]
        for worker in self._workers:
            worker.submit(_keep_to_threads, threads // len(self._workers)).result()
        torch.set_num_threads(threads)  # or threads that start later would inherit a worker's share

    def cpu_seconds(self) -> float:
        """Of the thread that has worked longest."""
        return max(worker.submit(time.thread_time).result() for worker in self._workers)

    def backward(self, loss_of: Callable[[nn.Module, int], Tensor], parts: int, seed: int) -> Tensor:
        """Give the weights the gradient of `loss_of(network, part)`, summed over the parts. Returns the summed loss."""

        def run(lane: int) -> list[tuple[Tensor, tuple[Tensor | None, ...]]]:
            network, generator = self._copies[lane]
            generator.manual_seed(derive_seed(seed, lane))
            losses = (loss_of(network, part) for part in range(lane, parts, len(self._copies)))
            return [(loss.detach(), torch.autograd.grad(loss, self._parameters, allow_unused=True)) for loss in losses]

        running = [worker.submit(run, lane) for lane, worker in zip(range(len(self._copies)), cycle(self._workers))]
        losses, gradients = zip(*(part for lane in running for part in lane.result()), strict=True)
        for parameter, of_parts in zip(self._parameters, zip(*gradients, strict=True), strict=True):
            if used := [each for each in of_parts if each is not None]:
                parameter.grad = torch.stack(used).sum(0)
        return torch.stack(losses).sum()


def _keep_to_threads(count: int) -> None:
    torch.get_num_threads()  # a thread's first use of torch resets the number, so that must come first
    torch.set_num_threads(count)
