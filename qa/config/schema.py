"""Every setting of one training run, with its default. Model defaults are the papers'."""

import re
from collections.abc import Callable, Mapping
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self

from pydantic import (
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    TypeAdapter,
    ValidationInfo,
    field_validator,
    model_validator,
)

from qa.config.settings import Config, Settings, flatten
from qa.runtime.tokens import PACKAGES
from qa.scoring.languages import plain_code
from qa.system.files import stable_hash

Rate = Annotated[float, Field(ge=0, lt=1)]
DECAY_SHARE = 0.2  # of the budget, at its end, over which `late_decay` takes the rate to zero, and nothing is cropped
FACTORY_PATTERN = r"^[^\W\d]\w*(\.\w+)*:\w+$"
PARTS = ("convolution", "attention", "feed_forward", "layer_norm")  # of QANet's block; each may be the user's own
PART_KEYS = tuple(f"model.{part}" for part in PARTS)


def own_factories(settings: Mapping[str, Any]) -> dict[str, str]:
    """The user's `module:factory` for a whole model or for parts of a QANet, by the setting that names it."""
    keys = PART_KEYS if settings.get("model.name", "qanet") == "qanet" else ("model.name",)
    return {key: settings[key] for key in keys if re.match(FACTORY_PATTERN, str(settings.get(key)))}


def _last_part_begins(budget: int) -> int:
    return int((1 - DECAY_SHARE) * budget)


class NetworkConfig(Config):
    """What code that serves every family may ask of a model's settings."""

    packages: ClassVar[tuple[str, ...]] = ()  # that its network needs, beyond torch
    assets: ClassVar[tuple[str, ...]] = ()  # files without which it cannot be built; they come with what it starts from
    reads_vectors: ClassVar[bool] = True  # those of the corpus

    @property
    def pretrained(self) -> "Pretrained | None":
        """The weights that it starts from, if they are not random."""
        return None

    @property
    def tokeniser(self) -> str:
        """Two models' NLLs compare only if this is equal."""
        return "words"

    @property
    def factories(self) -> dict[str, str]:
        """The user's code that it needs, as in `own_factories`."""
        return own_factories({f"model.{name}": value for name, value in self})


class Pretrained(NamedTuple):
    name: str  # on the hub, or a folder
    revision: str | None


class ReaderConfig(NetworkConfig):
    """What BiDAF and QANet have in common."""

    width: PositiveInt
    dropout: Rate
    word_dropout: Rate
    character_dropout: Rate
    characters: bool
    train_characters: bool
    match: bool = False
    overlap: bool = False
    word_shape: bool = False
    answerability: bool = False
    question_words: bool = False
    question_gate: bool = False
    conditioned_end: bool = False
    interaction: Literal["flow", "coattention"] = "flow"
    share_encoder: bool = True


class BiDAFConfig(ReaderConfig):
    name: Literal["bidaf"] = "bidaf"
    width: PositiveInt = 100
    dropout: Rate = 0.2
    word_dropout: Rate = 0.2
    character_dropout: Rate = 0.2
    characters: bool = False
    train_characters: bool = False
    fusion: bool = False
    layers: PositiveInt = 2


class QANetConfig(ReaderConfig):
    """A part may be the user's `module:factory`, whose parameter `size` is then the setting `PART_size`."""

    model_config = ConfigDict(extra="allow")

    name: Literal["qanet"] = "qanet"
    width: PositiveInt = 128
    dropout: Rate = 0.1
    word_dropout: Rate = 0.1
    character_dropout: Rate = 0.05
    characters: bool = True
    train_characters: bool = True
    heads: PositiveInt = 8
    blocks: PositiveInt = 7
    layer_dropout: Rate = 0.0
    convolutions: PositiveInt = 2
    embedding_convolutions: PositiveInt = 4
    kernel_size: PositiveInt = 7
    separable: bool = True
    position: bool = True
    convolution: bool | str = True
    attention: bool | str = True
    feed_forward: bool | str = True
    position_scale: PositiveFloat = 1.0
    repeat_position: bool = False
    residuals: Literal["all", "feed_forward", "none"] = "all"
    layer_norm: bool | str = True
    final_norm: bool = False
    passes: int = Field(3, ge=2, le=3)
    share_blocks: bool = False
    share_passes: bool = True
    output: Literal["qanet", "bidaf"] = "qanet"

    @field_validator(*PARTS, mode="before")
    @classmethod
    def _check_part(cls, value: Any, info: ValidationInfo) -> Any:
        if isinstance(value, str) and re.match(FACTORY_PATTERN, value):
            return value
        try:
            return TypeAdapter(bool).validate_python(value)
        except ValueError:
            raise ValueError(f"model.{info.field_name} is {value!r}: give true, false or module:factory.") from None

    @model_validator(mode="after")
    def _check_arguments(self) -> Self:
        for name in self.model_extra or {}:
            if not any(f"model.{name}".startswith(f"{key}_") for key in self.factories):
                raise ValueError(f"model.{name} is not a setting of QANet, nor of a part of your own.")
        return self

    def arguments_of(self, part: str) -> dict[str, Any]:
        extra, prefix = self.model_extra or {}, f"{part}_"
        return {name.removeprefix(prefix): value for name, value in extra.items() if name.startswith(prefix)}

    @model_validator(mode="after")
    def _check_shapes(self) -> Self:
        if self.attention is True and self.width % self.heads:
            fitting = ", ".join(str(heads) for heads in range(1, 17) if self.width % heads == 0)
            raise ValueError(f"model.heads {self.heads} does not divide model.width {self.width}. These do: {fitting}.")
        if self.kernel_size % 2 == 0:
            raise ValueError(f"model.kernel_size is {self.kernel_size}: it must be odd, to centre on a token.")
        return self


class TransformerConfig(NetworkConfig):
    """A pretrained encoder with a span head."""

    packages = ("transformers",)
    assets = ("encoder.json", "tokenizer.json")
    reads_vectors = False

    name: Literal["transformer"] = "transformer"
    checkpoint: str = Field("sentence-transformers/all-MiniLM-L6-v2", min_length=1)
    revision: str | None = None
    layers: PositiveInt | None = None  # the lowest so many are kept
    frozen_layers: NonNegativeInt = 0  # the lowest so many are not trained, and then neither are the embeddings
    dropout: Rate | None = None  # in place of the checkpoint's own

    @model_validator(mode="after")
    def _check_layers(self) -> Self:
        if self.layers and self.frozen_layers > self.layers:
            raise ValueError(f"model.frozen_layers {self.frozen_layers} is more than model.layers {self.layers}.")
        return self

    @property
    def pretrained(self) -> Pretrained:
        return Pretrained(self.checkpoint, self.revision)

    @property
    def tokeniser(self) -> str:
        return f"of {self.checkpoint}"


class CustomConfig(NetworkConfig):
    """The user's own model: `module:factory`, and the factory's keyword arguments."""

    model_config = ConfigDict(extra="allow")

    name: str = Field(pattern=FACTORY_PATTERN)

    @property
    def arguments(self) -> dict[str, Any]:
        return dict(self.model_extra or {})


ModelConfig = BiDAFConfig | QANetConfig | TransformerConfig | CustomConfig
BUILT_IN: dict[str, type[ModelConfig]] = {"bidaf": BiDAFConfig, "qanet": QANetConfig, "transformer": TransformerConfig}


class OptimizerConfig(Config):
    name: Literal["adam", "adamw", "adadelta", "muon"] = "adam"
    lr: PositiveFloat = 1e-3
    beta1: Rate = 0.8
    beta2: Rate = 0.999
    eps: PositiveFloat = 1e-7
    weight_decay: NonNegativeFloat = 3e-7
    clip: PositiveFloat = 5.0
    warmup: NonNegativeInt = 32_000  # examples: the papers' 1,000 steps of 32
    schedule: Literal["constant", "linear", "cosine", "late_decay"] = "constant"

    def decay_begins(self, budget: int) -> int:
        return {"constant": budget, "late_decay": _last_part_begins(budget)}.get(self.schedule, 0)

    def warmup_warning(self, budget: int) -> list[str]:
        if self.warmup <= budget:
            return []
        return [
            f"optimizer.warmup is {self.warmup:,} examples, which is longer than the budget of {budget:,}. "
            "The learning rate never reaches optimizer.lr, so set a shorter warm-up."
        ]


class ColumnsConfig(Config):
    """Which column of a table holds what, where the table does not use the usual name."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    context: str | None = None
    question: str | None = None
    answer: str | None = None
    answer_start: str | None = None
    is_impossible: str | None = None
    id: str | None = None
    title: str | None = None


class CorpusConfig(Config):
    """Settings that shape the prepared corpus, and so are the same for all trials of a search."""

    language: str = "en"
    extra_words: NonNegativeInt = 100_000  # pretrained vectors kept for words that the data does not have
    dev_share: float = Field(0.15, gt=0, le=0.5)  # of a single file
    split_seed: NonNegativeInt = 0
    folds: int = Field(0, ge=0, le=10)  # in which a single file is scored whole, if it is too small to spare a dev set
    columns: ColumnsConfig = ColumnsConfig()

    @field_validator("language")
    @classmethod
    def _plain_language(cls, value: str) -> str:
        return plain_code(value)

    @field_validator("folds")
    @classmethod
    def _check_folds(cls, value: int) -> int:
        if value == 1:
            raise ValueError("corpus.folds is 1: give 2 or more, or 0 for none.")
        return value


class TrainConfig(Config):
    model: ModelConfig = QANetConfig()
    optimizer: OptimizerConfig = OptimizerConfig()
    corpus: CorpusConfig = CorpusConfig()
    budget: PositiveInt | None = None  # examples; when given, it takes the place of `epochs`
    epochs: PositiveFloat = 30
    batch_size: PositiveInt = 32
    accumulation: PositiveInt = 1
    lanes: int = Field(1, ge=1, le=16)  # parts of a batch that a CPU trains side by side
    average_decay: Rate = 0.9999
    precision: Literal["auto", "fastest", "fp32", "bf16", "fp16"] = "auto"
    compile: bool = False
    graphs: bool | Literal["auto"] = Field("auto", exclude=True)  # it changes only the speed, so it is never stored
    max_context: int = Field(400, ge=8)
    max_answer: PositiveInt | Literal["auto"] = 30
    crop: int | None = Field(None, ge=8)  # the tokens of a context that are trained on, until the budget's last fifth
    name_swaps: Rate = 0.0  # the share of answerable training questions that are drawn to be made unanswerable
    windows: bool = False
    empty_windows: PositiveInt | None = None  # of a question's windows without its answer, the most in one epoch
    seed: NonNegativeInt = 0
    train: bool = True  # if not, the model is only scored, with the weights that it starts from
    start_from: str | None = None  # a stored model, whose weights replace the random start

    @field_validator("max_answer", mode="wrap")
    @classmethod
    def _check_max_answer(cls, value: Any, parse: Callable[[Any], Any]) -> Any:
        try:
            return parse(value)
        except ValueError:
            raise ValueError(f"max_answer is {value!r}: give a number of tokens from 1 up, or auto.") from None

    @field_validator("graphs", mode="wrap")
    @classmethod
    def _check_graphs(cls, value: Any, parse: Callable[[Any], Any]) -> Any:
        try:
            return parse(value)
        except ValueError:
            raise ValueError(f"graphs is {value!r}: give auto, true or false.") from None

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if self.accumulation > self.batch_size:
            raise ValueError(f"accumulation {self.accumulation} cannot split a batch_size of {self.batch_size}.")
        if self.name_swaps and not self.model.reads_vectors:
            raise ValueError(f"name_swaps exchanges whole words, and a {self.model.name} reads pieces of words.")
        conflicts = {
            "compile": self.compile,
            "fp16": self.precision == "fp16",
            f"the model {self.model.name}": not isinstance(self.model, ReaderConfig),
            "a part of your own": self.model.factories,
        }
        for name, found in conflicts.items():
            if found and self.lanes > 1:
                raise ValueError(f"lanes is {self.lanes}, and {name} needs a single lane. Add --set lanes=1.")
        return self

    def crops_end(self, budget: int) -> int:
        return _last_part_begins(budget) if self.crop else 0

    def ending_begins(self, budget: int) -> int:
        """Up to so many examples, a run is the same as one with any larger budget, which can go on from there."""
        return min(self.optimizer.decay_begins(budget), self.crops_end(budget) if self.crop else budget)

    @property
    def answer_limit(self) -> int:
        """`max_answer`, once `with_answer_limit` has replaced `auto` with the data's number."""
        assert self.max_answer != "auto"
        return self.max_answer

    @property
    def tokeniser_packages(self) -> list[str]:
        of_words = ["spacy", *PACKAGES.get(self.corpus.language, "").split()]
        return of_words if self.model.reads_vectors else ["tokenizers"]

    @property
    def start_key(self) -> str | None:
        """Equal for runs that start from the same files, and None for one that starts from random weights."""
        source = self.start_from or self.model.pretrained
        return stable_hash(source)[:16] if source else None

    def settings(self) -> Settings:
        return flatten(self.model_dump())
