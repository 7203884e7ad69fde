"""Model families. A new one is a module in this folder, and a line in `FAMILIES`."""

from collections.abc import Callable

from qa.config import BiDAFConfig, CustomConfig, QANetConfig, TrainConfig
from qa.data.vocabulary import Vocabulary
from qa.families.base import ModelFamily
from qa.families.words import WordFamily

FAMILIES: dict[type, Callable[[TrainConfig, Vocabulary], ModelFamily]] = {  # by the class of `config.model`
    BiDAFConfig: WordFamily,
    QANetConfig: WordFamily,
    CustomConfig: WordFamily,
}


def family_of(config: TrainConfig, vocabulary: Vocabulary) -> ModelFamily:
    return FAMILIES[type(config.model)](config, vocabulary)
