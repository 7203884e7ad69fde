"""What a GPU needs of a training step, as far as a CPU can show it."""

import pytest
import torch
import torch.nn.functional as F

from qa.config.resolve import resolve
from qa.data import batch as batches
from qa.models.encoder import Sublayer, attend
from qa.training.trainer import Trainer
from tests.support import encoders
from tests.support.data import CPU
from tests.support.replay import as_on_a_card

PLAIN = {"model.width": 16, "model.dropout": 0, "model.word_dropout": 0, "model.character_dropout": 0, "batch_size": 5}


def gradients(settings, corpus, steps=1):
    trainer = Trainer(resolve(PLAIN | settings), corpus, CPU)
    for trainer.steps in range(steps):
        trainer.backward(trainer.order[trainer.steps])
    return {name: each.grad for name, each in trainer.parameters.items()}


@pytest.mark.parametrize("preset", ["qanet_small", "bidaf_char", "qanet_fast", "bidaf_fast"])
def test_padding_to_buckets_leaves_the_gradient_unchanged(preset, corpus, monkeypatch):
    exact = gradients({"preset": preset}, corpus)
    as_on_a_card(monkeypatch)
    torch.testing.assert_close(gradients({"preset": preset}, corpus), exact, atol=1e-4, rtol=1e-3)
    order = Trainer(resolve(PLAIN), corpus, CPU).order
    batch = batches.collate(corpus.train, corpus.vocabulary, order[0], CPU)
    sizes = batch.context.mask.shape[1], batch.question.mask.shape[1], len(batch.words.ids)
    assert all(size % bucket == 0 for size, bucket in zip(sizes, batches.BUCKETS, strict=True))


@pytest.mark.parametrize(("width", "padded"), [(4, 8), (12, 16), (8, 8)])
def test_heads_are_padded_for_the_fused_kernel_and_keep_their_scale(width, padded, monkeypatch):
    query, key, value = torch.randn(3, 2, 2, 5, width)
    mask, fused, widths = torch.arange(5).view(1, 1, 1, 5) < 4, F.scaled_dot_product_attention, []

    def watched(query, *others, **options):
        widths.append(query.shape[-1])
        return fused(query, *others, **options)

    as_on_a_card(monkeypatch)
    monkeypatch.setattr(F, "scaled_dot_product_attention", watched)
    torch.testing.assert_close(attend(query, key, value, mask), fused(query, key, value, mask))
    assert widths == [padded]


def test_a_gate_keeps_a_sublayer_s_rate_and_scale(monkeypatch):
    as_on_a_card(monkeypatch)
    torch.manual_seed(0)
    layer = Sublayer("convolution", resolve({"model.width": 8, "model.dropout": 0}).model).requires_grad_(False)
    x, mask = torch.randn(1, 2, 8), torch.ones(1, 2, dtype=torch.bool)
    outputs = [layer(x, mask, 0.3, draws=None) for _ in range(600)]
    kept = [each for each in outputs if not torch.equal(each, x)]
    assert len(kept) / len(outputs) == pytest.approx(0.7, abs=0.05)
    torch.testing.assert_close(kept[0], x + layer.body(layer.norm(x), mask) / 0.7)


def test_a_transformer_s_static_step_gives_the_plain_gradient(corpus, monkeypatch):
    def gradient():
        trainer = Trainer(resolve(encoders.settings("bert") | {"model.dropout": 0, "batch_size": 3}), corpus, CPU)
        trainer.backward(trainer.order[0])
        return [each.grad for each in trainer.parameters.values()]

    plain = gradient()
    as_on_a_card(monkeypatch)
    torch.testing.assert_close(gradient(), plain, atol=1e-4, rtol=1e-3)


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
