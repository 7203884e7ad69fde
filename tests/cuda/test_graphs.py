import subprocess
import sys

import pytest
import torch
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from qa.config.resolve import resolve
from qa.models.encoder import attend
from qa.system.device import peak_memory_mb, reset_peak_memory
from qa.training import checkpoint
from qa.training.graphs import Graphs, Plain
from qa.training.trainer import Trainer
from tests.support.data import ROOT, needs_cuda

pytestmark = needs_cuda
CUDA = torch.device("cuda")


class Unfit(nn.Module):
    """A part that no graph can replay."""

    def __init__(self, width: int, fault: str = ""):
        super().__init__()
        self.layer, self.fault = nn.Linear(width, width), fault

    def forward(self, x, mask):
        if self.fault == "waits" or (self.fault == "throws" and x.is_cuda and torch.cuda.is_current_stream_capturing()):
            x.sum().item()
        return self.layer(x) * (torch.rand(()).item() if self.fault == "draws" else 1)


def with_fault(fault):
    return {"model.feed_forward": f"{__name__}:Unfit", "model.feed_forward_fault": fault}


@pytest.mark.parametrize("precision", ["auto", "fp16", "fp32"])
@pytest.mark.parametrize("preset", ["qanet_layer_dropout", "bidaf_char", "qanet_cropped", "bidaf_swapped"])
def test_graphs_pass_their_check_and_take_over_from_plain_steps(preset, precision, corpus):
    settings = {"preset": preset, "precision": precision, "batch_size": 16, "budget": 10_000}
    plain, graphed = (Trainer(resolve(settings | {"graphs": use}), corpus, CUDA) for use in (False, True))
    plain.train_until(160)
    graphed.load_state_dict(checkpoint.from_bytes(checkpoint.to_bytes(plain.state_dict())))
    for trainer in (plain, graphed):
        trainer.train_until(480)
    assert isinstance(graphed.runner, Graphs)
    assert graphed.loss == pytest.approx(plain.loss, rel=0.02)
    assert graphed.state_dict().keys() == plain.state_dict().keys()


def test_graphs_outlive_those_of_another_trainer(corpus):
    config = resolve({"preset": "qanet_cropped", "graphs": True})
    kept, dropped = Trainer(config, corpus, CUDA), Trainer(config, corpus, CUDA)
    for trainer in (kept, dropped):
        trainer.train_until(320)
    expected = dropped.backward(dropped.order[0]).item()
    del dropped, trainer
    reset_peak_memory(CUDA)
    assert kept.backward(kept.order[0]).item() == pytest.approx(expected, rel=0.05)


def test_a_model_of_the_user_s_own_is_replayed_too(corpus):
    trainer = Trainer(resolve({"model": "examples.gru_reader:build", "graphs": True}), corpus, CUDA)
    trainer.train_until(320)
    assert isinstance(trainer.runner, Graphs)


@pytest.mark.parametrize(("fault", "why"), [("waits", "waits for the GPU"), ("draws", "on the CPU")])
def test_a_part_that_needs_the_host_is_found_before_any_capture(fault, why, corpus):
    trainer = Trainer(resolve({"preset": "qanet_cropped"} | with_fault(fault)), corpus, CUDA)
    assert why in trainer.try_graphs()
    assert trainer.train_until(64).examples == 64
    assert type(trainer.runner) is Plain


def test_after_a_broken_capture_the_command_finishes_without_graphs(corpus, tmp_path):
    flags = [f"--set={name}={value}" for name, value in (with_fault("throws") | {"budget": 64}).items()]
    command = [sys.executable, "-m", "qa", "train", "qanet_cropped", "--data", corpus.folder, "--output", tmp_path]
    done = subprocess.run([*command, *flags], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "could not be recorded" in done.stderr
    assert (tmp_path / "model.json").is_file()


def test_the_longest_step_foresees_the_memory_of_a_run_and_a_finished_run_frees_it(corpus):
    def peaks():
        reset_peak_memory(CUDA)
        trainer = Trainer(resolve({"preset": "qanet_small", "graphs": True}), corpus, CUDA)
        trainer.step_on_longest()
        foreseen = peak_memory_mb(CUDA)
        trainer.train_until(3000)
        return foreseen, peak_memory_mb(CUDA)

    (foreseen, first), (_, second) = peaks(), peaks()
    assert first <= 1.2 * foreseen
    assert second <= 1.1 * first


@pytest.mark.parametrize("width", [4, 12])
def test_narrow_heads_take_the_fused_kernel(width):
    query, key, value = torch.randn(3, 2, 8, 32, width, device=CUDA, dtype=torch.float16)
    mask = torch.arange(32, device=CUDA).view(1, 1, 1, 32) < 20
    with sdpa_kernel(SDPBackend.EFFICIENT_ATTENTION):
        fused = attend(query, key, value, mask)
    expected = attend(*(each.cpu().float() for each in (query, key, value)), mask.cpu())
    torch.testing.assert_close(fused.cpu().float(), expected, atol=0.01, rtol=0.01)
