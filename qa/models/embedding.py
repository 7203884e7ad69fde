"""The input layer of both models: word vectors, characters, a highway network and the match feature.

Everything before the match feature depends on the word alone, so it runs once per distinct word of the batch. The
occurrences of a word in one batch therefore share their dropout mask in this layer.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from qa.config.schema import ReaderConfig
from qa.data.batch import Batch, Text, Words
from qa.data.vocabulary import Inputs
from qa.models.convolution import convolve
from qa.models.cues import Overlap, QuestionWords, WordShape
from qa.models.dropout import Dropout
from qa.runtime.words import ALPHABET, NULL

LEARNED_WIDTH = 64
CHARACTER_WIDTH = 64
CHARACTER_KERNEL = 5


class WordVectors(nn.Module):
    """The corpus's frozen vectors, with a learned one for the null token. Without pretrained ones, all are learned."""

    def __init__(self, inputs: Inputs) -> None:
        super().__init__()
        self.pretrained = inputs.vector_width > 0
        self.width = inputs.vector_width or LEARNED_WIDTH
        self.learned = nn.Parameter(0.5 * torch.randn(1 if self.pretrained else inputs.vocabulary_size, self.width))

    def forward(self, words: Words) -> Tensor:
        """[U, width]; index it with a text's `tokens`."""
        if self.pretrained:
            return torch.where((words.ids == NULL)[:, None], self.learned, words.vectors)
        return F.embedding(words.ids, self.learned)


class CharacterCNN(nn.Module):
    def __init__(self, config: ReaderConfig) -> None:
        super().__init__()
        self.table = nn.Embedding(ALPHABET, CHARACTER_WIDTH, padding_idx=0).requires_grad_(config.train_characters)
        self.dropout = Dropout(config.character_dropout)
        self.convolution = nn.Conv1d(CHARACTER_WIDTH, config.width, CHARACTER_KERNEL)

    def forward(self, characters: Tensor) -> Tensor:
        x = self.dropout(self.table(characters))  # [U, 16, 64]
        return convolve(x, self.convolution).max(1).values.relu()


def _narrowed(x: Tensor) -> Tensor:
    """In the type of a CPU's autocast. Converting it at every layer would take longer than the layer's product."""
    return x.to(torch.get_autocast_dtype("cpu")) if x.is_cpu and torch.is_autocast_enabled("cpu") else x


class Highway(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.gate_and_transform = nn.Linear(width, 2 * width)

    def forward(self, x: Tensor) -> Tensor:
        gate, transform = self.gate_and_transform(x).chunk(2, dim=-1)
        return x + gate.sigmoid() * (transform.relu() - x)


class Embedding(nn.Module):
    """QANet projects a word's two vectors together; BiDAF projects the word vector and appends the characters'."""

    def __init__(self, config: ReaderConfig, inputs: Inputs, project_jointly: bool) -> None:
        super().__init__()
        self.words = WordVectors(inputs)
        self.dropout = Dropout(config.word_dropout)
        self.characters = CharacterCNN(config) if config.characters else None
        self.project_jointly = project_jointly
        spelled = config.width if config.characters else 0
        self.projection = nn.Linear(self.words.width + (spelled if project_jointly else 0), config.width, bias=False)
        nn.init.normal_(self.projection.weight, std=(3 / self.projection.in_features) ** 0.5)  # to about unit scale
        self.width = config.width + (0 if project_jointly else spelled)
        self.highway = nn.Sequential(Highway(self.width), Highway(self.width))
        self.match = nn.Parameter(torch.randn(self.width)) if config.match else None
        self.shape = WordShape(self.width) if config.word_shape else None
        self.overlap = Overlap(self.width) if config.overlap else None
        self.asking = QuestionWords(self.width) if config.question_words else None

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        word = self.dropout(self.words(batch.words))
        spelled = [] if self.characters is None else [self.characters(batch.words.characters)]
        if self.project_jointly:
            joined = self.projection(torch.cat([word, *spelled], dim=-1))
        else:
            joined = torch.cat([self.projection(word), *spelled], dim=-1)
        joined = joined if self.asking is None else joined + self.asking(batch.words)
        table = self.highway(joined if self.shape is None else joined + self.shape(batch.words))  # [U, D]
        c, q = self._tokens(table, batch.context), self._tokens(table, batch.question)
        if self.overlap is None:
            return c, q
        of_context, of_question = self.overlap(batch, q)
        return _narrowed(c + of_context), _narrowed(q + of_question)

    def _tokens(self, table: Tensor, text: Text) -> Tensor:
        x = F.embedding(text.tokens, table)
        return x if self.match is None else x + text.features["match"][..., None] * self.match

    def encode_context(self, encoder: nn.Module, context: Tensor, batch: Batch) -> Tensor:
        """Once for each distinct passage, unless the embedded `context` depends on its question or on dropout."""
        if self.training or batch.repeats is None or self.match is not None or self.overlap is not None:
            return encoder(context, batch.context.mask)
        first, which = batch.repeats
        return encoder(context[first], batch.context.mask[first])[which]
