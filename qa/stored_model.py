"""A MODEL: a folder with weights, config, vocabulary, tokeniser settings and threshold, usable alone."""

import warnings
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import torch

from qa import custom, limits
from qa.checksums import checksum
from qa.config import ColumnsConfig, CorpusConfig, CustomConfig, TrainConfig
from qa.data.answers import placed
from qa.data.ceiling import with_answer_limit
from qa.data.convert import read_part
from qa.data.corpus import Corpus
from qa.data.example import Example
from qa.data.readers import read_examples
from qa.data.readers.columns import Reading
from qa.data.split import Split, TokenizedSplit
from qa.data.tokens import Tokenizer
from qa.data.vocabulary import VOCABULARY_FILES, Vocabulary
from qa.device import default_device
from qa.errors import UserError
from qa.evaluation import predict
from qa.families import family_of
from qa.files import json_bytes, write_atomically
from qa.languages import ENGLISH, language_code
from qa.listing import Answered, page
from qa.model_info import MANIFEST, WEIGHTS, ModelInfo, read_verified
from qa.models.factory import load_weights
from qa.predictions import Predictions
from qa.settings import validate


def model_files(
    corpus: Corpus, config: TrainConfig, weights: bytes, examples: int, threshold: float, scores: dict[str, float]
) -> dict[str, bytes]:
    """The files of a stored model, in the order to write them: the manifest last."""
    files = {name: (corpus.folder / name).read_bytes() for name in VOCABULARY_FILES} | {WEIGHTS: weights}
    info = ModelInfo(
        config=with_answer_limit(config, corpus.train).model_copy(
            update={"corpus": corpus.info.settings, "start_from": None}
        ),
        threshold=threshold if corpus.info.abstains else None,
        data=corpus.info.label,
        vectors=corpus.info.vectors,
        examples=examples,
        metrics=scores,
        source_hash=custom.source_hash(config.model.name) if isinstance(config.model, CustomConfig) else None,
        scoring=corpus.info.scoring,
        checksums={name: checksum(data) for name, data in files.items()},
    )
    return files | {MANIFEST: json_bytes(info.model_dump())}


class Reply(NamedTuple):
    text: str  # empty when the model abstains
    best_span: str
    margin: float  # the best span's log-odds over no answer


class Model:
    """A stored model, ready to answer. `qa.load_model` opens one."""

    def __init__(self, folder: Path, allow_import: Collection[str] = ()) -> None:
        self._info, self._name = read_verified(folder), folder.resolve().name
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

    def predict(self, file: str | Path, *, columns: Mapping[str, str] | None = None) -> dict[str, str]:
        """The official `{id: text}` for a file of questions, which needs no answers.

        `columns` says which column holds what, as in `{"context": "review"}`. By default the file may have the usual
        names, or those that the model was trained with.
        """
        reading = Reading(self._settings(columns).columns, remembered=not columns, labelled=False)
        return self._predict(read_examples(Path(file), reading)).answers(self._info.threshold)

    def evaluate(
        self,
        file: str | Path,
        *,
        split: str | None = None,
        language: str | None = None,
        columns: Mapping[str, str] | None = None,
        listing: str | Path | None = None,
    ) -> dict[str, float]:
        """The official keys, with the stored threshold applied, and `nll`, `avna`, `abstain_rate` and `span_f1`.

        `f1_low` and `f1_high` bound a 95% interval, and so do `exact_low` and `exact_high`. `listing` names an HTML
        file to write, in which every answer can be browsed.
        With `split`, the file is divided as training divides a single file, and only `train` or `dev` is scored.
        `language` chooses the rules of scoring; by default they are those of the model's training.
        """
        from qa.intervals import score_intervals  # a served model does without SciPy

        examples = read_part(Path(file), self._settings(columns), split, remembered=not columns)
        scoring = language_code(language) if language else self._info.scoring
        questions, threshold = self._encode(list(map(placed, examples)), scoring), self._info.threshold
        found = predict(self._network, self._info.config, questions, self._vocabulary)
        scores = found.scores(threshold) | score_intervals(found.matches(threshold), questions.passage_of)
        if listing:
            summary = "F1 is {f1:.1f} (95% interval {f1_low:.1f} to {f1_high:.1f}), on {total:,} questions".format(
                **scores
            )
            html = page(Answered(self._name, found, threshold), questions, f"{summary} of {Path(file).name}.")
            write_atomically(Path(listing), html)
        return scores

    def _settings(self, columns: Mapping[str, str] | None) -> CorpusConfig:
        stored = self._info.config.corpus
        return (
            stored.model_copy(update={"columns": validate(ColumnsConfig, columns, "corpus.columns.")})
            if columns
            else stored
        )

    @cached_property
    def _tokenizer(self) -> Tokenizer:
        return Tokenizer(self._info.config.corpus.language)

    def _encode(self, examples: list[Example], scoring: str = ENGLISH) -> Split:
        return TokenizedSplit(examples, self._tokenizer, scoring).encode(self._vocabulary)

    def _predict(self, examples: list[Example]) -> Predictions:
        return predict(self._network, self._info.config, self._encode(examples), self._vocabulary)


def _checked(name: str, text: str) -> str:
    if not isinstance(text, str) or not text.strip():
        raise UserError(f"The {name} is empty.")
    if len(text) > limits.CONTEXT_CHARACTERS:
        raise UserError(f"The {name} is over the limit of {limits.CONTEXT_CHARACTERS:,} characters.")
    if any("\ud800" <= character <= "\udfff" for character in text):
        raise UserError(f"The {name} is not UTF-8 text.")
    return text
