"""Cues that a short run has no time to learn for itself: a word's shape, and how a token overlaps with the other text.

Axes: B examples, C context tokens, Q question tokens, U distinct words, D width.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from qa.data.batch import Batch, Words
from qa.data.split import ALPHABET, OWN_CHARACTERS

STEM_LETTERS = 4
_CHARACTERS = [chr(code) if code < OWN_CHARACTERS else "文" for code in range(ALPHABET)]  # other scripts: no case


class WordShape(nn.Module):
    """Capitals, digits, punctuation and length: what is left to go on when a word is rare."""

    kinds: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        kinds = torch.tensor([[each.isupper(), each.isdigit(), each.isalnum()] for each in _CHARACTERS])
        self.register_buffer("kinds", kinds.float(), persistent=False)
        self.vectors = nn.Parameter(0.5 * torch.randn(6, width))

    def forward(self, words: Words) -> Tensor:
        upper, digits, alphanumeric = self.kinds[words.characters].unbind(-1)  # each [U, 16]
        length = (words.characters > 0).sum(1)
        year = (digits.sum(1) == 4) & (length == 4)
        shape = [upper[:, 0], upper[:, 1], digits.amax(1), year.float(), 1 - alphanumeric.amax(1), length / 8]
        return torch.stack(shape, dim=-1) @ self.vectors


class Overlap(nn.Module):
    """For each token: does the other text have it exactly, by stem, in the same pair of words, or by meaning?

    A context token also learns how much of the question its sentence covers, and a question token whether the
    best-covered sentence has it. A word missing there is the commonest mark of a question without an answer.
    """

    lower: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        lower = [ord(each.lower()[0]) for each in _CHARACTERS[:OWN_CHARACTERS]] + [*range(OWN_CHARACTERS, ALPHABET)]
        self.register_buffer("lower", torch.tensor(lower) % ALPHABET, persistent=False)
        self.importance = nn.Parameter(torch.zeros(width))
        self.context = nn.Parameter(0.5 * torch.randn(7, width))
        self.question = nn.Parameter(0.5 * torch.randn(6, width))

    def forward(self, batch: Batch, question: Tensor) -> tuple[Tensor, Tensor]:
        """What to add to the embedded context and to the embedded `question`."""
        c, q, characters = batch.context.tokens, batch.question.tokens, batch.words.characters
        is_word = characters[:, 0] > 0  # neither padding nor the null token
        real = is_word[c][:, :, None] & is_word[q][:, None, :]  # [B, C, Q]
        places = ALPHABET ** torch.arange(STEM_LETTERS, device=c.device)
        stems = (self.lower[characters[:, :STEM_LETTERS]] * places).sum(1)
        exact = ((c[:, :, None] == q[:, None, :]) & real).float()
        stem = ((stems[c][:, :, None] == stems[q][:, None, :]) & real).float()
        pair = stem[:, 1:, 1:] * stem[:, :-1, :-1]
        pair = torch.maximum(F.pad(pair, (1, 0, 1, 0)), F.pad(pair, (0, 1, 0, 1)))
        unit = F.normalize(batch.words.vectors, dim=-1)
        near = torch.maximum((unit[c] @ unit[q].transpose(1, 2)).float() * real, exact)

        stop = (characters[:, 1] == 0) & sum(characters[:, 0] == ord(mark) for mark in ".?!").bool()  # type: ignore[union-attr]
        sentence = stop[c].cumsum(1) - stop[c].long()
        together = (sentence[:, :, None] == sentence[:, None, :]).float()  # [B, C, C]
        in_sentence = (together @ stem).float().clamp(max=1) * real
        weight = (question @ self.importance).float().sigmoid() * is_word[q]
        covered = (in_sentence * weight[:, None, :]).sum(2) / (weight.sum(1, keepdim=True) + 1e-3)  # [B, C]
        behind = covered.amax(1, keepdim=True) - covered
        best = (-16 * behind).exp() * is_word[c]
        in_best = (best[:, :, None] * in_sentence).sum(1) / (best.sum(1, keepdim=True) + 1e-3)  # [B, Q]

        kinds = torch.stack([exact, stem, pair, near], dim=-1)
        repeats = (stem.sum(1) + 1).log()  # of each question word, in the context
        rare = (stem / stem.sum(1, keepdim=True).clamp(min=1)).amax(2)
        of_context = torch.cat([kinds.amax(2), torch.stack([rare, 2 * covered, best], dim=-1)], dim=-1)
        of_question = torch.cat([kinds.amax(1), torch.stack([repeats / 2, in_best], dim=-1)], dim=-1)
        return (of_context - 0.25) @ self.context, (of_question - 0.5) @ self.question
