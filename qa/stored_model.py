"""A MODEL: a folder with weights, config, vocabulary, tokeniser settings and threshold, usable alone."""

import warnings
from collections.abc import Collection, Iterable
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import torch

from qa import custom, limits
from qa.config import CustomConfig, TrainConfig
from qa.data.corpus import Corpus
from qa.data.example import Example
from qa.data.readers import read_examples
from qa.data.split import TokenizedSplit
from qa.data.tokens import Tokenizer
from qa.data.vocabulary import VOCABULARY_FILES, Vocabulary
from qa.device import default_device
from qa.errors import UserError
from qa.evaluation import predict
from qa.families import family_of
from qa.files import json_bytes
from qa.model_info import MANIFEST, WEIGHTS, ModelInfo, read_model_info
from qa.models.factory import load_weights
from qa.predictions import Predictions


def model_files(
    corpus: Corpus, config: TrainConfig, weights: bytes, examples: int, threshold: float, scores: dict[str, float]
) -> dict[str, bytes]:
    """The files of a stored model, in the order to write them: the manifest last."""
    info = ModelInfo(
        config=config.model_copy(update={"corpus": corpus.info.settings, "start_from": None}),
        threshold=threshold if corpus.info.abstains else None,
        data=corpus.info.label,
        vectors=corpus.info.vectors,
        examples=examples,
        metrics=scores,
        source_hash=custom.source_hash(config.model.name) if isinstance(config.model, CustomConfig) else None,
    )
    vocabulary = {name: (corpus.folder / name).read_bytes() for name in VOCABULARY_FILES}
    return vocabulary | {WEIGHTS: weights, MANIFEST: json_bytes(info.model_dump())}


class Reply(NamedTuple):
    text: str  # empty when the model abstains
    best_span: str
    margin: float  # the best span's log-odds over no answer


class Model:
    """A stored model, ready to answer. `qa.load_model` opens one."""

    def __init__(self, folder: Path, allow_import: Collection[str] = ()) -> None:
        self._info = read_model_info(folder)
        if isinstance(self._info.config.model, CustomConfig):
            self._admit(self._info.config.model.name, folder, allow_import)
        self._vocabulary = Vocabulary.load(folder)
        network = family_of(self._info.config, self._vocabulary).build()
        load_weights(network, (folder / WEIGHTS).read_bytes(), folder / WEIGHTS)
        self._network: torch.nn.Module = network.to(default_device())

    def _admit(self, factory: str, folder: Path, allowed: Collection[str]) -> None:
        module = factory.partition(":")[0]
        if not {module, factory} & set(allowed):
            raise UserError(
                f"{folder} needs the code in {module}. If you trust it, allow that with --allow-import {module} "
                f"(in Python: allow_import=[{module!r}])."
            )
        if custom.source_hash(factory) != self._info.source_hash:
            warnings.warn(f"The source of {module} has changed since {folder} was trained.", stacklevel=2)

    def ask(self, context: str, question: str) -> Reply:
        return self.ask_all([(context, question)])[0]

    def ask_all(self, pairs: Iterable[tuple[str, str]]) -> list[Reply]:
        """`ask` for each (context, question), in batches."""
        examples = [
            Example(str(number), _checked("context", context), _checked("question", question))
            for number, (context, question) in enumerate(pairs)
        ]
        if not examples:
            return []
        found = self._predict(examples)
        return [*map(Reply, found.answers(self._info.threshold).values(), found.spans, found.margins.tolist())]

    def predict(self, file: str | Path) -> dict[str, str]:
        """The official `{id: text}` for a file of questions, which needs no answers."""
        return self._predict(read_examples(Path(file), labelled=False)).answers(self._info.threshold)

    def evaluate(self, file: str | Path) -> dict[str, float]:
        """The official keys, with the stored threshold applied, and `nll`, `avna`, `abstain_rate` and `span_f1`."""
        return self._predict(read_examples(Path(file))).scores(self._info.threshold)

    @cached_property
    def _tokenizer(self) -> Tokenizer:
        return Tokenizer(self._info.config.corpus.language)

    def _predict(self, examples: list[Example]) -> Predictions:
        split = TokenizedSplit(examples, self._tokenizer).encode(self._vocabulary)
        return predict(self._network, self._info.config, split, self._vocabulary)


def _checked(name: str, text: str) -> str:
    if not isinstance(text, str) or not text.strip():
        raise UserError(f"The {name} is empty.")
    if len(text) > limits.CONTEXT_CHARACTERS:
        raise UserError(f"The {name} is over the limit of {limits.CONTEXT_CHARACTERS:,} characters.")
    if any("\ud800" <= character <= "\udfff" for character in text):
        raise UserError(f"The {name} is not UTF-8 text.")
    return text
