"""From a config to a model, and what that model costs."""

import torch
from safetensors import SafetensorError
from safetensors.torch import load
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from qa.config.custom import exit_as_error
from qa.config.schema import BiDAFConfig, CustomConfig, ModelConfig, QANetConfig
from qa.data.batch import Batch, Text, Words
from qa.data.vocabulary import Inputs
from qa.models.bidaf import BiDAF
from qa.models.own import own_model
from qa.models.qanet import QANet
from qa.runtime.words import WORD_LENGTH
from qa.scoring import metrics
from qa.system.errors import UserError

TYPICAL_CONTEXT, TYPICAL_QUESTION = 140, 12  # SQuAD's mean lengths, in tokens


def build_model(config: ModelConfig, inputs: Inputs) -> nn.Module:
    if isinstance(config, CustomConfig):
        return own_model(config, inputs, blank_batch(inputs, 3, 11, 5))
    if isinstance(config, BiDAFConfig):
        return BiDAF(config, inputs)
    assert isinstance(config, QANetConfig)
    return QANet(config, inputs)


def read_weights(data: bytes, file: object) -> dict[str, Tensor]:
    try:
        return load(data)
    except SafetensorError as error:
        raise UserError(f"{file} is damaged.") from error


def load_weights(model: nn.Module, data: bytes | dict[str, Tensor], file: object) -> None:
    weights = read_weights(data, file) if isinstance(data, bytes) else data
    stored, wanted = (
        {name: list(each.shape) for name, each in state.items()} for state in (weights, model.state_dict())
    )
    if name := next((name for name in stored | wanted if stored.get(name) != wanted.get(name)), None):
        raise UserError(
            f"{file} does not fit the model's settings: {name} is {stored.get(name, 'absent')} in the file "
            f"and {wanted.get(name, 'absent')} in the model."
        )
    model.load_state_dict(weights)


def blank_batch(inputs: Inputs, examples: int, context: int, question: int) -> Batch:
    def text(length: int, first: int) -> Text:
        tokens = torch.arange(first, first + length).repeat(examples, 1)
        return Text(tokens, torch.ones_like(tokens, dtype=torch.bool), {"match": torch.zeros(tokens.shape)})

    ids = torch.arange(context + question) % inputs.vocabulary_size
    words = Words(ids, torch.zeros(len(ids), inputs.vector_width), torch.ones(len(ids), WORD_LENGTH, dtype=torch.long))
    return Batch(words, text(context, 0), text(question, context))


def model_cost(config: ModelConfig, inputs: Inputs) -> dict[str, float]:
    """Trainable parameters, and the FLOPs for a typical example."""
    model, batch = build_model(config, inputs).eval(), blank_batch(inputs, 1, TYPICAL_CONTEXT, TYPICAL_QUESTION)
    parameters = sum(parameter.numel() for parameter in model.parameters() if parameter.requires_grad)
    return {metrics.PARAMETERS: parameters, metrics.FLOPS: flops(model, batch)}


@torch.no_grad()
def flops(model: nn.Module, batch: object) -> int:
    """Those in the products of one forward pass, without the fused kernels, into which the counter cannot see."""
    unfused = torch.backends.mkldnn.flags(enabled=False, allow_tf32=None, fp32_precision=None)
    with unfused, sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter, exit_as_error():
        model(batch)
    return counter.get_total_flops()
