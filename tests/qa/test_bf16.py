"""`precision: fastest`, which trains in bf16 on a CPU that has instructions for it."""

import numpy as np
import pytest
import torch

from qa.config.resolve import resolve
from qa.system import device
from qa.training.trainer import RELEASE_STEPS, Trainer
from tests.support.data import CPU


def trainer_of(corpus, preset, precision):
    settings = {"preset": preset, "model.width": 16, "model.word_dropout": 0, "batch_size": 8, "precision": precision}
    return Trainer(resolve(settings), corpus, CPU)


@pytest.mark.parametrize(("native", "dtype"), [(True, torch.bfloat16), (False, torch.float32)])
def test_only_fastest_follows_the_cpu(native, dtype, monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": native})
    assert device.compute_type("fastest", CPU) == dtype
    assert device.compute_type("auto", CPU) == torch.float32


@pytest.mark.parametrize("preset", ["bidaf_cropped", "qanet_cropped"])
def test_the_gradient_in_bf16_is_near_that_in_fp32(preset, corpus):
    def gradient(precision):
        trainer = trainer_of(corpus, preset, precision)
        trainer.backward(trainer.order[0])
        return torch.cat([each.grad.flatten() for each in trainer.parameters.values()])

    assert 0.98 < torch.cosine_similarity(gradient("bf16").double(), gradient("fp32").double(), dim=0) < 1 - 1e-9


def test_answers_are_the_same_on_every_cpu(corpus, monkeypatch):
    monkeypatch.setattr(device, "cpu_has_bf16", lambda: True)
    fastest, plain = (
        trainer_of(corpus, "bidaf_cropped", precision).predict(corpus.dev, np.arange(20))
        for precision in ("fastest", "fp32")
    )
    assert np.array_equal(fastest.margins, plain.margins)


@pytest.mark.parametrize(("precision", "releases"), [("bf16", 2), ("fp32", 0)])
def test_only_bf16_gives_the_heaps_gaps_back(corpus, monkeypatch, precision, releases):
    calls = []
    monkeypatch.setattr("qa.training.trainer.release_heap_gaps", lambda: calls.append(None))
    trainer = trainer_of(corpus, "qanet_cropped", precision)
    trainer.train_until(2 * RELEASE_STEPS * trainer.config.batch_size)
    assert len(calls) == releases
