"""Reading comprehension with BiDAF and QANet. Only the names in `__all__` are public (docs/shipping.md)."""

import importlib
from typing import TYPE_CHECKING, Any

from qa.api import load_model
from qa.system.errors import UserError

if TYPE_CHECKING:
    from qa.data.batch import Batch
    from qa.data.vocabulary import Inputs
    from qa.models.embedding import WordVectors
    from qa.models.spans import SpanLogits
    from qa.runtime.answering import Reply
    from qa.stored.model import Model

__all__ = ["Batch", "Inputs", "Model", "Reply", "SpanLogits", "UserError", "WordVectors", "load_model"]

_NEEDING_TORCH = {
    "Batch": "data.batch",
    "Inputs": "data.vocabulary",
    "Model": "stored.model",
    "Reply": "runtime.answering",
    "SpanLogits": "models.spans",
    "WordVectors": "models.embedding",
}


def __getattr__(name: str) -> Any:
    """Importing torch takes seconds, which `--help` and `qa score` should not wait for."""
    if name not in _NEEDING_TORCH:
        raise AttributeError(f"module 'qa' has no attribute {name!r}")
    return getattr(importlib.import_module(f"qa.{_NEEDING_TORCH[name]}"), name)
