"""From sources to a prepared corpus, cached by fingerprint."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from qa import metrics
from qa.config import CorpusConfig
from qa.data import practice, sources, vectors
from qa.data.corpus import FORMAT_VERSION, Corpus
from qa.data.example import Example
from qa.data.partition import train_and_dev
from qa.data.readers import read_examples
from qa.data.sources import DataSource, VectorSource
from qa.data.split import NO_ANSWER, NOT_FOUND, Split, TokenizedSplit
from qa.data.summary import CorpusInfo, SplitSummary
from qa.data.tokens import Tokenizer
from qa.data.vocabulary import UNKNOWN, Vocabulary, spellings
from qa.errors import UserError
from qa.files import cache_dir, cached_folder, json_bytes, stable_hash
from qa.model_info import is_stored_model

RECIPE = 1  # raise it whenever the same sources would give another corpus
LEARNED_WORDS = 30_000


@dataclass(frozen=True)
class Defaults:
    data: str = sources.DEFAULT_DATA
    vectors: str = sources.DEFAULT_VECTORS
    stand_ins: bool = True


def prepare(
    data: str | Path | None,
    word_vectors: str | Path | None,
    settings: CorpusConfig,
    defaults: Defaults = Defaults(),
    say: Callable[[str], None] = lambda line: None,
) -> tuple[Corpus, list[str]]:
    """The corpus, and a notice for each default that gave way to its stand-in."""
    if data is not None and sources.is_prepared(data):
        return _open_prepared(Path(data).expanduser().resolve(), word_vectors, settings), []
    stand_ins = ("practice", "none") if defaults.stand_ins else (None, None)
    questions, notices = sources.find_or_stand_in(sources.find_data, data, defaults.data, stand_ins[0])
    words, more = sources.find_or_stand_in(sources.find_vectors, word_vectors, defaults.vectors, stand_ins[1])
    parts = RECIPE, questions.name, questions.identity, words.name, words.identity, settings.model_dump()
    folder = cache_dir() / "corpora" / stable_hash(*parts)[:20]
    if not folder.is_dir():
        say(f"Preparing {questions.name} with vectors {words.name}; later runs reuse the result.")
        cached_folder(folder, partial(_build, questions, words, settings, folder.name))
    return Corpus(folder), notices + more


def _open_prepared(folder: Path, word_vectors: str | Path | None, settings: CorpusConfig) -> Corpus:
    corpus = Corpus(folder)
    if word_vectors is not None and Path(word_vectors).name != corpus.info.vectors:
        raise UserError(f"{folder} was prepared with the vectors {corpus.info.vectors}. Leave --vectors out.")
    for name, value in settings.model_dump(exclude_defaults=True).items():
        if value != (prepared := getattr(corpus.info.settings, name)):
            raise UserError(f"{folder} was prepared with corpus.{name} {prepared}, not {value}.")
    return corpus


def _build(data: DataSource, words: VectorSource, settings: CorpusConfig, fingerprint: str, folder: Path) -> None:
    examples = {name: read_examples(path) for name, path in data.files.items()}
    examples = examples or {name: practice.generate(name) for name in ("train", "dev")}
    if sources.WHOLE in examples:
        try:
            examples = train_and_dev(examples[sources.WHOLE], settings.dev_share, settings.split_seed)
        except UserError as error:
            raise UserError(f"{data.files[sources.WHOLE]}: {error}") from error
    seen = {example.context for example in examples["train"]}
    tokenizer = Tokenizer(settings.language)
    tokenized = {name: TokenizedSplit(split, tokenizer) for name, split in examples.items()}
    vocabulary = _vocabulary(words, tokenized, settings.extra_words)
    vocabulary.save(folder)
    summaries = {}
    for name, tokens in tokenized.items():
        split = tokens.encode(vocabulary)
        split.save(folder, name)
        summaries[name] = _summarise(split, examples[name], set() if name == "train" else seen)
    info = CorpusInfo(
        format_version=FORMAT_VERSION,
        fingerprint=fingerprint,
        data=data.name,
        data_identity=data.identity,
        vectors=words.name,
        generated=not data.files,
        settings=settings,
        splits=summaries,
    )
    (folder / sources.CORPUS_MANIFEST).write_bytes(json_bytes(info.model_dump()))


def _vocabulary(source: VectorSource, splits: dict[str, TokenizedSplit], extra: int) -> Vocabulary:
    if source.path is None:
        learned = splits["train"].common_words()[:LEARNED_WORDS]
        return Vocabulary.build({word: row for row, word in enumerate(learned)}, np.empty((len(learned), 0)))
    if is_stored_model(source.path):
        return Vocabulary.load(source.path)
    wanted = {form for split in splits.values() for word in split.words for form in spellings(word)}
    if source.path.is_dir():
        return vectors.read_pipeline(source.path, wanted, extra)
    return vectors.read_text(source.path, wanted, extra, source.member)


def _summarise(split: Split, examples: list[Example], trained_on: set[str]) -> SplitSummary:
    spans = list(zip(split.answer_first.tolist(), split.answer_last.tolist(), strict=True))
    decoded = [split.span_text(index, *span) if span[0] >= 0 else "" for index, span in enumerate(spans)]
    aligned = [
        (example, example.answers[0])
        for example, text in zip(examples, decoded, strict=True)
        if example.answers and text
    ]
    known = split.word_rows[split.passage_tokens.values] != UNKNOWN
    return SplitSummary(
        questions=len(split),
        passages=len(split.passages),
        passages_in_train=len(trained_on.intersection(example.context for example in examples)),
        unanswerable=int((split.answer_first == NO_ANSWER).sum()),
        repaired=sum(
            answer.start is None or not example.context.startswith(answer.text, answer.start)
            for example, answer in aligned
        ),
        not_found=[split.ids[index] for index in np.flatnonzero(split.answer_first == NOT_FOUND)],
        median_tokens=int(np.median(split.passage_tokens.lengths)),
        longest_tokens=int(split.passage_tokens.lengths.max()),
        vector_coverage=100 * float(known.sum()) / max(1, len(known)),
        abstain_floor=metrics.abstain_floor(split.answers),
        ceiling_f1=100 * sum(metrics.match(*pair)[1] for pair in zip(decoded, split.answers, strict=True)) / len(split),
    )
