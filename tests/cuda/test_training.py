import pytest
import torch

from qa.config.resolve import resolve
from qa.training import checkpoint
from qa.training.trainer import Trainer
from tests.support.data import CPU, needs_cuda

pytestmark = needs_cuda
CUDA = torch.device("cuda")


@pytest.mark.parametrize("precision", ["fp32", "bf16", "fp16"])
@pytest.mark.parametrize("interaction", ["flow", "coattention"])
@pytest.mark.parametrize("preset", ["bidaf_char_fusion", "qanet_small"])
def test_loss_and_gradients_are_finite_at_every_precision(preset, interaction, precision, corpus):
    settings = {"preset": preset, "model.width": 16, "model.interaction": interaction, "precision": precision}
    trainer = Trainer(resolve(settings), corpus, CUDA)
    trainer.scaler = torch.amp.GradScaler("cuda", enabled=False)  # its first steps overflow by design
    assert trainer.backward(trainer.order[0]).isfinite()
    assert all(each.grad.isfinite().all() for each in trainer.parameters.values())


@pytest.mark.parametrize("graphs", [False, True])
@pytest.mark.parametrize("preset", ["qanet_layer_dropout", "bidaf", "qanet_fast", "qanet_cropped"])
def test_a_step_never_waits_for_the_gpu(preset, graphs, corpus):
    trainer = Trainer(resolve({"preset": preset, "precision": "fp32", "graphs": graphs}), corpus, CUDA)
    trainer.step(trainer.order[0])
    torch.cuda.set_sync_debug_mode("error")
    try:
        trainer.step(trainer.order[0])
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert trainer.steps == 2


@pytest.mark.parametrize("precision", ["auto", "fp16", "fp32"])
@pytest.mark.parametrize("preset", ["qanet_fast", "bidaf_fast"])
def test_a_gpu_learns_and_its_checkpoint_goes_on_on_a_cpu(preset, precision, corpus):
    settings = {"preset": preset, "model.width": 8, "batch_size": 48, "budget": 10_000}
    on_gpu = Trainer(resolve(settings | {"precision": precision}), corpus, CUDA)
    before = on_gpu.predict(corpus.dev).scores(0)["nll"]
    on_gpu.train_until(3000)
    after = on_gpu.predict(corpus.dev).scores(0)["nll"]
    assert after < before - 1
    on_cpu = Trainer(resolve(settings), corpus, CPU)
    on_cpu.load_state_dict(checkpoint.from_bytes(checkpoint.to_bytes(on_gpu.state_dict())))
    moved = on_cpu.predict(corpus.dev).scores(0)["nll"]
    assert moved == pytest.approx(after, abs=0.1)
    assert on_cpu.train_until(on_cpu.examples + 1).examples > 0
