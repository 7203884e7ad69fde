"""The cues and the optimiser of the fast presets, against what their names say."""

import pytest
import torch
from torch import nn

from qa.models.cues import QUESTION_WORDS, Overlap, QuestionWords, WordShape
from qa.training.optimizers import Muon, orthogonalised
from tests.support.data import batch_of, encode, example


def batch_for(context, question, tokenizer, corpus):
    return batch_of(encode([example(context, question)], tokenizer, corpus.vocabulary), corpus.vocabulary, [0])[0]


@torch.no_grad()
def test_overlap(tokenizer, corpus):
    batch = batch_for("Vel sank. The ship carried rope. Rope", "ship carries Vel not", tokenizer, corpus)
    context, question = (cues[0].T for cues in Overlap(4).cues(batch, torch.zeros(1, 5, 4)))
    exact, stem, pair, _, rare, covered, best = context.tolist()
    #              null Vel sank . The ship carried rope . Rope
    assert exact == [0, 1, 0, 0, 0, 1, 0, 0, 0, 0]
    assert stem == rare == [0, 1, 0, 0, 0, 1, 1, 0, 0, 0]
    assert pair == [0, 0, 0, 0, 0, 1, 1, 0, 0, 0]
    assert covered == pytest.approx([0] + [2 * 1 / 4] * 3 + [2 * 2 / 4] * 5 + [0], abs=1e-3)
    assert best == pytest.approx([0] * 4 + [1] * 5 + [0], abs=0.02)
    assert question[1].tolist() == [0, 1, 1, 1, 0]
    assert question[5].tolist() == pytest.approx([0, 1, 1, 0, 0], abs=0.02)  # Vel is in another sentence


@torch.no_grad()
def test_word_shape(tokenizer, corpus):
    batch, layer = batch_for("Émile NATO 1802 18025 , rope", "Why", tokenizer, corpus), WordShape(6)
    layer.vectors.copy_(torch.eye(6))
    flags = layer(batch.words)[batch.context.tokens[0, 1:], :5].int().tolist()
    assert ["".join(map(str, row)) for row in flags] == ["10000", "11000", "00110", "00100", "00001", "00000"]


@torch.no_grad()
def test_question_words_are_whole_words_in_any_case(tokenizer, corpus):
    batch, layer = batch_for("Rope", "WHO whose Whoever didn't note no", tokenizer, corpus), QuestionWords(1)
    layer.vectors.copy_(1 + torch.arange(len(QUESTION_WORDS))[:, None])
    found = layer(batch.words)[batch.question.tokens[0, 1:], 0].int().tolist()
    assert [["-", *QUESTION_WORDS][each] for each in found] == ["who", "whose", "-", "-", "n't", "-", "no"]


@pytest.mark.parametrize("shape", [(3, 16, 64), (3, 64, 16)])
def test_orthogonalising_keeps_the_directions_and_evens_out_their_lengths(shape):
    torch.manual_seed(0)
    matrices = 100 * torch.randn(shape)
    left, _, right = torch.linalg.svd(matrices, full_matrices=False)
    inner = left.mT @ orthogonalised(matrices) @ right.mT
    lengths = inner.diagonal(dim1=1, dim2=2)
    assert 0.6 < lengths.min() < lengths.max() < 1.3
    torch.testing.assert_close(inner, torch.diag_embed(lengths), atol=1e-3, rtol=0)


def test_muon_agrees_with_torchs_muon_on_matrices_and_with_adamw_on_the_rest():
    def trained(optimizers):
        torch.manual_seed(0)
        layer = nn.Linear(16, 32)
        start, made = layer.weight.detach().clone(), optimizers(layer)
        for _ in range(3):
            layer.weight.grad, layer.bias.grad = torch.randn(32, 16), torch.randn(32)
            for each in made:
                each.step()
        return layer.weight.detach() - start, layer.bias.detach()

    given = {"lr": 0.01, "weight_decay": 0.5}
    step, bias = trained(lambda layer: [Muon(layer, list(layer.parameters()), **given)])
    their_step, their_bias = trained(
        lambda layer: [
            torch.optim.Muon([layer.weight], adjust_lr_fn="match_rms_adamw", **given),
            torch.optim.AdamW([layer.bias], **given),
        ]
    )
    assert (step - their_step).norm() < 0.05 * step.norm()  # theirs is in bf16
    torch.testing.assert_close(bias, their_bias)
