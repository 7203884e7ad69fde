"""A pretrained encoder from `transformers`, with a span head. Axes: B windows, T pieces, C context tokens."""

import inspect
from collections.abc import Mapping
from typing import Any

from torch import Tensor, nn

from qa.config.schema import TransformerConfig
from qa.models.library import architecture, transformers
from qa.models.spans import SpanLogits


class Transformer(nn.Module):
    def __init__(self, config: TransformerConfig, described: Mapping[str, Any]) -> None:
        """`described` is the checkpoint's `config.json`."""
        super().__init__()
        changes: dict[str, Any] = {}
        if config.dropout is not None:
            rates = [name for name, value in described.items() if "dropout" in name and isinstance(value, float)]
            changes |= dict.fromkeys(rates, config.dropout)
        if config.layers and "layer_types" in described:
            changes["layer_types"] = described["layer_types"][: config.layers]
        settings = architecture({**described, **changes})
        settings.num_hidden_layers = config.layers or settings.num_hidden_layers
        self.reader = transformers().AutoModelForQuestionAnswering.from_config(settings).float()
        takes_types = "token_type_ids" in inspect.signature(self.reader.forward).parameters
        self.typed = takes_types and getattr(settings, "type_vocab_size", 0) > 1
        if config.frozen_layers:
            for module in (self.reader.base_model.embeddings, *layers_of(self.reader)[: config.frozen_layers]):
                module.requires_grad_(False)

    def head(self) -> set[str]:
        """The names of the weights that lie on top of the encoder."""
        return {name for name in self.state_dict() if not name.startswith(f"reader.{self.reader.base_model_prefix}.")}

    def forward(self, batch: Mapping[str, Tensor]) -> SpanLogits:
        types = {"token_type_ids": batch["piece_types"]} if self.typed else {}
        output = self.reader(input_ids=batch["piece_ids"], attention_mask=batch["piece_mask"], **types)  # [B, T]
        places = batch["context_places"]  # [B, 1 + C]
        return SpanLogits(output.start_logits.gather(1, places), output.end_logits.gather(1, places))


def layers_of(reader: Any) -> list[nn.Module]:
    """From the lowest up. Empty if they cannot be told apart, as when they share their weights."""
    count = reader.config.num_hidden_layers
    stacks = (each for each in reader.base_model.modules() if isinstance(each, nn.ModuleList) and len(each) == count)
    return list(next(stacks, [])) if hasattr(reader.base_model, "embeddings") else []
