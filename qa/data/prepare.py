"""From sources to a prepared corpus, cached by fingerprint."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from qa.config import upgrade
from qa.config.model_info import is_stored_model
from qa.config.schema import CorpusConfig
from qa.config.settings import flatten
from qa.data import practice, sources, vectors
from qa.data.answers import is_guessed, is_repaired, placed
from qa.data.corpus import FORMAT_VERSION, Corpus, CorpusInfo, SplitSummary
from qa.data.example import Example
from qa.data.identity import passage_key, question_key
from qa.data.partition import folds_for, train_and_dev
from qa.data.readers import read_examples
from qa.data.readers.columns import Reading
from qa.data.sources import DataSource, VectorSource
from qa.data.split import NO_ANSWER, NOT_FOUND, Split, TokenizedSplit
from qa.data.vocabulary import Vocabulary
from qa.runtime.tokens import Tokenizer
from qa.runtime.words import UNKNOWN, spellings
from qa.scoring import languages, metrics
from qa.system.errors import UserError, located
from qa.system.files import cache_dir, open_cached, stable_hash, write_manifest

RECIPE = 3  # raise it whenever the same sources would give another corpus, and add the old one to `upgrade`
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
    resuming: str | None = None,
) -> tuple[Corpus, list[str]]:
    """The corpus, and a notice for each default that gave way to its stand-in.

    `resuming` is the fingerprint of the corpus that a run began on, which an earlier recipe may have made.
    """
    if data is not None and sources.is_prepared(data):
        return _open_prepared(Path(data).expanduser().resolve(), word_vectors, settings), []
    stand_ins = ("practice", "none") if defaults.stand_ins else (None, None)
    questions, notices = sources.find_or_stand_in(sources.find_data, data, defaults.data, stand_ins[0])
    words, more = sources.find_or_stand_in(sources.find_vectors, word_vectors, defaults.vectors, stand_ins[1])
    earlier = [_fingerprint(recipe, questions, words, settings) for recipe in upgrade.EARLIER_RECIPES]
    fingerprint = name = _fingerprint(RECIPE, questions, words, settings)
    if resuming in earlier:
        with suppress(UserError):
            return Corpus(cache_dir() / "corpora" / resuming), notices + more
        fingerprint, name = resuming, f"{name}-for-{resuming}"
        more.append(
            "The corpus that this run began on is no longer in the cache, so it goes on with one that was prepared "
            "anew. Its questions keep their sides, but some answers may be placed or scored differently."
        )

    def fill(folder: Path) -> None:
        say(f"Preparing {questions.name} with vectors {words.name}; later runs reuse the result.")
        _build(fingerprint, questions, words, settings, folder, earlier=resuming in earlier)

    return open_cached(cache_dir() / "corpora" / name, fill, Corpus), notices + more


def _fingerprint(recipe: int, data: DataSource, words: VectorSource, settings: CorpusConfig) -> str:
    later = upgrade.CORPUS_SETTINGS.items()  # left out while they are unused, so that earlier fingerprints still hold
    shaping = dict(each for each in settings.model_dump().items() if each not in later)
    return stable_hash(recipe, data.name, data.identity, words.name, words.identity, shaping)[:20]


def _open_prepared(folder: Path, word_vectors: str | Path | None, settings: CorpusConfig) -> Corpus:
    corpus = Corpus(folder)
    if word_vectors is not None and Path(word_vectors).name != corpus.info.vectors:
        raise UserError(f"{folder} was prepared with the vectors {corpus.info.vectors}. Leave --vectors out.")
    for name, value in flatten(settings.model_dump(exclude_defaults=True)).items():
        if value != (prepared := flatten(corpus.info.settings.model_dump())[name]):
            raise UserError(f"{folder} was prepared with corpus.{name} {prepared}, not {value}.")
    return corpus


def _build(
    fingerprint: str, data: DataSource, words: VectorSource, settings: CorpusConfig, folder: Path, earlier: bool
) -> None:
    """With `earlier`, the questions are divided as they were for a run that began before format version 3."""
    tokenizer, reading = Tokenizer(settings.language), Reading(settings.columns, earlier=earlier)
    examples = {name: read_examples(paths, reading) for name, paths in data.files.items()}
    if not earlier:
        for name, paths in data.files.items():
            _refuse_unusable(name, paths, examples[name], tokenizer.language)
    notes = [] if earlier else _leave_dev_out_of_test(examples)
    examples = examples or {name: practice.generate(name) for name in ("train", "dev")}
    if folds := folds_for(examples.get(sources.WHOLE, []), settings):
        examples = dict.fromkeys(("train", "dev"), examples[sources.WHOLE])
    elif "dev" not in examples:
        whole = "train" if "train" in examples else sources.WHOLE
        with located(data.files[whole][0]):
            examples = train_and_dev(examples.pop(whole), settings.dev_share, settings.split_seed, earlier) | examples
        if whole == "train":
            notes.append("There is no dev file, so dev is a part of the train file.")
    seen = {passage_key(example.context) for example in examples["train"]}
    tokenized = {
        name: TokenizedSplit(list(map(placed, split)), tokenizer, tokenizer.language)
        for name, split in examples.items()
    }
    vocabulary = _vocabulary(words, tokenized, settings.extra_words)
    vocabulary.save(folder)
    summaries = {}
    for name, tokens in tokenized.items():
        split = tokens.encode(vocabulary)
        if earlier:
            split.passages = split.passages.drop_columns("key")
        split.save(folder, name)
        summaries[name] = summarise(split, examples[name], set() if name == "train" or folds else seen)
    info = CorpusInfo(
        format_version=FORMAT_VERSION,
        fingerprint=fingerprint,
        data=data.name,
        data_identity=data.identity,
        vectors=words.name,
        generated=not data.files,
        settings=settings,
        splits=summaries,
        scoring=tokenizer.language,
        folds=folds,
        notes=notes,
    )
    write_manifest(folder / sources.CORPUS_MANIFEST, info.model_dump())


def _leave_dev_out_of_test(examples: dict[str, list[Example]]) -> list[str]:
    """Questions that chose a model cannot also test it. Returns what was done."""
    if not {"dev", "test"} <= examples.keys():
        return []
    in_dev, test = {question_key(each.context, each.question) for each in examples["dev"]}, examples.pop("test")
    if not (kept := [each for each in test if question_key(each.context, each.question) not in in_dev]):
        return ["test: it repeats the questions of dev, so it is not used."]
    examples["test"], repeated = kept, len(test) - len(kept)
    return [f"test: {repeated:,} of its questions are also in dev, so they are left out of test."] if repeated else []


def _refuse_unusable(split: str, paths: list[Path], examples: list[Example], language: str) -> None:
    if split != "test" and not any(example.answers for example in examples):
        raise UserError(
            f"{', '.join(map(str, paths))}: no question has an answer, so there is nothing to learn or to score. "
            "Fill in the answers, or name their column with --set corpus.columns.answer=COLUMN."
        )
    # A tokeniser that splits at spaces would take each sentence of such text for one word.
    found = languages.unspaced_language(example.context for example in examples)
    if found and language not in languages.UNSPACED_LANGUAGES:
        raise UserError(
            f"{paths[0]} seems to be in {languages.UNSPACED_LANGUAGES[found]}, which has no spaces between words, "
            f"but corpus.language is {language!r}. Add --set corpus.language={found}."
        )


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


def summarise(split: Split, examples: list[Example], trained_on: set[str]) -> SplitSummary:
    spans = list(zip(split.answer_first.tolist(), split.answer_last.tolist(), strict=True))
    decoded = [split.span_text(index, *span) if span[0] >= 0 else "" for index, span in enumerate(spans)]
    gold_f1 = [metrics.match(*pair, split.scoring)[1] for pair in zip(decoded, split.answers, strict=True)]
    known = split.word_rows[split.passage_tokens.values] != UNKNOWN
    passages = set(map(passage_key, split.contexts))
    return SplitSummary(
        questions=len(split),
        passages=len(passages),
        passages_in_train=len(trained_on & passages),
        unanswerable=int((split.answer_first == NO_ANSWER).sum()),
        repaired=sum(map(is_repaired, examples)),
        guessed=sum(map(is_guessed, examples)),
        not_found=[split.ids[index] for index in np.flatnonzero(split.answer_first == NOT_FOUND)],
        median_tokens=int(np.median(split.passage_tokens.lengths)),
        longest_tokens=int(split.passage_tokens.lengths.max()),
        vector_coverage=100 * float(known.sum()) / max(1, len(known)),
        abstain_floor=metrics.abstain_floor(split.answers, split.scoring),
        ceiling_f1=100 * sum(gold_f1) / len(split),
        wordless=[
            key
            for key, answers in zip(split.ids, split.answers, strict=True)
            if answers and not any(languages.answer_words(answer, split.scoring) for answer in answers)
        ],
    )
