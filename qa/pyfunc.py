"""A stored model in the shape that MLflow's `python_function` flavour loads. It does not import MLflow."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from qa.api import load_model
from qa.stored.rows import Row, as_rows

PARAMS: dict[str, Any] = {"top_k": 0, "merge_passages": False}  # with their defaults


class Served:
    def __init__(self, folder: str) -> None:
        self._model = load_model(folder, allow_import=os.environ.get("QA_ALLOW_IMPORT", "").split(","))

    def predict(self, model_input: Mapping[str, Sequence[str]], params: Any = None) -> list[str] | list[Row]:
        """The answer to each row's `question` about its `context`; empty where the model abstains.

        With `top_k`, it gives rows as `qa predict --rows` does, and an `id` is the number of an input row. With
        `merge_passages`, the rows that have the same question are one question about several passages.
        """
        params = PARAMS | (params or {})
        asked: dict[object, tuple[str, list[str], str]] = {}
        for row, (context, question) in enumerate(zip(model_input["context"], model_input["question"], strict=True)):
            asked.setdefault(question if params["merge_passages"] else row, (str(row), [], question))[1].append(context)
        pairs = [(passages, question) for _, passages, question in asked.values()]
        if not params["top_k"]:
            return [reply.text for reply in self._model.ask_all(pairs)]
        candidates = self._model.candidates_for_all(pairs, params["top_k"])
        return as_rows([key for key, *_ in asked.values()], candidates, passages=params["merge_passages"])


_load_pyfunc = Served  # what MLflow calls, with the model's folder
