"""What a GPU needs of a training step, as far as a CPU can show it."""

import pytest
import torch

from qa.config.resolve import resolve
from qa.data import batch as batches
from qa.training.trainer import Trainer
from tests.support.data import CPU

PLAIN = {"model.width": 16, "model.dropout": 0, "model.word_dropout": 0, "model.character_dropout": 0, "batch_size": 5}


def gradients(settings, corpus, steps=1):
    trainer = Trainer(resolve(PLAIN | settings), corpus, CPU)
    for trainer.steps in range(steps):
        trainer.backward(trainer.order[trainer.steps])
    return {name: each.grad for name, each in trainer.parameters.items()}


@pytest.mark.parametrize("preset", ["qanet_small", "bidaf_char", "qanet_fast", "bidaf_fast"])
def test_padding_to_buckets_leaves_the_gradient_unchanged(preset, corpus, monkeypatch):
    exact = gradients({"preset": preset}, corpus)
    monkeypatch.setitem(batches.BUCKETS, "cpu", batches.BUCKETS["cuda"])
    torch.testing.assert_close(gradients({"preset": preset}, corpus), exact, atol=1e-4, rtol=1e-3)
    order = Trainer(resolve(PLAIN), corpus, CPU).order
    batch = batches.collate(corpus.train, corpus.vocabulary, order[0], CPU)
    assert (batch.context.mask.shape[1] % 32, batch.question.mask.shape[1] % 16, len(batch.words.ids) % 256) == (
        0,
        0,
        0,
    )


def test_compiled_sublayers_agree_and_layer_dropout_recompiles_nothing(corpus, monkeypatch):
    graphs, real = [], torch.compile

    def counting(graph, inputs):
        graphs.append(graph)
        return graph

    monkeypatch.setattr(torch, "compile", lambda function, **options: real(function, backend=counting, **options))
    settings = {"preset": "qanet_small", "model.layer_dropout": 0.5}
    compiled = gradients(settings | {"compile": True}, corpus, steps=6)
    torch.testing.assert_close(compiled, gradients(settings, corpus, steps=6))
    assert len(graphs) == 3  # convolution, attention and feed-forward
