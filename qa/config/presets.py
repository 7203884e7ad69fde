"""Named sets of settings over the models. docs/papers.md maps those of BiDAF and QANet to the two reports."""

from qa.config.settings import Settings

_ADADELTA: Settings = {
    "optimizer.name": "adadelta",
    "optimizer.lr": 0.5,
    "optimizer.eps": 1e-6,
    "optimizer.weight_decay": 0.0,
    "optimizer.warmup": 0,
}

_BIDAF: Settings = {"model.name": "bidaf", "batch_size": 64, "average_decay": 0.999, "max_answer": 15} | _ADADELTA
_QANET: Settings = {"model.name": "qanet"}

# Le's ladder, from the top down: each rung takes something away from the one above.
_LE_FULL = _QANET | {"model.characters": False, "model.heads": 4, "model.blocks": 6, "model.convolutions": 4}
_LE_FULL |= {"model.repeat_position": True}
_LE_MULTI_HEAD = _LE_FULL | {
    "model.blocks": 4,
    "model.convolutions": 2,
    "model.embedding_convolutions": 2,
    "model.layer_norm": False,
    "model.dropout": 0.0,
    "model.word_dropout": 0.0,
}
_LE_STACKED = _LE_MULTI_HEAD | {"model.heads": 1}
_LE_QANET_OUTPUT = _LE_STACKED | {"model.blocks": 1, "model.share_encoder": False} | _ADADELTA
_LE_RESIDUAL = _LE_QANET_OUTPUT | {"model.output": "bidaf"}
_LE_SIMPLE = _LE_RESIDUAL | {"model.residuals": "feed_forward", "model.repeat_position": False}

_FAST: Settings = {
    "model.width": 64,
    "model.characters": False,
    "model.match": True,
    "model.overlap": True,
    "model.word_shape": True,
    "model.answerability": True,
    "model.dropout": 0.0,  # in a run this short, dropout between layers only slows learning
    "model.word_dropout": 0.1,
    "optimizer.name": "muon",
    "optimizer.lr": 1e-2,
    "optimizer.weight_decay": 0.05,
    "optimizer.warmup": 1000,
    "optimizer.schedule": "linear",
    "batch_size": 32,
    "average_decay": 0.999,
    "max_answer": "auto",
    "windows": True,
    "epochs": 2,
}

_QANET_FAST = _QANET | _FAST | {"model.heads": 2, "model.blocks": 1, "model.position_scale": 0.3}
_QANET_FAST |= {"model.final_norm": True}
_BIDAF_FAST = _FAST | {"model.name": "bidaf", "model.fusion": True, "model.layers": 1}

_CROPPED: Settings = {
    "crop": 63,  # with the null token, a shape that needs no padding
    "model.question_words": True,
    "model.question_gate": True,
    "model.conditioned_end": True,
}

_QANET_CROPPED = _QANET_FAST | _CROPPED
_QANET_CROPPED |= {"model.passes": 2, "model.embedding_convolutions": 2, "model.position": False}
_BIDAF_CROPPED = _BIDAF_FAST | _CROPPED | {"precision": "fastest"}

# Over an epoch or more, the noise of small batches at a high rate holds the loss up. The longer the run, the more so.
_STEADY: Settings = {"batch_size": 64, "optimizer.lr": 8e-3}
_LONG: Settings = {
    "model.width": 96,
    "model.dropout": 0.1,
    "model.word_dropout": 0.15,
    "batch_size": 96,
    "optimizer.lr": 7e-3,
    "epochs": 6.5,
}

_SWAPPED: Settings = {
    "name_swaps": 0.35,
    "batch_size": 144,
    "lanes": 2,
    "epochs": 10.25,
    "optimizer.weight_decay": 0.08,
}

_FINE_TUNE: Settings = {
    "optimizer.name": "adamw",
    "optimizer.lr": 1e-3,
    "optimizer.beta1": 0.9,
    "optimizer.weight_decay": 0.01,
    "optimizer.clip": 1.0,
    "optimizer.warmup": 100,
    "optimizer.schedule": "late_decay",
    "batch_size": 16,
    "average_decay": 0.99,
    "max_answer": "auto",
    "windows": True,
    "empty_windows": 2,
    "epochs": 3,
}
_TRANSFORMER: Settings = {"model.name": "transformer", "optimizer.lr": 5e-5, "max_context": 320, "epochs": 2}

PAPER_PRESETS: dict[str, Settings] = {
    "bidaf": _BIDAF,
    "bidaf_char": _BIDAF | {"model.characters": True},
    "bidaf_char_fusion": _BIDAF | {"model.characters": True, "model.fusion": True},
    "qanet_small": _QANET | {"model.heads": 2, "model.blocks": 3, "batch_size": 64},
    "qanet_medium": _QANET | {"model.heads": 4, "model.blocks": 5},
    "qanet_original": _QANET | {"accumulation": 2},
    "qanet_layer_dropout": _QANET | {"accumulation": 2, "model.layer_dropout": 0.1},
    "le_simple": _LE_SIMPLE,
    "le_residual": _LE_RESIDUAL,
    "le_qanet_output": _LE_QANET_OUTPUT,
    "le_stacked": _LE_STACKED,
    "le_multi_head": _LE_MULTI_HEAD,
    "le_full": _LE_FULL,
}

PRESETS: dict[str, Settings] = PAPER_PRESETS | {
    "qanet_fast": _QANET_FAST,
    "bidaf_fast": _BIDAF_FAST,
    "qanet_cropped": _QANET_CROPPED,
    "qanet_steady": _QANET_CROPPED | _STEADY | {"model.share_passes": False},
    "bidaf_cropped": _BIDAF_CROPPED,
    "bidaf_long": _BIDAF_CROPPED | _LONG,
    "bidaf_swapped": _BIDAF_CROPPED | _LONG | _SWAPPED,
    "fine_tune": _FINE_TUNE,  # of whichever model `start_from` names
    "transformer": _FINE_TUNE | _TRANSFORMER,
}
