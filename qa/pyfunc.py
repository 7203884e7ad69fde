"""A stored model in the shape that MLflow's `python_function` flavour loads. It does not import MLflow."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from qa.api import load_model


class Served:
    def __init__(self, folder: str) -> None:
        self._model = load_model(folder, allow_import=os.environ.get("QA_ALLOW_IMPORT", "").split(","))

    def predict(self, model_input: Mapping[str, Sequence[str]], params: Any = None) -> list[str]:
        """The answer to each row's `question` about its `context`; empty where the model abstains."""
        pairs = zip(model_input["context"], model_input["question"], strict=True)
        return [reply.text for reply in self._model.ask_all(pairs)]


def _load_pyfunc(path: str) -> Served:
    return Served(path)
