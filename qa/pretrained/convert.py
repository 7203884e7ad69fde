"""A checkpoint's files, checked and written as a stored model has them."""

import json
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file

from qa.config.model_info import WEIGHTS
from qa.models.library import architecture, transformers
from qa.models.transformer import layers_of
from qa.pretrained.described import ENCODER, TOKENIZER, Described
from qa.runtime.pieces import PieceEncoding
from qa.system.errors import UserError, summary_of
from qa.system.files import json_bytes

MAX_QUESTION = 64
_REMEDY = "Name an encoder such as BERT, RoBERTa or MiniLM."


def refuse_other_than_encoder(file: Path) -> Any:
    """Returns the library's config for this `config.json`."""
    from transformers.models.auto import modeling_auto as known

    try:
        described = json.loads(file.read_bytes())
        kind = str(described["model_type"])
    except (OSError, ValueError, TypeError, KeyError) as error:
        raise UserError(f"it has no {file.name} that gives its model_type. {_REMEDY}") from error
    if kind not in transformers().CONFIG_MAPPING:
        raise UserError(f"it is a {kind}, which needs code of its own, and none is ever run. {_REMEDY}")
    config = architecture(described)
    decodes = any(getattr(config, name, False) for name in ("is_decoder", "is_encoder_decoder"))
    if decodes or kind not in known.MODEL_FOR_MASKED_LM_MAPPING_NAMES:
        raise UserError(f"it is a {kind}, which is not an encoder of text. {_REMEDY}")
    if kind not in known.MODEL_FOR_QUESTION_ANSWERING_MAPPING_NAMES:
        raise UserError(f"it is a {kind}, for which `transformers` has no span head. {_REMEDY}")
    return config


def convert(original: Path, revision: str, folder: Path) -> None:
    config = refuse_other_than_encoder(original / "config.json")
    answers = any(name.endswith("ForQuestionAnswering") for name in config.architectures or ())
    reader, tokenizer, missing = _load(original, config)
    encoder = f"{reader.base_model_prefix}."
    if lacking := sorted(name for name in missing if name.startswith(encoder)):
        raise UserError(f"its weights do not fit its config.json, beginning with {lacking[0]}.")
    has_head = answers and not missing
    weights = {
        f"reader.{name}": each.clone().contiguous()
        for name, each in reader.state_dict().items()
        if has_head or name.startswith(encoder)
    }
    # RoBERTa and its kin number their positions from after the padding's id.
    table = getattr(getattr(reader.base_model, "embeddings", None), "position_embeddings", None)
    unused = 0 if (skipped := getattr(table, "padding_idx", None)) is None else skipped + 1
    positions = min(getattr(reader.config, "max_position_embeddings", 512) - unused, tokenizer.model_max_length)
    tokens = tokenizer.backend_tokenizer.to_str()
    padding, max_question = tokenizer.pad_token_id or 0, min(MAX_QUESTION, positions // 4)
    described = Described(
        revision=revision,
        architecture=json.loads(config.to_json_string(use_diff=False)) | {"_name_or_path": ""},
        layers=config.num_hidden_layers,
        separate_layers=bool(layers_of(reader)),
        has_head=has_head,
        positions=positions,
        max_question=max_question,
        max_context=positions - PieceEncoding(tokens, padding, max_question).overhead,
        padding=padding,
    )
    save_file(weights, folder / WEIGHTS)
    (folder / TOKENIZER).write_text(tokens, "utf-8")
    (folder / ENCODER).write_bytes(json_bytes(described.model_dump()))


def _load(original: Path, config: Any) -> tuple[Any, Any, set[str]]:
    """The model, its tokeniser, and the names of the weights that the files lack."""
    if not any(original.glob("model*.safetensors")):
        raise UserError("it has no model.safetensors, and pickled weights are never loaded. Save it as safetensors.")
    library, safely = transformers(), {"local_files_only": True, "trust_remote_code": False, "config": config}
    try:
        tokenizer = library.AutoTokenizer.from_pretrained(original, **safely)
        reader, loading = library.AutoModelForQuestionAnswering.from_pretrained(
            original,
            use_safetensors=True,
            use_kernels=False,
            dtype=torch.float32,
            ignore_mismatched_sizes=True,  # a head for another task
            output_loading_info=True,
            **safely,
        )
    except Exception as error:
        raise UserError(f"it cannot be loaded. {summary_of(error)}") from error
    if not getattr(tokenizer, "is_fast", False) or len(tokenizer) <= len(tokenizer.all_special_ids):
        raise UserError("it has no fast tokeniser, which is what gives an answer's offsets. Add its tokenizer.json.")
    return reader, tokenizer, {*loading["missing_keys"], *(name for name, *_ in loading["mismatched_keys"])}
