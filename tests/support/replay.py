"""A stand-in for CUDA graphs on a CPU. Like one, it repeats recorded operations on the same memory, without Python."""

import sys

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from qa.system import device
from qa.training import graphs


class Recording(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.operations = []

    def __torch_dispatch__(self, function, types, arguments=(), options=None):
        assert function is not torch.ops.aten._local_scalar_dense.default, "A capture cannot read a value."
        result = function(*arguments, **(options or {}))
        if function.namespace == "aten" and not function.is_view and torch.Tag.inplace_view not in function.tags:
            places = tree_map_only(torch.Tensor, torch.Tensor.detach, (arguments, options or {}, result))
            self.operations.append((function, *places))
        return result

    def replay(self):
        for function, arguments, options, places in self.operations:
            results = function(*arguments, **options)
            for place, result in zip(tree_leaves(places), tree_leaves(results), strict=True):
                if isinstance(place, torch.Tensor) and place.data_ptr() != result.data_ptr():
                    place.copy_(result)

    def pool(self):
        return None


def as_on_a_card(monkeypatch, recording=None):
    """From now on a CPU takes static steps. With a class of `recording`, it has graphs too."""

    def run_and_capture(work, pool):
        with recording() as graph:
            work()
        return graph

    monkeypatch.setattr(device, "STATIC", {"cpu", "meta"})
    monkeypatch.setattr(
        sys.modules["torch.optim.adadelta"], "_get_capturable_supported_devices", lambda **_: ["cpu", "meta"]
    )
    if recording:
        monkeypatch.setattr(graphs, "DEVICES", {"cpu"})
        monkeypatch.setattr(graphs, "run_and_capture", run_and_capture)
