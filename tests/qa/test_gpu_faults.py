"""Faults that only a GPU would suffer from, each caught on the CPU."""

import pytest
import torch
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode

from qa.config.resolve import resolve
from qa.data.vocabulary import Inputs
from qa.models.factory import blank_batch, build_model
from qa.models.recurrent import BiLSTM, needs_loss_scaling
from qa.models.spans import training_loss
from qa.system.device import is_out_of_memory
from qa.training import bench
from qa.training.optimizers import WeightAverage
from qa.training.trainer import Trainer
from tests.support.data import CPU

CUDA = torch.device("cuda")


def test_under_bf16_the_lstm_computes_in_fp32_unless_the_cpu_has_bf16(monkeypatch):
    monkeypatch.setattr("qa.models.recurrent.cpu_has_bf16", lambda: False)
    lstm, x, mask = BiLSTM(4, 3, 0), torch.randn(2, 5, 4).bfloat16(), torch.ones(2, 5, dtype=torch.bool)
    with torch.autocast("cpu", torch.bfloat16):
        mixed = lstm(x, mask)
    assert torch.equal(mixed, lstm(x.float(), mask))


def test_the_loss_is_scaled_wherever_something_computes_in_fp16():
    ours, theirs = BiLSTM(4, 3, 0), nn.Sequential(nn.GRU(4, 3))
    assert needs_loss_scaling(ours, torch.float16, CUDA)
    assert needs_loss_scaling(theirs, torch.bfloat16, CUDA)
    assert not needs_loss_scaling(ours, torch.bfloat16, CUDA)
    assert not needs_loss_scaling(theirs, torch.float32, CUDA)


def test_the_average_flattens_its_lstms_once_and_updates_the_flat_weights(monkeypatch):
    model, flattened = nn.Sequential(nn.LSTM(4, 3)), []

    def flatten(self):
        """Like cuDNN's, it moves the weights."""
        flattened.append(self)
        for parameter in self.parameters():
            parameter.data = parameter.data.clone()

    monkeypatch.setattr(nn.LSTM, "flatten_parameters", flatten)
    average = WeightAverage(model, decay=0)
    nn.init.ones_(model[0].weight_ih_l0)
    average.update(0)
    assert flattened == [average.model[0]]
    assert average.model[0].weight_ih_l0.eq(1).all()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("cuDNN error: CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED", True),
        ("cuDNN error: CUDNN_STATUS_ALLOC_FAILED", True),
        ("GET was unable to find an engine to execute this computation", True),
        ("CUDA error: device-side assert triggered", False),
    ],
)
def test_cudnn_has_several_words_for_out_of_memory(text, expected):
    assert is_out_of_memory(RuntimeError(text)) == expected


def test_no_shape_is_timed_at_its_first_use(corpus, monkeypatch):
    trainer, log = Trainer(resolve({"preset": "qanet_fast", "model.width": 8, "batch_size": 4}), corpus, CPU), []
    for model in (trainer.model, trainer.average.model):
        model.register_forward_pre_hook(lambda module, inputs: log.append(inputs[0].context.tokens.shape))
    now = bench._now
    monkeypatch.setattr(bench, "_now", lambda device: log.append("clock") or now(device))
    for measure, argument in ((bench.training_speed, 0), (bench.inference_speed, torch.arange(20).numpy())):
        log.clear()
        measure(trainer, argument)
        start = log.index("clock")
        assert set(log[start:]) - {"clock"} == set(log[:start]) != set()


class Watch(TorchDispatchMode):
    """Notes each operation that mixes a host tensor in. One that waited for a value would raise, on `meta`."""

    def __init__(self):
        super().__init__()
        self.kernels, self.mixed = 0, []

    def __torch_dispatch__(self, function, types, arguments=(), options=None):
        tensors = [each for each in torch.utils._pytree.tree_leaves(arguments) if isinstance(each, torch.Tensor)]
        self.kernels += any(each.is_meta for each in tensors)
        if len({each.device for each in tensors if each.dim()}) > 1:
            self.mixed.append(function)
        return function(*arguments, **(options or {}))


@pytest.mark.parametrize("preset", ["qanet_fast", "bidaf_fast"])
def test_forward_and_backward_stay_on_the_device_and_never_wait_for_it(preset):
    inputs = Inputs(100, 16)
    model = build_model(resolve({"preset": preset}).model, inputs).to("meta")
    with torch.device("meta"):
        batch, label = blank_batch(inputs, 2, 4, 3), torch.ones(2, dtype=torch.long)
    with Watch() as watch:
        training_loss(model(batch), batch.context.mask, label, label).mean().backward()
    assert watch.kernels > 100
    assert watch.mixed == []
