"""Hugging Face's `transformers`, which is optional, and is never allowed to fetch or run other people's code."""

import functools
import os
from collections.abc import Mapping
from types import ModuleType
from typing import Any

from qa.system.errors import require_extra


def require() -> None:
    require_extra("A pretrained encoder", "transformer", "transformers")
    os.environ["USE_HUB_KERNELS"] = "0"
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")


@functools.cache
def transformers() -> ModuleType:
    require()
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return transformers


def architecture(described: Mapping[str, Any]) -> Any:
    """The library's config for a `config.json`, without the keys that could name code or a kernel on the hub."""
    plain = {
        name: value
        for name, value in described.items()
        if not name.endswith(("implementation", "implementation_internal", "auto_map", "dtype", "_weights"))
        and name not in ("id2label", "label2id", "quantization_config", "kernel_config", "gradient_checkpointing")
    }
    return transformers().AutoConfig.for_model(**plain | {"num_labels": 2, "return_dict": True})
