"""Model families. A new one is a module in this folder, and a line in `FAMILIES`."""

from collections.abc import Mapping
from pathlib import Path

from qa.config.schema import BiDAFConfig, CustomConfig, QANetConfig, TrainConfig, TransformerConfig
from qa.data.ceiling import with_answer_limit
from qa.data.corpus import Corpus
from qa.data.vocabulary import Vocabulary
from qa.families.base import ModelFamily
from qa.families.transformer import TransformerFamily
from qa.families.words import WordFamily
from qa.pretrained.start import assets_of

FAMILIES: dict[type, type[ModelFamily]] = {  # by the class of `config.model`
    BiDAFConfig: WordFamily,
    QANetConfig: WordFamily,
    CustomConfig: WordFamily,
    TransformerConfig: TransformerFamily,
}


def family_of(config: TrainConfig, vocabulary: Vocabulary, assets: Mapping[str, bytes] | None = None) -> ModelFamily:
    """Unless the `assets` are given, they are read, or fetched, from what the run starts from."""
    return FAMILIES[type(config.model)](config, vocabulary, assets_of(config) if assets is None else assets)


def stored_family(config: TrainConfig, folder: Path) -> ModelFamily:
    vocabulary = Vocabulary.load(folder) if config.model.reads_vectors else Vocabulary.empty()
    return family_of(config, vocabulary, assets_of(config, folder))


def settled_family(config: TrainConfig, corpus: Corpus, assets: Mapping[str, bytes] | None = None) -> ModelFamily:
    """With `max_answer: auto` replaced by a number of the family's own tokens."""
    family = family_of(config, corpus.vocabulary, assets)
    if config.max_answer == "auto":
        family.config = with_answer_limit(family.config, family.prepare(corpus.train))
    return family
