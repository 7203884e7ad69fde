"""Faults that only a GPU would suffer from, each caught on the CPU."""

import pytest
import torch
from torch import nn

from qa.config.resolve import resolve
from qa.models.recurrent import BiLSTM, needs_loss_scaling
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
    average.update(average.share_at(0))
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
    now = bench.clock
    monkeypatch.setattr(bench, "clock", lambda device: log.append("clock") or now(device))
    for measure, argument in ((bench.training_speed, 0), (bench.inference_speed, torch.arange(20).numpy())):
        log.clear()
        measure(trainer, argument)
        start = log.index("clock")
        assert set(log[start:]) - {"clock"} == set(log[:start]) != set()
