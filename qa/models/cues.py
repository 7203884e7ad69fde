"""Cues that a short run has no time to learn for itself: a word's shape and role, and its overlap with the other text.

Axes: B examples, C context tokens, Q question tokens, U distinct words, D width.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from qa.data.batch import Batch, Words
from qa.runtime.words import ALPHABET, NULL, OWN_CHARACTERS

STEM_LETTERS = 4
QUESTION_WORDS = ["what", "who", "when", "where", "why", "how", "which", "whose", "many", "much"]
QUESTION_WORDS += ["not", "n't", "never", "no"]
SHARPNESS = 16  # of the soft choice of the best sentence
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


class Beginnings(nn.Module):
    """[U]: a number for each word, which it shares with the words that have the same first `letters`, in any case."""

    lower: Tensor
    places: Tensor

    def __init__(self, letters: int) -> None:
        super().__init__()
        self.letters = letters
        lower = [ord(each.lower()[0]) for each in _CHARACTERS[:OWN_CHARACTERS]] + [*range(OWN_CHARACTERS, ALPHABET)]
        self.register_buffer("lower", torch.tensor(lower) % ALPHABET, persistent=False)
        self.register_buffer("places", ALPHABET ** torch.arange(letters), persistent=False)

    def forward(self, characters: Tensor) -> Tensor:
        return (self.lower[characters[:, : self.letters]] * self.places).sum(1)


class QuestionWords(nn.Module):
    """A trained vector for each word that asks or denies. Those few words decide what kind of answer fits."""

    known: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.spelling = Beginnings(1 + max(map(len, QUESTION_WORDS)))
        characters = [[*map(ord, word.ljust(self.spelling.letters, "\0"))] for word in QUESTION_WORDS]
        self.register_buffer("known", self.spelling(torch.tensor(characters)), persistent=False)
        self.vectors = nn.Parameter(0.5 * torch.randn(len(QUESTION_WORDS), width))

    def forward(self, words: Words) -> Tensor:
        return (self.spelling(words.characters)[:, None] == self.known).to(self.vectors.dtype) @ self.vectors


class Overlap(nn.Module):
    """For each token: does the other text have it exactly, by stem, in the same pair of words, or by meaning?

    A context token also learns how much of the question its sentence covers, and a question token whether the
    best-covered sentence has it. A word missing there is the commonest mark of a question without an answer.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.stems = Beginnings(STEM_LETTERS)
        self.importance = nn.Parameter(torch.zeros(width))
        self.context = nn.Parameter(0.5 * torch.randn(7, width))
        self.question = nn.Parameter(0.5 * torch.randn(6, width))

    def forward(self, batch: Batch, question: Tensor) -> tuple[Tensor, Tensor]:
        """What to add to the embedded context and to the embedded `question`."""
        of_context, of_question = (cues.to(self.context.dtype) for cues in self.cues(batch, question))
        return (of_context - 0.25) @ self.context, (of_question - 0.5) @ self.question  # roughly centred

    def cues(self, batch: Batch, question: Tensor) -> tuple[Tensor, Tensor]:
        """[B, C, 7] and [B, Q, 6]: the four kinds of match, how often it repeats, and the cues of sentences."""
        matches = self._matches(batch)
        stem = matches[1]
        repeats = stem.sum(1)  # of each question word, in the context
        rare = (stem / repeats[:, None, :].clamp(min=1)).amax(2)
        covered, best, in_best = self._sentences(batch, question, stem)
        return (
            torch.stack([*(each.amax(2) for each in matches), rare, 2 * covered, best], dim=-1),
            torch.stack([*(each.amax(1) for each in matches), repeats.log1p() / 2, in_best], dim=-1),
        )

    def _matches(self, batch: Batch) -> list[Tensor]:
        """Each [B, C, Q]: the same word; the same stem; part of the same pair of stems; the vectors' cosine."""
        c, q, characters = batch.context.tokens, batch.question.tokens, batch.words.characters
        real = _is_word(batch)[c][:, :, None] & _is_word(batch)[q][:, None, :]
        stems = self.stems(characters)
        exact = ((c[:, :, None] == q[:, None, :]) & real).float()
        stem = ((stems[c][:, :, None] == stems[q][:, None, :]) & real).float()
        pair = stem[:, 1:, 1:] * stem[:, :-1, :-1]
        pair = torch.maximum(F.pad(pair, (1, 0, 1, 0)), F.pad(pair, (0, 1, 0, 1)))
        unit = F.normalize(batch.words.vectors, dim=-1)
        near = torch.maximum((F.embedding(c, unit) @ F.embedding(q, unit).transpose(1, 2)).float() * real, exact)
        return [exact, stem, pair, near]

    def _sentences(self, batch: Batch, question: Tensor, stem: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The share of the question in each token's sentence; how near that is to the best; what the best one has."""
        c, q, characters = batch.context.tokens, batch.question.tokens, batch.words.characters
        is_stop = (characters[:, 1] == 0) & torch.stack([characters[:, 0] == ord(mark) for mark in ".?!"]).any(0)
        sentence = is_stop[c].long().cumsum(1) - is_stop[c].long()
        sentence = sentence[:, :, None].expand_as(stem)
        by_sentence = torch.zeros_like(stem).scatter_add(1, sentence, stem).clamp(max=1)
        in_sentence = by_sentence.gather(1, sentence) * _is_word(batch)[c][:, :, None]  # [B, C, Q]
        weight = (question @ self.importance).float().sigmoid() * _is_word(batch)[q]
        covered = (in_sentence * weight[:, None, :]).sum(2) / (weight.sum(1, keepdim=True) + 1e-3)
        best = (SHARPNESS * (covered - covered.amax(1, keepdim=True))).exp() * _is_word(batch)[c]
        return covered, best, (best[:, :, None] * in_sentence).sum(1) / (best.sum(1, keepdim=True) + 1e-3)


def _is_word(batch: Batch) -> Tensor:
    """[U]: neither padding nor the null token."""
    return batch.words.ids > NULL
