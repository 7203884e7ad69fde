"""A network as an ONNX graph, for any batch and any lengths."""

import logging
import re
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from qa.config.custom import exit_as_error
from qa.families import ModelFamily
from qa.system.errors import UserError, summary_of

OPSET = 18
_NARROWEST = 8  # a narrower matrix is an output layer or a table of cues, which rounding would harm for no gain
_OUTPUTS = {"start": {0: "batch", 1: "context"}, "end": {0: "batch", 1: "context"}, "answerable": {0: "batch"}}


class _Flat(nn.Module):
    """From plain tensors to plain tensors."""

    def __init__(self, network: nn.Module, family: ModelFamily, names: list[str]) -> None:
        super().__init__()
        self.network, self.family, self.names = network, family, names

    def forward(self, *tensors: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        batch = self.family.assemble(dict(zip(self.names, tensors, strict=True)))
        start, end, answerable = self.family.decode(self.network(batch), batch)
        return start, end, torch.zeros_like(start[:, 0]) if answerable is None else answerable


def write_graph(network: nn.Module, family: ModelFamily, example: Mapping[str, np.ndarray], file: Path) -> None:
    """By tracing. That takes seconds where `torch.export` takes minutes, and the result is checked on other shapes."""
    names = list(example)
    axes = {name: {axis: f"{name}_{axis}" for axis in range(example[name].ndim)} for name in names}
    try:
        with _quiet(), torch.no_grad(), exit_as_error():
            torch.onnx.export(
                _Flat(network, family, names).eval(),
                tuple(map(torch.from_numpy, example.values())),
                str(file),
                input_names=names,
                output_names=list(_OUTPUTS),
                dynamic_axes=axes | _OUTPUTS,
                opset_version=OPSET,
                dynamo=False,
            )
    except OSError:
        raise
    except Exception as error:
        if operation := re.search(r"\b(?:aten|prim|quantized|torchvision)::\w+", str(error)):
            cause = f"ONNX cannot express its operation {operation[0]}"
            raise UserError(f"The model cannot be exported: {cause}.") from error
        raise UserError(f"The model cannot be exported. {summary_of(error)}") from error


def quantise(file: Path) -> None:
    """The large matrices to 8 bits. They use half of the range, since x86 CPUs without VNNI overflow on all of it."""
    import onnx
    from onnxruntime.quantization import quantize_dynamic

    model = onnx.load(file)
    weights = {each.name: each for each in model.graph.initializer}
    for number, node in enumerate(node for node in model.graph.node if node.op_type == "LSTM"):
        for place in (1, 2):  # the quantiser reshapes these in place, so a layer that is used twice needs copies
            if node.input[place] in weights:
                (own := model.graph.initializer.add()).CopyFrom(weights[node.input[place]])
                own.name = node.input[place] = f"{own.name}/{number}"
    large = {each.name for each in model.graph.initializer if len(each.dims) > 1 and min(each.dims[-2:]) >= _NARROWEST}
    others = [node.name for node in model.graph.node if not large.intersection(node.input)]
    with _quiet():
        kinds = ["MatMul", "LSTM", "Gather"]
        quantize_dynamic(model, file, kinds, per_channel=True, reduce_range=True, nodes_to_exclude=others)


@contextmanager
def _quiet() -> Iterator[None]:
    """The warnings are of what might go wrong, and the check that follows tells what did."""
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(logging.NOTSET)
