"""Running the work of a static step: plainly, or as CUDA graphs.

A card finishes a small model's operations sooner than Python can launch them. A graph is a recording of those launches,
which one call replays. It holds addresses and not values, so whatever changes from step to step must come in `arrays`,
or lie in a tensor that is changed in place.
"""

import functools
from collections.abc import Callable, Mapping

import numpy as np
import torch
from torch import Tensor

from qa.config.schema import TrainConfig
from qa.data.batch import Layout, pack, unpack
from qa.system.device import clock, is_out_of_memory
from qa.system.errors import ModelError, summary_of

DEVICES = {"cuda"}  # that have graphs
MOST_GRAPHS = 100  # each takes memory, so further shapes run plainly

Work = Callable[[dict[str, Tensor]], None]
Arrays = Mapping[str, np.ndarray]


class CaptureError(ModelError):
    """A graph could not be recorded, which may have left CUDA unusable. Only a new process can go on, without them."""


class Plain:
    """Sends the arrays to the device in one copy, and launches the work's operations one by one."""

    recording_seconds = 0.0

    def __init__(self, device: torch.device) -> None:
        self.device = device

    def run(self, work: Work, arrays: Arrays) -> None:
        packed, layout = pack(arrays, self.device)
        work(unpack(packed.to(self.device, non_blocking=True), layout))


class Graphs(Plain):
    """Records a graph at the first use of each layout of arrays, and replays it from then on."""

    def __init__(self, device: torch.device, required: bool = False) -> None:
        super().__init__(device)
        self._required = required
        self._recorded: dict[Layout, tuple[Tensor, torch.cuda.CUDAGraph]] = {}

    def run(self, work: Work, arrays: Arrays) -> None:
        packed, layout = pack(arrays, self.device)
        if layout in self._recorded:
            inputs, graph = self._recorded[layout]
            inputs.copy_(packed, non_blocking=True)
            graph.replay()
        elif len(self._recorded) < MOST_GRAPHS:
            began, inputs = clock(self.device), packed.to(self.device, copy=True)
            self._recorded[layout] = inputs, self._record(functools.partial(work, unpack(inputs, layout)))
            self.recording_seconds += clock(self.device) - began
        else:
            super().run(work, arrays)

    def _record(self, work: Callable[[], None]) -> torch.cuda.CUDAGraph:
        """All share one pool of memory. They may, since they run in turn and none leaves a result there."""
        pool = next((graph.pool() for _, graph in self._recorded.values()), None)
        try:
            return run_and_capture(work, pool)
        except Exception as error:
            cause = error.__context__ or error  # ending a capture that has failed raises an error of its own
            if isinstance(cause, Exception) and is_out_of_memory(cause):
                raise cause from None
            problem = f"A CUDA graph could not be recorded ({summary_of(cause)})."
            raise (refusal(problem) if self._required else CaptureError(going_on(problem))) from error


def run_and_capture(work: Callable[[], None], pool: "torch.cuda._POOL_HANDLE | None") -> torch.cuda.CUDAGraph:
    """The work is done once. That plans its kernels and makes its lasting tensors; the capture itself runs nothing."""
    graph, stream = torch.cuda.CUDAGraph(), _side_stream(torch.cuda.current_device())
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        work()
    torch.cuda.synchronize()
    # cuBLAS's workspace is to come from the pool. Any other would be freed under this graph when another is destroyed.
    torch._C._cuda_clearCublasWorkspaces()
    with torch.cuda.graph(graph, pool, stream):
        work()
    torch._C._cuda_clearCublasWorkspaces()
    return graph


@functools.cache
def _side_stream(card: int) -> torch.cuda.Stream:
    """The default stream cannot be captured. Graphs can share memory only if they were captured on the same one."""
    return torch.cuda.Stream(card)


def reason_to_restart(error: Exception, config: TrainConfig, device: torch.device) -> str | None:
    """If a run that ended with this error may succeed in a new process without graphs, what to tell the user."""
    if config.graphs == "auto" and device.type in DEVICES and is_out_of_memory(error):
        return going_on(f"Memory ran out, and CUDA graphs need more of it than plain steps ({summary_of(error)}).")
    return str(error) if isinstance(error, CaptureError) else None


def going_on(problem: str) -> str:
    return f"{problem} Training goes on without graphs."


def refusal(problem: str) -> ModelError:
    return ModelError(f"{problem} To train without graphs, add --set graphs=auto.")
