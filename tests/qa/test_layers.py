"""The fast layers against plain ones, written from the papers' formulas: outputs and gradients agree."""

import random

import pytest
import torch
from torch import nn

from qa.config.resolve import resolve
from qa.models.dropout import Dropout
from qa.models.embedding import Embedding
from qa.models.encoder import Convolution, SelfAttention, Sublayer
from qa.models.interaction import ContextQuestionAttention
from qa.models.recurrent import BiLSTM
from tests.support.data import batch_of

LENGTHS = [9, 4, 1]
MASK = torch.arange(9) < torch.tensor(LENGTHS)[:, None]


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def config(**settings):
    return resolve({"model": {"width": 16, "heads": 4} | settings}).model


def assert_agree(fast, plain, inputs):
    """`fast` is padded; `plain` has one tensor for each row."""
    fast, plain = torch.cat([row[: len(each)] for row, each in zip(fast, plain, strict=True)]), torch.cat(plain)
    torch.testing.assert_close(fast, plain, atol=1e-5, rtol=1e-4)
    direction, inputs = torch.randn_like(plain), [each for each in inputs if each.requires_grad]
    gradients = (torch.autograd.grad(output, inputs, direction) for output in (fast, plain))
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("separable", [True, False])
def test_convolution(separable):
    layer, x = Convolution(config(separable=separable)), torch.randn(3, 9, 16, requires_grad=True)
    across = layer.across or nn.Identity()
    plain = [across(layer.along(row[:length].T).T).relu() for row, length in zip(x, LENGTHS, strict=True)]
    assert_agree(layer(x, MASK), plain, [x, *layer.parameters()])


def test_feed_forward_in_its_wrapper():
    layer, x = Sublayer("feed_forward", config(dropout=0.5)), torch.randn(3, 9, 16, requires_grad=True)
    torch.manual_seed(1)
    fast = layer(x, MASK, 0.2, random.Random(0))
    torch.manual_seed(1)
    keep = layer.dropout(torch.ones_like(x)) > 0
    plain = x + layer.body.outer(layer.body.inner(layer.norm(x)).relu()) * keep / (1 - 0.5) / (1 - 0.2)
    assert_agree(fast, list(plain), [x, *layer.parameters()])


def test_self_attention():
    layer, x = SelfAttention(config()), torch.randn(3, 9, 16, requires_grad=True)
    plain = []
    for row, length in zip(x, LENGTHS, strict=True):
        query, key, value = (part.chunk(4, -1) for part in layer.query_key_value(row[:length]).chunk(3, -1))
        heads = [(q @ k.T / 4**0.5).softmax(-1) @ v for q, k, v in zip(query, key, value, strict=True)]
        plain.append(layer.output(torch.cat(heads, -1)))
    assert_agree(layer(x, MASK), plain, [x, *layer.parameters()])


@pytest.mark.parametrize("kind", ["flow", "coattention"])
def test_context_question_attention(kind):
    layer = ContextQuestionAttention(16, config(interaction=kind)).eval()
    contexts, questions = (torch.randn(3, 9, 16, requires_grad=True) for _ in range(2))
    plain = []
    for row in range(3):
        c, q = contexts[row, : LENGTHS[row]], questions[row, : LENGTHS[2 - row]]
        s = torch.stack([torch.stack([layer.weight.flatten() @ torch.cat([i, j, i * j]) for j in q]) for i in c])
        a = s.softmax(1) @ q
        b = s.max(1).values.softmax(0) @ c if kind == "flow" else s.softmax(1) @ s.softmax(0).T @ c
        plain.append(torch.cat([c, a, c * a, c * b], -1))
    assert_agree(layer(contexts, questions, MASK, MASK.flip(0)), plain, [contexts, questions, layer.weight])


def test_bilstm():
    layer, x = BiLSTM(16, 5, 0.0, layers=2), torch.randn(3, 9, 16, requires_grad=True)
    stock, weights = nn.LSTM(16, 5, 2, bidirectional=True), {}
    for suffix, direction in (("", layer.forwards), ("_reverse", layer.backwards)):
        for depth, lstm in enumerate(direction):
            weights |= {f"{name[:-1]}{depth}{suffix}": each for name, each in lstm.named_parameters()}
    plain = [
        torch.func.functional_call(stock, weights, row[:length])[0] for row, length in zip(x, LENGTHS, strict=True)
    ]
    assert_agree(layer(x, MASK), plain, [x, *layer.parameters()])


def test_embedding_each_distinct_word_once(corpus):
    layer = Embedding(config(match=True), corpus.vocabulary.inputs, project_jointly=True).eval()
    batch = batch_of(corpus.train, corpus.vocabulary, [0, 20])[0]
    plain = []
    for tokens, mask, match in zip(
        batch.context.tokens, batch.context.mask, batch.context.features["match"], strict=True
    ):
        letters = layer.characters.table(batch.words.characters[tokens[mask]])
        spelled = layer.characters.convolution(letters.transpose(1, 2)).relu().max(2).values
        x = layer.projection(torch.cat([layer.words.learned[batch.words.ids[tokens[mask]]], spelled], -1))
        for highway in layer.highway:
            gate, transform = highway.gate_and_transform(x).chunk(2, -1)
            x = gate.sigmoid() * transform.relu() + (1 - gate.sigmoid()) * x
        plain.append(x + match[mask, None] * layer.match)
    assert_agree(layer(batch)[0], plain, layer.parameters())


def test_dropout_has_its_rate_keeps_the_mean_and_follows_the_seed():
    layer, x = Dropout(0.1), torch.ones(999, 301, requires_grad=True)
    y = layer(x)
    assert (y == 0).float().mean().item() == pytest.approx(0.1, abs=0.002)
    assert y.max().item() == pytest.approx(1 / 0.9, rel=1e-4)
    assert torch.equal(torch.autograd.grad(y.sum(), x)[0], y)
    assert not torch.equal(layer(x), y)
    torch.manual_seed(0)
    assert torch.equal(layer(x), y)
    assert layer.eval()(x) is x
