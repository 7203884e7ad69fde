"""`encoder.json`: what is known of a pretrained encoder. It can be read without `transformers`."""

from typing import Any

from qa.config.schema import TrainConfig, TransformerConfig
from qa.config.settings import Config
from qa.system.errors import UserError

ENCODER, TOKENIZER = TransformerConfig.assets


class Described(Config):
    revision: str  # the hub's commit, or a hash of a folder's files
    architecture: dict[str, Any]  # its `config.json`
    layers: int
    separate_layers: bool
    has_head: bool
    positions: int  # the most pieces that it reads at once
    max_question: int  # pieces; the rest of a longer question is not read
    max_context: int  # what that and the special tokens leave
    padding: int

    def check(self, config: TrainConfig) -> None:
        """Refuse settings that this encoder cannot meet."""
        model = config.model
        assert isinstance(model, TransformerConfig)
        if config.max_context > self.max_context:
            raise UserError(
                f"max_context is {config.max_context:,}, but {model.checkpoint} reads at most {self.positions:,} "
                f"tokens, the question's included. Set max_context={self.max_context} or less; longer passages are "
                "read in windows."
            )
        for name, count in (("layers", model.layers or 0), ("frozen_layers", model.frozen_layers)):
            if count > self.layers:
                raise UserError(f"model.{name} is {count}, but {model.checkpoint} has only {self.layers} layers.")
        if model.frozen_layers and not self.separate_layers:
            raise UserError(f"The layers of {model.checkpoint} cannot be frozen one by one. Set model.frozen_layers=0.")
        if not config.train and not self.has_head:
            raise UserError(
                f"{model.checkpoint} has no span head, so it cannot answer until it is fine-tuned: "
                f"python -m qa train transformer --set model.checkpoint={model.checkpoint} --output DIR"
            )
